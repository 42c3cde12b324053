#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
# A core breaks no system call, and its pause depends neither on a reader nor on the mappings.

load ../helpers/cores

FRAGILE_CALLS=(epoll_wait sigwaitinfo timed_read large_write partial_recv)

need_perf() {
    ((EUID == 0 || $(</proc/sys/kernel/perf_event_paranoid) <= 2)) || skip "needs perf events"
}

# spares_fragile_calls [FLAG]...
spares_fragile_calls() {
    need gdb
    compile blocked "$@"
    start_asleep "$PROGRAM"
    local before core call
    before=$(switches "$PID" | tail -n +3)
    for core in full mini; do
        save "$core"
        is "$(grep -c 'which a stop could break (--stop all forces one), so it is included from a peek' errors)" 5
        not grep 'one moment' errors
        cp errors warnings
        in_gdb "$core" 'thread apply all bt' | tr '\n' ' ' | sed 's/Thread [0-9]/\n/g' >shown
        dump "$core"
        for call in "${FRAGILE_CALLS[@]}"; do
            says shown " in_$call .* relay .* worker "
            has_marked_stack "~ in_$call relay worker $THREAD"
        done
        not grep -w stale shown
    done
    is "$(switches "$PID" | tail -n +3)" "$before"
    is "$(<"$LOG")" ready
}

@test "threads in fragile calls sleep on, and gdb shows their stacks" {
    spares_fragile_calls
    cmp stacks facts
}

# bats test_tags=full
@test "gdb gets the frame pointer that the code proves" {
    spares_fragile_calls -fno-omit-frame-pointer
    spares_fragile_calls -O0
    not grep guess warnings
    cmp stacks facts
}

@test "a frame pointer that is only guessed is called so, and its frames stay marked" {
    spares_fragile_calls -DVARIABLE_FRAME
    says warnings 'is in epoll_p?wait, .* a guess leads to its callers'
    not cmp -s stacks facts
}

# bats test_tags=full
@test "i386: threads in fragile calls" {
    need_i386
    CC=$CC_I386 spares_fragile_calls -O0
}

@test "--stop all stops them, and admits the harm" {
    compile blocked
    start_asleep "$PROGRAM"
    save full --stop all
    is "$(grep -c 'had a system call cut short' errors)" 5
    not grep peek errors
    wait_until grep -q 'returned write' "$LOG"
}

# bats test_tags=full
@test "a running thread that streams large writes is not cut short, with perf or without" {
    need_perf
    compile big_writes
    start "$PROGRAM"
    for _ in {1..10}; do
        save mini
        dump mini
        has_marked_stack "*writer $THREAD"
    done
    without_perf
    for _ in {1..10}; do save mini; done
    is "$(<"$LOG")" ready
}

has_worked_in_kernel() { (($(cut -d' ' -f15 "/proc/$PID/stat") > 25)); }

start_long_calls() {
    compile long_copy
    start "$PROGRAM" "$1"
    wait_until has_worked_in_kernel
}

@test "a thread that lives in long calls is sampled, and the core says that it ran on" {
    need_root "to sample inside a system call"
    # Between two calls the thread could rightly be held.
    start_long_calls readv
    save mini
    is "$(<"$LOG")" ready
    says errors 'so it is included from a perf sample'
    says errors '^The core is not of one moment: 1 thread ran'
    dump mini
    report_has 'process.problem | test("not of one moment")'
    has_marked_stack "~ read_for_seconds $MAIN"
}

@test "without perf, such a thread is not stopped either, and the option is named" {
    start_long_calls getrandom
    without_perf
    run -1 ustack --save-core core "$PID"
    says "$output" 'may be in a call that a stop could break \(--stop all forces one\)'
    is "$(<"$LOG")" ready
}

# start_waker: leaves $WRITER slowly copying $TARGET, whose thread $WAKER sleeps in a write.
start_waker() {
    use_faults
    compile waking
    mkfifo fifo
    start_asleep "$PROGRAM" write fifo
    TARGET=$PID TARGET_LOG=$LOG WAKER=$(thread_named "$PID" waker)
    spawn "${RUNNER[@]}" "${FAULTY[@]}" FAULTS=slow-disk "$USTACK" --save-core core "$TARGET" 2>errors
    WRITER=$PID
    wait_until in_state "$TARGET" tS
    is "$(status_field "$WAKER" TracerPid)" 0
}

wake() {
    head -c 1M fifo >/dev/null
    wait_until in_state "$TARGET" tt
}

held_and_copied_again() {
    need gdb
    start_waker
    wake
    wait "$WRITER"
    not grep -E 'warning|one moment' errors
    says "$(values core 'first_count > 0' 'first_count - heap[8388607]')" '^1 [01]$'
    is "$(<"$TARGET_LOG")" ready
    is_free "$TARGET"
}

@test "a thread that wakes early in the copy is held, and the copy starts again" {
    held_and_copied_again
}

# bats test_tags=full
@test "without perf, it is held once it only computes" {
    without_perf
    held_and_copied_again
}

