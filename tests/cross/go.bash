# shellcheck shell=bash
# Go in a guest. A test file sets MACHINE and ARCH, as for checks.bash, and GO_ARCH.

load checks
load ../helpers/go

setup_file() {
    local folder=$BATS_FILE_TMPDIR/extra/$ARCH
    mkdir -p "$folder"
    GOARCH=$GO_ARCH GO_OUTPUT=$folder/service build_go service '-ldflags=-s -w'
    GOARCH=$GO_ARCH GO_OUTPUT=$folder/busy build_go busy '-ldflags=-s -w'
    GOARCH=$GO_ARCH GO_OUTPUT=$folder/mixed GO_CC=${TRIPLE[$ARCH]}-gcc build_go mixed
    "$BATS_TEST_DIRNAME/guest" boot "$MACHINE" "$BATS_FILE_TMPDIR" "$BATS_FILE_TMPDIR/extra"
}

judge_go() { "$PYTHON" -IS "$ROOT/tests/helpers/goroutines.py" "$@" <report.json; }

# shows_go FUNCTION: dumps the program, and tells whether it has got as far as that function.
shows_go() {
    # shellcheck disable=SC2016
    guest "$TOOL" -f json "$PID" >report.json &&
        json_holds report.json --arg name "$1" 'any(.processes[].threads[] | select(.wait).frames[]; .function == $name)'
}

matches_own_dump() {
    guest_start service
    wait_until shows_go syscall.Pause
    guest cat "/tmp/$PID.log" >own-dump
    judge_go same own-dump
    holds report.json 'all(.processes[].threads[] | select(.state == "S"); .end == "outermost")'
    holds report.json 'any(.processes[].threads[]; [.frames[] | select(.guessed | not).function] |
        .[-4:] == ["syscall.Pause", "main.main", "runtime.main", "runtime.goexit"])'
}

# A leaf's return address is in the link register, which only a stop shows. It is the reference here.
stops_no_sleeper() {
    guest_start service
    wait_until shows_go syscall.Pause
    wait_until peeks_equal_stops
}

# The runtime's monitor wakes now and then, so a caller tries again.
peeks_equal_stops() {
    local stacks='[.processes[].threads[] | [.tid, .end, (.frames[] | [.pc, .guessed])]]'
    guest "$TOOL" -f json "$PID" >peeked.json || return
    guest "$TOOL" -f json --stop each "$PID" >stopped.json || return
    holds peeked.json 'all(.processes[].threads[]; .stopped_us == 0) and
        ([.processes[].threads[] | select(any(.frames[]; .function == "runtime.futexsleep")).wait.timed == true] |
            unique == [false, true])' &&
        diff <(jq -c "$stacks" peeked.json) <(jq -c "$stacks" stopped.json)
}

crosses_into_c_and_back() {
    guest_start mixed call-back
    wait_until shows_go syscall.Pause
    holds report.json 'any(.processes[].threads[]; .end == "outermost" and
        [.frames[].function | select(. != null and test("^(main[.].*|c_outer)$"))] ==
        ["main.goInner", "c_outer", "main._Cfunc_c_outer", "main.goInner", "c_outer",
        "main._Cfunc_c_outer", "main.outer", "main.main"])'
}

shows_no_torn_stack() {
    local threads
    # One of the two emulated CPUs is left for ustack.
    PID=$(guest start env GOMAXPROCS=1 "/$ARCH/busy")
    guest "$TOOL" --samples 10 --timeout 100s -f json -o report.json "$PID"
    guest kill -STOP "$PID"
    fetch report.json
    judge_go untorn >counts
    read -r _ threads _ <counts
    ((threads > 0))
}
