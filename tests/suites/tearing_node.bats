#!/usr/bin/env bats
# A Node process that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: nodejs=18 nodejs=26
# strip: bin/node lib/libnode.so.*
# bats file_tags=full

load ../helpers/tearing
load ../helpers/node

CHAINS=$TARGETS/node/chains.js

setup() {
    common_setup
    need "$NODE"
    need_x86_64
    UNOPTIMISED=(--no-opt --max-semi-space-size=1)
    ! node_is_at_least 20 || UNOPTIMISED+=(--no-maglev)
}

@test "a profile of optimised code has its true chains" {
    never_tears samples "$CHAINS" "$NODE" "$CHAINS" computes
}

# bats test_tags=release
@test "optimised code gets no false frame, however else it is read" {
    TORN_WAYS='perf no-perf samples-no-perf stop-never sandbox' \
        never_tears_in_any_way "$CHAINS" "$NODE" "$CHAINS" computes
}

@test "nor do closures that the collector moves" {
    TORN_WAYS='perf samples' never_tears_in_any_way "$CHAINS" "$NODE" "$CHAINS" allocates
}

# bats test_tags=release
@test "nor do they in baseline code or in the interpreter" {
    local tier
    for tier in --sparkplug --no-sparkplug; do
        never_tears samples "$CHAINS" "$NODE" "${UNOPTIMISED[@]}" "$tier" "$CHAINS" allocates
    done
}

# Most frames are then marked, since their functions have moved before they can be read.
# bats test_tags=release
@test "nor does a process whose collector moves everything all the time" {
    TORN_PERCENT=0 never_tears samples "$CHAINS" "$NODE" "${UNOPTIMISED[@]}" --stress-compaction "$CHAINS" allocates
}
