#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
# Reading a process's memory, for a core or for a dump, leaves that memory as it was.

load ../helpers/cores

# start_kind ARGUMENT...: starts memory_kinds, under $AS if that is set, and sets $PID to the process
# to look at.
start_kind() {
    compile memory_kinds
    start "${AS[@]}" "$PROGRAM" "$@"
    PID=$(awk '{ print $2 }' "$LOG")
    wait_until in_state "$PID" S
}

own_kib() { awk '/^Private_Dirty:/ { print $2 }' "/proc/$PID/smaps_rollup"; }

@test "a dump leaves a deep stack shared with the parent" {
    start_kind forked 1
    local before
    before=$(own_kib)
    dump --max-frames 3000 "$PID"
    report_has '[frames | select(.function == "descend")] | length == 2001'
    is "$(own_kib)" "$before"
}

@test "a dump does not ask a userfaultfd handler for the page above a stack" {
    compile fault_handler
    "$PROGRAM" || skip "needs the right to use userfaultfd"
    compile missing_page
    start "$PROGRAM"
    dump --stop each "$PID"
    report_has 'process.status == "ok" and any(frames; .function == "spin")'
}

under_dev() {
    mkdir dev
    mount -t tmpfs dev dev
    touch dev/null
    mount --bind /dev/null dev/null
    ln -s /proc/self/fd dev/fd
    mkdir dev/hugepages-1Gi
    mount -n --move dev /dev
    mount -n -t tmpfs pages /dev/hugepages-1Gi
    local path
    for path in /dev/hugepages-1Gi/kept /dev/kept '/dev/hugepages-1Gi/gone unlinked' '/dev/gone unlinked'; do
        # shellcheck disable=SC2086
        start_kind fiber $path
        dump "$PID"
        has_marked_stack "~ park in_fiber*"
        save all
        is "$(values all 'table[1000]')" 1001
        save mini
        dump mini
        has_marked_stack "~ park in_fiber*"
    done
    save full
    is "$(values full 'table[1000]')" 1001
}

@test "an ordinary file under /dev is memory, and no device" {
    need gdb
    compile memory_kinds
    in_namespace under_dev
}
