# shellcheck shell=bash disable=SC2034
# Dumping, and judging the stacks. stacks.py describes the notation.

load ../helpers/common

export CHAIN='~ inner middle outer' MAIN='main ~ _start | outermost' THREAD='~ | outermost'

# ustack ARGUMENT...: a hang or a crash fails the test, even where a pipe or a retry hides the status.
ustack() {
    local status=0
    timeout -s KILL "${DUMP_SECONDS:-30}" "${RUNNER[@]}" "$USTACK" "$@" || status=$?
    ((status < 128)) || echo "signal $((status - 128)) ended ustack $*" >>"$BATS_TEST_TMPDIR.crashes"
    return "$status"
}

# dump ARGUMENT...: leaves report.json, errors, stacks, and facts, which is stacks without the
# guessed frames. The status must be $STATUS (0). $RUNNER is an array to put in front.
dump() {
    local status=0
    ustack -f json "$@" >report.json 2>errors || status=$?
    [[ $status == "${STATUS:-0}" ]] || fail "status $status from ustack $*: $(<errors)" || return
    summarise
}

summarise() { "$PYTHON" -IS "$ROOT/tests/helpers/stacks.py"; }

# line_matches FILE GLOB
line_matches() {
    local line
    while IFS= read -r line; do
        # shellcheck disable=SC2053
        [[ $line == $2 ]] && return
    done <"$1"
    fail "no line of $1 is: $2"$'\n'"$(head -n 40 "$1" | cut -c -400)"
}

# has_stack GLOB: some thread has exactly this stack, and none of its frames is a guess.
has_stack() { line_matches facts "$1"; }

# has_marked_stack GLOB: the same, with frames that may be guesses.
has_marked_stack() { line_matches stacks "$1"; }

# never_names FUNCTION [FILE]
never_names() { [[ -s ${2:-stacks} ]] && not grep -w -- "$1" "${2:-stacks}"; }

# report_has [JQ_OPTION]... FILTER: with the shorthands `process`, `threads` and `frames`. A thread's
# `innermost` function leaves out the helpers through which glibc 2.41 makes its blocking calls.
report_has() {
    local prelude='def process: .processes[0]; def threads: .processes[].threads[];
        def frames: threads.frames[];
        def innermost: first(.frames[].function | select(. // "" | test("syscall_cancel") | not));'
    json_holds report.json "${@:1:$#-1}" "$prelude ${!#}" ||
        fail "not true of the report: ${!#}"$'\n'"$(head -c 3000 report.json)"
}

# has_lines SOURCE FUNCTION...: each is shown at the line that ends with "in FUNCTION".
has_lines() {
    local source=$1 function line
    shift
    for function; do
        line=$(grep -nE "in $function( \*/)?$" "$TARGETS/$source" | cut -d: -f1)
        report_has "any(frames; .function == \"$function\" and .line == $line and
            (.file | endswith(\"$source\")))" || return
    done
}

# says FILE_OR_TEXT REGEX
says() {
    local text=$1
    [[ -f $1 ]] && text=$(<"$1")
    grep -qiE -- "$2" <<<"$text" || fail "nothing matches '$2' in:"$'\n'"${text:0:3000}"
}

# is_free PID: it is alive, no thread is traced or stopped, and no SIGSTOP is on its way.
is_free() {
    [[ $(states "$1") == *[RSD]* ]] || return
    ! grep -sE $'^(TracerPid:\t[1-9]|State:\t[tT]|(Sig|Shd)Pnd:\t.*[4-7c-f]....$)' \
        "/proc/$1"/task/*/status | grep -q .
}

# switches PID: changes whenever one of its sleeping threads is woken, as a stop does.
switches() { grep -h ctxt_switches "/proc/$1"/task/*/status; }

# start_asleep COMMAND...: starts it and waits until all of its threads sleep.
start_asleep() {
    start "$@"
    wait_until in_state "$PID" 'S+'
}

# without_perf: makes later dumps run under a filter that refuses perf events, as containers do.
without_perf() {
    local target=${PROGRAM:-}
    compile without
    RUNNER=("$PROGRAM" perf 1)
    PROGRAM=$target
}

# with_mishap NAME=VALUE: makes later dumps meet that mishap of mishaps.c.
with_mishap() {
    local PROGRAM
    compile mishaps -shared -fPIC
    RUNNER=(env "LD_PRELOAD=$PROGRAM" "ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0" "$1")
}

# has_taken_samples PID: a sample makes ustack's main thread wait a dozen times or so.
has_taken_samples() { (($(status_field "$1" voluntary_ctxt_switches) > 200)); }

need_perf() {
    ((EUID == 0 || $(</proc/sys/kernel/perf_event_paranoid) <= 1)) || skip "needs perf events"
}

# build COMPILER SOURCE [FLAG...]: a program of this test's own, named ./target.
build() {
    need "$1"
    "$1" -O2 "$TARGETS/$2" "${@:3}" -o target
}

# Whether ustack was built with AddressSanitizer. A test that cannot run then is tagged "unsanitized".
is_sanitised() { grep -q __asan_init "$USTACK"; }

# Sets $CGROUP to a new cgroup below ours. A file that uses it calls remove_cgroup in its teardown.
make_cgroup() {
    CGROUP=$(findmnt -nt cgroup2 -o TARGET | head -n1)$(sed -n 's/^0:://p' /proc/self/cgroup)
    [[ -e $CGROUP/cgroup.procs ]] || { CGROUP= && skip "needs cgroup v2"; }
    export CGROUP=${CGROUP%/}/ustack-test-$BASHPID
    mkdir "$CGROUP" 2>/dev/null || skip "needs the right to make a cgroup"
}

remove_cgroup() {
    [[ ! -d ${CGROUP:-} ]] || wait_until find "$CGROUP" -depth -type d -delete
}
