#!/usr/bin/env bats
# The armhf build on a 32-bit ARM kernel.
# shellcheck disable=SC2034

MACHINE=armhf ARCH=armhf UNWINDERS=(libunwind libunwind-ptrace libdw)
load checks
load core_checks

@test "armhf: seven threads with -funwind-tables" {
    traces threads-tables --guesses
}

@test "armhf: seven threads with -g" {
    traces threads-g --guesses
}

@test "armhf: seven threads with default flags" {
    traces threads --guesses
}

@test "armhf: seven threads in mixed ARM and Thumb code" {
    traces threads-mixed --guesses
}

@test "armhf: snapshots and raw reports decode on the host to the same frames" {
    saves threads
}

@test "armhf: debug files on the host improve a snapshot" {
    improves_with_debug_files
}

@test "armhf: calls that a stop would cut short are left alone" {
    leaves_fragile_calls_alone
}

@test "armhf: a thread in state D" {
    peeks_at_state_d
}

@test "armhf: a thread that keeps reading the clock" {
    leaves_the_vdso
}

@test "armhf: a thread that is busy in libc" {
    follows_a_busy_thread
}

@test "armhf: lock owners and a deadlock" {
    finds_lock_owners
}

@test "armhf: findings on locks" {
    traces_hangs_to_their_cause
}

@test "armhf: a running thread is sampled with perf" {
    samples_without_a_stop
}

@test "armhf: a full core" {
    writes_core full threads-g
}

@test "armhf: a mini core" {
    writes_core mini threads-g
}

@test "armhf: a mini core keeps the own stack of a thread on a signal stack" {
    keeps_stack_behind_signal_stack
}

@test "armhf: a core leaves fragile calls alone, and gdb shows their stacks" {
    spares_fragile_calls_in_core
}

@test "armhf: waits and a deadlock from the kernel's cores" {
    finds_waits_in_kernel_cores
}

@test "armhf: the static build in an empty root" {
    runs_static_in_empty_root --guesses
}

@test "armhf: --all, with kernel threads" {
    dumps_kernel_threads --guesses
}

@test "armhf: an ordinary user under Yama" {
    obeys_yama --guesses
}
