# shellcheck shell=bash disable=SC2154
# Checks of cores that depend on an ARM kernel. Load checks.bash first.

# kernel_core_of ARGUMENT: aborts the program "waits", and leaves the report of its core.
kernel_core_of() {
    local pid
    pid=$(guest "ulimit -c unlimited; ulimit -s 256; start /$ARCH/waits $1")
    guest "kill -ABRT $pid; while [ -e /proc/$pid/exe ]; do sleep 0.1; done; mv core* kernel"
    fetch kernel
    "$USTACK" -f json --sysroot "$SYSROOT" kernel >report.json
}

finds_waits_in_kernel_cores() {
    kernel_core_of locks
    holds report.json '.deadlocks | map(length) == [2]'
    holds report.json '[.processes[].threads[].wait.symbol // empty] | sort ==
        ["first_lock", "second_lock", "table_lock", "table_lock"]'
    kernel_core_of fragile
    holds report.json 'any(.processes[].threads[].wait.syscall // ""; test("epoll_p?wait"))'
    holds report.json 'all(.processes[].threads[].wait.summary // ""; test("fd -") | not)'
    kernel_core_of busy
    holds report.json '[.processes[].threads[] | select(.wait)] | length == 1'
}

keeps_stack_behind_signal_stack() {
    guest_start core-subject
    guest "$TOOL" --save-core core --core-mode mini "$PID"
    fetch core
    "$USTACK" -f json --sysroot "$SYSROOT" --debug-dir "$LIBC_DEBUG" core >report.json
    holds report.json '[thread("signalled").frames[] | select(.guessed | not).function] |
        index("handler") and index("signalled") and index("start_thread")'
}

spares_fragile_calls_in_core() {
    local name
    guest_start waits fragile
    guest "$TOOL" --save-core core --core-mode mini "$PID"
    [[ $(guest "cat $PID.log") == ready ]]
    fetch core
    gdb-multiarch -nx -batch -iex "set sysroot $SYSROOT" -iex "set debug-file-directory $LIBC_DEBUG" \
        -ex 'thread apply all bt 40' "$SYSROOT/$ARCH/waits" core >gdb.txt 2>&1
    for name in in_epoll in_recv in_write; do
        grep -A1 "^#.* in $name " gdb.txt | grep -q start_thread ||
            fail "gdb does not get through $name:" "$(<gdb.txt)"
    done
}
