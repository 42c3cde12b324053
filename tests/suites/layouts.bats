#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034
# Files that lie in memory in unusual ways, live and in every form that can be saved.

load ../helpers/cores

setup() {
    common_setup
    need gdb
}

# is_exact_everywhere GLOB: live, and in a snapshot, a raw report, our cores and gdb's.
is_exact_everywhere() {
    dump "$PID"
    has_stack "$1"
    ustack --save snapshot "$PID"
    ustack -f raw -o raw "$PID"
    save full
    save mini
    quick_gdb -p "$PID" -ex 'gcore theirs' >/dev/null
    local input
    for input in snapshot raw full mini theirs; do
        dump "$input"
        has_stack "$1" || fail "in $input"
        rm "$input"
    done
}

# dump_kernel_core COMMAND...: starts it, aborts it and reads the kernel's core.
dump_kernel_core() {
    need_core_files
    start_asleep prlimit --core=unlimited "$@"
    kill -ABRT "$PID"
    exits_with 134 wait "$PID" 2>/dev/null
    dump core*
    rm core*
}

# moved_library loaded|unloaded [FLAG...]
moved_library() {
    [[ $(getconf LONG_BIT) == 64 ]] || skip "the headers are moved in 64-bit files"
    gcc -O2 -g -shared -fPIC "$TARGETS/relay_library.c" "${@:2}" -o moved.so
    "$PYTHON" "$ROOT/tests/helpers/move_headers.py" moved.so "$1"
    compile loader
}

BELOW_RELAY="$CHAIN hidden relay $MAIN"

# bats test_tags=full
@test "program headers at the end of a library, loaded or not" {
    for place in loaded unloaded; do
        for build_id in sha1 none; do
            moved_library "$place" "-Wl,--build-id=$build_id"
            start_asleep "$PROGRAM" plain ./moved.so
            is_exact_everywhere "$BELOW_RELAY"
            end_target
        done
    done
}

@test "the kernel's core lacks moved program headers, and still identifies the file" {
    moved_library loaded
    dump_kernel_core "$PROGRAM" plain ./moved.so
    has_stack "$BELOW_RELAY"
    report_has --arg id "$(readelf -n moved.so | sed -n 's/.*Build ID: //p')" \
        'any(process.modules[]; .build_id == $id)'
}

@test "a library with moved program headers is read from memory when its file is out of reach" {
    need_second_user
    moved_library loaded
    start_asleep "${AS_NOBODY[@]}" "$PROGRAM" plain ./moved.so
    rm moved.so
    RUNNER=("${AS_NOBODY[@]}")
    dump "$PID"
    has_stack "$CHAIN \?\? relay $MAIN"
}

# bats test_tags=full
@test "patchelf" {
    need patchelf
    gcc -O2 -g -shared -fPIC "$TARGETS/relay_library.c" -o patched.so
    for flag in -pie -no-pie; do
        build gcc loader.c -g "$flag"
        patchelf --set-rpath "$(printf '/folder%d' {1..900})$flag" target
        [[ $flag == -no-pie ]] || patchelf --set-rpath "$(printf '/folder%d' {1..900})" patched.so
        start_asleep ./target plain ./patched.so
        is_exact_everywhere "$BELOW_RELAY"
        end_target
    done
}

# bolt FLAG OPTION...: makes ./target from a program that was linked with FLAG.
bolt() {
    local tool
    tool=$(compgen -c llvm-bolt | grep -E '^llvm-bolt(-[0-9]+)?$' | sort -V | tail -n1) || true
    [[ $tool ]] || skip "needs llvm-bolt"
    need_x86_64
    gcc -O2 -gdwarf-4 -fno-reorder-blocks-and-partition -Wl,-q "$1" "$TARGETS/chain.c" -o plain
    "$tool" plain -o target --update-debug-sections "${@:2}" >bolt.log 2>&1 || fail "$(<bolt.log)"
}

# bats test_tags=full
@test "BOLT's layouts" {
    for options in '-pie --lite=0' '-no-pie --lite=0' '-pie --lite=0 --use-gnu-stack' \
        '-pie --funcs=middle.*' '-no-pie --lite=0 --use-old-text --align-text=16' '-pie --relocs=0' \
        '-pie --lite=0 --split-functions --split-strategy=all'; do
        # shellcheck disable=SC2086
        bolt $options
        echo "with $options:"
        start_asleep ./target
        is_exact_everywhere "$CHAIN $MAIN"
        end_target
    done
}

