#!/usr/bin/env bats
# A finding needs evidence that nothing moves, and that nobody else could end the wait.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/reports
load ../helpers/go

# stage 'SCENE HOW'...: starts them all and lets their waits grow long. ${STAGED[HOW]} is each one's pid.
stage() {
    local scene
    declare -gA STAGED
    compile verdicts
    for scene; do
        # shellcheck disable=SC2086
        start_pinned "$PROGRAM" $scene
        STAGED[${scene#* }]=$PID
    done
    sleep 1.1
}

has_long_wait() { dump "${@:2}" && report_has "any(threads; .wait.syscall == \"$1\" and .asleep_ms > 1000)"; }

# judges CALL EXPECTED ARGUMENT...: once some thread has long waited in CALL, the findings are
# [[KIND, CAUSE...]...], live and from a snapshot. The causes are distinct thread names.
judges() {
    local shape='[.findings[] | [.kind] + ([.causes[].name] | unique)]'
    wait_until has_long_wait "$1" "${@:3}" 2>/dev/null && report_has "$shape == $2" &&
        ustack --save snapshot "${@:3}" && dump snapshot && report_has "$shape == $2"
}

@test "a reader that is slow, busy or at a terminal is no cause, whether or not it is dumped" {
    local how
    stage 'reader '{sips,busy,person,stalled}
    for how in sips busy person; do
        judges write '[]' --tree "${STAGED[$how]}"
        judges write '[]' "${STAGED[$how]}"
    done
    judges write '[["blocked", "reader"]]' --tree "$PID"
    judges write '[["blocked", "verdicts"]]' "$PID"
    text --summary --tree "$PID"
    says report.txt '^Blocked: 1 thread has waited [0-9]+s for process [0-9]+ "reader" \(.*verdicts reader stalled\)$'
    says report.txt "^    waiting: process $PID \"verdicts\" \(.*verdicts reader stalled\), in write_under_lock "
}

# bats test_tags=full
@test "a lock that changes hands is no finding, however long its queue" {
    stage 'turns '{mutex,file}
    judges futex '[]' "${STAGED[mutex]}"
    judges flock '[]' --tree "$PID"
    judges flock '[]' "$(children_of "$PID" | tail -n1)"
}

@test "a holder that keeps waking is the cause while new waiters keep coming" {
    stage pile-up
    judges futex '[["blocked", "verdicts"]]' "$PID"
    dump --samples 2 --interval 10ms "$PID"
    report_has '[.findings[].kind] == ["blocked"]'
}

# bats test_tags=full,unsanitized
@test "a wait that there is no time to watch is no finding, and a warning says so" {
    stage pile-up
    wait_until has_long_wait futex "$PID" 2>/dev/null
    dump --timeout 1400ms --no-lines "$PID" 2>errors
    report_has '.findings == []'
    says errors 'too little time was left to tell a stuck wait from a slow one'
}

@test "threads that take turns to receive are idle, unless the socket has one peer" {
    stage 'shared-socket '{open,connected}
    judges futex '[]' "${STAGED[open]}"
    judges futex '[["blocked", "verdicts"]]' "$PID"
}

@test "a signal that is handled could end a wait for work, unless it is blocked" {
    stage 'master '{handled,blocked}
    judges wait4 '[["probable-deadlock", "verdicts", "worker"]]' --tree "${STAGED[handled]}"
    report_has '.findings[0].unknown | test("handles signals")'
    judges wait4 '[["deadlock", "verdicts", "worker"]]' --tree "$PID"
    stage 'service '{handled,blocked}
    judges futex '[]' "${STAGED[handled]}"
    judges futex '[["probable-deadlock", "verdicts"]]' "$PID"
}

@test "a mutex is not abandoned while the thread that forked with it could release it" {
    stage 'gate '{another,forker}
    judges futex '[["abandoned-lock", "request"]]' --tree "${STAGED[another]}"
    local daemon
    daemon=$(children_of "$PID")
    end_target
    judges futex '[["blocked", "request"]]' "$daemon"
    thread_has request '.wait | .owner_exited == false and (.summary | test("before a fork"))'
}

check_inheriting_mutexes() {
    stage 'inheriting '{crossed,twice}
    judges futex '[["deadlock", "verdicts"]]' "${STAGED[crossed]}"
    report_has '[.deadlocks[][].wait.symbol] | sort == ["first_lock", "second_lock"]'
    judges futex '[["deadlock", "request"]]' "$PID"
}

@test "deadlocks of priority-inheriting mutexes, in which the C library parks a thread" {
    check_inheriting_mutexes
}

without_debug_files() {
    [ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug
    "$@"
}

# bats test_tags=full
@test "the same where libc's inner functions have no names" {
    compile verdicts
    in_namespace without_debug_files check_inheriting_mutexes
}

# bats test_tags=full
@test "the same on i386" {
    need_i386
    CC=$CC_I386 check_inheriting_mutexes
}

@test "a file lock is in its own process's way only through another opening" {
    stage 'file-twice '{second,upgrades}
    judges fcntl '[["deadlock", "verdicts"]]' "${STAGED[second]}"
    judges fcntl '[["blocked", "sharer"]]' --tree "$PID"
    judges fcntl '[["blocked", "verdicts"]]' "$PID"
}

@test "no deadlock is proven while a process that is closed to us may hold the pipes" {
    need_second_user
    stage two-users
    local children
    mapfile -t children < <(children_of "$PID")
    as_nobody "$USTACK" -f json "${children[@]}" >report.json
    report_has '[.findings[] | .kind, (.unknown | test("could not all be read"))] == ["probable-deadlock", true]'
}

has_cause() { dump "$PID" && report_has "[.findings[] | .kind, (.causes[].frame.function)] == $1" 2>/dev/null; }

@test "a thread that asks for the GIL while it holds it waits for itself" {
    start "$PYTHON" -IS -c '
import ctypes, sys
api = ctypes.pythonapi
api.PyInterpreterState_Main.restype = api.PyThreadState_New.restype = ctypes.c_void_p
def release_buffer():
    second = api.PyThreadState_New(ctypes.c_void_p(api.PyInterpreterState_Main()))
    api.write(1, b"ready\n", 6)
    # From 3.13 on, Python itself catches the attempt with a second thread state.
    if sys.version_info >= (3, 13): api.PyEval_AcquireLock()
    api.PyEval_AcquireThread(ctypes.c_void_p(second))
release_buffer()'
    wait_until has_cause '["deadlock", "release_buffer"]'
}

# bats test_tags=full
@test "a running thread that keeps the GIL is the cause, and one that shares it is not" {
    local script='
import re, sys, threading, time
def beat():
    while True: time.sleep(0.01)
def match():
    while True: re.match("(a+)+$", "a" * int(sys.argv[1]) + "b")
threading.Thread(target=beat).start()
print("ready", flush=True)
match()'
    start nice "$PYTHON" -IS -c "$script" 60
    wait_until has_cause '["blocked", "match"]'
    report_has '.findings[0].summary | startswith("1 thread has waited at least 1s for LWP")'
    end_target
    start "$PYTHON" -IS -c "$script" 5
    has_cause '[]'
}

# bats test_tags=full
@test "threads that want the GIL are seen to wait for it, though they mostly wait for a CPU" {
    start "$PYTHON" -IS -c '
import os, re, threading, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
def beat():
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.nice(1)
    begun.release()
    while True: time.sleep(0.01)
def match():
    re.match("(a+)+$", "a" * 60 + "b")
begun = threading.Semaphore(0)
for _ in range(8):
    threading.Thread(target=beat).start()
    begun.acquire()
print("ready", flush=True)
match()'
    wait_until has_cause '["blocked", "match"]'
    for _ in 1 2 3 4; do
        dump "$PID"
        report_has '[threads | select(.wait.lock == "gil")] | length == 8'
    done
}

# The kernel loses the time of a sleeper that it moves off a crowded CPU.
finds_waiter_without_time() {
    spawn flock --no-fork lock sleep 999
    local holder=$PID
    wait_until not flock -n lock true
    spawn flock lock true
    wait_until grep -q -- "-> FLOCK .* $PID " /proc/locks
    sed 's/^\(se.exec_start *:\).*/\1 0.000000/' "/proc/$PID/sched" >sched
    mount --bind sched "/proc/$PID/task/$PID/sched"
    dump "$holder" "$PID"
    report_has '[.findings[] | .kind, .causes[].name] == ["blocked", "sleep"]'
    report_has 'first(threads | select(.name == "flock")) | .asleep_ms >= 1000 and .asleep_ms < 60000'
}

# bats test_tags=full
@test "a waiter whose time asleep the kernel has lost is watched instead" {
    [[ -e /proc/self/sched ]] || skip "needs /proc/PID/sched"
    in_namespace finds_waiter_without_time
}

# bats test_tags=full
@test "a Go program that holds a file lock is shown by its own code" {
    build_go holder
    start ./target
    local holder=$PID
    spawn flock lock true
    wait_until has_long_wait flock "$holder" "$PID" 2>/dev/null
    report_has '[.findings[] | .kind, (.causes[] | .task, .frame.function)] == ["blocked", 1, "main.main"]'
    matches_schema
    text --summary "$holder" "$PID"
    says report.txt '^    it holds a lock on .*/lock$'
    says report.txt '^    goroutine 1, in main.main \(\) at .*main.go:16$'
}
