#!/usr/bin/env bats
# Waits, lock owners and deadlocks, from cores of every origin.

load ../helpers/cores

waits_in() { ustack -f json "$@" | jq -c '[.processes[].threads[] | [.tid, .wait.syscall, .wait.summary]]'; }

every_core_shows_the_deadlock() {
    need gdb
    start_demo
    local core live
    live=$(waits_in "$PID")
    save full
    save mini
    gdb -nx -batch --readnever -p "$PID" -ex 'gcore theirs' >/dev/null 2>&1
    abort_into kernel
    for core in full mini theirs kernel; do
        shows_demo_deadlock "$core"
        same "$(waits_in "$core")" "$live"
    done
}

@test "our cores, gdb's and the kernel's show the waits and the deadlock of the live process" {
    every_core_shows_the_deadlock
}

# bats test_tags=full
@test "i386: the waits and the deadlock" {
    need_i386
    CC=$CC_I386 every_core_shows_the_deadlock
}

@test "a snapshot that is made of a core keeps the deadlock" {
    start_demo
    abort_into kernel
    ustack --save snapshot kernel
    shows_demo_deadlock snapshot
}

@test "a thread that crashed or was running waits for nothing" {
    kernel_core crash counter
    dump kernel
    report_has '[threads | [.wait.syscall // "none"]] | add | sort ==
        ["futex", "none", "none", "pause", "pause", "pause"]'
}

@test "a call that was resumed after an earlier stop keeps its name" {
    start_asleep "$PYTHON" -IS -c 'import threading
print("ready", flush=True)
threading.Event().wait(1000)'
    save mini
    wait_until in_state "$PID" S
    save mini
    dump mini
    report_has 'threads.wait.syscall == "futex"'
}

@test "a thread that was only peeked has its wait" {
    subject stuck
    wait_until in_state "$PID" SSSSD
    save mini
    dump mini
    report_has 'any(threads; .name == "stuck" and (.wait.syscall | test("vfork|clone")))'
}

@test "a cycle through a thread that was not held is a deadlock only if that is known to have slept" {
    need strace
    start_demo
    local target=$PID auditor
    auditor=$(thread_named "$PID" audit)
    spawn strace -qq -o /dev/null -p "$auditor"
    wait_until grep -q $'^TracerPid:\t[1-9]' "/proc/$auditor/status"
    wait_until in_state "$target" SS
    PID=$target save mini
    says errors 'included from a peek'
    shows_demo_deadlock mini
    local standing
    for standing in 1 2; do
        edit_core mini "standing=$standing"
        dump mini
        report_has '.deadlocks == [] and all(threads; .wait.summary | test("held by LWP"))'
    done
}
