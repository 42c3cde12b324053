#!/usr/bin/env bats
# Programs from Debian's Go, on armhf.
# shellcheck disable=SC2034

MACHINE=armhf ARCH=armhf GO_ARCH=arm
load go

@test "armhf: goroutines match Go's own dump" {
    matches_own_dump
}

@test "armhf: no sleeping Go thread is stopped" {
    stops_no_sleeper
}

@test "armhf: from Go into C and back" {
    crosses_into_c_and_back
}

@test "armhf: busy goroutines give no unmarked false stack" {
    shows_no_torn_stack
}
