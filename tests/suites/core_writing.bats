#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
# What our cores hold, as other tools read them.

load ../helpers/cores

teardown() {
    common_teardown
    remove_cgroup
}

agrees_with_live() {
    local tool=$1 live core
    subject
    wait_until in_state "$PID" SSSS
    save full
    save mini
    live=$("${tool}_chains" -p "$PID")
    (($(wc -l <<<"$live") == 4 && $(wc -w <<<"$live") >= 16)) || fail "too little: $live"
    for core in full mini; do
        is "$("${tool}_chains" --core "$core")" "$live"
    done
}

@test "gdb gives the live stacks from full and mini cores" {
    need gdb
    agrees_with_live gdb
}

@test "eu-stack gives the live stacks from full and mini cores" {
    need eu-stack
    agrees_with_live eu
}

# bats test_tags=full
@test "lldb gives the live stacks from full and mini cores" {
    need lldb
    agrees_with_live lldb
}

# bats test_tags=full
@test "i386: gdb gives the live stacks" {
    need gdb
    need_i386
    CC=$CC_I386 agrees_with_live gdb
}

# bats test_tags=full
@test "i386: eu-stack gives the live stacks" {
    need eu-stack
    need_i386
    # On a live i386 process it goes astray in signal frames and in main, so compare up to there.
    eu_innermost_chains() { eu_chains "$@" | cut -d' ' -f1-4; }
    CC=$CC_I386 agrees_with_live eu_innermost
}

# lldb 14 skips frames after the vDSO in any i386 core, the kernel's too.
# bats test_tags=full
@test "i386: lldb gives the stacks that it gives from gdb's core" {
    need lldb gdb
    need_i386
    CC=$CC_I386 subject
    save full
    save mini
    quick_gdb --readnever -p "$PID" -ex 'gcore theirs' >/dev/null
    local theirs
    theirs=$(lldb_chains --core theirs)
    (($(wc -w <<<"$theirs") >= 12)) || fail "too little: $theirs"
    same "$(lldb_chains --core full)" "$theirs"
    same "$(lldb_chains --core mini)" "$theirs"
}

holds_variables() {
    need gdb
    subject heap=8
    save full
    save mini
    local core
    for core in full mini; do
        is "$(values "$core" global_value 'untouched_data[8192]')" "1234 4242"
        says "$(in_gdb "$core" 'thread apply all bt full')" 'doubled = 42'
    done
    is "$(values full 'heap[0]' 'heap[2097151]' '*shared' '*hidden')" "1 2097152 222 333"
    is "$(values mini 'heap[1048576]')" "?"
    (($(stat -c %s mini) < 4 << 20))
}

@test "globals and locals are in both kinds of core, and the heap only in a full one" {
    holds_variables
}

# bats test_tags=full
@test "i386: globals, locals and the heap" {
    need_i386
    CC=$CC_I386 holds_variables
}

@test "thread-local values are in both kinds of core, also those of a library opened late" {
    need gdb
    compile core_library -shared -fPIC
    subject "library=$PROGRAM"
    local core
    for core in full mini; do
        save "$core"
        in_gdb "$core" 'p local_value' "thread $(gdb_number "$PID" worker)" 'p local_value' \
            'p late_value' >shown
        is "$(sed -n 's/^\$. = //p' shown | xargs)" "11 22 33"
        not grep -i warning shown
    done
}

# bats test_tags=full
@test "i386: a mini core holds each thread's thread-local block" {
    need gdb
    need_i386
    CC=$CC_I386 subject
    save mini
    # gdb cannot find them without a libthread_db for i386, so look below the thread pointers.
    local base found=
    for base in $(eu-readelf -n mini | sed -n 's/.*index: 12, base: \(0x[0-9a-f]*\).*/\1/p'); do
        found+="$(values mini "*(int *)($base - 4)") "
    done
    is "$found" "11 22 0 0 "
}

holds_vectors() {
    need gdb
    need_x86_64
    local register=xmm7 lanes=4
    grep -qw avx /proc/cpuinfo && register=ymm7 lanes=8
    grep -qw avx512f /proc/cpuinfo && register=zmm7 lanes=16
    subject
    save full
    says "$(in_gdb full "thread $(gdb_number "$PID" vectors)" "p \$$register.v${lanes}_int32")" \
        "= \{$(seq -s ', ' "$lanes")\}"
}

@test "vector registers hold their values" {
    holds_vectors
}

# bats test_tags=full
@test "i386: vector registers hold their values" {
    need_i386
    CC=$CC_I386 holds_vectors
}

@test "only a thread that uses AMX has room for tiles in its registers" {
    need eu-readelf
    grep -qw amx_tile /proc/cpuinfo || skip "the CPU has no AMX"
    local plain=2688
    grep -qw ospke /proc/cpuinfo && plain=2696
    subject tiles
    wait_until in_state "$PID" SSSSS
    save mini
    is "$(eu-readelf -n mini | awk '$3 == "X86_XSTATE" { print $2 }' | sort -n | xargs)" \
        "$plain $plain $plain $plain 11008"
}

