#!/usr/bin/env bats
# The exact frames of stacks that are hard to unwind.
# shellcheck disable=SC2034

load ../helpers/unwinding

UNWINDERS='auto libunwind libunwind-ptrace libdw'

@test "optimised code without frame pointers or debug data" {
    plain_chain -g0 -fomit-frame-pointer
}

@test "a program at a fixed address" {
    plain_chain -no-pie
}

# bats test_tags=full
@test "linked by lld" {
    need ld.lld
    UNWINDERS='auto libdw' plain_chain -fuse-ld=lld
}

# bats test_tags=full
@test "linked by mold" {
    need mold
    UNWINDERS='auto libdw' plain_chain -fuse-ld=mold
}

@test "code and headers in one segment, with large pages" {
    UNWINDERS='auto libdw' plain_chain -Wl,-z,noseparate-code,-z,max-page-size=0x200000
}

@test ".eh_frame without its header" {
    plain_chain -Wl,--no-eh-frame-hdr
}

@test ".debug_frame alone" {
    plain_chain -fno-asynchronous-unwind-tables -fno-unwind-tables
    report_has 'all(frames | select(.function == "middle"); .method == "cfi")'
}

@test "static programs" {
    static_chain -static
    static_chain -static-pie
}

@test "frame pointers where there are no tables, then the tables again" {
    frame_pointers_only
}

@test "no tables and no frame pointers, with stale return addresses on the stack" {
    nothing_to_go_by
}

@test "--no-guess says why the stack ends" {
    compile chain "${NO_TABLES[@]}" -fomit-frame-pointer -s
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack '~ \?\?{4} ~ \?\? | outermost'
    ustack --no-guess "$PID" >text
    not grep -F '(?)' text
    says text '^ +stack ends early: going on needs a search, which --no-guess forbids'
}

@test "a vendor's library without tables in mid-stack" {
    compile relay_library -shared -fPIC "${NO_TABLES[@]}" -fomit-frame-pointer
    library=$PROGRAM
    compile loader
    start_asleep "$PROGRAM" plain "$library"
    dump "$PID"
    has_marked_stack "$CHAIN hidden relay $MAIN"
    has_stack "$CHAIN hidden *"
}

@test "musl, whose library has no tables" {
    need musl-gcc
    CC=musl-gcc compile chain_threads
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack "$CHAIN main ~*"
    has_marked_stack "$CHAIN worker ~ | *"
    never_names stale
    report_has 'all(threads; .frames | length < 14)'
}

@test "static musl" {
    need musl-gcc
    CC=musl-gcc compile chain_threads -static
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack '*pause inner middle outer main *'
    has_marked_stack '*pause inner middle outer worker start __clone | *'
    never_names stale
}

@test "a return address that is the first byte of the next function" {
    compile noreturn -fno-toplevel-reorder -fno-reorder-functions -falign-functions=1
    start_asleep "$PROGRAM"
    dump "$PID"
    has_stack "~ hang give_up $MAIN"
    has_lines noreturn.c give_up
}

@test "recursion 5,000 deep" {
    shape deep sleep 5000
}

@test "frames of 1 MiB" {
    shape bulky
}

@test "a realigned frame of variable size" {
    shape realigned
}

@test "a signal handler" {
    shape signal
    ustack "$PID" >text
    [[ $(grep -cE '^#[0-9]+ +<signal handler called>$' text) == 1 ]]
}

@test "nested signal handlers" {
    shape nested
}

@test "a handler on an alternate stack" {
    shape alternate
}

@test "a handler after a call through a null pointer" {
    shape null-call
}

@test "a handler after a call into data" {
    shape wild-call
}

@test "a handler after a fault at a function's first instruction" {
    shape first-instruction
}

@test "a handler after the stack overflowed" {
    ulimit -Ss 2048
    shape overflow
}

@test "a fiber on the heap" {
    shape fiber
}

@test "a running thread, mostly in the vDSO" {
    in_the_vdso
}

@test "a smashed stack ends with a note" {
    need_x86_64
    broken smashed
}

@test "a looping stack ends with a note" {
    need_x86_64
    broken knot
}

@test "--max-frames keeps both ends, and says so" {
    compile shapes
    start_asleep "$PROGRAM" deep sleep 500
    dump --max-frames 20 "$PID"
    has_stack "~ rest descend{*} $MAIN"
    report_has '[frames] | length == 20'
    ustack --max-frames 20 "$PID" >text
    says text '^ +frames 10 to [0-9]+ are omitted'
}

@test "generated code is stepped through, and named from the perf map" {
    need_x86_64
    compile jit
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack "$CHAIN \?\? enter_jit $MAIN"
    remove_later "/tmp/perf-$PID.map"
    # Code has been moved there since the first line was written.
    { sed -n 's/jitted_stub/evicted/p' "$LOG" && echo 'not a line' && head -n1 "$LOG"; } >"/tmp/perf-$PID.map"
    dump --stop each "$PID"
    has_stack "$CHAIN jitted_stub enter_jit $MAIN"
}

@test "generated code without a frame record does not hide its caller" {
    need_x86_64
    compile jit -DFRAMELESS -fno-omit-frame-pointer
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack "$CHAIN \?\? enter_jit $MAIN"
    has_stack "$CHAIN \?\? | guessed"
}

@test "a step through generated code that is not seen to own its frame record is marked" {
    need_x86_64
    compile jit -DLEAVES_BY_JUMP
    start_asleep "$PROGRAM"
    dump --stop each "$PID"
    has_marked_stack "$CHAIN \?\? enter_jit $MAIN"
    has_stack "$CHAIN \?\? | guessed"
}

@test "a search prefers the call that names the function to one that might lead there" {
    need_x86_64
    compile stale_record
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack "~ block with_alloca caller $MAIN"
}

@test "a perf map in the target's own /tmp and PID namespace" {
    need_x86_64
    need_namespaces
    compile jit
    # The program may lie under /tmp, so it is run through a descriptor.
    start "${UNSHARE[@]}" --pid --fork --mount-proc --kill-child \
        sh -c 'mount -t tmpfs none /tmp && exec /proc/self/fd/5' 5<"$PROGRAM"
    inner=$(children_of "$PID")
    wait_until in_state "$inner" S
    head -n1 "$LOG" >"/proc/$inner/root/tmp/perf-1.map"
    dump "$inner"
    has_marked_stack "$CHAIN jitted_stub enter_jit $MAIN"
}

# bats test_tags=full
@test "unnamed frames of node come with a hint, which JavaScript does not need" {
    need node
    need_x86_64
    start_asleep node --always-sparkplug "$TARGETS/jit.js"
    dump -t "$PID" "$PID"
    report_has 'process.runtime_note == null'
    mkfifo input
    exec 5<>input
    INPUT=input start node "$TARGETS/node/loops.js" wasm
    wait_until grep -q '^0 0x0 ' "/proc/$PID/syscall"
    dump -t "$PID" "$PID"
    report_has 'process.runtime_note | contains("--perf-basic-prof")'
}

# bats test_tags=full
@test "node --perf-basic-prof" {
    need node
    start node --perf-basic-prof --interpreted-frames-native-stack "$TARGETS/jit.js"
    remove_later "/tmp/perf-$PID.map"
    wait_until in_state "$PID" 'S+'
    dump --no-lines -t "$PID" "$PID"
    has_marked_stack '~ *jsInner*jsMiddle*jsOuter*node::Start* _start | outermost'
    dump -t "$PID" "$PID"
    report_has 'process.runtime_note == null'
}
