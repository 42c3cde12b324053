#!/usr/bin/env bats
# A Python thread that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: python=3.8 python=3.15

load ../helpers/tearing

CHAINS=$TARGETS/python/chains.py
RUN=("${RUNTIME_PREFIX:-/usr}/bin/python3" -IS "$CHAINS")

@test "a profile of a busy thread has its true chains" {
    never_tears samples "$CHAINS" "${RUN[@]}" computes
}

# bats test_tags=full
@test "a busy thread gets no false frame, however it is read" {
    TORN_WAYS='perf no-perf samples-no-perf stop-never sandbox' \
        never_tears_in_any_way "$CHAINS" "${RUN[@]}" computes
}

# bats test_tags=full
@test "a thread that naps in two places gets the frames of its wait" {
    TORN_WAYS='perf samples' never_tears_in_any_way "$CHAINS" "${RUN[@]}" naps
}

# bats test_tags=full
@test "a thread that contends for the GIL gets no false frame" {
    never_tears perf "$CHAINS" "${RUN[@]}" contends
}
