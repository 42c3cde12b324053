#!/usr/bin/env bats
# The armhf build on programs that use Debian 13's C library.
# shellcheck disable=SC2034

MACHINE=armhf ARCH=armhf-13 UNWINDERS=()
load checks

@test "armhf, Debian 13: seven threads" {
    traces threads --guesses
}

@test "armhf, Debian 13: debug files on the host improve a snapshot" {
    improves_with_debug_files
}

@test "armhf, Debian 13: calls that a stop would cut short are left alone" {
    leaves_fragile_calls_alone
}

@test "armhf, Debian 13: lock owners and a deadlock" {
    finds_lock_owners
}

@test "armhf, Debian 13: its own sleep and dash" {
    reaches_start sleep 100
    reaches_start dash '-c "sleep 100; :"'
}
