#!/usr/bin/env bats
# Debian's amd64 kernel, which tracks written pages.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

MACHINE=amd64 ARCH=amd64
load checks

# precopy_and_check COUNT [PREFIX]: prints each core's messages and its number of wrong pages.
precopy_and_check() {
    PATIENCE=600 guest "for i in \$(seq $1); do
        ${2:-} $TOOL --save-core core --precopy $PID 2>&1 && /amd64/heap-invariant core; rm -f core; done"
}

# Clearing the bits takes this flag off every mapping.
bits_were_cleared() { [[ $(guest grep -m1 VmFlags "/proc/$PID/smaps") != *' sd'* ]]; }

@test "amd64: 20 of 20 precopied cores keep an invariant of the whole heap" {
    guest_start heap-invariant
    precopy_and_check 20 | tee results
    (($(grep -c '^The core is exact: written pages were tracked' results) == 20))
    (($(grep -cx '0 wrong' results) == 20))
    grep -E 'in [2-9] rounds' results
    bits_were_cleared
}

@test "amd64: regions of zeros and untouched pages that trade places are told apart" {
    guest_start heap-invariant swap
    precopy_and_check 6 | tee results
    (($(grep -c '^The core is exact: written pages were tracked' results) == 6))
    (($(grep -cx '0 wrong' results) == 6))
}

@test "amd64: they are also told apart by a user, who cannot see page frames and so has no proof" {
    PID=$(guest "su user -c 'start /amd64/heap-invariant swap'")
    precopy_and_check 6 "su user -c 'exec \"\$@\"' -- sh" | tee results
    (($(grep -c '^The core is not proven exact: written pages were tracked.*CAP_SYS_ADMIN' results) == 6))
    (($(grep -cx '0 wrong' results) == 6))
}

@test "amd64: without the second copy of the heap the invariant breaks, and the core says so" {
    guest_start heap-invariant
    precopy_and_check 3 "flock /proc/$PID/task/$PID/clear_refs" | tee results
    (($(grep -c '^The core is not exact.*another process is tracking' results) == 3))
    grep -E '^[1-9][0-9]* wrong' results
}

@test "amd64: the bits of a process that may use them itself are left alone" {
    PID=$(guest "start sh -c 'exec 7>/proc/self/clear_refs /amd64/heap-invariant'")
    precopy_and_check 1 | grep 'not exact.*it may use the kernel.s record of written pages itself'
    not bits_were_cleared
}