# bats test_tags=full
@test "BOLT's usual layout in the kernel's core" {
    bolt -pie --lite=0
    dump_kernel_core ./target
    has_stack "$CHAIN $MAIN"
}

# The second library has other names, so that neither can pass for the other.
make_archive() {
    local flags=(-O2 -g -shared -fPIC -nostdlib '-Wl,-e,relay' "$TARGETS/relay_library.c" "$@")
    gcc "${flags[@]}" -o first.so
    gcc "${flags[@]}" -Dhidden=secret -o second.so
    echo 'some index' >archive
    dd status=none if=first.so of=archive bs=64K seek=1
    dd status=none if=second.so of=archive bs=64K seek=4
    compile archive_loader
    LOAD_BOTH=("$PROGRAM" archive 0x10000 0x40000)
}

BELOW_BOTH="$CHAIN descend hidden relay descend secret relay descend $MAIN"

# bats test_tags=full
@test "libraries inside an archive" {
    for build_id in sha1 none; do
        make_archive "-Wl,--build-id=$build_id"
        start_asleep "${LOAD_BOTH[@]}"
        is_exact_everywhere "$BELOW_BOTH"
        dump "$PID"
        report_has '[process.modules[].archive_offset | values] | sort == ["0x10000", "0x40000"]'
        end_target
    done
}

@test "libraries inside an archive, whose headers the kernel's core lacks" {
    make_archive
    dump_kernel_core "${LOAD_BOTH[@]}"
    has_stack "$BELOW_BOTH"
}

# is_exact_with_loader MODE FLAG...
is_exact_with_loader() {
    gcc -O2 -g -shared -fPIC -Wl,-z,separate-code,-Bsymbolic "${@:2}" "$TARGETS/relay_library.c" -o relay.so
    compile loader
    start_asleep "$PROGRAM" "$1" ./relay.so
    is_exact_everywhere "$CHAIN hidden relay $MAIN"
    dump "$PID"
    report_has 'process | has("unknown_code") | not'
}

@test "a library whose first page is an anonymous copy" {
    is_exact_with_loader head
}

# bats test_tags=full
@test "a library whose first page is an anonymous copy, from lld" {
    need ld.lld
    is_exact_with_loader head -fuse-ld=lld -Wl,-z,noseparate-code
}

@test "code that is mapped a second time is unwound and named as its original is" {
    is_exact_with_loader copy
    report_has '[process.modules[] | select(.copied_from).path | sub(".*/"; "")] == ["relay.so"]'
}

@test "a note is only about a file that has a frame" {
    gcc -shared -fPIC "$TARGETS/relay_library.c" -Wl,--build-id=none -o unused.so
    gcc -shared -fPIC "$TARGETS/relay_library.c" -Wl,--build-id=none -o used.so
    compile loader
    start_asleep env LD_PRELOAD=./unused.so "$PROGRAM" plain ./used.so
    save full
    ustack full >text
    says text '^Note: .*/used.so'
    not grep 'unused.so:' text
}

@test "a file that is mapped executable and is not ELF is named in one note" {
    head -c 8192 /dev/urandom >blob
    compile maps_as_code
    start_asleep "$PROGRAM" blob
    save full
    for input in "$PID" full; do
        [[ $(ustack "$input" | grep -c '^Note: .*/blob: .*not loaded as an ELF file') == 1 ]]
        dump "$input"
        report_has '[process.unknown_code[].path | sub(".*/"; "")] == ["blob", "blob"]'
    done
}

@test "an ordinary program has no code that is not understood" {
    compile chain
    start_asleep "$PROGRAM"
    save full
    for input in "$PID" full; do
        dump "$input"
        report_has 'process | has("unknown_code") | not'
    done
}

@test "start-up code with an ordinary unwind table is not called smashed" {
    need_x86_64
    build gcc own_start.c -g -nostartfiles -Wl,-e,begin -mstackrealign
    start_asleep ./target
    is_exact_everywhere "$CHAIN begin | outermost"
    end_target
    build gcc own_start.c -g -nostartfiles -Wl,-e,begin -DBY_JUMP
    start_asleep ./target
    dump "$PID"
    has_stack "$CHAIN launch | outermost"
}

@test "a stack whose return address was overwritten is called smashed" {
    need_x86_64
    compile last_return
    start_asleep "$PROGRAM" 0x4141414141414141
    says "$(ustack "$PID")" 'it may be smashed'
}

@test "a fiber whose first return address is 0 is not called smashed" {
    need_x86_64
    compile last_return
    start_asleep "$PROGRAM" 0
    ustack "$PID" >text
    says text 'the next return address is 0'
    not grep smashed text
}
