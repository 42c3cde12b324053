#!/usr/bin/env bats
# Who may dump what, why not, and what the workers are allowed.

load ../helpers/stacks

# refused REGEX PID: status 1, and one line that gives that cause.
refused() {
    run -1 --separate-stderr ustack "$2"
    # shellcheck disable=SC2154
    [[ $stderr != *$'\n'* ]] || fail "more than one cause: $stderr"
    says "$stderr" "$2.*$1"
    not grep '^#' <<<"$output"
}

@test "no such process" {
    refused 'no such process' 4194305
}

@test "a zombie" {
    compile lives
    start "$PROGRAM" zombie
    zombie=$(children_of "$PID")
    wait_until in_state "$zombie" Z
    refused "zombie.*$PID" "$zombie"
}

@test "another user's process" {
    need_second_user
    compile chain
    start_asleep "$PROGRAM"
    RUNNER=("${AS_NOBODY[@]}")
    refused 'another user.*CAP_SYS_PTRACE' "$PID"
}

@test "a process that is not dumpable" {
    if ((EUID == 0)); then
        need_second_user
        RUNNER=("${AS_NOBODY[@]}")
    fi
    compile lives
    start_asleep "${RUNNER[@]}" "$PROGRAM" undumpable
    refused 'not dumpable.*CAP_SYS_PTRACE' "$PID"
}

@test "root without CAP_SYS_PTRACE" {
    need_second_user
    compile chain
    start_asleep "${AS_NOBODY[@]}" "$PROGRAM"
    RUNNER=(setpriv --bounding-set=-sys_ptrace)
    refused 'no CAP_SYS_PTRACE' "$PID"
}

@test "a process with capabilities that we lack" {
    need_second_user
    compile chain
    start_asleep "${AS_NOBODY[@]}" --inh-caps=+net_raw --ambient-caps=+net_raw "$PROGRAM"
    RUNNER=("${AS_NOBODY[@]}")
    refused 'capabilities' "$PID"
}

# The process is started through $OWNER.
dumps_busy_process() {
    compile lives
    start "${OWNER[@]}" "$PROGRAM" busy
    wait_until in_state "$PID" SSR
    dump "$PID"
    has_stack "~ nap $MAIN"
    has_stack "~ nap sleeper $THREAD"
    has_stack "spin spinner $THREAD"
    report_has 'any(frames; .function == "spinner" and .line > 0)'
}

@test "an ordinary user dumps their own process" {
    if ((EUID == 0)); then
        need_second_user
        OWNER=("${AS_NOBODY[@]}") RUNNER=("${AS_NOBODY[@]}")
    fi
    dumps_busy_process
}

@test "CAP_SYS_PTRACE alone is enough for another user's process" {
    need_second_user
    RUNNER=("${AS_NOBODY[@]}" --inh-caps=+sys_ptrace --ambient-caps=+sys_ptrace)
    dumps_busy_process
}

@test "with CAP_SYS_PTRACE alone, fragile calls are still left alone" {
    need_second_user
    compile blocked
    start_asleep "$PROGRAM"
    RUNNER=("${AS_NOBODY[@]}" --inh-caps=+sys_ptrace --ambient-caps=+sys_ptrace)
    STATUS=1 dump "$PID"
    says errors 'sleeping threads that a stop might harm have no stack'
    has_stack "~ $MAIN"
    [[ $(<"$LOG") == ready ]]
}

@test "root names the frames of a program in a user's private folder" {
    need_second_user
    install -d -m 700 -o 65534 private
    build gcc inlined.c -g -gsplit-dwarf -dumpdir private/
    objcopy --only-keep-debug target private/target.debug
    objcopy --strip-all --add-gnu-debuglink=private/target.debug target private/target
    chown 65534 private/* && chmod go= private/*
    start_asleep "${AS_NOBODY[@]}" private/target
    dump "$PID"
    has_stack "$CHAIN $MAIN"
}

@test "debug data is read only by processes that hold no capabilities" {
    need_root "to have capabilities to drop"
    need strace
    compile inlined
    start_asleep "$PROGRAM"
    ASAN_OPTIONS=detect_leaks=0 strace -ff -y -o calls "$USTACK" "$PID" >text
    says text ' in inner '
    # Whoever opens a file may look at its first bytes, which tell an ELF file and a core.
    sed -i '/^pread64(.*, 18, 0) *= 18$/d' calls.*
    readers=$(grep -lE "^(mmap|p?read(64)?)\(.*<($PROGRAM|/usr/lib/debug/.*)>" calls.*)
    [[ $readers ]]
    for reader in $readers; do
        sed -E "\,^(mmap|p?read(64)?)\(.*<($PROGRAM|/usr/lib/debug/.*)>,q" "$reader" >before
        says before '^capset\(.*effective=0, permitted=0, inheritable=0\}\) = 0'
        says before 'PR_SET_NO_NEW_PRIVS, 1.* = 0'
    done
}

# survives NAME SIGNAL
survives() {
    compile chain
    start_asleep "$PROGRAM"
    "$PYTHON" "$ROOT/tests/helpers/ambush.py" "$1" "$2" "$USTACK" -f json "$PID" || fail "status $?: $(<errors)"
    # With no deadline there is time to try again, so every frame is found.
    report_has '.complete and ([frames] | length >= 8)'
    is_free "$PID"
    local child
    child=$(sed -n 's/^Pid:\t//p' caught)
    wait_until in_state "$child" 'Z?'
}

@test "a worker that is killed does not cost the dump" {
    survives ustack-worker KILL
}

@test "a worker that hangs does not cost the dump" {
    survives ustack-worker STOP
}

@test "a worker that hangs does not outlast --timeout" {
    compile chain
    start_asleep "$PROGRAM"
    with_mishap WORKERS_HANG=1
    STATUS=1 dump --timeout 1s "$PID"
    says errors 'the deadline of --timeout cut the run short'
    has_stack '~ | deadline'
    is_free "$PID"
}

@test "an opener that is killed or hangs does not cost the dump" {
    survives ustack-opener KILL
    survives ustack-opener STOP
}

no_children_left() { ! pgrep -r R,S,D,T '^ustack' >/dev/null; }

kill_while_working() {
    start_asleep "$PROGRAM"
    "$PYTHON" "$ROOT/tests/helpers/kill_at_random.py" 20 "$PID" "$USTACK" "$PID"
    wait_until no_children_left
    dump "$PID"
    has_stack "$CHAIN $MAIN"
}

@test "no worker outlives a killed ustack" {
    need pgrep
    compile chain
    in_namespace kill_while_working
}
