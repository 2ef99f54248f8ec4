! Gangs, workers, vectors, a reduction and a device routine.
module physics
contains
  real function decay(x)
    !$acc routine seq
    real, value :: x
    decay = x * x - 0.5 * x
  end function
end module

program offload
  use physics
  real, allocatable :: field(:, :)
  real :: total
  allocate (field(256, 256))
  field = 1.5
  total = 0
  !$acc parallel loop gang worker reduction(+:total) num_workers(4) copy(field)
  do j = 1, 256
    !$acc loop vector reduction(+:total)
    do i = 1, 256
      field(i, j) = decay(field(i, j))
      total = total + field(i, j)
    end do
  end do
  print *, total
end program
