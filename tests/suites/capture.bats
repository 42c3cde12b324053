#!/usr/bin/env bats
# Taking stacks from live processes without harming them.
# shellcheck disable=SC2034

load ../helpers/stacks

NAP="~ nap $MAIN"
SLEEPER="~ nap sleeper $THREAD"

teardown() {
    common_teardown && remove_cgroup
}

leaves_fragile_calls_alone() {
    compile blocked "$@"
    start_asleep "$PROGRAM"
    local before mode call
    before=$(switches "$PID")
    for mode in auto never; do
        dump --stop "$mode" "$PID"
        for call in epoll_wait sigwaitinfo timed_read large_write partial_recv; do
            has_marked_stack "~ in_$call relay worker $THREAD"
        done
        has_marked_stack "~ $MAIN"
        never_names stale
        report_has '[threads | select(.name != "blocked") | .stopped_us] == [0, 0, 0, 0, 0]'
    done
    [[ $(switches "$PID" | tail -n +3) == "$(tail -n +3 <<<"$before")" ]]
    [[ $(<"$LOG") == ready ]]
}

@test "fragile calls are left alone and their stacks are whole" {
    leaves_fragile_calls_alone
    cmp stacks facts
}

@test "fragile calls, with frame pointers" {
    leaves_fragile_calls_alone -fno-omit-frame-pointer
    cmp stacks facts
}

@test "fragile calls, unoptimised" {
    leaves_fragile_calls_alone -O0
    cmp stacks facts
}

@test "fragile calls on i386" {
    need_i386
    CC=$CC_I386 leaves_fragile_calls_alone
}

@test "fragile calls on i386, with frame pointers" {
    need_i386
    CC=$CC_I386 leaves_fragile_calls_alone -fno-omit-frame-pointer
    has_stack "~ in_epoll_wait relay worker $THREAD"
}

@test "a fixed frame is exact without a stop, also when stripped or without tables" {
    need_x86_64
    local flags compiler
    for compiler in gcc clang; do
        for flags in -g -s '-g0 -fno-asynchronous-unwind-tables'; do
            # shellcheck disable=SC2086
            CC=$compiler compile frame_shapes -fno-omit-frame-pointer $flags
            start_asleep "$PROGRAM"
            dump "$PID"
            report_has '[threads | select(.name | IN("fixed", "switch", "large")) |
                .end == "outermost" and all(.frames[]; .guessed | not)] == [true, true, true]'
            report_has '[threads | select(.name | IN("alloca", "case", "aligned")) |
                any(.frames[]; .guessed)] == [true, true, true]'
            report_has 'all(threads; .stopped_us == 0)'
        done
    done
}

@test "a frame that rests on a guessed frame pointer is marked" {
    need_x86_64
    compile frame_shapes -fno-omit-frame-pointer
    start_asleep "$PROGRAM"
    dump -t alloca "$PID"
    has_stack '~ with_alloca | guessed'
    ustack -t alloca "$PID" >text
    says text '^#[0-9]+ .* in worker \(\?\)'
    dump --no-guess -t alloca "$PID"
    has_stack '~ with_alloca | guess-needed'
    [[ $(<"$LOG") == ready ]]
}

@test "a stop that interrupts a call is owned up to" {
    compile blocked
    start_asleep "$PROGRAM"
    ustack --stop each -t epoll "$PID" >text
    wait_until grep -q 'returned epoll' "$LOG"
    says text '^ +.*(interrupt|cut short)'
    [[ $(wc -l <"$LOG") == 2 ]]
}

@test "without perf, a stop that cuts a long copy short is owned up to" {
    need_x86_64
    without_perf
    compile long_copy
    local call
    for call in read getrandom; do
        start "$PROGRAM" $call
        for _ in {1..5}; do ustack --no-lines "$PID"; done >text
        end_target
        says text 'interrupted its system call'
        (($(grep -c short "$LOG") <= $(grep -c interrupted text)))
    done
}

