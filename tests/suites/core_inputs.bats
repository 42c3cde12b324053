#!/usr/bin/env bats
# shellcheck disable=SC2034,SC2154
# Files as users find them: compressed, moved away from their program, or from elsewhere.

load ../helpers/cores

NT_FILE=0x46494c45 NT_AUXV=6

build_id() { readelf -n "$1" | sed -n 's/.*Build ID: //p'; }

# patch FILE OFFSET BYTES
patch() { printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }

# refuses REGEX ARGUMENT...
refuses() {
    run -1 --separate-stderr ustack "${@:2}"
    says "$stderr" "$1"
    is "$output" ''
}

# Runs ustack with 200 MiB of address space, where the build allows a limit.
cap_memory() { is_sanitised || RUNNER=(prlimit --as=$((200 << 20))); }

# Compression

# bats test_tags=full
@test "cores, snapshots and raw reports open under each compression, from a file or a pipe" {
    need zstd xz gzip lz4
    subject heap=12
    save full
    ustack --save snapshot "$PID"
    ustack -f raw -o raw "$PID"
    local file tool plain
    for file in full snapshot raw; do
        plain=$(ustack "$file")
        says "$plain" ' in worker '
        for tool in zstd xz gzip lz4; do
            "$tool" -1 <"$file" >packed
            same "$(ustack packed)" "$plain"
        done
        same "$(ustack - < <(cat packed))" "$plain"
    done
}

@test "several frames in a row are one file" {
    need zstd xz gzip lz4
    subject
    save mini
    local tool
    for tool in zstd xz gzip lz4; do
        { head -c 30000 mini | "$tool" -1 && tail -c +30001 mini | "$tool" -1; } >packed
        same "$(ustack packed)" "$(ustack mini)"
    done
}

@test "truncated or damaged compression is named, and gives what came before it" {
    need zstd xz gzip lz4
    subject
    save full
    local tool
    for tool in zstd xz gzip lz4; do
        "$tool" -1 <full >packed
        head -c -2 packed >short
        STATUS=1 dump short
        says errors "short: its $tool data is truncated"
        has_stack "~ park worker $THREAD"
        patch packed $(($(stat -c %s packed) / 2)) 'damage damage'
        run -1 ustack packed
        says "$output" "its $tool data cannot be read"
    done
}

# bats test_tags=full
@test "a compressed core of 2 GiB takes little memory, and leaves no file" {
    need zstd time
    subject
    save mini
    edit_core mini grow=$((2 << 30))
    truncate -s +2G mini
    zstd -q -1 mini
    mkdir temporary
    RUNNER=(env "TMPDIR=$PWD/temporary" time -f %M -o peak)
    dump mini.zst
    has_stack "~ park worker $THREAD"
    is_sanitised || (($(<peak) < 100 * 1024))
    is "$(ls -A temporary)" ''
}

@test "a small file that inflates past a limit is refused under a cap on memory" {
    need zstd
    subject
    save mini
    head -c 64M /dev/zero | zstd >piece
    for _ in {1..100}; do cat piece; done >zeros
    cap_memory
    refuses 'past the limit of 1 GiB' zeros
    { zstd <mini && cat zeros; } >padded
    refuses 'far past the end that its headers give' padded
    edit_core mini grow=$((300 << 30))
    { zstd <mini && cat zeros; } >huge
    refuses 'past the limit of 256 GiB' huge
}

@test "compression that asks for a huge window is refused" {
    need zstd
    echo text | zstd --long=30 >packed
    cap_memory
    refuses 'zstd data cannot be read: .*memory' packed
}

unpack_on_small_disk() {
    mount -t tmpfs -o size=1m none small
    TMPDIR=$PWD/small refuses 'cannot unpack it in .*small: No space' full.zst
}

@test "a disk that is nearly full is not filled" {
    need zstd
    need_namespaces
    subject heap=12
    save full
    zstd -q -1 full
    mkdir small
    in_namespace unpack_on_small_disk
}

@test "a snapshot opens after a login banner" {
    subject
    ustack --save snapshot "$PID"
    { printf '*** Authorised use only ***\r\nLast login: never' && cat snapshot; } >captured
    ustack captured >text
    is "$(<text)" "$(ustack snapshot)"
    same "$(gzip <captured | ustack -)" "$(<text)"
}

# The program

@test "EXE CORE uses that program, wherever it is" {
    start_demo
    abort_into core
    mkdir elsewhere
    mv deadlock elsewhere/renamed
    shows_demo_deadlock elsewhere/renamed core
}

@test "the kernel's core, compressed and moved away with its renamed program, gives the deadlock" {
    need zstd
    start_demo
    abort_into core
    mkdir away
    zstd -q -o away/core.zst core
    mv deadlock away/renamed
    mkfifo away/pipe
    shows_demo_deadlock away/core.zst
}

@test "the program is found by its build-id under --debug-dir and --sysroot, whatever its name" {
    start_demo
    abort_into core
    mkdir -p tree/a/b
    mv deadlock tree/a/b/renamed
    objcopy --only-keep-debug tree/a/b/renamed tree/symbols
    truncate -s +1M tree/symbols
    strip -o tree/stripped tree/a/b/renamed
    ln -s .. tree/a/loop
    dump core
    never_names transfer
    shows_demo_deadlock --debug-dir tree core
    shows_demo_deadlock --sysroot tree core
}

