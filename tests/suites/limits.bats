#!/usr/bin/env bats
# Targets and files past the limits of src/model/limits.h, under a cap on memory and time.
# shellcheck disable=SC2034

load ../helpers/stacks

setup() {
    common_setup
    # A sanitizer's shadow memory would count.
    is_sanitised || RUNNER=(prlimit --data=$((1536 << 20)))
}

start_with_large_stack() {
    prlimit --stack=$((200 << 20)): true || skip "needs a higher limit on stacks"
    compile shapes
    start prlimit --stack=$((200 << 20)): "$PROGRAM" "$@"
}

@test "10,000 frames are printed by default, from both ends" {
    start_with_large_stack deep sleep 50000
    dump "$PID"
    has_stack "~ rest descend{*} $MAIN"
    report_has '[frames] | length == 10000'
}

@test "a stack deeper than the limit on frames" {
    start_with_large_stack deep sleep 1100000
    dump --max-frames 100 "$PID"
    has_stack '~ rest descend{*} | frame-limit'
}

# bats test_tags=full
@test "a stack larger than the limit on saved bytes" {
    for mode in sleep spin; do
        start_with_large_stack bulky "$mode" 150
        dump "$PID"
        has_stack "*rest bulky{+([0-9])} | size-limit"
        ustack --save snapshot "$PID"
        (($(stat -c %s snapshot) < 65 << 20))
        mv stacks live
        dump snapshot
        diff live stacks
        is_free "$PID"
        end_target
    done
}

@test "a command line longer than the limit on text" {
    compile chain
    word=$(printf '%0100000d' 0)
    start_asleep "$PROGRAM" "$word" "$word"
    ustack --save snapshot "$PID"
    for target in "$PID" snapshot; do
        dump "$target"
        has_stack "$CHAIN $MAIN"
        report_has 'process.cmdline | add | length | . > 60000 and . <= 65536'
    done
}

@test "a function name longer than the limit on text" {
    build gcc chain.c -g "-Dmiddle=m$(printf '%0100000d' 0)"
    start_asleep ./target
    dump "$PID"
    has_stack "~ inner * outer $MAIN"
    report_has 'all(frames; .function | length <= 65536)'
}

@test "a mangled name that expands without end" {
    # Each parameter is a pair of the one before, so forty of them double forty times.
    name=_Z1f1pIiiE
    for digit in {0..9} {A..Z}; do name+="S_IS${digit}_S${digit}_E"; done
    build gcc chain.c "-Dmiddle=$name"
    start_asleep ./target
    dump "$PID"
    has_stack "~ inner * outer $MAIN"
}

# bats test_tags=full
@test "inlining deeper than the limit" {
    {
        echo '#include "target.h"'
        echo 'static INLINE void f0(void) { PARK(); }'
        for level in {1..400}; do
            echo "static INLINE void f$level(void) { CALL(f$((level - 1))()); }"
        done
        echo 'int main(void) { f400(); }'
    } >deep.c
    gcc -O1 -g -I "$TARGETS" deep.c -o target
    start_asleep ./target
    dump "$PID"
    has_stack "~ f* $MAIN"
    report_has '[frames | select(.inlined)] | length <= 256'
}

@test "a build-id longer than the limit" {
    build gcc chain.c -g "-Wl,--build-id=0x$(printf 'ab%.0s' {1..100})"
    start_asleep ./target
    ustack --save snapshot "$PID"
    for target in "$PID" snapshot; do
        dump "$target"
        has_stack "$CHAIN $MAIN"
    done
}

@test "60,000 mappings" {
    compile hoard
    start_asleep "$PROGRAM" mappings 60000
    dump "$PID"
    has_stack "~ wait_for_input $MAIN"
}

@test "more descriptors than are looked at" {
    prlimit --nofile=17000: true || skip "needs a higher limit on descriptors"
    compile hoard
    start_asleep prlimit --nofile=17000: "$PROGRAM" descriptors 16900
    dump "$PID"
    has_stack "~ wait_for_input $MAIN"
}

# bats test_tags=full
@test "5,000 threads" {
    compile lives
    start prlimit --stack=$((256 << 10)): "$PROGRAM" idle 5000
    wait_until in_state "$PID" 'S+'
    dump --no-lines "$PID"
    [[ $(grep -cxF "~ nap sleeper $THREAD" facts) == 5000 ]]
}

@test "more samples than the limit" {
    compile chain
    start_asleep "$PROGRAM"
    run -2 ustack --samples 1000001 "$PID"
    says "$output" '1,?000,?000'
}

@test "endless input" {
    run -1 ustack - </dev/zero
    says "$output" 'past the limit of 1 GiB'
}
