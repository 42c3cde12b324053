#!/usr/bin/env bats
# --all, SOAK_RUNS times over, while processes, threads and goroutines come and go beside a busy
# server.
# bats file_tags=full

# shellcheck disable=SC2016

load ../helpers/stacks
load ../helpers/go

# Each has a thread or a goroutine that stays, among others that keep starting and ending.
start_runtimes() {
    start nice "$PYTHON" -IS "$TARGETS/python/scenes.py" churn
    pids[python]=$PID
    start nice ./target
    pids[go]=$PID
    start nice java -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xmx32m Churn
    pids[java]=$PID
    wait_until all_have_stayed
    steady+=("${pids[python]}" "${pids[go]}" "${pids[java]}")
}

all_have_stayed() { dump "${pids[python]}" "${pids[go]}" "${pids[java]}" && shows_runtimes; }

shows_runtimes() {
    shows_frame python park && shows_frame go main.stay && shows_frame java Churn.stay
}

# shows_frame RUNTIME FUNCTION
shows_frame() {
    report_has --argjson pid "${pids[$1]}" --arg runtime "$1" --arg function "$2" '
        any(.processes[] | select(.pid == $pid) | (.threads[], .tasks[]?).frames[];
            .runtime == $runtime and .function == $function and (.guessed | not))'
}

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
    start_runtimes

    for ((run = 1; run <= ${SOAK_RUNS:-20}; run++)); do
        dump --all || fail "in run $run"
        [[ ! -s errors ]] || fail "in run $run: $(<errors)"
        # Only the program that execs again and again may get away, and a child caught in its exit.
        gojq -c --argjson execs "${pids[exec]}" --argjson breeds "${pids[breed]}" '
            .processes[] | select(.status | IN("partial", "denied")) |
            select((.pid == $execs and (.problem | test("kept replacing its program"))) or
                (.parent == $breeds and (.problem | test("^it is exiting"))) | not) |
            del(.threads[].frames)' report.json >unread
        [[ ! -s unread ]] || fail "in run $run: $(<unread)"
        report_has '.complete == all(.processes[]; .status != "partial")'
        report_has --argjson server "$server" 'any(threads | select(.tid == $server);
            .end == "outermost" and any(.frames[]; .function == "main" and (.guessed | not)))'
        shows_runtimes || fail "in run $run"
        if grep -sE $'^(State:\t[tT]|TracerPid:\t[1-9])' /proc/[0-9]*/task/*/status | grep .; then
            fail "run $run left a thread stopped"
        fi
    done

    # While another thread execs, the main one is a zombie for a moment.
    for PID in "${steady[@]}"; do wait_until in_state "$PID" '.*[RSD].*'; done
    kill "$client"
    [[ ! -s complaints ]] || fail "$(<complaints)"
    redis-cli -s redis.sock info stats >counters
    says counters '^total_error_replies:0'
    says counters '^total_commands_processed:[0-9]{3}'
    not grep -iE 'error|crash' "$server_log"
}

@test "no crash, hang, stopped target or failed request" {
    need redis-server redis-benchmark redis-cli java javac
    build_go churn
    javac -J-XX:TieredStopAtLevel=1 -d . "$TARGETS/java/Churn.java"
    compile lives
    in_namespace soak
}
