#!/usr/bin/env bats
# What workers and openers hold, and who can reach them. unit/worker_boundary.c plays a bad worker.
# shellcheck disable=SC2030,SC2031,SC2034

load ../helpers/stacks

# start_secret NAME [COMMAND...]: adds the process to $SUBJECTS.
start_secret() {
    compile secret
    start_asleep "${@:2}" "$PROGRAM" "$1"
    SUBJECTS+=("$PID")
}

# Starts a profile of $SUBJECTS that lasts until the test ends, and sets $TOOL.
keep_sampling() {
    spawn "${RUNNER[@]}" "$USTACK" --samples 5000 --interval 20ms --timeout 200s "${SUBJECTS[@]}"
    TOOL=$PID
}

# children_named REGEX: the living children of $TOOL.
children_named() { pgrep -P "$TOOL" -r R,S,D -x "$1"; }

# holds REGEX EXPECTED: the distinct lines of find_secrets.py on those children, joined by commas.
holds() {
    # shellcheck disable=SC2046
    "$PYTHON" "$ROOT/tests/helpers/find_secrets.py" $(children_named "$1") | sort -u | paste -sd, >held
    [[ $(<held) == "$2" ]]
}

# Each worker has seen one of the two stacks, and no other child has seen any.
keeps_apart() {
    wait_until holds 'ustack-.*' 'ustack-opener,ustack-starter,ustack-worker one,ustack-worker two' ||
        fail "they hold: $(<held)"
}

@test "no worker sees two users' stacks, and none that starts late inherits any" {
    need_second_user
    need pgrep
    start_secret one
    start_secret two "${AS_NOBODY[@]}"
    keep_sampling
    keeps_apart
    local first
    mapfile -t first < <(children_named ustack-worker)
    kill -KILL "${first[@]}"
    wait_until not test -e "/proc/${first[0]}/fd/0" 2>/dev/null
    keeps_apart
}

@test "root in a container shares no worker with root outside it" {
    need_root "to read a worker's memory"
    need_namespaces
    need pgrep
    start_secret two "${UNSHARE[@]}" --pid --fork --kill-child
    SUBJECTS=("$(children_of "$PID")")
    start_secret one
    keep_sampling
    keeps_apart
}

@test "a program that runs as root for a user shares no worker with root's own" {
    need_second_user
    need pgrep
    start_secret one
    start_secret two setpriv --ruid=65534
    keep_sampling
    keeps_apart
}

dump_twenty_users() {
    local user
    for user in {60001..60020}; do
        start_asleep setpriv --reuid="$user" --regid="$user" --clear-groups "$PROGRAM"
    done
    dump --name "${PROGRAM##*/}"
    [[ $(grep -c 'inner middle outer main .*_start | outermost$' facts) == 20 ]]
    not pgrep '^ustack-'
}

@test "more users than there can be workers all get their stacks, and no worker is left" {
    need_second_user
    need pgrep
    compile inlined
    in_namespace dump_twenty_users
}

@test "the worker for one input file inherits nothing of another" {
    need_root "to read a worker's memory"
    need strace pgrep
    start_secret one
    start_secret two
    ustack --save one.snapshot "${SUBJECTS[0]}"
    ustack --save two.snapshot "${SUBJECTS[1]}"
    # The workers are dismissed with kill(), so ustack waits there with all of them alive.
    ASAN_OPTIONS=detect_leaks=0 spawn strace -o /dev/null -e trace=kill -e inject=kill:delay_enter=100s \
        "$USTACK" --unwinder libdw one.snapshot two.snapshot
    wait_until pgrep -P "$PID" -x ustack
    TOOL=$(pgrep -P "$PID" -x ustack)
    wait_until holds 'ustack-.*' \
        'ustack-opener,ustack-starter,ustack-worker,ustack-worker one,ustack-worker two' ||
        fail "they hold: $(<held)"
}

# Sets $WORKER, once one has a filter.
has_filtered_worker() {
    WORKER=$(children_named ustack-worker | head -n1)
    [[ $WORKER && $(status_field "$WORKER" Seccomp_filters) == $(($(status_field self Seccomp_filters) + 1)) ]]
}

@test "root's worker has a filter, no capabilities, and a user of its own" {
    need_second_user
    need pgrep
    start_secret one
    keep_sampling
    wait_until has_filtered_worker
    local own=$((0x7f000000 + WORKER))
    [[ $(status_field "$WORKER" Uid | xargs) == "$own $own $own $own" ]]
    [[ $(status_field "$WORKER" Gid | xargs) == "$own $own $own $own" ]]
    [[ $(status_field "$WORKER" CapPrm) == 0000000000000000 ]]
    not as_nobody sh -c "kill -0 $WORKER"
}

@test "an ordinary user's worker has a filter too, and that user's other programs cannot read it" {
    if ((EUID == 0)); then
        need_second_user
        RUNNER=("${AS_NOBODY[@]}")
    fi
    need pgrep
    start_secret one "${RUNNER[@]}"
    keep_sampling
    wait_until has_filtered_worker
    run -1 "${RUNNER[@]}" cat "/proc/$WORKER/maps"
    says "$output" 'Permission denied'
}

@test "where filters are refused, the stacks are whole all the same" {
    need strace
    compile inlined
    start_asleep "$PROGRAM"
    RUNNER=(env ASAN_OPTIONS=detect_leaks=0 strace -f -o calls -e trace=prctl -e inject=prctl:error=EINVAL)
    dump "$PID"
    says calls 'PR_SET_SECCOMP.*INJECTED'
    has_stack "$CHAIN $MAIN"
}

@test "a deleted library is rebuilt without any child reading the target" {
    need strace
    compile relay_library -shared -fPIC
    cp "$PROGRAM" library.so
    compile loader
    start_asleep "$PROGRAM" plain "$PWD/library.so"
    rm library.so
    ((EUID != 0)) || RUNNER=(setpriv '--bounding-set=-sys_admin,-checkpoint_restore')
    RUNNER+=(env ASAN_OPTIONS=detect_leaks=0 strace -ff -o calls)
    dump "$PID"
    has_stack "$CHAIN * relay $MAIN"
    says report.json "read from the process's memory"
    local children
    mapfile -t children < <(grep -lE 'PR_SET_NAME, "ustack-(worker|opener)' calls.*)
    ((${#children[@]} >= 2))
    not grep -E '^process_vm_readv|/mem"' "${children[@]}"
}

@test "a starter that hangs costs the walk, but not the report" {
    need strace
    compile chain
    start_asleep "$PROGRAM"
    # Only the starter receives anything before there is a worker.
    RUNNER=(env ASAN_OPTIONS=detect_leaks=0 strace -f -o /dev/null -e trace=recvmsg -e inject=recvmsg:signal=STOP)
    STATUS=1 dump "$PID"
    says errors 'cannot start a worker'
    report_has '[frames] | length == 1'
}