# bats test_tags=full
@test "the code of a deleted program is read from the core, if it is there" {
    need gdb
    need_core_files
    compile core_subject -rdynamic
    cp "$PROGRAM" program
    start_asleep ./program
    local live core
    live=$(our_chains --stop each "$PID")
    rm program
    save full
    save mini
    gdb -nx -batch --readnever -p "$PID" -ex 'gcore theirs' >/dev/null 2>&1
    end_target
    for core in full mini theirs; do
        dump "$core"
        same "$(our_chains "$core")" "$live"
        has_stack "~ $MAIN"
        report_has 'all(frames; .guessed | not)'
    done
    start_demo
    rm deadlock
    abort_into kernel
    says "$(ustack kernel)" '^Missing: .*/deadlock '
}

@test "another program than the core's is refused with both build-ids" {
    start_demo
    abort_into core
    compile chain
    refuses "build-id $(build_id "$PROGRAM"), .* build-id $(build_id deadlock)" "$PROGRAM" core
}

@test "a program without a build-id is judged by its first page" {
    start_demo -Wl,--build-id=none
    abort_into core
    mkdir elsewhere
    mv deadlock elsewhere/renamed
    shows_demo_deadlock elsewhere/renamed core
    compile chain -Wl,--build-id=none
    refuses 'first pages differ' "$PROGRAM" core
}

@test "a program that no core follows is an error" {
    subject
    ustack --save snapshot "$PID"
    run -1 ustack "$PROGRAM" snapshot
    says "$output" 'no core follows it'
}

# Other systems

@test "a core from another system or CPU is refused with its name" {
    subject
    save mini
    cp mini other && patch other 18 '\xf3\0' && refuses 'for RISC-V \(64-bit\)' other
    cp mini other && patch other 5 '\x02' && patch other 16 '\0\x04\0\x16'
    refuses 'for IBM Z \(64-bit, big-endian\)' other
    cp mini other && patch other 4 '\x01' && refuses 'for x32' other
    cp mini other && patch other 7 '\x09' && refuses 'from FreeBSD' other
    cp mini other && edit_core other owner=OpenBSD && refuses 'from OpenBSD' other
    cp mini other && edit_core other owner=QEMU && refuses 'whole kernel' other
    printf '\xcf\xfa\xed\xfe\x0c\0\0\x01\0\0\0\0\x04\0\0\0' >other && refuses 'from macOS' other
    printf 'MDMP\x93\xa7\0\0' >other && refuses 'minidump' other
}

# Without NT_FILE

resolves_through_link_map() {
    start_demo "$@"
    abort_into core
    local listed
    listed=$(our_chains core)
    edit_core core hide=$NT_FILE
    shows_demo_deadlock core
    same "$(our_chains core)" "$listed"
}

@test "a core without NT_FILE is resolved through the link map" {
    resolves_through_link_map
}

# bats test_tags=full
@test "without NT_FILE: a program at a fixed address, from lld" {
    need ld.lld
    resolves_through_link_map -no-pie -fuse-ld=lld
}

@test "without NT_FILE: a static program" {
    resolves_through_link_map -static
}

@test "a core that names no file at all says so, with status 1" {
    start_demo
    abort_into core
    edit_core core hide=$NT_FILE hide=$NT_AUXV
    STATUS=1 dump core
    says errors 'neither a list of files nor a link map'
}

# emulated_core CPU TRIPLE
emulated_core() {
    need "qemu-$1" "$2-gcc"
    EMULATOR=("qemu-$1" -L "/usr/$2")
    CC=$2-gcc start_demo
    abort_into core "$GUEST_SIGNAL"
}

# qemu-user ends the call of the thread that takes the signal, so only the other one still waits.
shows_emulated_demo() {
    dump "$@"
    has_marked_stack '~ lock_journal transfer main *'
    has_marked_stack '~ lock_accounts audit *'
    report_has '[threads | select(.fatal_signal | not) | .wait.summary | test("_lock, held by LWP")] == [true]'
}

# bats test_tags=full
@test "qemu-user's core of an AArch64 program" {
    emulated_core aarch64 aarch64-linux-gnu
    shows_emulated_demo --sysroot /usr/aarch64-linux-gnu core
    mv deadlock renamed
    ustack core >text
    says text '^Missing: .*/deadlock '
    says text '^Missing: .*/libc.so.6 '
    # Without the code, nothing shows that the threads are in a system call.
    not grep futex text
    shows_emulated_demo --sysroot /usr/aarch64-linux-gnu renamed core
    refuses 'the core is for aarch64' /bin/true core
}

# bats test_tags=full
@test "qemu-user's core of an ARM program" {
    emulated_core arm arm-linux-gnueabihf
    shows_emulated_demo --sysroot /usr/arm-linux-gnueabihf core
}

# bats test_tags=full
@test "a search yields no frame in a stack, or between instructions" {
    need qemu-aarch64 aarch64-linux-gnu-gcc
    need_core_files
    CC=aarch64-linux-gnu-gcc compile false_returns -static -z execstack
    mkdir crashed
    start_asleep env -C crashed prlimit --core="$(ulimit -Hc)" qemu-aarch64 "$PROGRAM"
    abort_into core "$GUEST_SIGNAL"
    dump core
    local in_stack misaligned
    read -r _ in_stack misaligned <"$LOG"
    report_has "all(frames; .pc != \"$in_stack\" and .pc != \"$misaligned\")"
    has_marked_stack '*main*'
}
