#!/usr/bin/env bats
# ustack and its target never wait for each other for good.

load ../helpers/stacks

lines_exceed() { (($(wc -l <"$1") > $2)); }

# A sample that meets an exec is partial, which is no failure where processes are selected by name.
goes_on_through_execs() {
    start "$PROGRAM"
    local log=$LOG mode
    for mode in each all; do
        spawn "$USTACK" --stop "$mode" --no-lines --samples 100000 --interval 1ms --name exec_loop
        wait_until has_taken_samples "$PID"
        wait_until lines_exceed "$log" $(($(wc -l <"$log") + 15))
        kill -INT "$PID"
        wait "$PID"
        says "$LOG" '^Thread'
        not grep -q 'do not answer' "$LOG"
    done
}

@test "a target that execs while its threads are seized goes on" {
    compile exec_loop
    in_namespace goes_on_through_execs
}

stack_on_stalled_mount() {
    mkdir mount
    truncate -s 1M backing
    spawn "$1" backing mount
    local server=$PID
    wait_until test -e mount/target
    start "$PROGRAM" mount/target
    local target=$PID
    kill -STOP "$server"
    wait_until in_state "$server" T
    spawn "$USTACK" --stop each --samples 2 --interval 1m "$target"
    wait_until in_state "$target" t
    wait_until in_state "$target" R
    [[ $(status_field "$target" TracerPid) == 0 ]]
    kill -INT "$PID"
    kill -CONT "$server"
    exits_with 1 wait "$PID"
    grep -q 'its memory does not answer' "$LOG"
}

compile_file_system() {
    [[ -w /dev/fuse ]] || skip "needs /dev/fuse"
    need_root "to mount FUSE without a helper"
    pkg-config --exists fuse3 || skip "needs libfuse3"
    compile one_file_fs -D_FILE_OFFSET_BITS=64 -lfuse3
}

@test "a thread whose stack cannot be read is let go while ustack lives on" {
    compile_file_system
    local server=$PROGRAM
    compile missing_page
    in_namespace stack_on_stalled_mount "$server"
}

# The kernel clears the end of the program's data after it has dropped the old program.
exec_on_stalled_mount() {
    mkdir mount
    spawn "$1" padded mount 1000000
    wait_until test -e mount/target
    spawn mount/target
    wait_until grep -qx target "/proc/$PID/comm"
    wait_until in_state "$PID" D
    dump "$PID"
    report_has '.complete and (process | .status == "ok" and .name == "target") and
        [threads | .state, .end] == ["D", "kernel-only"] and any(threads.kernel_stack[]; test("elf|folio|page"))'
    exits_with 1 ustack --save-core core "$PID" 2>errors
    says errors 'inside an exec'
}

@test "a process that is stuck inside an exec shows where the kernel waits" {
    compile_file_system
    cc -x c -o padded - <<<'const char padding[2 << 20] = {1}; int data = 1, zero; int main(void) { return zero; }'
    in_namespace exec_on_stalled_mount "$PROGRAM"
}

@test "--timeout ends a run whose output nobody reads" {
    compile chain
    start "$PROGRAM"
    mkfifo unread
    run -1 timeout -s KILL 20 "$USTACK" --timeout 100ms -o unread "$PID"
    [[ $output == *'output was blocked'* ]]
}