@test "a sandboxed thread is not stopped in a wait that would resume by restart_syscall" {
    compile sandboxed -fno-omit-frame-pointer
    local call option
    for call in poll sleep futex; do
        start_asleep "$PROGRAM" $call
        for option in --stop=auto --args --samples=3; do
            dump $option "$PID"
            has_marked_stack "~ wait_in $MAIN"
            report_has 'all(threads; .stopped_us == 0)'
        done
        in_state "$PID" S
    done
}

@test "without perf, streaming writes are hardly ever cut short" {
    without_perf
    compile big_writes
    start "$PROGRAM"
    for _ in {1..40}; do ustack --no-lines "$PID" >/dev/null; done
    # Stopping the writer each time would cut nearly all 40. A sanitizer makes each peek longer,
    # so that fewer fit into the writer's naps.
    most=4
    is_sanitised && most=10
    (($(grep -c short "$LOG") <= most)) || fail "$(grep -c short "$LOG") writes were short"
}

@test "without perf, auto stops only the running thread" {
    without_perf
    compile lives
    start "$PROGRAM" busy 2
    wait_until in_state "$PID" SSSR
    dump "$PID"
    has_stack "$NAP"
    has_stack "$SLEEPER"
    has_stack "spin spinner $THREAD"
    report_has '[threads | select(.stopped_us > 0) | .name] == ["spinner"]'
    is_free "$PID"
}

@test "each and all stop every thread" {
    compile lives
    start "$PROGRAM" busy 2
    wait_until in_state "$PID" SSSR
    for mode in each all; do
        wait_until in_state "$PID" SSSR
        dump --stop "$mode" "$PID"
        has_stack "$NAP"
        has_stack "$SLEEPER"
        has_stack "spin spinner $THREAD"
        report_has '[threads | .stopped_us > 0] == [true, true, true, true]'
        is_free "$PID"
    done
}

# most_held MODE: how many threads were ever held together, by ustack's own system calls.
most_held() {
    ASAN_OPTIONS=detect_leaks=0 strace -f -o calls -e trace=ptrace \
        "$USTACK" --no-lines --stop "$1" "$PID" >/dev/null
    awk '/PTRACE_INTERRUPT/ { if (++held > most) most = held } /PTRACE_DETACH/ { held-- }
         END { print most + 0 }' calls
}

@test "all holds the threads together, never holds none, and nothing writes to the target" {
    need strace
    compile lives
    start_asleep "$PROGRAM" idle 5
    [[ $(most_held all) == 6 ]]
    not grep -E 'PTRACE_(POKE|SETREG|ATTACH)' calls
    [[ $(most_held never) == 0 ]]
    not grep PTRACE_ calls
}

@test "without perf, never lists a running thread as running" {
    without_perf
    compile lives
    start "$PROGRAM" busy
    wait_until in_state "$PID" SSR
    dump --stop never "$PID"
    has_stack "$SLEEPER"
    has_stack '| running'
    report_has 'all(threads; .stopped_us == 0)'
}

@test "a peek that could not be confirmed is never shown as a stack" {
    without_perf
    compile flicker
    start "$PROGRAM"
    for _ in {1..100}; do ustack --stop never --no-lines -f json "$PID"; done |
        jq -s '{processes: map(.processes[])}' >report.json
    summarise
    not grep -vxE "~ nap (poll_inner poll|sleep_inner sleep)_outer main ~ _start \| outermost|\| (running|unconfirmed)" stacks
    # Without this, a ustack that never confirmed a peek would pass.
    report_has '[threads | select(.frames != [])] | length >= 50'
    report_has 'all(threads | select(.frames != []);
        (.wait.syscall == "ppoll") == any(.frames[]; .function == "poll_inner"))'
}

