#!/usr/bin/env bats
# A Perl thread that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: perl=5.26 perl=5.44
# strip: bin/perl lib/perl5/*/core_perl/CORE/libperl.so

load ../helpers/tearing

CHAINS=$TARGETS/perl/chains.pl
RUN=("${RUNTIME_PREFIX:-/usr}/bin/perl" "$CHAINS")

setup() {
    common_setup
    need_x86_64
}

@test "a profile of a busy program has its true chains" {
    never_tears samples "$CHAINS" "${RUN[@]}" computes
}

# bats test_tags=full
@test "a busy program gets no false frame, however it is read" {
    TORN_WAYS='perf no-perf samples-no-perf stop-never sandbox' \
        never_tears_in_any_way "$CHAINS" "${RUN[@]}" computes
}

# bats test_tags=full
@test "a program that naps in two places gets the frames of its wait" {
    TORN_WAYS='perf samples' never_tears_in_any_way "$CHAINS" "${RUN[@]}" naps
}
