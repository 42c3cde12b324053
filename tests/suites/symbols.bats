#!/usr/bin/env bats
# Names, lines and inlined frames, from each form that debug data takes.

load ../helpers/stacks

shows_inlined_frames() {
    dump "$@" "$PID"
    has_stack "$CHAIN $MAIN"
    has_lines inlined.c inner middle outer
    report_has '[frames | select(.function | IN("inner", "middle", "outer"))] |
        map(.inlined) == [true, true, false] and (map(.pc) | unique | length) == 1'
}

# form COMPILER FLAG...
form() {
    build "$1" inlined.c "${@:2}"
    start_asleep ./target
    shows_inlined_frames
}

strip_into() {
    mkdir -p "$(dirname "$1")"
    objcopy --only-keep-debug target "$1"
    objcopy --strip-all "${@:2}" target
}

build_id_path() { readelf -n target | sed -nE 's|.*Build ID: (..)(.*)|.build-id/\1/\2.debug|p'; }

NAMELESS='~ \?\?{2} ~ \?\? | outermost'

# The text report remarks on the debug data of "./target" exactly once.
has_one_note() {
    ustack "$PID" >text 2>&1
    [[ $(grep -c '^Note: .*/target: ' text) == 1 ]] ||
        fail "wanted one note in: $(<text)"
}

@test "DWARF 2, 4 and 5, and the 64-bit format" {
    form gcc -gdwarf-2
    form gcc -gdwarf-4
    form gcc -gdwarf-5
    form gcc -gdwarf-5 -gdwarf64
}

# bats test_tags=full
@test "i386" {
    need_i386
    form "$CC_I386" -g
}

# bats test_tags=full
@test "clang, which leaves out .debug_aranges" {
    form clang -gdwarf-4
    form clang -gdwarf-5 -ffunction-sections
}

# bats test_tags=full
@test "a program that mixes units of gcc and clang" {
    need clang
    gcc -O2 -g -c "$TARGETS/relay_library.c" -o first.o
    gcc -O2 -g -Dmain=unused -c "$TARGETS/chain.c" -o last.o
    clang -O2 -g first.o "$TARGETS/inlined.c" last.o -o target
    start_asleep ./target
    shows_inlined_frames
}

@test "link-time optimisation" {
    form gcc -g -flto
}

# bats test_tags=full
@test "clang's link-time optimisation and split DWARF" {
    need clang ld.lld
    form clang -gdwarf-5 -gsplit-dwarf
    form clang -g -flto -fuse-ld=lld
}

@test "functions that the linker dropped" {
    form gcc -g -ffunction-sections -Wl,--gc-sections "$TARGETS/relay_library.c"
}

@test "split DWARF" {
    form gcc -gdwarf-5 -gsplit-dwarf
    form gcc -gdwarf-4 -gsplit-dwarf
}

