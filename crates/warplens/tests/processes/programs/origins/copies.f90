program copies
  use iso_c_binding
  interface
    integer(c_int) function cudaMalloc(pointer, bytes) bind(c, name="cudaMalloc")
      import
      type(c_ptr) :: pointer
      integer(c_size_t), value :: bytes
    end function
  end interface
  type(c_ptr) :: grid
  call prepare()
contains
  subroutine prepare()
    if (cudaMalloc(grid, 64_c_size_t) /= 0) stop 1 ! allocated
  end subroutine
end program