@test "killed at random moments, it leaves no thread stopped or traced" {
    compile lives
    start "$PROGRAM" busy 60
    for mode in auto each all; do
        "$PYTHON" "$ROOT/tests/helpers/kill_at_random.py" 30 "$PID" "$USTACK" --no-lines --stop "$mode" "$PID"
    done
    wait_until is_free "$PID"
}

@test "a job-stopped target gets its stacks and stays stopped, even if ustack is killed" {
    compile lives
    start "$PROGRAM" busy 20
    wait_until in_state "$PID" 'S+R'
    kill -STOP "$PID"
    wait_until in_state "$PID" 'T+'
    for mode in auto each all never; do
        dump --stop "$mode" "$PID"
        has_stack "$SLEEPER"
        has_stack "spin spinner $THREAD"
        wait_until in_state "$PID" 'T+'
    done
    "$PYTHON" "$ROOT/tests/helpers/kill_at_random.py" 30 "$PID" "$USTACK" --no-lines --stop each "$PID"
    kill -CONT "$PID"
    wait_until in_state "$PID" 'S+R'
}

all_signals_arrived() {
    touch enough
    wait_until grep -q '^sent' "$LOG"
    says "$LOG" '^sent ([0-9]{4,}) received \1$'
}

@test "every queued signal arrives while the target is dumped in a loop" {
    compile signal_storm
    start "$PROGRAM"
    for _ in {1..40}; do ustack --no-lines --stop each "$PID" >/dev/null; done
    for _ in {1..10}; do ustack --no-lines --stop all "$PID" >/dev/null; done
    all_signals_arrived
}

@test "every queued signal arrives when ustack is killed meanwhile" {
    compile signal_storm
    start "$PROGRAM"
    "$PYTHON" "$ROOT/tests/helpers/kill_at_random.py" 100 "$PID" "$USTACK" --no-lines --stop each "$PID"
    all_signals_arrived
}

@test "a thread in state D gets its stack in every mode" {
    compile lives
    start "$PROGRAM" vfork
    for mode in auto never each all; do
        wait_until in_state "$PID" DS
        dump --stop "$mode" "$PID"
        has_stack "~ stuck $MAIN"
        has_stack "$SLEEPER"
        is_free "$PID"
    done
}

@test "no healthy thread is held on account of one in state D" {
    compile lives
    start "$PROGRAM" vfork
    wait_until in_state "$PID" DS
    dump "$PID"
    report_has 'all(threads; .stopped_us == 0)'
    # The best of several, since a busy machine lengthens any pause.
    for _ in {1..5}; do ustack --no-lines --stop all -f json "$PID"; done | jq -s . >report.json
    report_has 'map([threads.stopped_us] | max) | min < 25000'
}

@test "a frozen process gets its stacks and stays frozen" {
    make_cgroup
    compile lives
    start "$PROGRAM" busy
    wait_until in_state "$PID" SSR
    echo "$PID" >"$CGROUP/cgroup.procs"
    echo 1 >"$CGROUP/cgroup.freeze"
    for mode in auto never each all; do
        wait_until grep -q 'frozen 1' "$CGROUP/cgroup.events"
        dump --stop "$mode" "$PID"
        has_stack "$SLEEPER"
        has_stack "spin spinner $THREAD"
        is_free "$PID"
    done
    echo 0 >"$CGROUP/cgroup.freeze"
    wait_until in_state "$PID" SSR
}

@test "an already traced process gets its stack and keeps its tracer" {
    compile lives
    start "$PROGRAM" traced
    child=$(children_of "$PID")
    wait_until in_state "$child" S
    for mode in auto never each all; do
        dump --stop "$mode" "$child"
        has_stack "$NAP"
        [[ $(status_field "$child" TracerPid) == "$PID" ]]
    done
}

@test "a process whose main thread has exited" {
    compile lives
    start "$PROGRAM" main-exits
    for mode in auto never each all; do
        wait_until in_state "$PID" ZS
        dump --stop "$mode" "$PID"
        has_stack "$SLEEPER"
        has_stack '| exited'
    done
}

