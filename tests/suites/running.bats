#!/usr/bin/env bats
# Threads that are running: perf samples, and what is promised where perf is refused.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load ../helpers/stacks

samples_a_spinner() {
    need_perf
    compile lives
    start "$PROGRAM" busy
    wait_until in_state "$PID" SSR
    local mode
    for mode in auto never; do
        dump --stats --stop "$mode" "$PID"
        has_stack "spin spinner $THREAD"
        report_has '[threads | [.captured_by, .stopped_us]] | sort == [["peek", 0], ["peek", 0], ["perf", 0]]'
        says errors '^threads read: 2 by peek, 1 by perf, 0 by stop, 0 not at all$'
    done
}

@test "a running thread is sampled, not stopped" {
    samples_a_spinner
}

# bats test_tags=full
@test "a running 32-bit thread is sampled, not stopped" {
    need_i386
    CC=$CC_I386 samples_a_spinner
}

# bats test_tags=full
@test "long copies and streaming writes stay whole, and their threads get stacks" {
    need_perf
    local call
    compile long_copy
    for call in read getrandom; do
        start "$PROGRAM" $call
        for _ in {1..10}; do
            dump --no-lines "$PID"
            has_stack "~ $MAIN"
        done
        [[ $(<"$LOG") == ready ]]
        end_target
    done
    compile big_writes
    start "$PROGRAM"
    for _ in {1..40}; do ustack --no-lines "$PID"; done >text
    [[ $(grep -c '^Process' text) == 40 ]]
    [[ $(<"$LOG") == ready ]]
}

# bats test_tags=full
@test "many busy threads all get their stacks, with perf and without" {
    need_perf
    compile running
    start "$PROGRAM" crowd 70
    dump --no-lines "$PID"
    report_has '[threads | select(.captured_by == "perf" and any(.frames[]; .function == "spin"))] | length == 70'
    RUNNER=(prlimit --nofile=40)
    dump --no-lines "$PID"
    report_has '[threads | select(.captured_by == "perf")] | length == 70'
    without_perf
    dump --no-lines --timeout 25 "$PID"
    report_has '[threads | select(.captured_by == "stop" and any(.frames[]; .function == "spin"))] | length == 70'
    is_free "$PID"
}

@test "a stack that outgrows the sample is completed, if its thread only computes" {
    need_perf
    compile running
    start "$PROGRAM" deep
    dump "$PID"
    has_stack "*spin descend{101} $MAIN"
    dump --stop never "$PID"
    has_stack '*spin descend{*} | sample-full'
}

@test "a stack that outgrows the sample ends with a note, if its thread is busy in calls" {
    need_perf
    compile running
    start "$PROGRAM" deep-calls
    ustack "$PID" >text
    says text 'deeper than the 63 KiB'
    says text 'not stopped, since it is busy in system calls.*--stop each'
    [[ $(<"$LOG") == ready ]]
}

@test "a profile shows an event loop at work, and breaks none of its waits" {
    need_perf
    compile running
    # A sampler that shares a crowded CPU with its target gets its turns when the target naps.
    taskset -c 0 taskset -c 1 true || skip "needs CPUs 0 and 1"
    start taskset -c 1 "$PROGRAM" duty
    RUNNER=(taskset -c 0)
    dump --samples 200 --interval 3ms "$PID"
    report_has '[threads | select(any(.frames[]; .function == "compute"))] | length >= 120'
    report_has 'all(threads; .stopped_us == 0 and (.missed_running | not))'
    [[ $(<"$LOG") == ready ]]
}

# bats test_tags=full
@test "a profile says that it is biased if ustack gets a CPU only when the target naps" {
    need_perf
    need_root "to give the target real-time priority"
    chrt -f 1 true || skip "needs the right to real-time priority"
    compile running
    start taskset -c 0 chrt -f 1 "$PROGRAM" duty
    RUNNER=(taskset -c 0)
    ustack --samples 50 --interval 3ms "$PID" >report
    says report 'This profile is biased'
}

@test "without perf, a profile says that it is biased" {
    without_perf
    compile running
    start "$PROGRAM" duty
    ustack --samples 30 --interval 3ms --save snapshot "$PID"
    local format
    for format in gdb flamegraph folded; do
        ustack -f $format snapshot >report 2>&1
        says report 'This profile is biased'
    done
}

