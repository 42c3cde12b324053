#!/usr/bin/env bats
# Programs from Debian's Go, on arm64.
# shellcheck disable=SC2034

MACHINE=arm64 ARCH=arm64 GO_ARCH=arm64
load go

@test "arm64: goroutines match Go's own dump" {
    matches_own_dump
}

@test "arm64: no sleeping Go thread is stopped" {
    stops_no_sleeper
}

@test "arm64: from Go into C and back" {
    crosses_into_c_and_back
}

@test "arm64: busy goroutines give no unmarked false stack" {
    shows_no_torn_stack
}
