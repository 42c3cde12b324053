#!/usr/bin/env bats
# Findings: hangs traced to their cause, and look-alikes that are left alone.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load ../helpers/reports

# stage SCENE...: starts it and lets its waits grow long. Sets $FAMILY to its processes.
stage() {
    compile hangs
    start "$PROGRAM" "$@"
    sleep 1.4
    mapfile -t FAMILY < <(echo "$PID" && children_of "$PID")
}

# finds EXPECTED ARGUMENT...: live and from a snapshot, the findings are [[KIND, CAUSES, WAITERS]...],
# where CAUSES are distinct thread names.
finds() {
    local shape='[.findings[] | [.kind, ([.causes[].name] | unique), (.waiters | length)]]'
    ustack --save snapshot "${@:2}" && dump snapshot && report_has "$shape == $1" || return
    dump "${@:2}" && report_has "$shape == $1"
}

@test "a holder that waits for input is named first, with what it holds and who queues" {
    compile hangs
    start_pinned "$PROGRAM" slow-holder
    sleep 1.4
    finds '[["blocked", ["reload"], 12]]' "$PID"
    matches_schema
    report_has 'all(threads | select(.name == "request"); .asleep_ms > 1000 and .asleep_ms < 60000)'
    text "$PID"
    says "$(head -n1 report.txt)" "^Blocked: 12 threads have waited [0-9]+s for LWP [0-9]+ \"reload\" of process $PID \"hangs\" \(.*hangs slow-holder\)$"
    says report.txt '^    it holds mutex cache_lock, and is sleeping in read: udp 127.0.0.1:[0-9]+ \(fd 3\)$'
    says report.txt '^    in reload \(\) at .*hangs.c:[0-9]+$'
    says report.txt '^    waiting: LWP [0-9, -]+ "request", in look_up \(\) at '
    says report.txt '^    asleep for [0-9]+s$'
    text --summary "$PID"
    [[ $(sed '/^$/q' report.txt | grep -c .) == 4 && $(count_lines '^(#|Thread)') == 0 ]]
    text --group "$PID"
    says "$(grep -m1 ^Thread report.txt)" reload
    says report.txt '^        .*hangs slow-holder$'
}

@test "a finding's place in the program does not depend on --max-frames" {
    stage slow-holder
    text --summary --max-frames 2 "$PID"
    says report.txt '^    in reload \(\) at '
    says report.txt '^    waiting: .* in look_up \(\) at '
    dump --max-frames 2 "$PID"
    report_has '.findings[0].causes[0].frame.function == "reload"'
}

@test "a long report on a terminal ends with its findings" {
    stage slow-holder
    "$PYTHON" "$ROOT/tests/helpers/on_terminal.py" open 0 "$USTACK" --color never "$PID" >screen
    says "$(tail -n2 screen)" '^    Blocked: 12 threads'
    text "$PID"
    [[ $(count_lines Blocked:) == 1 ]]
}

@test "stdio locks and joins close cycles" {
    stage stdio
    finds '[["deadlock", ["hangs", "logger"], 0]]' "$PID"
    thread_has hangs '.wait.lock == "stdio"'
    stage joins
    finds '[["deadlock", ["hangs", "joiner"], 0]]' "$PID"
}

# bats test_tags=full
@test "lock findings on i386" {
    need_i386
    CC=$CC_I386 stage stdio
    finds '[["deadlock", ["hangs", "logger"], 0]]' "$PID"
    CC=$CC_I386 stage reentered
    finds '[["probable-deadlock", ["hangs"], 0]]' "$PID"
    CC=$CC_I386 stage tcp select
    finds '[["deadlock", ["client", "server"], 0]]' "${FAMILY[@]}"
}

@test "a joined thread whose id is 2 is found, and no other is taken for it" {
    compile hangs
    need_namespaces
    start "${UNSHARE[@]}" --pid --fork --kill-child "$PROGRAM" joins
    PID=$(children_of "$PID")
    wait_until in_state "$PID" SSS
    dump "$PID"
    report_has '[.deadlocks[] | length] == [3]'
}

@test "a lock whose owner has exited" {
    stage dead-owner
    finds '[["abandoned-lock", ["request"], 0]]' "$PID"
}

@test "a thread in state D" {
    stage vfork
    finds '[["uninterruptible", ["launcher"], 0]]' "$PID"
}

@test "a wake-up that nobody will send, and the condition variable's own address" {
    stage nobody-signals
    finds '[["probable-deadlock", ["consumer"], 1]]' "$PID"
    thread_has consumer '.wait.symbol == "cache_filled"'
    report_has '.findings[0].unknown | test("signal")'
}

