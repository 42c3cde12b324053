! Fortran names: a module's procedures, one contained in another, an external one and the program.
module halo
  implicit none
contains
  subroutine exchange()
    call wait_for_peer()
  contains
    subroutine wait_for_peer()
      print '(a)', 'ready'
      flush(6)
      call sleep(1000)
    end subroutine
  end subroutine
end module

subroutine time_step()
  use halo
  call exchange()
end subroutine

program solver
  call iterate()
contains
  subroutine iterate()
    call time_step()
  end subroutine
end program