@test "threads that start and exit during the dump" {
    compile lives
    start "$PROGRAM" churn
    for mode in auto never each all; do
        for _ in 1 2 3 4; do
            dump --no-lines --stop "$mode" "$PID"
            has_stack "$NAP"
            has_stack "$SLEEPER"
        done
    done
    is_free "$PID"
}

@test "a thread that execs during the dump" {
    compile lives
    start "$PROGRAM" exec
    for mode in auto never each all; do
        for _ in {1..6}; do STATUS='[01]' dump --no-lines --stop "$mode" "$PID"; done
    done
    wait_until is_free "$PID"
    not in_state "$PID" 'Z?'
}

@test "a target that dies halfway" {
    compile lives
    modes=(auto each all)
    for delay in {0..11}; do
        start "$PROGRAM" idle 200
        { sleep "0.0$((delay / 4))$((delay % 4 * 25))" && kill -KILL "$PID"; } 3>&- &
        status=0
        ustack -f json --stop "${modes[delay % 3]}" "$PID" >report.json 2>errors || status=$?
        wait "$!"
        ((status == 0)) || { ((status == 1)) && says errors "$PID"; }
        [[ ! -s report.json ]] || report_has '.format == 1'
    done
}

@test "a program can dump itself and read the report from a pipe" {
    compile self_dump
    for mode in auto each all; do
        timeout -s KILL 30 "$PROGRAM" "$USTACK" -f json --stop "$mode" >report.json
        summarise
        has_stack "~ read_report $MAIN"
        [[ $(grep -c sleeper facts) == 100 ]]
    done
}

goes_on_outside_the_copy() {
    compile shapes
    local mode
    for mode in auto each all; do
        start "$PROGRAM" deep spin 9000
        dump --stop "$mode" "$PID"
        has_stack "rest descend{9000} $MAIN"
        end_target
        start "$PROGRAM" bulky spin
        dump --stop "$mode" "$PID"
        has_stack "rest bulky{4} $MAIN"
        end_target
        start "$PROGRAM" alternate spin
        dump --stop "$mode" "$PID"
        has_stack "rest handler ~ first_handler ~ interrupted worker $THREAD"
        is_free "$PID"
        end_target
    done
}

@test "a running thread whose stack goes on outside the first copy" {
    goes_on_outside_the_copy
}

@test "a running i386 thread whose stack goes on outside the first copy" {
    need_i386
    CC=$CC_I386 goes_on_outside_the_copy
}

@test "a sleeping thread is not woken to read more of its stack" {
    compile shapes
    start_asleep "$PROGRAM" bulky
    before=$(switches "$PID")
    dump "$PID"
    has_stack "~ rest bulky{4} $MAIN"
    [[ $(switches "$PID") == "$before" ]]
}

@test "process_vm_readv filtered by seccomp" {
    compile without
    filter=$PROGRAM
    compile lives
    start "$PROGRAM" busy
    wait_until in_state "$PID" SSR
    for errno in 1 38; do
        RUNNER=("$filter" process_vm_readv "$errno")
        dump "$PID"
        has_stack "$SLEEPER"
        has_stack "spin spinner $THREAD"
    done
}

@test "ptrace filtered by seccomp costs only the running thread" {
    is_sanitised && export ASAN_OPTIONS=detect_leaks=0
    compile without
    RUNNER=("$PROGRAM" ptrace 1)
    compile lives
    start "$PROGRAM" busy
    wait_until in_state "$PID" SSR
    dump --stop each "$PID"
    has_stack "$SLEEPER"
    has_stack '| running'
    ustack --stop each "$PID" >text
    says text 'could not be stopped: ptrace was refused'
}

