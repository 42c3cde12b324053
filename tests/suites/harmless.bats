#!/usr/bin/env bats
# A dump costs its target nothing, and shows other users nothing.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/reports

teardown() {
    [[ ! -d ${FREEZER:-} ]] || echo THAWED >"$FREEZER/freezer.state"
    common_teardown
    [[ ! -d ${FREEZER:-} ]] || wait_until rmdir "$FREEZER"
}

# Sets $SERVICE to a program that installs one filter, which kills on restart_syscall, and $CONFINE
# to one that runs a command under one milder filter.
compile_sandboxes() {
    compile sandboxed -fno-omit-frame-pointer
    export SERVICE=$PROGRAM
    compile without
    export CONFINE=$PROGRAM
}

# The dump and the core that were taken of $PID left it alive, never stopped it, and show its stack.
service_was_spared() {
    summarise
    has_marked_stack "*wait_in $MAIN"
    report_has '[threads.stopped_us] == [0]'
    dump core
    has_marked_stack "*wait_in $MAIN"
    is_free "$PID"
}

@test "a sidecar with as many filters, but other ones, does not stop a sandboxed sleeper" {
    need_root "to join a PID namespace"
    need nsenter
    compile_sandboxes
    start unshare --pid --fork --kill-child --mount-proc "$SERVICE" sleep
    PID=$(children_of "$PID")
    wait_until in_state "$PID" S
    local sidecar=(nsenter -t "$PID" -p -m -w "$CONFINE" perf 1 "$USTACK")
    "${sidecar[@]}" --args -f json 1 >report.json
    "${sidecar[@]}" --save-core core 1
    service_was_spared
}

@test "an ancestor that added its filter after the fork proves nothing" {
    compile_sandboxes
    local call
    for call in sleep loop; do
        rm -f report.json log
        spawn bash -c '"$SERVICE" $0 >log & until grep -qs ready log; do sleep 0.01; done
            exec "$CONFINE" perf 1 bash -c "\"\$USTACK\" --save-core core $! &&
                \"\$USTACK\" --args -f json $! >partial; mv partial report.json; wait; sleep 60"' $call
        wait_until test -e report.json
        PID=$(jq '.processes[0].pid' report.json)
        service_was_spared
        kill -KILL "$PID"
    done
}

@test "the command of --after has our filters, and is stopped where a walk needs that" {
    compile_sandboxes
    spawn "$CONFINE" perf 1 "$USTACK" --after 300ms --args -f json -o report.json -- "$SERVICE" sleep unfiltered
    wait_until test -e report.json
    report_has '[threads.captured_by] == ["stop"]'
}

@test "a command of --after that adds a filter of its own is not stopped" {
    compile_sandboxes
    spawn "$CONFINE" perf 1 "$USTACK" --after 1s --args -f json -o report.json -- "$SERVICE" sleep
    wait_until test -e report.json
    report_has '[threads.stopped_us] == [0]'
    is_free "$(jq '.processes[0].pid' report.json)"
}

# signals_counted FUNCTION: FUNCTION signals $PID, which is ustack, and the command must get it once.
signals_counted() {
    local status=0
    start "$USTACK" --after 1m -- "$PROGRAM"
    wait_until has_two_children
    "$1"
    wait "$PID" || status=$?
    ((status == 1)) || fail "$1: the command got $status signals"
}
has_two_children() { (($(children_of "$PID" | wc -l) == 2)); }
signal_ustack() { kill -TERM "$PID"; }
signal_group() { kill -TERM -- "-$PID"; }
# shellcheck disable=SC2046
signal_one_by_one() { kill -TERM "$PID" $(children_of "$PID"); }
signal_by_name() { pkill -TERM -s "$PID" ustack; }
signal_by_command_line() { pkill -TERM -s "$PID" -f 'ustack --after'; }

@test "under --after the command gets a signal once, whoever it was sent to" {
    compile count_signals
    local way
    for way in ustack group group group one_by_one by_name by_command_line; do
        signals_counted "signal_$way"
    done
}

@test "under --after a command in a process group of its own gets the signals of ours" {
    compile count_signals
    local status=0
    start "$USTACK" --after 1m -- setsid "$PROGRAM"
    signal_group
    wait "$PID" || status=$?
    ((status == 1))
}

@test "--after leaves no process behind" {
    spawn "$USTACK" --after 1m -- echo ran
    wait "$PID"
    [[ $(<"$LOG") == ran ]]
    not pgrep -s "$PID"
}