@test "the notes have the kernel's order, and say who the process is" {
    need eu-readelf
    subject heap=1
    save full
    eu-readelf -n full >notes
    is "$(awk '$1 == "CORE" { print $3 }' notes | head -n5 | xargs)" \
        "PRSTATUS PRPSINFO SIGINFO AUXV FILE"
    is "$(grep -c PRSTATUS notes)" 4
    says notes "uid: $EUID, gid: $(id -g), pid: $PID, ppid: [1-9]"
    says notes "fname: core_subject"
    says notes "00000000 [0-9]+ +$PROGRAM"
}

@test "full obeys MADV_DONTDUMP and coredump_filter, and all ignores them" {
    need gdb
    subject file=data
    save full
    save all
    says errors "4.0 KiB of its memory could not be read"
    printf XXXX 1<>data
    is "$(values full '*secret == 111' '*shared' '*file_data == 444')" "0 222 0"
    is "$(values all '*secret' '*shared' '*file_data')" "111 222 444"
    echo 0x11 >"/proc/$PID/coredump_filter"
    save full
    save all
    is "$(values full '*shared == 222' 'heap[0]')" "0 1"
    is "$(values all '*shared')" 222
}

resident() { grep -E '^(RssAnon|RssShmem|VmPTE)' "/proc/$PID/status"; }

stays_sparse() {
    local before
    before=$(resident)
    save full
    is "$(resident)" "$before"
    (($(disk_kib full) < 16 << 10))
    is "$(values full "vast[$1 * 131072L]" "vast[$1 * 131072L + 5000]" 'vast[9]')" "555 0 0"
}

@test "64 GiB of untouched memory is neither read nor stored" {
    need gdb
    need_x86_64
    subject untouched=65536
    stays_sparse 65536
    (($(stat -c %s full) > 64 << 30))
}

@test "untouched memory is found on a kernel without PAGEMAP_SCAN" {
    need gdb
    use_faults
    subject untouched=1024
    RUNNER=("${FAULTY[@]}" FAULTS=no-ioctl)
    stays_sparse 1024
}

@test "a reservation larger than a file may be is split" {
    need gdb
    need_x86_64
    subject untouched=33554432
    stays_sparse 33554432
}

@test "untouched shared memory is not brought into being" {
    need gdb
    need_root "to open map_files"
    subject untouched-shared=256
    stays_sparse 256
}

@test "pages of zeros become holes, though room was reserved for them" {
    subject zeros=64
    save full
    (($(disk_kib full) < 8 << 10))
}

@test "a device's mapping is not read, even by all" {
    need readelf
    grep -qF '[vvar]' /proc/self/maps || skip "needs a kernel that maps [vvar]"
    subject
    save all
    local start
    start=$(awk -F- '/\[vvar\]/ { print $1 }' "/proc/$PID/maps")
    says "$(readelf -lW all)" "LOAD .* 0x0*$start 0x0+ 0x0+ "
}

# bats test_tags=full
@test "a core shows one moment, and the process runs on" {
    need gdb
    subject heap=64 counter
    save full
    local first later
    first=$(values full first_count)
    says "$(values full 'first_count - heap[16777215]')" '^[01]$'
    is_free "$PID"
    save mini
    later=$(values mini first_count)
    ((later != first))
}

# bats test_tags=full
@test "threads that come and go do no harm" {
    subject churn
    local round
    for round in 1 2 3 4 5; do
        save mini
        not grep warning errors || fail "in round $round"
        dump mini
        has_stack "~ park worker $THREAD"
    done
    is_free "$PID"
}

@test "a process whose main thread has exited has a core" {
    subject main-exits
    wait_until in_state "$PID" ZSSS
    local core
    for core in full mini; do
        save "$core"
        dump "$core"
        has_stack "~ park worker $THREAD"
    done
}

@test "a thread's id stands for its process, and a stopped process stays stopped" {
    subject
    kill -STOP "$PID"
    wait_until in_state "$PID" TTTT
    ustack --save-core whole "$(thread_named "$PID" worker)"
    wait_until in_state "$PID" TTTT
    dump whole
    report_has "process.pid == $PID and ([threads] | length) == 4"
}

@test "a thread that cannot be stopped is included from a peek, with a warning" {
    need gdb
    subject stuck
    wait_until in_state "$PID" SSSSD
    local tid core
    tid=$(thread_named "$PID" stuck)
    for core in full mini; do
        save "$core"
        says errors "warning: .*LWP $tid is in uninterruptible sleep, so it is included from a peek"
        says "$(in_gdb "$core" "thread 5" bt)" '#1 .* in stuck '
        dump "$core"
        has_marked_stack "~ stuck*"
    done
}

# bats test_tags=full
@test "a thread that is in state D only briefly is stopped like any other" {
    subject dozing
    local round
    for round in 1 2 3 4 5; do
        save mini
        not grep 'left out' errors || fail "in round $round"
        dump mini
        report_has 'any(threads; .name == "dozing")'
    done
    is_free "$PID"
}