@test "split DWARF whose .dwo is gone or is another build's gives plain symbols" {
    build gcc inlined.c -g -gsplit-dwarf
    mv target kept
    build gcc inlined.c -g -gsplit-dwarf -Dmiddle=impostor
    start_asleep ./kept
    dump "$PID"
    has_stack "~ outer $MAIN"
    rm ./*.dwo
    dump "$PID"
    has_stack "~ outer $MAIN"
}

# package TOOL COMPILER FLAG...: builds ./target from two units, and leaves only target.dwp of them.
package() {
    need "$1" "$2"
    rm -f target
    "$2" -O2 -gsplit-dwarf "${@:3}" -c "$TARGETS/relay_library.c" "$TARGETS/inlined.c"
    "$2" relay_library.o inlined.o -o target
    "$1" -o target.dwp relay_library.dwo inlined.dwo
    rm ./*.dwo
    start_asleep ./target
}

# bats test_tags=full
@test "DWARF 4 and 5 packages" {
    need dwp llvm-dwp clang
    for command in 'dwp gcc -gdwarf-4' 'llvm-dwp clang -gdwarf-4' 'llvm-dwp clang -gdwarf-5' \
        "llvm-dwp clang -gdwarf-5 -ffunction-sections -fdebug-prefix-map=$PWD=."; do
        # shellcheck disable=SC2086
        package $command
        echo "with $command:"
        shows_inlined_frames
    done
}

@test "a package may be compressed or in --debug-dir, and another build's is not believed" {
    package dwp gcc -gdwarf-4 -Dmiddle=impostor
    mv target.dwp other.dwp
    package dwp gcc -gdwarf-4
    mkdir debug
    objcopy --compress-debug-sections=zstd target.dwp debug/target.dwp
    mv other.dwp target.dwp
    dump "$PID"
    has_stack "~ outer $MAIN"
    has_one_note
    shows_inlined_frames --debug-dir debug
}

# bats test_tags=full
@test "a damaged package costs only the inlined frames" {
    [[ $(getconf LONG_BIT) == 64 ]] || skip "the damage is written for 64-bit files"
    package dwp gcc -gdwarf-4
    mv target.dwp whole
    for seed in 1 2 3 4 5; do
        for part in '\.debug_cu_index' '\.debug_str_offsets.*'; do
            cp whole target.dwp
            "$PYTHON" "$ROOT/tests/helpers/damage_elf.py" target.dwp "$seed" "$part"
            dump "$PID"
            has_stack '~ * ~ _start | outermost'
            report_has 'all(process.modules[]; .note // "" | test("crashed") | not)'
        done
    done
}

@test "a .dwo file that is compressed with zstd, or has a relative path" {
    build gcc inlined.c -g -gsplit-dwarf "-fdebug-prefix-map=$PWD=."
    objcopy --compress-debug-sections=zstd ./*.dwo
    start_asleep ./target
    shows_inlined_frames
}

@test "compressed sections" {
    form gcc -g -gz=zlib
    form gcc -g -gz=zlib-gnu
}

@test "sections compressed with zstd, by the linker or afterwards" {
    form gcc -g -Wl,--compress-debug-sections=zstd
    says "$(readelf -t target)" ZSTD
    rm target
    build gcc inlined.c -g
    objcopy --only-keep-debug --compress-debug-sections=zstd target target.debug
    objcopy --strip-all --add-gnu-debuglink=target.debug target
    start_asleep ./target
    shows_inlined_frames
}

# ballast NAME FLAG...: NAME.o, with so much .debug_info that units are opened one by one.
ballast() {
    seq 40000 | sed 's/.*/struct s& { int a, b, c, d; };/' >"$1.c"
    echo "int $1;" >>"$1.c"
    gcc -g -fno-eliminate-unused-debug-types -c "$1.c" "${@:2}"
}

@test "a large compressed .debug_info gives the same lines wherever the unit lies" {
    ballast ballast
    form gcc -g -gz=zlib ballast.o
    gcc -O2 -g -gz=zlib ballast.o "$TARGETS/inlined.c" -o last
    start_asleep ./last
    shows_inlined_frames
}

# bats test_tags=full
@test "a stack through more units than are read one by one has the lines of all" {
    ballast ballast
    for i in {1..40}; do
        printf 'void f%d(void);\nvoid f%d(void)\n{ f%d(); }\n' $((i + 1)) "$i" $((i + 1)) >"unit$i.c"
    done
    printf '#include <unistd.h>\nvoid f1(void);\nvoid f41(void) { write(1, "ready\\n", 6); pause(); }\n%s\n' \
        'int main(void) { f1(); }' >main.c
    gcc -g -gz=zlib unit*.c main.c ballast.o -o target
    start_asleep ./target
    dump "$PID"
    report_has '[frames | select(.file // "" | test("unit")) | "\(.function) \(.file | sub(".*/"; "")):\(.line)"] ==
        [range(40; 0; -1) | "f\(.) unit\(.).c:3"]'
}

# bats test_tags=full
@test "a unit of a large compressed .debug_info finds its names in dwz's shared file" {
    need dwz
    ballast ballast
    build gcc inlined.c -g ballast.o
    gcc -O2 -g "$TARGETS/inlined.c" -o twin
    dwz -m common.debug -M "$PWD/common.debug" target twin
    objcopy --compress-debug-sections=zlib target
    start_asleep ./target
    shows_inlined_frames
}

# bats test_tags=full
@test "a unit that refers to a much later one is not opened alone" {
    ballast ballast -flto
    gcc -O2 -g -gz=zlib -flto ballast.o "$TARGETS/inlined.c" -o target
    says "$(readelf --debug-dump=abbrev target)" DW_FORM_ref_addr
    start_asleep ./target
    shows_inlined_frames
}

