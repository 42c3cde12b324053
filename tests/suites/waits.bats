#!/usr/bin/env bats
# What threads wait for, who holds it, and deadlocks.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/reports

# sem_wait leaves by a jump, so in a stripped C library no frame tells what the futex is.
export NAMELESS_SEMAPHORE='lock or condition tickets, owner not recorded'

check_owners() {
    start_asleep "$PROGRAM" owners
    dump "$@" "$PID"
    local pair
    for pair in mutex:accounts_lock recursive:recursive_lock robust:robust_lock \
        inheriting:inheriting_lock; do
        thread_has "${pair%:*}" ".wait | .lock == \"mutex\" and .symbol == \"${pair#*:}\" and
            .owner == \$main and (.owner_exited | not)"
    done
    thread_has heap '.wait | .lock == "mutex" and .symbol == null and .owner == $main'
    for pair in reader writer; do
        thread_has $pair '.wait | .lock == "rwlock" and .symbol == "written_lock" and .owner == $main'
    done
    thread_has joiner '.wait | .lock == "join" and .owner == $main'
    thread_has stdio '.wait | .lock == "stdio" and .owner == $main'
    thread_has after-readers '.wait | .symbol == "shared_lock" and .owner == null'
    thread_has after-readers '.wait.summary | test("not recorded")'
    thread_has semaphore ".wait | .owner == null and .summary == \"${SEMAPHORE:-semaphore tickets}\""
    thread_has idle '.wait | .owner == null and (.summary | test("^condition variable [^,]*$"))'
    report_has '.deadlocks == []'
}