@test "a frozen process has a core, and stays frozen" {
    make_cgroup
    subject
    echo "$PID" >"$CGROUP/cgroup.procs"
    echo 1 >"$CGROUP/cgroup.freeze"
    wait_until grep -q 'frozen 1' "$CGROUP/cgroup.events"
    save full
    grep -q 'frozen 1' "$CGROUP/cgroup.events"
    dump full
    has_stack "~ park worker $THREAD"
}

@test "a deleted program's code is in its cores" {
    need gdb
    compile core_subject
    cp "$PROGRAM" doomed
    start ./doomed
    rm doomed
    local core
    for core in full mini; do
        save "$core"
        says errors "gdb /proc/$PID/exe $core"
        says "$(in_gdb "$core" 'thread apply all bt')" 'in worker '
    done
}

@test "a process in another PID namespace keeps its own ids for gdb, and ours for us" {
    need gdb
    need_namespaces
    compile core_subject
    start "${UNSHARE[@]}" --pid --fork --kill-child "$PROGRAM"
    PID=$(children_of "$PID")
    save full
    says "$(in_gdb full 'info threads' 'p local_value')" '= 11$'
    same "$(our_chains full)" "$(our_chains --stop each "$PID")"
}

# bats test_tags=full
@test "more segments than e_phnum can count" {
    need eu-stack readelf
    need_x86_64
    # The usual limit on mappings is just too low, but in a stream a mapping can be several segments.
    subject mappings=65000 islands=600
    ustack --save-core - "$PID" | cat >many
    says "$(readelf -hW many)" 'program headers: +65535 \(6[5-9][0-9]{3}\)'
    dump many
    has_stack "~ park worker $THREAD"
    says "$(eu-stack --core many)" ' worker$'
}

# bats test_tags=unsanitized
@test "ustack's own memory stays small, however large the process" {
    need /usr/bin/time
    subject heap=128 idlers=1000
    RUNNER=(/usr/bin/time -f %M -o peak)
    save full
    (($(<peak) < 64 << 10)) || fail "$(<peak) KiB"
    says errors ', 1004 threads, '
    (($(disk_kib full) > 128 << 10))
}

@test "a stream is a whole core, without the untouched memory" {
    need gdb
    local heap
    for heap in 1 32; do
        subject "heap=$heap" untouched=1024
        ustack --save-core - "$PID" 2>errors | cat >piped
        says errors "to standard output"
        (($(stat -c %s piped) < 48 << 20))
        is "$(values piped 'heap[262143]' 'vast[134217728]' 'vast[9]')" "262144 555 0"
        same "$(our_chains piped)" "$(our_chains --stop each "$PID")"
    done
}

@test "the file is private, and the summary gives size, pause and a command that works" {
    need gdb
    subject
    echo old >"it's a core"
    chmod 644 "it's a core"
    ustack --save-core "it's a core" "$PID" 2>errors >output
    is "$(stat -c %a "it's a core")" 600
    [[ ! -s output ]]
    says errors "^Saved process $PID to it's a core: [0-9.]+ MiB.*, 4 threads, paused for [0-9.]+ ms"
    says "$(eval "$(sed -n 's/^Open it with: //p' errors) -nx -batch -ex bt" 2>&1)" ' in main '
}

@test "several processes need %p, and each gets its own file" {
    subject
    local first=$PID
    subject
    run -2 ustack --save-core one "$first" "$PID"
    run -2 ustack --save-core 'one%%p' "$first" "$PID"
    ustack --save-core 'core.%p.100%%' --core-mode mini "$first" "$PID"
    dump "core.$first.100%" "core.$PID.100%"
    report_has "[.processes[].pid] == [$first, $PID]"
}

@test "with CAP_SYS_PTRACE alone, another user's process has a core that gdb can use" {
    need gdb
    need_second_user
    compile core_subject
    start "${AS_NOBODY[@]}" "$PROGRAM"
    RUNNER=(setpriv --bounding-set "-all,+sys_ptrace" --inh-caps -all)
    save full
    is "$(values full global_value local_value 'heap[9]')" "1234 11 10"
}

@test "a process that is already traced has a core from peeks" {
    need strace
    subject
    local target=$PID
    spawn strace -qq -f -o /dev/null -p "$target"
    is_traced() { ! grep -q $'TracerPid:\t0' "/proc/$target"/task/*/status; }
    wait_until is_traced
    wait_until in_state "$target" SSSS
    PID=$target
    save mini
    is "$(grep -c 'is traced by another process, so it is included from a peek' errors)" 4
    dump mini
    has_stack "~ park worker $THREAD"
}

save_by_name() {
    start "$PROGRAM"
    local first=$PID
    start "$PROGRAM"
    local status=0
    ustack --name core_subject --save-core one || status=$?
    is "$status" 2
    ustack --name core_subject --save-core 'saved.%p' --core-mode mini
    is "$(ls saved.*)" "$(printf 'saved.%s\n' "$first" "$PID" | sort)"
}

@test "a selection by name gives a core of each" {
    compile core_subject
    in_namespace save_by_name
}
