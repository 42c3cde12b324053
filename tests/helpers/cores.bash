# shellcheck shell=bash disable=SC2034
# Writing cores, and asking debuggers about them.

load ../helpers/stacks

# subject [FEATURE]...: starts core_subject.
subject() {
    compile core_subject
    start "$PROGRAM" "$@"
}

# save MODE [OPTION]...: writes $PID's core to the file MODE, and the messages to "errors".
save() { ustack --save-core "$1" --core-mode "$1" "${@:2}" "$PID" 2>errors || fail "$(<errors)"; }

# Reading the C library's debug file would take most of the time.
quick_gdb() { gdb -nx -batch -iex 'set debug-file-directory /nonexistent' "$@" 2>&1; }

# in_gdb CORE COMMAND...
in_gdb() {
    local command commands=()
    for command in "${@:2}"; do commands+=(-ex "$command"); done
    quick_gdb "${commands[@]}" "$PROGRAM" "$1"
}

# values CORE EXPRESSION...: what gdb makes of each, on one line. What it cannot read is "?".
values() {
    local expression commands=()
    for expression in "${@:2}"; do commands+=("echo \\n=" "output $expression"); done
    in_gdb "$1" "${commands[@]}" | sed -n 's/^=Cannot.*/=?/; s/^=//p' | paste -sd' '
}

# is ACTUAL EXPECTED
is() { [[ $1 == "$2" ]] || fail "got:      $1"$'\n'"expected: $2"; }

# same FIRST SECOND: two outputs agree, and not just in being empty.
same() { is "${1:-(nothing)}" "$2"; }

# gdb_number PID NAME: the number that gdb gives to that thread in our cores.
gdb_number() { threads_of "$1" | grep -nx "$(thread_named "$1" "$2")" | cut -d: -f1; }

disk_kib() { du -k "$1" | cut -f1; }

# Each prints "TID ADDRESS..." for every thread, as that tool sees a process or a core.
chains() {
    awk '$1 == "T" { if (line) print line; line = $2; last = "" }
         $1 == "F" { sub(/^0x0*/, "", $2); if ($2 != last) line = line " " $2; last = $2 }
         END { print line }' | sort -n
}

gdb_chains() {
    # shellcheck disable=SC2016
    quick_gdb -ex 'set backtrace past-main on' \
        -ex 'thread apply all frame apply all -q printf "F 0x%lx\n", (unsigned long)$pc' \
        "$PROGRAM" "$@" | sed -E 's/^Thread [0-9]+ .*LWP ([0-9]+).*/T \1/' | chains
}

eu_chains() {
    { eu-stack -q "$@" 2>/dev/null || true; } |
        sed -E 's/^TID ([0-9]+):/T \1/; s/^#[0-9]+ +/F /' | chains
}

lldb_chains() {
    # shellcheck disable=SC2016
    lldb -x -b -O 'settings set thread-stop-format "T ${thread.id%tid}\n"' \
        -O 'settings set frame-format "F ${frame.pc}\n"' \
        -O 'settings set symbols.enable-external-lookup false' -o 'bt all' "$PROGRAM" "$@" 2>&1 |
        sed -En '/^\(lldb\) bt all/,$ s/^[ *]*([TF] )/\1/p' | chains
}

our_chains() {
    ustack -f json "$@" | jq -r '.processes[].threads[] | "T \(.tid)", "F \(.frames[] | select(.method != "tail-call").pc)"' | chains
}

# Makes "${FAULTY[@]}" FAULTS=... COMMAND run a command with core_faults.c preloaded.
use_faults() {
    local PROGRAM
    compile core_faults -shared -fPIC
    FAULTY=(env "LD_PRELOAD=$PROGRAM" "ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0")
}

need_core_files() {
    [[ $(</proc/sys/kernel/core_pattern) == core* ]] || skip "needs core_pattern to be a plain name"
    (ulimit -c unlimited) 2>/dev/null || skip "needs the right to raise the limit on cores"
}

# kernel_core FEATURE...: lets core_subject die, and leaves the kernel's core in "kernel".
kernel_core() {
    need_core_files
    compile core_subject
    mkdir crashed
    exits_with 139 env -C crashed prlimit --core=unlimited --stack=1000000 "$PROGRAM" "$@" 2>/dev/null
    mv crashed/core* kernel
    rmdir crashed
}

# start_demo [FLAG...]: builds the demo as ./deadlock, and waits for it to hang. It may dump core.
start_demo() {
    need_core_files
    PROGRAM=$PWD/deadlock
    "${CC:-gcc}" -O2 -g -D_GNU_SOURCE -pthread "$@" "$ROOT/demo/deadlock.c" -o deadlock
    mkdir -p crashed
    start_asleep env -C crashed prlimit --core="$(ulimit -Hc)" "${EMULATOR[@]}" "$PROGRAM"
}

# abort_into FILE [SIGNAL]: ends $PID with SIGABRT or that signal, and moves the core that it leaves.
abort_into() {
    kill "-${2:-ABRT}" "$PID"
    wait "$PID" 2>/dev/null || true
    # qemu-user writes the core of its program, and the kernel may add one of qemu itself.
    mv crashed/qemu_*.core "$1" 2>/dev/null || mv crashed/core* "$1"
}

# shows_demo_deadlock ARGUMENT...
shows_demo_deadlock() {
    dump "$@"
    report_has '(.deadlocks | map(length)) == [2]'
    ustack "$@" >text
    says text 'in futex.*: mutex accounts_lock, held by LWP'
    says text 'in futex.*: mutex journal_lock, held by LWP'
    says text ' in transfer \(\) at .*deadlock.c'
}

# edit_core FILE CHANGE...: edit_core.py lists the changes.
edit_core() { "$PYTHON" -IS "$ROOT/tests/helpers/edit_core.py" "$@"; }
