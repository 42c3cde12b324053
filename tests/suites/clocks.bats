#!/usr/bin/env bats
# Timeouts that a program gave as moments, where its clocks are not ustack's.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load ../helpers/reports

shows_ten_minutes() {
    report_has '[threads.wait | .timeout_ms // .timeout_left_ms | select(. > 540000 and . < 610000)] |
        length == 3'
}

@test "a timeout is measured on the clocks of its own time namespace" {
    need_namespaces
    compile deadline
    start "${UNSHARE[@]}" --time --monotonic 86400 --boottime 200 --fork --kill-child "$PROGRAM"
    PID=$(children_of "$PID")
    wait_until in_state "$PID" SSS
    dump "$PID"
    shows_ten_minutes
}

@test "a timeout is right when ustack itself is in a time namespace" {
    need_root
    need_namespaces
    compile deadline
    start_asleep "$PROGRAM"
    RUNNER=(unshare --time --monotonic 300 --boottime 100 --fork)
    dump "$PID"
    shows_ten_minutes
}

@test "a core says that such a wait is timed, and gives no figure" {
    compile deadline
    start_asleep "$PROGRAM"
    ustack --save-core core "$PID"
    dump core
    report_has '[threads.wait | select(.timed and (.timeout_ms // .timeout_left_ms) == null)] | length == 3'
}
