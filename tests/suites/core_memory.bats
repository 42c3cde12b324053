#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
# Reading a process's memory, for a core or for a dump, leaves that memory as it was.

load ../helpers/cores

# start_kind ARGUMENT...: starts memory_kinds, under $AS if that is set, and sets $PID to the process
# to look at.
start_kind() {
    compile memory_kinds
    start "${AS[@]}" "$PROGRAM" "$@"
    PID=$(awk '{ print $2 }' "$LOG")
    wait_until in_state "$PID" S
}

own_kib() { awk '/^Private_Dirty:/ { print $2 }' "/proc/$PID/smaps_rollup"; }

@test "a dump leaves a deep stack shared with the parent" {
    start_kind forked 1
    local before
    before=$(own_kib)
    dump --max-frames 3000 "$PID"
    report_has '[frames | select(.function == "descend")] | length == 2001'
    is "$(own_kib)" "$before"
}

@test "a dump does not ask a userfaultfd handler for the page above a stack" {
    compile fault_handler
    "$PROGRAM" || skip "needs the right to use userfaultfd"
    compile missing_page
    start "$PROGRAM"
    dump --stop each "$PID"
    report_has 'process.status == "ok" and any(frames; .function == "spin")'
}

under_dev() {
    mkdir dev
    mount -t tmpfs -o mode=755 dev dev
    touch dev/null
    mount --bind /dev/null dev/null
    ln -s /proc/self/fd dev/fd
    mkdir dev/hugepages-1Gi
    mount -n --move dev /dev
    mount -n -t tmpfs pages /dev/hugepages-1Gi
    local path
    for path in /dev/hugepages-1Gi/kept /dev/kept '/dev/hugepages-1Gi/gone unlinked' '/dev/gone unlinked'; do
        # shellcheck disable=SC2086
        start_kind fiber $path
        dump "$PID"
        has_marked_stack "~ park in_fiber*"
        save all
        is "$(values all 'table[1000]')" 1001
        save mini
        dump mini
        has_marked_stack "~ park in_fiber*"
    done
    save full
    is "$(values full 'table[1000]')" 1001
}

@test "an ordinary file under /dev is memory, and no device" {
    need gdb
    compile memory_kinds
    in_namespace under_dev
}

@test "a core leaves a fork's pages shared, in every mode" {
    need gdb
    start_kind forked
    local before
    before=$(own_kib)
    save mini
    save all
    save full --precopy
    is "$(values full 'table[16000000]')" 16000001
    save full
    is "$(values full 'table[16000000]')" 16000001
    is "$(own_kib)" "$before"
}

@test "with CAP_SYS_PTRACE alone, a core that would copy a fork's pages is refused before any stop" {
    need_second_user
    AS=("${AS_NOBODY[@]}")
    start_kind forked
    local before
    before="$(own_kib) $(switches "$PID")"
    RUNNER=(setpriv --bounding-set "-all,+sys_ptrace" --inh-caps -all)
    run -1 ustack --save-core core "$PID"
    says "$output" 'up to 6[0-9.]+ MiB for copies of pages that it shares with a fork; add CAP_DAC_READ_SEARCH'
    (($(own_kib) < ${before%% *} + 64))
    is "$(switches "$PID")" "${before#* }"
}

@test "with CAP_SYS_PTRACE alone, so is a core that would fill the target with page tables" {
    need_x86_64
    need_second_user
    compile core_subject
    start_asleep "${AS_NOBODY[@]}" "$PROGRAM" untouched=65536
    RUNNER=(setpriv --bounding-set "-all,+sys_ptrace" --inh-caps -all)
    run -1 ustack --save-core core "$PID"
    says "$output" 'up to 128.[0-9] MiB of page tables'
    save mini
    (($(status_field "$PID" VmPTE | tr -dc 0-9) < 1024))
}

be_ordinary_user() {
    ((EUID == 0)) || return 0
    need_second_user
    chmod a+w .
    AS=("${AS_NOBODY[@]}")
    RUNNER=("${AS_NOBODY[@]}")
}

# pool_core KIND [FILE]: takes a core of such a pool, which must not grow. Sets $HELD to the values
# from the process itself, from the sleeper and from the one that has exited.
pool_core() {
    start_kind "$@"
    save all
    (($(status_field "$PID" RssShmem | tr -dc 0-9) < 8 << 10))
    HELD=$(values all 'table[0]' 'table[20000000]' 'table[40000000]')
}

@test "without CAP_SYS_ADMIN, shared memory that has no file keeps what living processes use" {
    need gdb
    be_ordinary_user
    local kind
    for kind in anonymous sysv; do
        pool_core "$kind"
        is "$HELD" '1 2 0'
        says errors '2[0-9.]+ MiB of shared memory that no process was seen to use is saved as zeros'
    done
}

@test "without CAP_SYS_ADMIN, shared memory is whole if its file has a name or a descriptor" {
    need gdb
    be_ordinary_user
    local name=/dev/shm/ustack-test-$$ kind
    remove_later "$name"
    for kind in memfd private "named $name"; do
        # shellcheck disable=SC2086
        pool_core $kind
        is "$HELD" '1 2 3'
        not grep warning errors
    done
    (($(disk_kib "$name") < 8 << 10))
}

@test "root's core has every page of shared memory, and maps none into the target" {
    need gdb
    need_root "to open map_files"
    start_kind anonymous
    local before
    before=$(status_field "$PID" RssShmem)
    save full
    is "$(values full 'table[0]' 'table[20000000]' 'table[40000000]')" '1 2 3'
    is "$(status_field "$PID" RssShmem)" "$before"
}

@test "with CAP_SYS_PTRACE alone, a core leaves out shared memory that it could allocate" {
    need_second_user
    AS=("${AS_NOBODY[@]}")
    start_kind anonymous
    RUNNER=(setpriv --bounding-set "-all,+sys_ptrace" --inh-caps -all)
    save full
    says errors '256.0 MiB of shared memory .* is saved as zeros'
    (($(status_field "$PID" RssShmem | tr -dc 0-9) < 8 << 10))
}

@test "a core takes a mapped file's untouched pages from the file" {
    [[ $(stat -c %Hd .) != 0 ]] || skip "needs a TMPDIR on a local disk"
    compile bystanders
    printf '\x09' | dd of=mapped bs=1 seek=40000000 status=none
    start_asleep "$PROGRAM" file mapped
    local before
    before=$(status_field "$PID" RssFile)
    save full
    is "$(values full 'table[5000]' 'table[10000000]')" '7 9'
    (($(status_field "$PID" RssFile | tr -dc 0-9) < ${before//[^0-9]/} + 2048))
}
