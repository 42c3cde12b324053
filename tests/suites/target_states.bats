#!/usr/bin/env bats
# Targets that cannot be stopped, or that change or die during the dump.
# shellcheck disable=SC2034

load ../helpers/stacks

NAP="~ nap $MAIN"
SLEEPER="~ nap sleeper $THREAD"

teardown() {
    common_teardown && remove_cgroup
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

# bats test_tags=full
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

# A dump that meets an exec is partial, which is no failure under --all.
survives_execs() {
    start "$PROGRAM" exec
    local mode
    for mode in auto never each all; do
        for _ in {1..6}; do
            dump --no-lines --stop "$mode" --all
            report_has "any(.processes[]; .pid == $PID)"
        done
    done
    wait_until is_free "$PID"
    not in_state "$PID" 'Z?'
}

# bats test_tags=full
@test "a thread that execs during the dump" {
    compile lives
    in_namespace survives_execs
}

# bats test_tags=full
@test "a target that dies halfway" {
    compile lives
    for mode in auto each all; do
        for reads in 2 10 60 150; do
            start_asleep "$PROGRAM" idle 200
            with_mishap TARGET_DIES_AT=$reads
            STATUS=1 dump --no-lines --stop "$mode" "$PID"
            says errors "process $PID: "
            report_has '.complete == false'
        done
    done
}

@test "a program can dump itself and read the report from a pipe" {
    compile self_dump
    # shellcheck disable=SC2016
    local once_asleep=(/bin/sh -c 'while grep -qv ") S " /proc/$PPID/task/*/stat; do sleep 0.01; done; exec "$@"' sh)
    for mode in auto each all; do
        timeout -s KILL 30 "$PROGRAM" "${once_asleep[@]}" "$USTACK" -f json --stop "$mode" >report.json
        summarise
        has_stack "~ read_report $MAIN"
        [[ $(grep -c sleeper facts) == 100 ]]
    done
}