@test "--thread, --state and a thread's id select threads, and the others are not touched" {
    compile lives
    start "$PROGRAM" busy 2
    wait_until in_state "$PID" SSSR
    spinner=$(thread_named "$PID" spinner)
    sleeper=$(thread_named "$PID" sleeper)
    before=$(status_field "$sleeper" voluntary_ctxt_switches)
    for selection in "-t $spinner $PID" "--thread spin?er $PID" "--state RD $PID" "$spinner"; do
        read -ra words <<<"$selection"
        dump --stop each "${words[@]}"
        report_has "process.pid == $PID and [threads.tid] == [$spinner]"
        has_stack "spin spinner $THREAD"
    done
    [[ $(status_field "$sleeper" voluntary_ctxt_switches) == "$before" ]]
    dump -t 's*' --state S "$PID"
    report_has '[threads.name] == ["sleeper", "sleeper"]'
    dump -t "$PID" -t spinner "$PID"
    report_has "[threads.tid] | sort == ([$PID, $spinner] | sort)"
}

@test "several pids: one that is gone fails the run but not the others" {
    compile chain
    start_asleep "$PROGRAM"
    first=$PID
    start_asleep "$PROGRAM"
    STATUS=1 dump "$first" 4194305 "$PID"
    [[ $(grep -cxF "$CHAIN $MAIN" facts) == 2 ]]
    says errors '4194305.*no such process'
}

@test "--timeout writes what was gathered, says so, and leaves the target free" {
    compile lives
    start_asleep "$PROGRAM" idle 2000
    STATUS=1 dump --timeout 2ms --stop each "$PID"
    report_has ".complete == false and process.pid == $PID"
    says errors 'deadline|time'
    is_free "$PID"
    wait_until in_state "$PID" 'S+'
    dump --timeout 1m "$PID"
    report_has '.complete'
    [[ $(grep -cxF "$SLEEPER" facts) == 2000 ]]
}

@test "--stats counts the stops on standard error" {
    compile lives
    start_asleep "$PROGRAM" idle 6
    dump --stats --stop each "$PID"
    says errors 'stopped[^0-9]*7\b|\b7 [a-z0-9 ]*stopped'
    says errors 'longest'
    says errors 'total'
    says errors 'capture'
    wait_until in_state "$PID" 'S+'
    dump --stats "$PID"
    says errors 'stopped[^0-9]*0\b|\b0 [a-z0-9 ]*stopped'
    dump "$PID"
    [[ ! -s errors ]]
}

# traced_calls ARGUMENT...: leaves the ptrace requests, mappings of files and forks in "calls".
traced_calls() {
    need strace
    RUNNER=(env ASAN_OPTIONS=detect_leaks=0 strace -f -o calls -e 'trace=ptrace,mmap,prctl')
    dump "$@"
    RUNNER=()
}

@test "a deep running stack is copied again, and whoever holds it never maps a file" {
    compile shapes
    start "$PROGRAM" deep spin 9000
    traced_calls --stop each "$PID"
    has_stack "rest descend{9000} $MAIN"
    [[ $(grep -c PTRACE_INTERRUPT calls) == 2 ]]
    not grep PTRACE_PEEK calls
    mapfile -t tracers < <(awk '/PTRACE_INTERRUPT/ { print $1 }' calls)
    for tracer in "${tracers[@]}"; do
        not grep -E "^$tracer +mmap\(.*, [0-9]+, 0\) " calls
    done
}

@test "libunwind-ptrace reads every frame of the held thread through ptrace" {
    compile shapes
    start "$PROGRAM" deep spin 9000
    for mode in auto all; do
        traced_calls --unwinder libunwind-ptrace --stop "$mode" --stats "$PID"
        has_stack "rest descend{9000} $MAIN"
        says errors 'table steps: 900[0-9] by libunwind'
        [[ $(grep -c PTRACE_INTERRUPT calls) == 1 ]]
        (($(grep -c PTRACE_PEEKDATA calls) > 9000))
        not grep -E 'PTRACE_(POKE|SETREG)' calls
    done
    ustack --unwinder libunwind-ptrace --save saved "$PID"
    dump --unwinder libdw saved
    has_stack "rest descend{9000} $MAIN"
}
