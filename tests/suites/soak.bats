#!/usr/bin/env bats
# --all, SOAK_RUNS times over, while processes and threads come and go beside a busy server.

# shellcheck disable=SC2016

load ../helpers/stacks

soak() {
    spawn redis-server --port 0 --unixsocket redis.sock --save ''
    local server=$PID server_log=$LOG steady=("$PID") run
    wait_until grep -qi 'ready to accept' "$LOG"
    # The benchmark ends at the first request that fails.
    spawn sh -c 'exec redis-benchmark -s redis.sock -c 4 -t set,get,incr -l -q 2>complaints'
    local client=$PID
    steady+=("$PID")
    local -A pids
    for kind in churn exec breed; do
        start nice "$PROGRAM" "$kind"
        steady+=("$PID")
        pids[$kind]=$PID
    done

    for ((run = 1; run <= ${SOAK_RUNS:-20}; run++)); do
        dump --all || fail "in run $run"
        [[ ! -s errors ]] || fail "in run $run: $(<errors)"
        # Only the program that execs again and again may get away, and a child caught in its exit.
        report_has --argjson execs "${pids[exec]}" --argjson breeds "${pids[breed]}" '
            all(.processes[] | select(.status | IN("partial", "denied"));
                (.pid == $execs and (.problem | test("kept replacing its program"))) or
                (.parent == $breeds and (.problem | test("^it is exiting"))))'
        report_has '.complete == all(.processes[]; .status != "partial")'
        report_has "any(.processes[] | select(.pid == $server).threads[].frames[];
            .function == \"aeMain\")"
        if grep -sE $'^(State:\t[tT]|TracerPid:\t[1-9])' /proc/[0-9]*/task/*/status | grep .; then
            fail "run $run left a thread stopped"
        fi
    done

    for PID in "${steady[@]}"; do not in_state "$PID" 'Z?'; done
    kill "$client"
    [[ ! -s complaints ]] || fail "$(<complaints)"
    redis-cli -s redis.sock info stats >counters
    says counters '^total_error_replies:0'
    says counters '^total_commands_processed:[0-9]{3}'
    not grep -iE 'error|crash' "$server_log"
}

@test "no crash, hang, stopped target or failed request" {
    need redis-server redis-benchmark redis-cli
    compile lives
    in_namespace soak
}
