#!/usr/bin/env bats
# The arm64 build on a CPU with pointer authentication.
# shellcheck disable=SC2034

MACHINE=arm64 ARCH=arm64 UNWINDERS=(libunwind libunwind-ptrace libdw)
load checks
load core_checks

@test "arm64: seven threads" {
    traces threads
}

@test "arm64: seven threads with signed return addresses" {
    traces threads-pac
}

@test "arm64: snapshots and raw reports decode on the host to the same frames" {
    saves threads-pac
}

@test "arm64: debug files on the host improve a snapshot" {
    improves_with_debug_files
}

@test "arm64: calls that a stop would cut short are left alone" {
    leaves_fragile_calls_alone
}

@test "arm64: a thread in state D" {
    peeks_at_state_d
}

@test "arm64: a thread that keeps reading the clock" {
    leaves_the_vdso
}

@test "arm64: a thread that is busy in libc" {
    follows_a_busy_thread
}

@test "arm64: lock owners and a deadlock" {
    finds_lock_owners
}

@test "arm64: findings on locks" {
    traces_hangs_to_their_cause
}

@test "arm64: a running thread is sampled with perf" {
    samples_without_a_stop
}

@test "arm64: a full core" {
    writes_core full threads-g
}

@test "arm64: a mini core" {
    writes_core mini threads-g
}

@test "arm64: a core with signed return addresses" {
    writes_core mini threads-pac
}

@test "arm64: a mini core keeps the own stack of a thread on a signal stack" {
    keeps_stack_behind_signal_stack
}

@test "arm64: a core leaves fragile calls alone, and gdb shows their stacks" {
    spares_fragile_calls_in_core
}

@test "arm64: waits and a deadlock from the kernel's cores" {
    finds_waits_in_kernel_cores
}

@test "arm64: the static build in an empty root" {
    runs_static_in_empty_root
}

@test "arm64: --all, with kernel threads" {
    dumps_kernel_threads
}

@test "arm64: an ordinary user under Yama" {
    obeys_yama
}
