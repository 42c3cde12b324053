#!/usr/bin/env bats
# A Ruby thread that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: ruby=2.7 ruby=4.0
# strip: bin/ruby lib/libruby.so.*

load ../helpers/tearing

CHAINS=$TARGETS/ruby/chains.rb
RUBY=("${RUNTIME_PREFIX:-/usr}/bin/ruby" --disable-gems)
ENTER=$TARGETS/ruby/enter.rb

setup() {
    common_setup
    need_x86_64
    need "${RUBY[0]}"
}

@test "a profile of a busy thread has its true chains" {
    never_tears samples "$CHAINS" "${RUBY[@]}" "$ENTER" computes
}

# bats test_tags=full
@test "a busy thread gets no false frame, however it is read" {
    TORN_WAYS='perf no-perf samples-no-perf stop-never sandbox' \
        never_tears_in_any_way "$CHAINS" "${RUBY[@]}" "$ENTER" computes
}

# bats test_tags=full
@test "a native call that has returned is not put above the loop that follows it" {
    TORN_DUMPS=100 TORN_PERCENT=50 TORN_WAYS='perf no-perf stop-never' \
        never_tears_in_any_way "$CHAINS" "${RUBY[@]}" "$ENTER" alternates
}

# bats test_tags=full
@test "a thread that naps in two places gets the frames of its wait" {
    never_tears samples "$CHAINS" "${RUBY[@]}" "$ENTER" naps
}

# bats test_tags=full
@test "a thread that contends for the GVL gets no false frame" {
    never_tears samples "$CHAINS" "${RUBY[@]}" "$ENTER" computes contended
}

# bats test_tags=release
@test "a thread that switches between fibers gets no false frame" {
    TORN_WAYS='samples stop-never' never_tears_in_any_way "$CHAINS" "${RUBY[@]}" "$ENTER" switches
}

# bats test_tags=release
@test "a thread that runs YJIT's code gets no false frame" {
    "${RUBY[@]}" --yjit -v 2>&1 | grep -q +YJIT || skip "needs a Ruby with YJIT"
    TORN_WAYS='samples stop-never' never_tears_in_any_way "$CHAINS" "${RUBY[@]}" --yjit "$ENTER" computes
}