# bats test_tags=full
@test "a thread that wakes late is held too, and the core is said not to be of one moment" {
    need gdb
    start_waker
    is_past_half() { (($(awk '/^wchar/ { print $2 }' "/proc/$WRITER/io") > 17 << 20)); }
    wait_until is_past_half
    wake
    wait "$WRITER"
    says errors '^The core is not of one moment: 1 thread ran'
    says "$(in_gdb core 'thread 2' bt | paste -s)" 'write \([^#]*#[0-9]+ [^#]* in write_then_count'
    is "$(<"$TARGET_LOG")" ready
    dump core
    report_has 'process.problem | test("not of one moment")'
}

@test "a peeked thread keeps its thread-local values" {
    need gdb
    need_x86_64
    compile waking
    mkfifo fifo
    start_asleep "$PROGRAM" write fifo
    local core
    for core in full mini; do
        save "$core"
        says "$(in_gdb "$core" 'thread 2' 'p local_value')" '= 22$'
    done
}

@test "an event loop is held between its waits, none of which fails" {
    need gdb
    need_perf
    use_faults
    compile waking
    start "$PROGRAM" loop
    for _ in {1..20}; do save mini; done
    RUNNER=("${FAULTY[@]}" FAULTS=slow-disk)
    save full
    not grep -E 'warning|one moment' errors
    says "$(values full 'first_count - heap[8388607]')" '^[01]$'
    is "$(<"$LOG")" ready
    is "$(status_field "$(thread_named "$PID" waker)" SigPnd)" 0000000000000000
}

@test "a deadlock is claimed among threads that were not held, if they are proven to have slept" {
    compile without
    EMULATOR=("$PROGRAM" perf 1)
    start_demo
    local before
    before=$(switches "$PID")
    save full
    says errors 'seccomp filter that could kill it'
    is "$(switches "$PID")" "$before"
    shows_demo_deadlock full
}

@test "a piped core's target runs on before the reader has taken a byte" {
    need gdb
    subject heap=32
    local target=$PID before
    before=$(switches "$target")
    mkfifo pipe
    mkdir spool
    exec 8<>pipe
    spawn env TMPDIR=spool "$USTACK" --save-core pipe "$target" 2>errors
    has_output() { read -rt 0 -u 8; }
    wait_until has_output
    [[ $(switches "$target") != "$before" ]]
    is_free "$target"
    is "$(ls -A spool)" ''
    exec 9<pipe 8<&-
    cat <&9 >piped
    wait "$PID"
    is "$(values piped 'heap[8388607]')" 8388608
}

without_room() {
    mkdir small
    mount -t tmpfs -o size=80m none small
    start_asleep "$PROGRAM" heap=32
    local before
    before=$(switches "$PID")
    export TMPDIR=small
    { not ustack --save-core - "$PID" 2>errors; } | cat >piped
    says errors 'no room to spool 32.[0-9] MiB \(small can spare 16.0 MiB\).*--no-spool'
    is "$(switches "$PID")" "$before"
    [[ ! -s piped ]]
    ustack --save-core - --core-mode mini "$PID" | cat >little
    ustack --save-core - --no-spool "$PID" | cat >piped
    unset TMPDIR
    is "$(values little global_value) $(values piped 'heap[8388607]')" '1234 8388608'
}

@test "without room for the spool, nothing is stopped, and --no-spool accepts the pause" {
    need gdb
    compile core_subject
    in_namespace without_room
}

@test "the spool needs no O_TMPFILE" {
    use_faults
    subject heap=24
    mkdir spool
    RUNNER=("${FAULTY[@]}" FAULTS=no-tmpfile TMPDIR=spool)
    ustack --save-core - "$PID" | cat >piped
    RUNNER=()
    is "$(ls -A spool)" ''
    dump piped
    has_stack "~ park worker $THREAD"
}

@test "a mini core does not go through many mappings during its pause" {
    need strace gdb
    subject mappings=20000
    RUNNER=(strace -f -qq -o calls -e 'trace=ptrace,openat,ioctl' env ASAN_OPTIONS=detect_leaks=0)
    save mini
    sed -n '/PTRACE_INTERRUPT/,/PTRACE_DETACH/p' calls >held
    says held PTRACE_GETREGSET
    not grep 'maps"' held
    (($(wc -l <held) < 200))
    is "$(values mini global_value local_value)" '1234 11'
    says "$(in_gdb mini 'thread apply all bt')" ' in worker '
}

@test "a core breaks no lease on a mapped file" {
    compile bystanders
    local file core
    remove_later "/dev/shm/ustack-test-$BASHPID"
    for file in "/dev/shm/ustack-test-$BASHPID" leased; do
        start_asleep "$PROGRAM" lease "$file"
        for core in mini all; do save "$core"; done
        is_free "$PID"
        grep -qE "LEASE +ACTIVE +WRITE $PID " /proc/locks
        # gdb opens the file too.
        end_target
        is "$(values all 'table[5000]')" 7
    done
}

@test "ignored signals during a core do not cut a peeked thread's write short" {
    compile bystanders
    start_asleep "$PROGRAM" children
    is "$(<"$LOG")" ready
    for _ in 1 2 3; do save full; done
    says errors "takes the signals that could break another thread's call"
    is "$(<"$LOG")" ready
    dump full
    has_marked_stack "~ $MAIN"
}

@test "a thread that blocks every signal and streams large sends is not cut short" {
    need_perf
    compile bystanders
    start "$PROGRAM" sender
    for _ in {1..20}; do save mini; done
    is "$(<"$LOG")" ready
    dump mini
    report_has "[threads.tid] == [$PID]"
}
