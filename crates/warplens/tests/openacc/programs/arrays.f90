! Each directive ends with a mark that the tests know its line by.
module fields
  implicit none
  real, allocatable :: shared(:)
contains
  subroutine double(values, n)
    integer, value :: n
    real :: values(n)
    integer :: i
    !$acc parallel loop ! dummy
    do i = 1, n
      values(i) = 2 * values(i)
    end do
  end subroutine
end module

program arrays
  use fields
  use openacc
  implicit none
  real(8), allocatable :: matrix(:, :)
  real :: fixed(20000)
  integer :: i, step
  allocate(matrix(100, 200), shared(300))
  matrix = 1; fixed = 2; shared = 3

  !$acc enter data copyin(shared) ! enter
  !$acc data copy(matrix) & ! region
  !$acc& copyin(fixed(11:110))
  !$acc parallel loop present(fixed(11:110)) async(2) ! compute
  do i = 1, 100
    matrix(i, 2) = fixed(10 + i) + shared(i)
  end do
  !$acc wait(2) ! wait
  !$acc update self(matrix(:, 2)) ! update
  !$acc end data
  !$acc exit data copyout(shared) ! exit

  do step = 1, 3
    call double(fixed, 20000)
  end do
  call acc_copyin(fixed) ! routine
  print '(2f8.0)', sum(matrix), fixed(1)
end program