# bats test_tags=full
@test "damage in a large compressed .debug_info, before the unit, leaves symbols and a note" {
    ballast ballast
    gcc -O2 -g -gz=zlib ballast.o "$TARGETS/inlined.c" -o target
    local offset
    offset=$(readelf -SW target | sed -nE 's/.* \.debug_info +PROGBITS +[0-9a-f]+ ([0-9a-f]+) .*/\1/p')
    printf damaged | dd of=target bs=1 seek=$((0x$offset + 5000)) conv=notrunc status=none
    start_asleep ./target
    dump "$PID"
    has_stack "~ outer $MAIN"
    has_one_note
    says text 'a compressed section is damaged'
}

# bats test_tags=full
@test "a wrong checksum at the end of a large .debug_info is noticed, though the unit comes first" {
    ballast ballast
    gcc -O2 -g -gz=zlib "$TARGETS/inlined.c" ballast.o -o target
    local offset size
    read -r offset size < <(readelf -SW target | sed -nE 's/.* \.debug_info +PROGBITS +\w+ (\w+) (\w+) .*/\1 \2/p')
    printf 'none' | dd of=target bs=1 seek=$((0x$offset + 0x$size - 4)) conv=notrunc status=none
    start_asleep ./target
    dump "$PID"
    has_stack "~ outer $MAIN"
    has_one_note
    says text 'a compressed section is damaged'
}

@test "a file whose unwind tables precede their index, as gold links it, keeps its checksum" {
    need ld.gold
    build gcc inlined.c -g -fuse-ld=gold -Wl,--build-id=none
    says "$(readelf -SW target | xargs)" '\.eh_frame .*\.eh_frame_hdr .*Key'
    start_asleep ./target
    ustack --save snapshot "$PID"
    end_target
    dump snapshot
    has_stack "$CHAIN $MAIN"
}

@test "--no-lines gives symbols alone" {
    compile inlined
    start_asleep "$PROGRAM"
    dump --no-lines "$PID"
    has_stack "~ outer $MAIN"
    report_has 'all(frames; .file == null and .line == null and (.inlined | not))'
}

@test "the offset is the address that addr2line takes" {
    for flag in -pie -no-pie; do
        compile inlined "$flag"
        start_asleep "$PROGRAM"
        dump "$PID"
        offset=$(jq -r '.processes[0].threads[0].frames[] | select(.function == "inner").offset' report.json)
        [[ $(addr2line -fie "$PROGRAM" "$(printf %x $((offset - 1)))" | sed -n '1~2p' | xargs) == 'inner middle outer' ]]
    done
}

@test "a stripped program gets no false names, and its module is listed" {
    build gcc inlined.c -s
    start_asleep ./target
    dump "$PID"
    has_stack "$NAMELESS"
    ustack "$PID" >text
    says text "^[^#].*$(readelf -n target | sed -n 's/.*Build ID: //p')"
}

@test "a debuglink, beside the program or in .debug" {
    build gcc inlined.c -g
    strip_into target.debug --add-gnu-debuglink=target.debug
    start_asleep ./target
    shows_inlined_frames
    mkdir .debug && mv target.debug .debug
    shows_inlined_frames
}

@test "a debuglink to another build's file is not believed" {
    for build_id in sha1 none; do
        gcc -O2 -g -Dmiddle=impostor "-Wl,--build-id=$build_id" "$TARGETS/inlined.c" -o other
        rm -f target
        build gcc inlined.c -g "-Wl,--build-id=$build_id"
        strip_into target.debug --add-gnu-debuglink=target.debug
        start_asleep ./target
        shows_inlined_frames
        objcopy --only-keep-debug other target.debug
        dump "$PID"
        has_stack "$NAMELESS"
    done
}

@test "--debug-dir, by build-id and by the program's path" {
    build gcc inlined.c -g
    strip_into target.debug --add-gnu-debuglink=target.debug
    install -D target.debug "by-id/$(build_id_path)"
    install -D target.debug "by-path/$PWD/target.debug"
    rm target.debug
    start_asleep ./target
    dump "$PID"
    has_stack "$NAMELESS"
    shows_inlined_frames --debug-dir by-id
    shows_inlined_frames --debug-dir by-path
}

@test "debug files in the target's own /usr/lib/debug" {
    need_namespaces
    [[ -d /usr/lib/debug ]] || skip "needs /usr/lib/debug to mount over"
    build gcc inlined.c -g
    strip_into "debug/$(build_id_path)"
    start_asleep "${UNSHARE[@]}" --mount sh -c 'mount --bind debug /usr/lib/debug && exec ./target'
    shows_inlined_frames
}