# bats test_tags=full
@test "without perf, each call that is cut short is admitted in every format and under every name" {
    without_perf
    compile long_copy
    ln -s "$USTACK" pstack
    local way
    for way in "$USTACK" "$USTACK -f folded" "$USTACK -f flamegraph" "$USTACK --save saved" \
        "$USTACK --summary" "$USTACK --group" ./pstack; do
        start "$PROGRAM" getrandom
        # shellcheck disable=SC2086
        for _ in 1 2 3; do "${RUNNER[@]}" $way "$PID"; done >text 2>&1
        end_target
        says text 'interrupted its system call'
        (($(grep -c short "$LOG") <= $(grep -c 'interrupted its' text)))
    done
}

# bats test_tags=full
@test "a sandboxed event loop outlives dumps, profiles and cores, with perf and without" {
    compile sandboxed
    start "$PROGRAM" loop
    for _ in with without; do
        for _ in {1..25}; do ustack --no-lines "$PID" >/dev/null; done
        dump --samples 50 --interval 1ms "$PID"
        report_has 'all(threads; .stopped_us == 0)'
        ustack --save-core core "$PID" 2>errors
        says errors 'seccomp filter that could kill it.*--stop all'
        dump core
        has_marked_stack "*wait_in $MAIN"
        is_free "$PID"
        without_perf
    done
}

@test "a filter is not trusted for being as many as ours" {
    without_perf
    compile sandboxed
    start "$PROGRAM" spin
    ustack "$PID" >text
    says text 'not stopped, since its seccomp filter could kill it.*--stop each'
    dump --stop each "$PID"
    has_stack "*wait_in $MAIN"
}

@test "under a filter that we share, as in a container, running threads get their stacks" {
    compile lives
    local target=$PROGRAM action
    compile without
    for action in 1 kill; do
        rm -f report.json
        # A thread that is still starting may sleep, and is then rightly not stopped.
        spawn "$PROGRAM" perf $action bash -c '"$0" busy >log & until grep -qs ready log; do :; done
            until (($(cut -d" " -f14 /proc/$!/stat) > 2)); do sleep 0.01; done
            "$USTACK" -f json $! >partial && mv partial report.json; kill $!' "$target"
        wait_until test -e report.json
        summarise
        has_stack "spin spinner $THREAD"
        rm log
    done
}

@test "a wait that an earlier stop has restarted is shown as what it resumes" {
    compile sandboxed
    local call
    for call in poll:poll sleep:clock_nanosleep futex:futex; do
        start_asleep "$PROGRAM" "${call%:*}" unfiltered
        dump "$PID"
        jq -c '.processes[0].threads[0].wait | [.syscall, .number]' report.json >before
        dump --stop each "$PID"
        wait_until in_state "$PID" S
        dump "$PID"
        jq -c '.processes[0].threads[0].wait | [.syscall, .number]' report.json | diff before -
    done
    says before futex
}

