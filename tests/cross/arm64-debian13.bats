#!/usr/bin/env bats
# The arm64 build on programs that use Debian 13's C library.
# shellcheck disable=SC2034

MACHINE=arm64 ARCH=arm64-13 UNWINDERS=()
load checks

@test "arm64, Debian 13: seven threads" {
    traces threads
}

@test "arm64, Debian 13: debug files on the host improve a snapshot" {
    improves_with_debug_files
}

@test "arm64, Debian 13: calls that a stop would cut short are left alone" {
    leaves_fragile_calls_alone
}

@test "arm64, Debian 13: lock owners and a deadlock" {
    finds_lock_owners
}

@test "arm64, Debian 13: its own sleep and dash" {
    reaches_start sleep 100
    reaches_start dash '-c "sleep 100; :"'
}

@test "arm64, Debian 13: threads in those calls have exact stacks" {
    is_exact_in_fragile_calls
}