@test "a debuglink file under a chroot's own /usr/lib/debug, live and in a core" {
    need_root "to change the root"
    build gcc inlined.c -g -static
    strip_into root/usr/lib/debug/app/target.debug --add-gnu-debuglink=root/usr/lib/debug/app/target.debug
    install -D target root/app/target
    start_asleep chroot root /app/target
    ustack --save-core core "$PID"
    for input in "$PID" core; do
        dump "$input"
        has_lines inlined.c inner middle outer
    done
}

@test "the C library's debug package" {
    ln -s "$(gcc -print-file-name=libc.so.6)" target
    [[ -e /usr/lib/debug/$(build_id_path) ]] || skip "needs libc6-dbg"
    compile chain
    start_asleep "$PROGRAM"
    dump "$PID"
    report_has 'any(frames; .function == "__libc_start_call_main" and .line > 0)'
}

@test "MiniDebugInfo" {
    need xz
    build gcc chain.c
    objcopy --only-keep-debug target symbols
    xz symbols
    objcopy --strip-all --add-section .gnu_debugdata=symbols.xz target
    start_asleep ./target
    dump "$PID"
    has_stack "$CHAIN $MAIN"
}

@test "dwz, whose shared file must be the right one" {
    need dwz
    build gcc inlined.c -g
    cp target twin
    dwz -m common.debug -M "$PWD/common.debug" target twin
    start_asleep ./target
    shows_inlined_frames
    gcc -O2 -g -Dmiddle=fiddle "$TARGETS/inlined.c" -o other
    cp other other-twin
    dwz -m common.debug other other-twin
    dump "$PID"
    never_names fiddle
    has_stack "~ *outer $MAIN"
}

# shared_by_dwz OPTION...: starts ./target, some of whose debug data is in common.debug.
shared_by_dwz() {
    need dwz
    rm -f target
    build gcc inlined.c -g
    cp target twin
    dwz -m common.debug "$@" target twin
    start_asleep ./target
}

# bats test_tags=full
@test "a dwz file is found beside its binary, wherever that was found" {
    for link in common.debug /nowhere/common.debug; do
        shared_by_dwz -M "$link"
        ustack --save snapshot "$PID"
        mkdir -p flat "tree/$PWD"
        cp target common.debug flat
        mv target common.debug "tree/$PWD"
        for option in --sysroot={flat,tree} --debug-dir={flat,tree}; do
            dump "$option" snapshot
            has_stack "$CHAIN $MAIN" || fail "with $link and $option"
        done
    done
}

@test "a dwz file is found from the debug file, and in DWARF 5's form" {
    shared_by_dwz --dwarf-5 -M common.debug
    shows_inlined_frames
    shared_by_dwz -M ../common/common.debug
    mkdir -p deep/{debug,common}
    mv common.debug deep/common
    end_target
    strip_into deep/debug/target.debug
    start_asleep ./target
    shows_inlined_frames --debug-dir deep/debug
}

@test "among aliases the public name is shown" {
    compile relay_library -shared -fPIC -g0
    library=$PROGRAM
    compile loader
    start_asleep "$PROGRAM" plain "$library"
    dump --no-lines "$PID"
    has_stack "$CHAIN hidden relay $MAIN"
    report_has 'any(frames; .function == "pause")'
}