@test "the allocator, entered again from a signal handler" {
    stage reentered
    finds '[["probable-deadlock", ["hangs"], 0]]' "$PID"
    report_has '.findings[0].summary | test("signal handler")'
}

@test "a static's initialiser has a plain name" {
    build g++ static_guard.cc -g -pthread
    start_asleep ./target
    text "$PID"
    says report.txt 'futex: the initialisation of static settings\(\)::loaded'
}

@test "cycles through poll, select, epoll and full buffers, over unix sockets and TCP" {
    local scene families=()
    compile hangs
    for scene in {unix,tcp}\ {poll,select,epoll,write}; do
        # shellcheck disable=SC2086
        start "$PROGRAM" $scene
        families+=("$PID")
    done
    sleep 2
    for PID in "${families[@]}"; do
        PATIENCE=10 wait_until finds '[["deadlock", ["client", "server"], 0]]' --tree "$PID"
    done
    matches_schema
}

# ustack cannot read the clock of a CPU that it may not run on.
hide_sleep_times() {
    taskset -c 0 taskset -c 1 true || skip "needs CPUs 0 and 1"
    RUNNER=(taskset -c 1)
}

# bats test_tags=full
@test "cycles and lost wake-ups are found where sleep times are not known" {
    local how families=()
    hide_sleep_times
    compile hangs
    for how in poll select epoll write; do
        start_pinned "$PROGRAM" tcp "$how"
        families+=("$PID")
    done
    start_pinned "$PROGRAM" nobody-signals
    sleep 1.4
    finds '[["probable-deadlock", ["consumer"], 1]]' "$PID"
    for PID in "${families[@]}"; do
        PATIENCE=10 wait_until finds '[["deadlock", ["client", "server"], 0]]' --tree "$PID"
    done
}

# bats test_tags=full
@test "one who polls for room is blocked where sleep times are not known" {
    hide_sleep_times
    start_pinned "$PYTHON" -S -c '
import os, select, signal
reading, writing = os.pipe2(os.O_NONBLOCK)
if os.fork() == 0:
    os.close(writing), signal.pause()
os.close(reading), os.write(writing, bytes(1 << 20))
print("ready", flush=True)
select.select([], [writing], [])'
    wait_until in_state "$PID" S
    dump --tree "$PID"
    report_has '[.findings[] | .kind, .causes[].pid] == ["blocked", '"$(children_of "$PID")"']'
}

# is_stopped_only_with_its_tracer COMMAND...
is_stopped_only_with_its_tracer() {
    spawn taskset -c 0 strace -o /dev/null "$@"
    local tracer=$PID
    wait_until pgrep -x -P "$tracer" "${1##*/}" >tracee
    PID=$(<tracee)
    STARTED+=("$PID")
    # A few dumps in a hundred find it in one of its stops.
    for _ in {1..100}; do
        dump --no-lines "$PID"
        report_has '.findings == []'
    done
    kill -STOP "$tracer"
    wait_until in_state "$tracer" T
    wait_until in_state "$PID" t
    dump "$PID"
    report_has '[.findings[].kind] == ["stopped"]'
}

# bats test_tags=full
@test "a traced process is stopped only if it stays so, where sleep times are not known" {
    need strace
    hide_sleep_times
    is_stopped_only_with_its_tracer dd if=/dev/zero of=/dev/null bs=1
    is_stopped_only_with_its_tracer "$PYTHON" -S -c '
import _thread
lock = _thread.allocate_lock()
while True: lock.acquire(timeout=1e-6)'
}

@test "a timeout closes no cycle, and is shown" {
    stage unix timed
    finds '[]' "${FAMILY[@]}"
    report_has 'all(threads.wait; .timeout_ms == 600000)'
    stage unix receive-timeout
    finds '[]' "${FAMILY[@]}"
    text "${FAMILY[@]}"
    says report.txt 'with a timeout of 10m 0s$'
}

@test "a timer, or a holder that was not seen, makes a cycle only probable" {
    stage unix alarm
    finds '[["probable-deadlock", ["client", "server"], 0]]' "${FAMILY[@]}"
    report_has '.deadlocks == [] and (.findings[0].unknown | test("SIGALRM"))'
    stage third-holder 0
    finds '[["probable-deadlock", ["hangs"], 0]]' "${FAMILY[@]:1}"
    report_has '.findings[0].unknown | test("not dumped")'
    finds '[]' "${FAMILY[@]}"
}

