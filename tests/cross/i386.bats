#!/usr/bin/env bats
# The i386 build, in a chroot on the host's kernel.
# shellcheck disable=SC2034

MACHINE=i386 ARCH=i386 UNWINDERS=(libunwind libunwind-ptrace libdw)
load checks

@test "i386: seven threads" {
    traces threads
}

@test "i386: snapshots and raw reports decode on the host to the same frames" {
    saves threads
}

@test "i386: debug files on the host improve a snapshot" {
    improves_with_debug_files
}

@test "i386: calls that a stop would cut short are left alone" {
    leaves_fragile_calls_alone
}

@test "i386: a thread in state D" {
    peeks_at_state_d
}

@test "i386: a thread that keeps reading the clock" {
    leaves_the_vdso
}

@test "i386: a thread that is busy in libc" {
    follows_a_busy_thread
}

@test "i386: lock owners and a deadlock" {
    finds_lock_owners
}

@test "i386: findings on locks" {
    traces_hangs_to_their_cause
}

@test "i386: a running thread is sampled with perf" {
    samples_without_a_stop
}

@test "i386: a full core" {
    writes_core full threads-g
}

@test "i386: a mini core" {
    writes_core mini threads-g
}

@test "i386: the static build in an empty root" {
    runs_static_in_empty_root
}

@test "i386: a 64-bit process is refused, and the next one dumped" {
    refuses_64_bits /i386/ustack /i386/waits-64 /i386/waits
}
