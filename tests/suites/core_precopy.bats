#!/usr/bin/env bats
# Cores that are copied while the process runs. tests/cross/amd64.bats has those of a kernel that
# tracks written pages; here the tracking is kept out of the way, so that every kernel acts alike.

load ../helpers/cores

# Writes $PID's core to "core".
precopy() {
    flock "/proc/$PID/task/$PID/clear_refs" "$USTACK" --save-core core --precopy "$PID" 2>errors || fail "$(<errors)"
}

# start_slow_precopy: leaves $WRITER in the middle of copying $TARGET, which is still running.
start_slow_precopy() {
    use_faults
    TARGET=$PID
    mkdir out
    spawn flock -F "/proc/$PID/task/$PID/clear_refs" "${FAULTY[@]}" FAULTS=slow-disk "$USTACK" \
        --save-core out/core --precopy "$TARGET" 2>errors
    WRITER=$PID
    wait_until grep -qE '^wchar: [0-9]{7}' "/proc/$WRITER/io"
    is_free "$TARGET"
}

@test "of a process that sleeps throughout, the core is exact and says so" {
    subject heap=24 zeros=8 untouched=1024
    wait_until in_state "$PID" SSSS
    precopy
    says errors '^The core is exact: no thread ran during the copy'
    save full
    is "$(values core global_value 'heap[6000000]' '*shared' '*hidden' 'vast[1<<27]')" '1234 6000001 222 333 555'
    same "$(our_chains core)" "$(our_chains full)"
    (($(disk_kib core) <= $(disk_kib full) + 256))
    dump core
    report_has 'process.problem == null'
    is_free "$PID"
}

@test "a process with a file open for direct I/O gets no exact core, even if it sleeps throughout" {
    start_asleep "$PYTHON" -c 'import os, sys, time
heap = b"x" * (24 << 20)
file = os.open(sys.executable, os.O_RDONLY | os.O_DIRECT)
print("ready", flush=True)
time.sleep(600)'
    precopy
    says errors '^The core is not exact'
    dump core
    report_has 'process.problem | test("older than its stacks")'
}

@test "of a stopped process, the core is exact, and the process stays stopped" {
    subject heap=24 counter
    kill -STOP "$PID"
    wait_until in_state "$PID" 'T+'
    precopy
    says errors 'is exact: no thread ran'
    wait_until in_state "$PID" 'T+'
}

@test "if a thread ran, the message and the core say that the heap is older" {
    subject heap=24 counter
    precopy
    end_target
    says errors '^The core is not exact: its heap may be up to [0-9]+ ms older than its stacks, because'
    dump core
    report_has 'process.status == "ok" and (process.problem | test("up to [0-9]+ ms older than its stacks"))'
    says "$(ustack core)" 'older than its stacks'
    ustack --save snapshot core
    says "$(ustack snapshot)" 'older than its stacks'
}

# bats test_tags=full
@test "gdb, lldb and eu-stack read it" {
    need gdb lldb eu-stack
    subject heap=24
    wait_until in_state "$PID" SSSS
    precopy
    save full
    same "$(gdb_chains core)" "$(our_chains full)"
    same "$(eu_chains --core core -e "$PROGRAM")" "$(our_chains full)"
    same "$(lldb_chains -c core)" "$(lldb_chains -c full)"
    (($(lldb_chains -c core | wc -w) > 20))
}

# bats test_tags=full
@test "i386: a precopied core" {
    need_i386
    CC=$CC_I386 subject heap=24
    precopy
    is "$(values core global_value 'heap[6000000]')" '1234 6000001'
}

@test "stacks, globals, new mappings and new threads are those of the hold" {
    compile late_changes
    start_asleep "$PROGRAM"
    local changes=$LOG
    start_slow_precopy
    kill -USR1 "$TARGET"
    wait_until grep -q changed "$changes"
    wait "$WRITER"
    is "$(values out/core global '*on_stack' '*fresh' '*gone' '*secret' 'heap[0]')" '2 2 2 ? 0 1'
    not grep -qa 'copied too early' out/core
    dump out/core
    report_has '[threads | select(any(.frames[]; .function == "newcomer"))] | length == 300'
    # The threads' notes have outgrown the room that was left for them.
    (($(readelf -h out/core | awk '/Start of program headers/ { print $5 }') > 64))
}

@test "a deadlock is claimed only if the core is of one moment" {
    compile late_changes
    start_asleep "$PROGRAM" deadlock
    precopy
    dump core
    report_has '.deadlocks | length == 1'
    start_slow_precopy
    kill -USR1 "$TARGET"
    wait "$WRITER"
    dump out/core
    report_has '.deadlocks == [] and any(threads; .wait.summary // "" | test("mutex held_lock"))'
}

@test "a small process is copied during the pause" {
    subject counter
    ustack --save-core core --core-mode mini --precopy "$PID" 2>errors
    says errors 'is exact: it was small enough'
}

@test "a pipe is refused with the reason, before anything is stopped" {
    subject
    local before
    before=$(switches "$PID")
    run -1 ustack --save-core - --precopy "$PID"
    says "$output" 'precopy needs a file, since it overwrites'
    is "$(switches "$PID")" "$before"
    run -2 ustack --precopy "$PID"
    says "$output" 'precopy needs --save-core'
}

@test "an exit, an exec or a signal during the copy leaves no file" {
    compile late_changes
    local ending status
    for ending in exit:exited exec:'replaced its program' signal:interrupted; do
        start_asleep "$PROGRAM"
        start_slow_precopy
        case ${ending%:*} in
        exit) kill -KILL "$TARGET" ;;
        exec) kill -USR2 "$TARGET" ;;
        signal) kill -TERM "$WRITER" ;;
        esac
        status=0
        wait "$WRITER" || status=$?
        ((status != 0))
        says errors "${ending#*:}"
        rmdir out
    done
    is_free "$TARGET"
}

@test "a full disk fails it without any stop" {
    use_faults
    subject heap=24
    local before
    before=$(switches "$PID")
    run -1 "${FAULTY[@]}" FAULTS=full-disk "$USTACK" --save-core core --precopy "$PID"
    says "$output" 'No space left'
    is "$(switches "$PID")" "$before"
    [[ ! -e core ]]
}

@test "memory under userfaultfd never makes a core wait for its handler" {
    compile fault_handler
    "$PROGRAM" || skip "needs the right to use userfaultfd"
    local kind mode
    for kind in private shared minor copied; do
        start_asleep "$PROGRAM" "$kind"
        for mode in mini all full; do
            save "$mode"
        done
        is "$(values full 'lazy[0]' 'lazy[1024]')" '4321 0'
        not grep fault "$LOG"
    done
}
