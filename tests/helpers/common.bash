# shellcheck shell=bash disable=SC2034
# What every test file shares. A file with a setup or teardown of its own calls
# common_setup and common_teardown from them.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
USTACK=$(realpath -m "${USTACK:-$ROOT/build/ustack}")
TARGETS=$ROOT/tests/targets
PYTHON=/usr/bin/python3
# How often each runtime's busy threads are dumped, in search of a torn stack.
TEARING_DUMPS=${TEARING_DUMPS:-1000}
export ROOT USTACK TARGETS PYTHON PROGRAM PID
export DEBUGINFOD_URLS='' LC_ALL=C.UTF-8 PYTHONDONTWRITEBYTECODE=1

bats_require_minimum_version 1.8.0

common_setup() {
    STARTED=()
    LEFTOVERS=()
    cd "$BATS_TEST_TMPDIR" || return
    [[ ${USTACK_SANITIZED:-} ]] || return 0
    # A worker has no standard error, may be another user, and its crash is survived by design.
    FINDINGS=$(mktemp -d)
    chmod 1733 "$FINDINGS"
    remove_later "$FINDINGS"
    export ASAN_OPTIONS=log_path=$FINDINGS/log UBSAN_OPTIONS=log_path=$FINDINGS/log
}

common_teardown() {
    local pid
    for pid in "${STARTED[@]}"; do
        # An id that is in use but is no longer our job has gone to someone else.
        if [[ ! -e /proc/$pid ]] || jobs -p | grep -qx "$pid"; then
            { kill -KILL -- "-$pid" "$pid"; wait "$pid"; } 2>/dev/null || true
        fi
    done
    local findings=''
    [[ ! ${FINDINGS:-} ]] ||
        findings=$(grep -rhE -A15 'ERROR: (Address|Leak)Sanitizer|runtime error' "$FINDINGS") || true
    rm -rf -- "${LEFTOVERS[@]}"
    [[ ! $findings ]] || fail "$findings" || return
    [[ ! -e $BATS_TEST_TMPDIR.crashes ]] || fail "$(<"$BATS_TEST_TMPDIR.crashes")" || return
    [[ ! ${BATS_TEST_SKIPPED:-} ]] || ((${#STARTED[@]} == 0)) || fail "a test must skip before it starts a target"
}

setup() { common_setup; }
teardown() { common_teardown; }

# end_target: ends $PID early, for one that uses a CPU or much memory.
end_target() { { kill -KILL "$PID" && wait "$PID"; } 2>/dev/null || true; }

# fail MESSAGE...: ends the test with a reason.
fail() {
    printf '%s\n' "$*" >&2
    return 1
}

# exits_with STATUS COMMAND...: unlike `run`, it leaves the command in this shell, and its output alone.
exits_with() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1)) || fail "status $status instead of $1 from: ${*:2}"
}

# not COMMAND...: it must say no, with status 1. A crash, or grep's missing file, is not that.
not() { exits_with 1 "$@"; }

# json_holds FILE [JQ_OPTION]... FILTER: the filter gives at least one value, and all are true. Use it
# in place of `jq -e`, which accepts an empty file and looks only at the last value. Tests call this a
# thousand times, and gojq starts in an eighth of the time of jq 1.6.
json_holds() {
    gojq -en "${@:2:$#-2}" "[inputs | (${!#})] | length > 0 and all" "$1" >/dev/null
}

# remove_later PATH: for the few files that must lie outside the test's folder.
remove_later() { LEFTOVERS+=("$1"); }

# peer COMMAND...: runs another project's tool. If that hangs, its test fails and the run goes on.
peer() { timeout --verbose -s KILL "${PEER_SECONDS:-120}" "$@"; }
gdb() { peer gdb "$@"; }
gdb-multiarch() { peer gdb-multiarch "$@"; }
lldb() { peer lldb "$@"; }
eu-stack() { peer eu-stack "$@"; }
pt-pmp() { peer pt-pmp "$@"; }
redis-cli() { peer redis-cli "$@"; }

# Skipping

need() {
    local command
    for command; do
        type -P "$command" >/dev/null || skip "needs $command"
    done
}

need_root() { ((EUID == 0)) || skip "needs root${1:+ $1}"; }

need_x86_64() { [[ $(uname -m) == x86_64 ]] || skip "needs an x86-64 machine"; }

# Compile for i386 with `CC=$CC_I386 compile NAME`.
CC_I386=i686-linux-gnu-gcc
need_i386() {
    need_x86_64
    need "$CC_I386"
    [[ -e /lib/ld-linux.so.2 ]] || skip "needs the i386 C library"
}

# Targets