# dump_plugin_host KIND DUMPS [OPTION...]: leaves in `tally` how many stacks in a plugin were "right",
# "marked" and "false", and fails on a false one. The host's function has the true plugin's colour.
dump_plugin_host() {
    local colour
    for colour in red blue; do
        [[ -f $colour.so ]] || gcc -O2 -g -shared -fPIC -DCOLOR=in_$colour "$TARGETS/plugin.c" -o $colour.so
    done
    compile running
    start "$PROGRAM" "$1" ./red.so ./blue.so
    for _ in $(seq "$2"); do ustack --no-lines -f json "${@:3}" "$PID"; done | jq -n '
        reduce (inputs | .processes[].threads[] | .code_moved as $moved | .frames |
            ([.[].function // "" | select(startswith("host_"))[5:]] | first) as $colour |
            map(select(.guessed | not) | .module // "" | capture("/(?<is>red|blue)[.]so$").is) as $files |
            map(select(.guessed | not) | .function // "" | select(startswith("in_"))[3:]) as $names |
            if $colour and any($files[], $names[]; . != $colour) then "false"
            elif $colour and $names != [] then "right" elif $moved then "marked" else "elsewhere" end) as $kind
            ({}; .[$kind] += 1)' >tally
    end_target
    json_holds tally 'length > 0 and .false == null' || fail "$1: $(<tally)"
}

@test "a host that swaps plugins at one address never shows the wrong one unmarked" {
    need_perf
    dump_plugin_host plugins-handed 8
    dump_plugin_host plugins-slow 8
    json_holds tally '.right > 0' || fail "$(<tally)"
    without_perf
    dump_plugin_host plugins-slow 8
    json_holds tally '.right > 0' || fail "$(<tally)"
}

# bats test_tags=full
@test "a sample in one plugin never takes the path or the names that another sample saw" {
    need_perf
    dump_plugin_host plugins 30 --samples 5 --interval 1ms
}

# is_mostly_right KIND DUMPS [OPTION...]
is_mostly_right() {
    dump_plugin_host "$@"
    echo "# $*: $(jq -c . tally)" >&3
    json_holds tally '.right > 2 * (.marked // 0)'
}

# bats test_tags=release
@test "in 5,000 dumps of hosts that swap plugins none is false, and most are unmarked" {
    need_perf
    local share=$((${PLUGIN_DUMPS:-5000} / 10))
    is_mostly_right plugins $((2 * share))
    is_mostly_right plugins-handed $share
    is_mostly_right plugins-napping $share
    is_mostly_right plugins $share --stop all
    dump_plugin_host plugins $share --samples 5 --interval 1ms
    without_perf
    is_mostly_right plugins $((2 * share))
    is_mostly_right plugins-handed $share
    is_mostly_right plugins-napping $share
}

@test "samples keep waits on different locks apart" {
    compile running
    start "$PROGRAM" two-locks
    ustack --samples 30 --interval 10ms "$PID" >text
    says text 'mutex first_lock'
    says text 'mutex second_lock'
}

@test "an io_uring helper is a kernel helper" {
    compile kernel_helpers
    "$PROGRAM" probe || skip "needs io_uring"
    start "$PROGRAM" uring
    wait_until in_state "$PID" SS
    dump "$PID"
    report_has '[threads | .end] | sort == ["kernel-only", "outermost"]'
}

@test "a vCPU thread is no kernel helper" {
    need_x86_64
    [[ -w /dev/kvm ]] || skip "needs /dev/kvm"
    compile kernel_helpers
    start "$PROGRAM" kvm
    dump "$PID"
    has_stack "~ run_guest $MAIN"
    report_has 'all(threads | select(.name != "kernel_helpers"); .end == "kernel-only")'
}

# bats test_tags=full,unsanitized
@test "under gVisor, stacks come through ptrace" {
    need runsc
    need_root "to start a sandbox"
    # runsc gives its standard input to another user, so that must not be /dev/null.
    sandboxed() {
        : | PEER_SECONDS=60 peer runsc --root "$PWD/state" --panic-log "$PWD/panic" --network none --ignore-cgroups \
            'do' sh -c "$@"
    }
    # Debian unstable's build has a fault of its own. Any other failure of the sandbox fails the test.
    if ! sandboxed 'for _ in $(seq 10); do sleep 0.02 | cat | cat; done'; then
        says panic '^panic: running on goroutine'
        skip "needs a gVisor that does not panic on a shell pipeline"
    fi
    compile lives
    sandboxed '"$0" busy >/dev/null & sleep 1; "$1" -f json $!; kill $!' "$PROGRAM" "$USTACK" >report.json
    summarise
    has_stack "~ nap sleeper $THREAD"
    has_stack "spin spinner $THREAD"
    report_has 'process.status == "ok"'
}

# bats test_tags=unsanitized
@test "running out of descriptors is called that" {
    compile lives
    start_asleep "$PROGRAM" idle 2
    local limit
    for limit in 4 5; do
        run -1 prlimit --nofile=$limit "$USTACK" "$PID" 3>&- 4>&-
        says "$output" 'out of file descriptors'
        [[ $output != *"no such process"* && $output != *exited* ]]
    done
}

@test "a target that dies during the dump makes the report partial, and ustack offers itself first" {
    compile lives
    strip -o stripped "$PROGRAM"
    start_asleep ./stripped idle
    local target=$PID status=0 tool
    spawn "$PYTHON" "$ROOT/tests/helpers/silent_server.py"
    wait_until grep -q '[0-9]' "$LOG"
    DEBUGINFOD_URLS=http://127.0.0.1:$(grep -oE '[0-9]+' "$LOG") DEBUGINFOD_TIMEOUT=2 DEBUGINFOD_CACHE_PATH=$PWD/cache \
        "$USTACK" --debuginfod "$target" >text 2>errors 3>&- &
    tool=$!
    wait_until grep -q connection "$LOG"
    for helper in "$tool" $(children_of "$tool"); do [[ $(<"/proc/$helper/oom_score_adj") == 1000 ]]; done
    kill -KILL "$target"
    wait "$tool" || status=$?
    ((status == 1))
    says text 'partial: it died during the dump'
}