# bats test_tags=full
@test "a holder is found behind thousands of descriptors" {
    prlimit --nofile=20000 true || skip "needs a higher limit on descriptors"
    stage third-holder 17000
    finds '[]' "${FAMILY[@]}"
}

@test "a file lock is held by its taker, and flock -w is no deadlock" {
    spawn flock lock flock lock true
    sleep 1.4
    finds '[["deadlock", ["flock"], 0]]' --tree "$PID"
    report_has --argjson taker "$PID" 'first(threads.wait | select(.syscall == "flock")).peers == [$taker]'
    spawn flock other flock -w 600 other true
    sleep 1.4
    finds '[["blocked", ["flock"], 1]]' --tree "$PID"
}

@test "a peer that does not read is the cause, and the bytes are counted" {
    stage unix deaf
    finds '[["blocked", ["server"], 1]]' "${FAMILY[@]}"
    thread_has client '.wait.unread > 10000'
    finds '[["blocked", ["client"], 0]]' "$PID"
    text --summary "$PID"
    says report.txt 'for room in unix socket'
    says report.txt '--follow adds'
}

follows_to_stopped_server() {
    stage never-accepted
    finds '[["stopped", ["server"], 1]]' --follow "$PID"
    thread_has hangs '.wait.watched[0] | .unaccepted and .unread == 5'
    text --all
    says report.txt '^End of report: .*; 1 finding$'
}

@test "--follow finds a stopped server that has not even accepted" {
    compile hangs
    in_namespace follows_to_stopped_server
}

selects_by_command() {
    stage idle-consumers
    dump --command '*hangs idle-*'
    report_has "[.processes[].pid] == [$PID]"
    ustack --all --save snapshot
    dump --command '*idle-consumers' snapshot
    report_has "[.processes[].pid] == [$PID]"
    not ustack --command 'nothing like it' 2>errors
    says errors "no process has a command line like 'nothing like it'"
}

@test "--command selects by command line" {
    compile hangs
    in_namespace selects_by_command
}

@test "a watch list is bounded" {
    stage many-watched
    dump "$PID"
    thread_has hangs '.wait | .watched_count == 900 and (.watched | length == 64) and (.summary | endswith("and 897 more"))'
}

@test "idle pools, a convoy at a busy lock and an idle pipeline are no findings" {
    local scene
    for scene in accept-pool idle-consumers convoy; do
        stage $scene
        [[ $scene != convoy ]] || sleep 1
        finds '[]' "$PID"
    done
    spawn bash -c 'sleep 600 | sort | cat'
    sleep 1.4
    text --summary --tree "$PID"
    says report.txt '^No findings.$'
}

@test "a cycle holds over samples, unless a thread ran between them" {
    stage unix poll
    finds '[["deadlock", ["client", "server"], 0]]' --samples 3 --interval 50ms "${FAMILY[@]}"
    stage unix restless
    finds '[]' --samples 4 --interval 200ms "${FAMILY[@]}"
}

@test "threads at one place are not said to wait for one thing, and go by their program's names" {
    start_asleep "$PYTHON" -S -c '
import threading
def wait():
    lock = threading.Lock()
    lock.acquire(), lock.acquire()
threading.Thread(target=wait, name="audit").start()
print("ready", flush=True)
wait()'
    sleep 1.4
    text --summary "$PID"
    says report.txt '^    LWP [0-9, -]+ "MainThread", "audit", in wait '
    [[ $(sort -u report.txt | grep -c '^        1 of them sleeping in futex: Python Lock at 0x') == 2 ]]
}

@test "threads at the same line number of different Python files are not at one place" {
    start_asleep "$PYTHON" -S -c '
import threading
for name in "first", "second":
    exec(compile(f"def {name}(lock): lock.acquire(), lock.acquire()", f"{name}.py", "exec"))
threading.Thread(target=second, args=[threading.Lock()], name="audit").start()
print("ready", flush=True)
first(threading.Lock())'
    sleep 1.4
    text --summary "$PID"
    says report.txt '^    LWP [0-9]+ "MainThread", in first \(\) at first.py:1$'
    says report.txt '^    LWP [0-9]+ "audit", in second \(\) at second.py:1$'
}

@test "a summary says what it could not take in" {
    stage slow-holder
    ustack -f raw -o raw "$PID"
    text --summary raw
    [[ $(head -n2 report.txt) == $'No findings.\nHow long the threads have waited is not known, so a hang may have been missed.' ]]
    stage unix poll
    text --summary "$PID"
    says report.txt '^No findings.$'
    says report.txt '^    it waits for a process that was not dumped; --follow adds that one$'
}