check_cycle() {
    local audit
    audit=$(thread_named "$PID" audit)
    report_has "[.deadlocks[] | map([.tid, .wait.symbol, .wait.owner, .frame.function])] ==
        [[[$PID, \"journal_lock\", $audit, \"transfer\"], [$audit, \"accounts_lock\", $PID, \"audit\"]]]"
    report_has '[.behind_deadlocks[][].name] == ["teller", "teller", "teller"]'
}

check_family_cycle() {
    start_family "$PROGRAM" "$1"
    dump "$PID" "$CHILD"
    report_has "[.deadlocks[] | map([.pid, .wait.peers]) | sort] ==
        [[[$PID, [$CHILD]], [$CHILD, [$PID]]] | sort]"
}

@test "every kind of lock names its owner, or says that none is recorded" {
    compile locks
    check_owners
    matches_schema
}

# bats test_tags=full
@test "lock owners on i386" {
    need_i386
    CC=$CC_I386 compile locks
    # Debian has no debug files for this C library.
    SEMAPHORE=$NAMELESS_SEMAPHORE check_owners
}

check_owners_without_debug_files() {
    [ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug
    SEMAPHORE=$NAMELESS_SEMAPHORE check_owners
    thread_has joiner '.frames[0].function == null'
}

@test "lock owners where libc's inner functions have no names" {
    compile locks
    in_namespace check_owners_without_debug_files
}

# bats test_tags=full
@test "lock owners with frame pointers, and in a static program" {
    compile locks -fno-omit-frame-pointer
    check_owners --stop each
    compile locks -static
    check_owners
}

@test "musl's mutex records no owner, and none is made up" {
    need musl-gcc
    CC=musl-gcc compile locks
    start_asleep "$PROGRAM" cycle
    dump "$PID"
    thread_has audit '.wait | .syscall == "futex" and .owner == null'
    report_has '.deadlocks == []'
}

@test "a deadlock heads the report, with the program's own lines and the threads behind it" {
    compile locks
    start_asleep "$PROGRAM" cycle 50
    dump "$PID"
    check_cycle
    matches_schema
    text "$PID"
    head -n 10 report.txt >top
    [ "$(head -n 1 top)" = "Deadlock: 2 threads wait for each other" ]
    says top "mutex accounts_lock, held by LWP $PID$"
    says top "in audit \(\) at .*locks.c:$(grep -n 'in audit' "$TARGETS/locks.c" | cut -d: -f1)$"
    says top '^Stuck behind it: 3 threads'
    [ "$(count_lines '^    part of a deadlock')" = 2 ]
}

finds_cycle_everywhere() {
    local mode
    compile locks
    start_asleep "$PROGRAM" cycle
    for mode in never each all; do
        dump --stop $mode "$PID"
        check_cycle
    done
    ustack --save saved "$PID"
    dump saved
    check_cycle
    mv report.json before.json
    kill "$PID"
    wait "$PID" || true
    dump saved
    cmp before.json report.json
}

@test "a deadlock is found in every stop mode, and in a snapshot of a process that is gone" {
    finds_cycle_everywhere
}

# bats test_tags=full
@test "the same on i386" {
    need_i386
    CC=$CC_I386 finds_cycle_everywhere
}

@test "std::mutex: the line shown is the program's, not the library's" {
    need g++
    g++ -O2 -g -pthread "$TARGETS/std_mutex.cc" -o bank
    start_asleep ./bank
    dump "$PID"
    report_has '[.deadlocks[][].wait.symbol] | sort == ["bank::left", "bank::right"]'
    report_has "[.deadlocks[][].frame.line] | unique ==
        [$(grep -n 'in take' "$TARGETS/std_mutex.cc" | cut -d: -f1)]"
}

@test "cycles of one thread, through a join and an rwlock, and through shared memory" {
    compile locks
    start_asleep "$PROGRAM" self
    text "$PID"
    says report.txt '^Deadlock: a thread waits for itself'
    start_asleep "$PROGRAM" join
    dump "$PID"
    report_has '[.deadlocks[][].wait.lock] == ["join", "rwlock"]'
    start_family "$PROGRAM" shared
    dump "$PID" "$CHILD"
    report_has "[.deadlocks[][].pid] == [$PID, $CHILD]"
    dump "$PID"
    report_has ".deadlocks == [] and (threads.wait | .owner == $CHILD and (.owner_exited | not))"
}

@test "a wait with a timeout closes no cycle" {
    compile locks
    start_asleep "$PROGRAM" timed
    dump "$PID"
    thread_has audit '.wait | .timed and .owner == $main'
    report_has '.deadlocks == []'
    # After a stop the kernel shows such a wait as restart_syscall.
    dump --stop each "$PID"
    wait_until in_state "$PID" 'S+'
    dump "$PID"
    thread_has audit '.wait | .syscall == "futex" and .timed and .owner == $main'
}

@test "an owner that has exited is told from one that was filtered out" {
    compile locks
    start_asleep "$PROGRAM" exited
    text "$PID"
    says report.txt 'mutex accounts_lock, held by LWP [0-9]+, which has exited'
    start_asleep "$PROGRAM" cycle
    dump --thread audit "$PID"
    thread_has audit '.wait | .owner == $main and (.owner_exited | not)'
    dump "$(thread_named "$PID" audit)"
    thread_has audit '.wait | .owner == $main and (.owner_exited | not)'
}

@test "owners in a container are given by the ids that the report uses" {
    need_namespaces
    compile locks
    start "${UNSHARE[@]}" --pid --fork --kill-child "$PROGRAM" cycle
    PID=$(children_of "$PID")
    wait_until in_state "$PID" 'S+'
    dump "$PID"
    check_cycle
}

# bats test_tags=full
@test "a heavily contended lock is never called a deadlock" {
    compile locks
    start "$PROGRAM" contended 8
    local mode
    for mode in auto auto each never all; do
        for _ in {1..60}; do
            ustack --no-lines --stop $mode "$PID"
        done
    done >report.txt
    [ "$(count_lines '^Process')" = 300 ]
    [ "$(count_lines 'held by LWP')" -gt 100 ]
    not grep -iE 'deadlock|itself|has exited' report.txt
}

@test "cycles across processes: a full pipe, a socket pair, flock and open-file locks" {
    compile relatives
    local scene
    for scene in pipe socket lockf from-end flock ofd; do
        check_family_cycle $scene
    done
    matches_schema
    text "$PID" "$CHILD"
    says report.txt "exclusive lock on .*/first.lock \(fd [0-9]+\), held by process $CHILD \"child\""
    says report.txt 'a process that was not dumped could still end it'
}

# bats test_tags=full
@test "cycles across processes on i386" {
    need_i386
    CC=$CC_I386 compile relatives -D_FILE_OFFSET_BITS=64
    local scene
    for scene in pipe socket lockf from-end flock ofd; do
        check_family_cycle $scene
    done
}

@test "no cycle while some thread could still end the wait" {
    compile relatives
    local scene
    for scene in bystander posix; do
        start_family "$PROGRAM" $scene
        dump "$PID" "$CHILD"
        thread_has child '.wait.peers == [$main]'
        report_has '.deadlocks == []'
    done
    start_family "$PROGRAM" own-pipe
    dump "$PID" "$CHILD"
    thread_has child ".wait.peers == [$CHILD]"
    report_has '.deadlocks == []'
}

@test "a wait for any child closes a cycle only if every child was dumped" {
    compile relatives
    start_asleep "$PROGRAM" sibling
    local writer
    writer=$(children_of "$PID" | head -n1)
    wait_until in_state "$writer" S
    dump "$PID" "$writer"
    thread_has child '.wait.peers == [$main]'
    report_has '.deadlocks == []'
}

@test "a lock that two containers share is no deadlock, though their ids are the same" {
    need_namespaces
    compile shared_lock
    start "${UNSHARE[@]}" --pid --fork --kill-child "$PROGRAM"
    start "${UNSHARE[@]}" --pid --fork --kill-child "$PROGRAM"
    PID=$(children_of "$PID")
    wait_until in_state "$PID" S
    dump "$PID"
    report_has '.deadlocks == [] and (threads.wait | .lock == "mutex" and .owner == null)'
}

@test "processes from different files are never linked" {
    compile relatives
    start_family "$PROGRAM" pipe
    ustack --save parent "$PID"
    ustack --save child "$CHILD"
    dump parent child
    report_has '.deadlocks == [] and all(threads; .wait.peers == [])'
    ustack --save both "$PID" "$CHILD"
    dump both
    report_has '.deadlocks | length == 1'
}

@test "a note names the child, the socket's addresses and a stop" {
    compile relatives
    start_family "$PROGRAM" pipe
    text "$PID"
    says report.txt "^    sleeping in wait4: child process $CHILD$"
    start_asleep "$PROGRAM" tcp
    text "$PID"
    says report.txt "^    sleeping in recv.*: tcp 127.0.0.1:[0-9]+ -> 127.0.0.1:$(sed -n 's/^port //p' "$LOG") "
    kill -STOP "$PID"
    wait_until in_state "$PID" T
    text "$PID"
    says report.txt '^    stopped by a signal'
}
