#!/usr/bin/env bats
# A Go thread that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: go-nocgo=1.18 go-nocgo=1.26
# bats file_tags=full

load ../helpers/tearing
load ../helpers/go

CHAINS=$TARGETS/go/chains/chains.go
export TORN_THREAD=busy GO_OUTPUT=$BATS_FILE_TMPDIR/chains

setup() {
    common_setup
    [[ -e $GO_OUTPUT ]] || build_go chains
}

# bats test_tags=release
@test "a thread that computes in Go" {
    never_tears_in_any_way "$CHAINS" "$GO_OUTPUT" computes
}

@test "a thread that keeps calling C, without perf events" {
    never_tears samples-no-perf "$CHAINS" "$GO_OUTPUT" crosses
}

# bats test_tags=release
@test "a thread that keeps calling C, however else it is read" {
    TORN_WAYS='perf no-perf samples stop-never sandbox' \
        never_tears_in_any_way "$CHAINS" "$GO_OUTPUT" crosses
}

@test "a thread that naps in two places in C" {
    never_tears perf "$CHAINS" "$GO_OUTPUT" naps
}

@test "a thread that C keeps calling back" {
    never_tears samples-no-perf "$CHAINS" "$GO_OUTPUT" returns
}
