#!/usr/bin/env bats
# armhf programs on a 64-bit kernel, under the arm64 build and under their own.
# shellcheck disable=SC2034

MACHINE=arm64 ARCH=armhf UNWINDERS=(libdw)
load checks

@test "armhf-on-arm64: seven threads with -funwind-tables" {
    traces threads-tables --guesses
}

@test "armhf-on-arm64: seven threads with -g" {
    traces threads-g --guesses
}

@test "armhf-on-arm64: seven threads with default flags" {
    traces threads --guesses
}

@test "armhf-on-arm64: seven threads in mixed ARM and Thumb code" {
    traces threads-mixed --guesses
}

@test "armhf-on-arm64: snapshots and raw reports decode on the host to the same frames" {
    saves threads
}

@test "armhf-on-arm64: debug files on the host improve a snapshot" {
    improves_with_debug_files
}

@test "armhf-on-arm64: calls that a stop would cut short are left alone" {
    leaves_fragile_calls_alone
}

@test "armhf-on-arm64: a thread in state D" {
    peeks_at_state_d
}

@test "armhf-on-arm64: a thread that keeps reading the clock" {
    leaves_the_vdso
}

@test "armhf-on-arm64: a thread that is busy in libc" {
    follows_a_busy_thread
}

@test "armhf-on-arm64: a sample in ARM code among Thumb code" {
    tells_arm_code_from_thumb
}

@test "armhf-on-arm64: lock owners and a deadlock" {
    finds_lock_owners
}

@test "armhf-on-arm64: findings on locks" {
    traces_hangs_to_their_cause
}

@test "armhf-on-arm64: a running thread is sampled with perf" {
    samples_without_a_stop
}

@test "armhf-on-arm64: a full core" {
    writes_core full threads-g
}

@test "armhf-on-arm64: a mini core" {
    writes_core mini threads-g
}

@test "armhf-on-arm64: the armhf build works here too" {
    TOOL=/armhf/ustack traces threads --guesses
}

@test "armhf-on-arm64: the armhf build refuses a 64-bit process, and dumps the next one" {
    refuses_64_bits /armhf/ustack /arm64/waits /armhf/waits
}