# qualifies_names COMPILER
qualifies_names() {
    local stack='~ shop::Cache<int, char>::fetch@ shop::Till::operator()@ shop::(anonymous namespace)::open_till@ shop::serve<shop::Till>@'
    stack=${stack//[()]/?}
    local named=${stack//@/}
    build "$1" shop.cc -g
    start_asleep ./target
    dump "$PID"
    has_stack "${named/fetch/fetch shop::Till::look_up} $MAIN"
    has_lines shop.cc shop::Till::look_up
    dump --no-lines "$PID"
    has_stack "${stack//@/*} $MAIN"
    never_names '_Z.*'
}

@test "C++ names are qualified as gdb shows them" {
    qualifies_names g++
}

# bats test_tags=full
@test "clang's C++ names are qualified too" {
    qualifies_names clang++
}

# bats test_tags=full
@test "Rust names, in both manglings, with and without debug data" {
    need rustc
    rustc -O -g --crate-name shop "$TARGETS/shop.rs" -o target
    start_asleep ./target
    dump "$PID"
    has_stack '~ *shop::queue::take shop::queue::serve shop::main * _start | outermost'
    has_lines shop.rs shop::queue::take shop::queue::serve
    dump --no-lines "$PID"
    has_stack '~ *shop::queue::take shop::queue::serve shop::main * _start | outermost'
    rustc -O -C symbol-mangling-version=v0 --crate-name shop "$TARGETS/shop.rs" -o v0
    start_asleep ./v0
    dump --no-lines "$PID"
    has_stack '~ *shop::queue::take shop::queue::serve shop::main * _start | outermost'
}

@test "unreadable debug data costs lines and one note, not names" {
    build gcc inlined.c -g
    "$PYTHON" "$ROOT/tests/helpers/damage_elf.py" target fill '\.debug_.*'
    start_asleep ./target
    dump "$PID"
    has_stack "~ outer $MAIN"
    has_one_note
}

# bats test_tags=full
@test "randomly damaged programs never crash or hang it" {
    [[ $(getconf LONG_BIT) == 64 ]] || skip "the damage is written for 64-bit files"
    compile inlined
    for seed in 1 2 3; do
        for part in headers '\.debug_info' '\.debug_(abbrev|aranges|rnglists|loclists)' \
            '\.debug_line.*' '\.(sym|str|shstr)tab' '\.eh_frame.*'; do
            rm -f target && cp "$PROGRAM" target
            "$PYTHON" "$ROOT/tests/helpers/damage_elf.py" target "$seed" "$part"
            start_asleep ./target
            dump --args "$PID" || fail "with seed $seed in $part"
            report_has 'process.threads[0] | innermost | test("pause")'
            end_target
        done
    done
}

@test "a debug file cut short anywhere costs only that module's names" {
    build gcc inlined.c -g
    strip_into whole
    install -D whole "debug/$(build_id_path)"
    start_asleep ./target
    size=$(stat -c %s whole)
    for keep in 0 3 63 900 $((size / 2)) $((size - 100)); do
        head -c "$keep" whole >"debug/$(build_id_path)"
        dump --debug-dir debug "$PID"
        has_stack '~ * ~ * | outermost'
        report_has 'process.threads[0] | innermost | test("pause")'
    done
}

is_served() { rm -rf probe && "${RUNNER[@]}" debuginfod-find debuginfo ./target &>/dev/null; }

# The server listens on every address, so it gets a network namespace that has only loopback.
fetch_from_server() {
    start unshare --net sh -c 'ip link set lo up && echo ready &&
        exec debuginfod -p 8002 -d :memory: -F served 2>&1'
    local server=$PID
    RUNNER=(nsenter "--net=/proc/$PID/ns/net")
    export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/probe
    wait_until is_served
    DEBUGINFOD_CACHE_PATH=$PWD/cache

    start_asleep ./target
    dump "$PID"
    has_stack "$NAMELESS"
    [[ ! -e cache ]]
    shows_inlined_frames --debuginfod
    [[ ! -s errors ]]
    rm -r cache
    # A quick download shows no progress, so the server is held until some has appeared.
    kill -STOP "$server"
    script -qec "${RUNNER[*]} '$USTACK' --debuginfod -o text $PID" /dev/null >terminal </dev/null &
    wait_until grep -qs downloading terminal
    kill -CONT "$server"
    wait $!
    says text 'inner .* at .*inlined\.c'
}

@test "--debuginfod fetches debug files, with progress on a terminal" {
    need debuginfod debuginfod-find ip nsenter script
    build gcc inlined.c -g
    strip_into served/target.debug
    unset http_proxy HTTP_PROXY all_proxy ALL_PROXY
    export NAMELESS
    in_namespace fetch_from_server
}

@test "no network without --debuginfod, and with it --timeout holds" {
    need debuginfod-find
    unset http_proxy HTTP_PROXY all_proxy ALL_PROXY
    start "$PYTHON" "$ROOT/tests/helpers/silent_server.py"
    connections=$LOG
    DEBUGINFOD_URLS=http://127.0.0.1:$(cut -d' ' -f2 "$LOG")
    export DEBUGINFOD_CACHE_PATH=$PWD/cache
    build gcc inlined.c -s
    start_asleep ./target
    dump --args "$PID"
    not grep connection "$connections"
    DUMP_SECONDS=5 STATUS=1 dump --debuginfod --timeout 1s "$PID"
    says errors 'the deadline of --timeout cut the run short'
    has_stack "$NAMELESS"
    grep -q connection "$connections"
}
