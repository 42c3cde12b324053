#!/usr/bin/env bats
# Which threads are stopped, what is copied of them, and that all are released.
# shellcheck disable=SC2034

load ../helpers/stacks

NAP="~ nap $MAIN"
SLEEPER="~ nap sleeper $THREAD"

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

# bats test_tags=full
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

# bats test_tags=full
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
    for _ in {1..40}; do ustack --no-lines --stop each "$PID"; done >text
    for _ in {1..10}; do ustack --no-lines --stop all "$PID"; done >>text
    [[ $(grep -c '^Process' text) == 50 ]]
    all_signals_arrived
}

# bats test_tags=full
@test "every queued signal arrives when ustack is killed meanwhile" {
    compile signal_storm
    start "$PROGRAM"
    "$PYTHON" "$ROOT/tests/helpers/kill_at_random.py" 100 "$PID" "$USTACK" --no-lines --stop each "$PID"
    dump --no-lines --stop each "$PID"
    report_has 'any(threads; .stopped_us > 0)'
    all_signals_arrived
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

# bats test_tags=full
@test "a running thread whose stack goes on outside the first copy" {
    goes_on_outside_the_copy
}

# bats test_tags=full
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
    says errors 'the deadline of --timeout cut the run short'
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
    says errors '^threads stopped: 7 of 7$'
    says errors 'longest'
    says errors 'total'
    says errors 'capture'
    wait_until in_state "$PID" 'S+'
    dump --stats "$PID"
    says errors '^threads stopped: 0 of 7$'
    dump "$PID"
    [[ ! -s errors ]]
}

# traced_calls ARGUMENT...: leaves the ptrace requests, mappings of files and forks in "calls".
traced_calls() {
    RUNNER=(env ASAN_OPTIONS=detect_leaks=0 strace -f -o calls -e 'trace=ptrace,mmap,prctl')
    dump "$@"
    RUNNER=()
}

@test "a deep running stack is copied again, and whoever holds it never maps a file" {
    need strace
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

# bats test_tags=full
@test "libunwind-ptrace reads every frame of the held thread through ptrace" {
    need strace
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