# compile NAME [FLAG...]: builds tests/targets/NAME.c with $CC and sets $PROGRAM. The result is
# shared by the whole run, so copy it before changing it.
compile() {
    local name=$1 compiler=${CC:-gcc} folder
    shift
    folder=$(cksum <<<"$compiler $TARGETS/$name $*")
    folder=${COMPILED:-$BATS_RUN_TMPDIR/programs}/${folder%% *}
    PROGRAM=$folder/$name
    [[ -x $PROGRAM ]] && return
    mkdir -p "$folder"
    local own
    own=$(mktemp "$PROGRAM.XXXXXX")
    "$compiler" -O2 -g -pthread "$TARGETS/$name.c" "$@" -o "$own" || return
    chmod 755 "$own"
    # Another suite may have been quicker, and be running its copy, which must then stay.
    ln "$own" "$PROGRAM" 2>/dev/null || [[ -x $PROGRAM ]] || return
    rm "$own"
}

# spawn COMMAND...: runs it in a session of its own, which the teardown ends. Sets $PID, and $LOG
# to the file that takes its standard output. Its input is the file $INPUT, if that is set.
spawn() {
    LOG=$(mktemp "$BATS_TEST_TMPDIR/log.XXXXXX")
    setsid env --default-signal "$@" <"${INPUT:-/dev/null}" >"$LOG" 3>&- &
    PID=$!
    STARTED+=("$PID")
}

# start COMMAND...: spawns it, waits for its "ready" line, and lets it reach the call after that.
start() {
    spawn "$@"
    wait_until grep -q '^ready' "$LOG"
    local try
    for try in 1 2 3; do
        grep -qs ') R ' "/proc/$PID"/task/*/stat || break
        sleep 0.01
    done
}

# The kernel forgets when a sleeper last ran if it moves that to another CPU.
start_pinned() { start taskset -c 0 "$@"; }

# From release 8.2 on, qemu-user takes a SIGABRT from outside as meant for itself.
GUEST_SIGNAL=TRAP

# wait_until COMMAND...: repeats it until it succeeds, for at most $PATIENCE seconds. As in any
# condition, a failure in the middle of a function is ignored there, so join its steps with &&.
wait_until() {
    local deadline=$((SECONDS + ${PATIENCE:-20}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
        sleep 0.01
    done
}

# states PID: the state letter of each thread, oldest first.
states() (
    # Tests call this in tight loops, where bats' trace of each command would cost the most.
    trap - DEBUG
    for tid in $(threads_of "$1"); do
        line=''
        read -rd $'\0' line <"/proc/$1/task/$tid/stat" || true
        line=${line##*') '}
        printf %s "${line:0:1}"
    done 2>/dev/null
)

# in_state PID REGEX: whether the letters of `states` match as a whole.
in_state() { [[ $(states "$1") =~ ^($2)$ ]]; }

threads_of() { ls -U "/proc/$1/task" 2>/dev/null; }

children_of() { cat "/proc/$1"/task/*/children 2>/dev/null | xargs -r -n1; }

# thread_named PID NAME: the id of the first such thread.
thread_named() { grep -lxF -- "$2" "/proc/$1"/task/*/comm | head -n1 | cut -d/ -f5; }

# status_field PID_OR_TID NAME: a value from /proc/ID/status.
status_field() { sed -n "s/^$2:[[:space:]]*//p" "/proc/$1/status"; }

# Namespaces and users

# Sets $UNSHARE to an unshare command that has the right to make namespaces.
need_namespaces() {
    UNSHARE=(unshare)
    ((EUID == 0)) || UNSHARE+=(--user --map-root-user)
    "${UNSHARE[@]}" --pid --fork --mount-proc true 2>/dev/null || skip "needs PID namespaces"
}

# in_namespace FUNCTION [ARGUMENT...]: runs it as the first process of new PID and mount
# namespaces, where --all sees only what it starts. It has every function and the exported
# variables. Compile and skip before calling it.
in_namespace() {
    need_namespaces
    local script
    script=$(mktemp "$BATS_TEST_TMPDIR/namespace.XXXXXX")
    {
        declare -f
        declare -p "${!BATS_@}" CC_I386 UNSHARE
        echo 'set -eE; STARTED=()'
        # shellcheck disable=SC2016
        echo 'trap '\''[[ $- != *e* ]] || echo "failed: $BASH_COMMAND" >&2'\'' ERR'
        echo '"$@"'
    } >"$script"
    "${UNSHARE[@]}" --pid --fork --mount-proc --kill-child bash "$script" "$@" 3>&-
}

# Lets root run things as an ordinary user: "${AS_NOBODY[@]}" COMMAND, or `as_nobody COMMAND`.
AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)
as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }

# Opens the way to the test's folder and the compiled targets for that user, and points $USTACK at
# a copy that it can run.
need_second_user() {
    need_root "to act as a second user"
    need setpriv
    local folder=$BATS_TEST_TMPDIR
    while [[ $folder == "$BATS_RUN_TMPDIR"* ]]; do
        chmod a+rx "$folder"
        folder=${folder%/*}
    done
    as_nobody test -x "$BATS_TEST_TMPDIR" || skip "needs a TMPDIR that other users can enter"
    install -D "$USTACK" "$BATS_TEST_TMPDIR/bin/ustack"
    USTACK=$BATS_TEST_TMPDIR/bin/ustack
}
