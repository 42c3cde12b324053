#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031
# However a core fails, the target runs on, an old file stays and no partial one is left.

load ../helpers/cores

setup() {
    common_setup
    mkdir out
    echo old >out/core
}

nothing_changed() {
    is "$(ls -A out)" core
    is "$(<out/core)" old
}

is_held() { in_state "$TARGET" 't+'; }

# start_writer FAULTS [OPTION]...: leaves $WRITER in the middle of copying $TARGET.
start_writer() {
    use_faults
    subject heap=64
    TARGET=$PID
    spawn "${FAULTY[@]}" "FAULTS=$1" "$USTACK" --save-core out/core "${@:2}" "$TARGET" 2>errors
    WRITER=$PID
    wait_until is_held
}

# ends_with STATUS
ends_with() {
    local status=0
    wait "$WRITER" || status=$?
    is "$status" "$1"
    nothing_changed
}

@test "a dead pid fails, whatever old file is lying there" {
    subject
    kill -KILL "$PID"
    wait "$PID" || true
    run -1 ustack --save-core out/core "$PID"
    says "$output" "no core of process $PID: no such process"
    nothing_changed
}

@test "a path that cannot be written fails before anything is stopped" {
    subject
    local before
    before=$(switches "$PID")
    run -1 ustack --save-core missing/core "$PID"
    says "$output" "cannot write missing/core: No such file"
    run -1 ustack --save-core out "$PID"
    says "$output" "Is a directory"
    run -1 prlimit --fsize=100000 "$USTACK" --save-core out/core "$PID"
    says "$output" "File too large"
    is "$(switches "$PID")" "$before"
    nothing_changed
}

on_small_disk() {
    mount -t tmpfs -o size=8m none out
    echo old >out/core
    start_asleep "$PROGRAM" heap=16
    local before
    before=$(switches "$PID")
    not ustack --save-core out/core "$PID" 2>errors
    says errors "no space for out/core: the core needs up to [0-9.]+ MiB, and 8.0 MiB is free"
    is "$(switches "$PID")" "$before"
    nothing_changed
    ustack --save-core out/core --core-mode mini "$PID"
    start "$PROGRAM" untouched=1024
    ustack --save-core out/core "$PID"
}

@test "free space is checked before anything is stopped, and holes need none" {
    compile core_subject
    in_namespace on_small_disk
}

filling_disk() {
    mount -t tmpfs -o size=100m none out
    echo old >out/core
    start_writer slow-disk
    not dd if=/dev/zero of=out/filler bs=1M 2>/dev/null
    wait_until is_free "$TARGET"
    rm out/filler
    ends_with 1
    says errors "cannot write out/core: No space left"
}

@test "a disk that fills up meanwhile" {
    use_faults
    compile core_subject
    in_namespace filling_disk
}

@test "SIGINT, SIGTERM and SIGHUP, also where the file needs a temporary name" {
    local signal
    for signal in INT TERM HUP; do
        start_writer stalled-disk,no-tmpfile
        says "$(ls -A out)" '^\.ustack-'
        kill "-$signal" "$WRITER"
        ends_with $((128 + $(kill -l "$signal")))
        says errors "interrupted"
        is_free "$TARGET"
    done
}

@test "SIGKILL" {
    start_writer slow-disk
    kill -KILL "$WRITER"
    ends_with 137
    is_free "$TARGET"
}

@test "Ctrl-Z does not freeze the target with us" {
    use_faults
    subject heap=24
    TARGET=$PID
    # Only a job of a shell can be stopped that way.
    spawn bash -c 'set -m; "$@" & wait -f $!' - \
        "${FAULTY[@]}" FAULTS=slow-disk "$USTACK" --save-core out/core "$TARGET" 2>errors
    wait_until is_held
    WRITER=$(children_of "$PID")
    kill -TSTP "$WRITER"
    wait_until in_state "$WRITER" 'T+'
    is_free "$TARGET"
    kill -CONT "$WRITER"
    wait_until grep -q Saved errors
    dump out/core
}

@test "--timeout, even in the middle of a write" {
    start_writer stalled-disk --timeout 1s
    ends_with 1
    says errors "deadline"
    is_free "$TARGET"
}

@test "a disk that stalls" {
    start_writer stalled-disk
    ends_with 1
    says errors "writing to out/core stalled"
    is_free "$TARGET"
}

@test "the target's death" {
    start_writer slow-disk
    kill -KILL "$TARGET"
    ends_with 1
    says errors "it exited during the dump"
}

dying_in_bulk() {
    use_faults
    start "$PROGRAM" heap=64
    TARGET=$PID
    spawn "${FAULTY[@]}" FAULTS=slow-disk "$USTACK" --name core_subject --save-core out/%p 2>errors
    WRITER=$PID
    wait_until is_held
    kill -KILL "$TARGET"
    ends_with 0
    says errors "it exited during the dump"
}

@test "a death in a bulk selection is reported, and is no failure" {
    use_faults
    compile core_subject
    in_namespace dying_in_bulk
}

@test "after a core under --after, signals still go to the command" {
    local script='import signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print("ready", flush=True)
signal.pause()'
    start "$USTACK" --after 200ms --save-core late -- "$PYTHON" -c "$script" 2>errors
    WRITER=$PID
    wait_until grep -q '^Open it' errors
    kill -TERM "$WRITER"
    ends_with 7
}

@test "a reader that stalls" {
    subject heap=32
    TARGET=$PID
    mkfifo pipe
    exec 8<>pipe
    local status=0
    ustack --save-core - "$TARGET" >pipe 2>errors || status=$?
    is "$status" 1
    says errors "writing to standard output stalled"
    is_free "$TARGET"
}

@test "a reader that leaves" {
    subject heap=32
    { not ustack --save-core - "$PID" 2>errors; } | head -c 100 >/dev/null
    says errors "cannot write standard output: Broken pipe"
    is_free "$PID"
}

@test "a small core is written only once the target runs again" {
    use_faults
    subject
    TARGET=$PID
    local before
    before=$(switches "$TARGET")
    spawn "${FAULTY[@]}" FAULTS=stalled-disk "$USTACK" --save-core out/core --core-mode mini "$TARGET"
    was_stopped() { [[ $(switches "$TARGET") != "$before" ]]; }
    wait_until was_stopped
    PATIENCE=3 wait_until is_free "$TARGET"
    kill -0 "$PID"
}

@test "standard output that is a file is left empty" {
    use_faults
    subject heap=32
    not "${FAULTY[@]}" FAULTS=full-disk "$USTACK" --save-core - "$PID" >redirected
    [[ ! -s redirected ]]
}

@test "a terminal shows progress, is given no core, and is never waited for" {
    use_faults
    subject heap=24
    local writer=("${FAULTY[@]}" FAULTS=slow-disk "$USTACK" --save-core)
    not "$PYTHON" "$ROOT/tests/helpers/on_terminal.py" open "$PID" "${writer[@]}" - "$PID" >screen
    says screen "will not write .* to a terminal"
    "$PYTHON" "$ROOT/tests/helpers/on_terminal.py" open "$PID" "${writer[@]}" shown "$PID" >screen
    says screen "Saving process $PID: [0-9.]+ .iB of [0-9.]+ MiB"
    "$PYTHON" "$ROOT/tests/helpers/on_terminal.py" blocked "$PID" "${writer[@]}" shown "$PID" >screen
    says screen "Saved process $PID"
}
