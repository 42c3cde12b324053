#!/usr/bin/env bats
# Every unwinder against eu-stack, on real programs.
# shellcheck disable=SC2016

load ../helpers/stacks

setup() {
    common_setup
    need eu-stack
    [[ $EUID == 0 || $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [1-3] ]] ||
        skip "Yama forbids tracing a program that does not ask for it"
}

# agrees UNWINDER...: for $PID.
agrees() {
    # In a job stop the stacks hold still, even those of a server with a timer.
    wait_until in_state "$PID" 'S+'
    kill -STOP "$PID"
    wait_until in_state "$PID" 'T+'
    eu-stack -q -n 0 -p "$PID" >theirs
    local unwinder
    for unwinder in "$@"; do
        wait_until in_state "$PID" 'T+'
        dump --unwinder "$unwinder" --thread "${ONLY:-*}" "$PID"
        "$PYTHON" "$ROOT/tests/helpers/same_addresses.py" <theirs
        report_has "[threads] | length == $(grep -lx "${ONLY:-.*}" "/proc/$PID"/task/*/comm | wc -l)"
        cmp stacks facts
        report_has 'all(threads; .end == "outermost")'
    done
}

@test "bash" {
    mkfifo never
    start bash -c 'f() { if (($1)); then f $(($1 - 1)); else echo ready; read -r <>never; fi; }; f 5'
    agrees auto libunwind libunwind-ptrace libdw
}

@test "python3" {
    start "$PYTHON" -c '
import select, threading, time
for wait in lambda: time.sleep(999), threading.Event().wait, select.epoll().poll:
    threading.Thread(target=lambda wait=wait: sorted([0], key=lambda _: wait())).start()
print("ready", flush=True)'
    agrees auto libunwind libunwind-ptrace libdw
}

# bats test_tags=full
@test "redis-server" {
    need redis-server
    spawn redis-server --port 0 --unixsocket redis.sock --save ''
    wait_until grep -qi 'ready to accept' "$LOG"
    agrees auto libunwind libunwind-ptrace libdw
}

# bats test_tags=full
@test "an i386 program" {
    need_i386
    CC=$CC_I386 compile lives
    start "$PROGRAM" idle 3
    # eu-stack cannot get out of an i386 main, which realigns its stack.
    ONLY=sleeper agrees auto libdw
}

# bats test_tags=full
@test "libunwind refuses another ABI with a message" {
    need_i386
    CC=$CC_I386 compile chain
    start_asleep "$PROGRAM"
    for unwinder in libunwind libunwind-ptrace; do
        run -1 ustack --unwinder "$unwinder" "$PID"
        says "$output" 'libunwind walks only x86-64 here, and this process is i386'
    done
}
