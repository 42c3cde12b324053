#!/usr/bin/env bats
# A shell that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: bash=4.4 bash=5.2
# strip: bin/bash
# shellcheck disable=SC2016

load ../helpers/tearing

CHAINS=$TARGETS/bash/chains.sh
RUN=("${RUNTIME_PREFIX:-}/bin/bash" "$CHAINS")

@test "a profile of a busy shell has its true chains" {
    never_tears samples "$CHAINS" "${RUN[@]}"
}

# bats test_tags=full
@test "no freed memory is shown as a name of a shell that may not be stopped" {
    start "${RUN[@]}"
    DUMP_SECONDS=600 dump --stop never --samples 300 --interval 1ms --timeout 10m "$PID"
    end_target
    report_has --arg file "$CHAINS" '[frames | select(.runtime)] | length > 0 and
        all(.file == $file and (.function | test("^(scan|emit|parse|shape|take|give|drive|main)$")))'
}

# bats test_tags=full
@test "a busy shell gets no false frame, however it is read" {
    TORN_WAYS='perf no-perf samples-no-perf stop-never sandbox' never_tears_in_any_way "$CHAINS" "${RUN[@]}"
}

# bats test_tags=full
@test "a shell that waits briefly in two places gets the frames of its wait" {
    TORN_WAYS='perf samples' never_tears_in_any_way "$TARGETS/bash/waits.sh" "${RUN[0]}" "$TARGETS/bash/waits.sh"
}