@test "a report of any format is private, also where an open one stood" {
    compile chain
    start_asleep "$PROGRAM"
    local format
    for format in gdb json raw folded flamegraph; do
        install -m 666 /dev/null old
        (umask 0 && ustack -f $format -o old "$PID" && ustack -f $format -o "new-$format" "$PID")
        [[ $(stat -c %a old "new-$format" | xargs) == '600 600' && -s old ]]
    done
}

@test "confined to one CPU, ustack stays there and still finds a long wait on another" {
    need strace taskset
    (($(nproc) >= 2)) || skip "needs two CPUs"
    local cpus
    read -ra cpus < <("$PYTHON" -Sc 'import os; print(*sorted(os.sched_getaffinity(0)))')
    compile hangs
    start_asleep taskset -c "${cpus[1]}" "$PROGRAM" slow-holder
    # LeakSanitizer needs ptrace for itself.
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 taskset -c "${cpus[0]}" \
        strace -f -qq -o calls -e trace=sched_setaffinity -e signal=none "$USTACK" -f json "$PID" >report.json
    report_has '[.findings[].kind] == ["blocked"]'
    [[ $(grep -o '\[[0-9][0-9 ]*\]' calls | sort -u) == "[${cpus[0]}]" ]]
}

refusals_under_hidepid() {
    local level user=(setpriv --reuid=4001 --regid=4001 --clear-groups) status
    start_asleep "$PROGRAM"
    for level in 1 2; do
        mount -n -t proc -o hidepid=$level proc /proc
        status=0
        "${user[@]}" "$USTACK" "$PID" >/dev/null 2>errors || status=$?
        ((status == 1))
        says errors 'it exists, but /proc is mounted with hidepid'
        not "${user[@]}" "$USTACK" 30000 >/dev/null 2>errors
        says errors 'no such process'
        "${user[@]}" "$USTACK" --all >/dev/null 2>errors
        says errors "hidepid, so other users' processes are left out"
        "$USTACK" --all >/dev/null 2>errors
        [[ ! -s errors ]]
    done
}

@test "a process that hidepid hides is not said to be gone" {
    need_second_user
    compile chain
    in_namespace refusals_under_hidepid
}

reason_is_cleaned() {
    local folder
    start_asleep "$PROGRAM"
    folder=$("$@" "$ROOT/hooks/ustack-anr" -d reports -r \
        $'a\xc2\x9bb\xe2\x80\xaec\xe2\x81\xa6d\xe2\x80\x8fe\x9bf\xc0\x9b Z\xc3\xbcrich \xe6\x97\xa5 \xf0\x9f\x98\x80' "$PID")
    [[ $(grep -a ^Reason "$folder/report.txt") == 'Reason: a?b?c?d?ef Zürich 日 😀' ]]
    says "$folder/report.txt" ' in middle '
}

@test "the hook's reason keeps its letters, and loses whatever could move or turn text" {
    need busybox
    compile chain
    in_namespace reason_is_cleaned sh
    mkdir bin && busybox --install -s bin
    in_namespace reason_is_cleaned env PATH="$PWD/bin" sh
}

@test "a process that the freezer of cgroup v1 holds is called frozen, and is not stopped" {
    local mount=/sys/fs/cgroup/freezer
    [[ -w $mount/cgroup.procs ]] || skip "needs the freezer of cgroup v1"
    FREEZER=$mount$(sed -n 's/^[0-9]*:freezer://p' /proc/self/cgroup)/ustack-test-$BASHPID
    mkdir "$FREEZER"
    compile lives
    start "$PROGRAM" busy
    wait_until in_state "$PID" SSR
    echo "$PID" >"$FREEZER/cgroup.procs"
    echo FROZEN >"$FREEZER/freezer.state"
    wait_until grep -q FROZEN "$FREEZER/freezer.state"
    dump --stop each "$PID"
    report_has '[threads | .frozen and .stopped_us == 0] == [true, true, true]'
    report_has '[.findings[].kind] == ["stopped"]'
    has_stack "spin spinner $THREAD"
    echo THAWED >"$FREEZER/freezer.state"
    wait_until in_state "$PID" SSR
}

@test "a large process that is killed during the dump is not blamed on a deadline" {
    compile lives
    start "$PROGRAM" idle 1000
    with_mishap TARGET_DIES_AT=40
    TARGET_IS_REAPED=1 run -1 ustack --no-lines "$PID"
    says "$output" 'it died during the dump'
    [[ $output != *deadline* ]]
}
