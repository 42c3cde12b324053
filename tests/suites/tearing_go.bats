#!/usr/bin/env bats
# A Go thread that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: go-nocgo=1.18 go-nocgo=1.26
# bats file_tags=full

load ../helpers/tearing
load ../helpers/go

CHAINS=$TARGETS/go/chains/chains.go
export TORN_THREAD=busy GO_OUTPUT=$BATS_FILE_TMPDIR/chains

setup() {
    common_setup
    [[ -e $GO_OUTPUT ]] || build_go chains
}

# bats test_tags=release
@test "a thread that computes in Go" {
    never_tears_in_any_way "$CHAINS" "$GO_OUTPUT" computes
}

@test "a thread that keeps calling C, without perf events" {
    never_tears samples-no-perf "$CHAINS" "$GO_OUTPUT" crosses
}

# bats test_tags=release
@test "a thread that keeps calling C, however else it is read" {
    TORN_WAYS='perf no-perf samples stop-never sandbox' \
        never_tears_in_any_way "$CHAINS" "$GO_OUTPUT" crosses
}

@test "a thread that naps in two places in C" {
    never_tears perf "$CHAINS" "$GO_OUTPUT" naps
}

@test "a thread that C keeps calling back" {
    TORN_WAYS='samples samples-no-perf' never_tears_in_any_way "$CHAINS" "$GO_OUTPUT" returns
}

@test "the program does not get a trap's signal, and its running goroutine is unmarked" {
    start env GODEBUG=asyncpreemptoff=1 "$GO_OUTPUT" returns report-signals
    "$USTACK" --samples 30 --interval 1ms --timeout 10m --no-lines -f json "$PID" >report.json
    report_has 'any(.processes[].threads[]; .stopped_us > 0)'
    kill -WINCH "$PID"
    wait_until grep -q 'window' "$LOG"
    [[ $(<"$LOG") != *urgent* ]]
    kill -URG "$PID"
    wait_until grep -q urgent "$LOG"
    has_sure_goroutine() {
        "$USTACK" -f json "$PID" >report.json &&
            report_has 'any(.processes[].tasks[]; .state == "running" and
                any(.frames[]; .function == "main.main") and all(.frames[]; .guessed | not))'
    }
    wait_until has_sure_goroutine
}
