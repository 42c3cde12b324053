#!/usr/bin/env bats
# Snapshots from each architecture, decoded without the machine. tests/data/recorded/record makes them.

load ../helpers/stacks

RECORDED=$ROOT/tests/data/recorded
CHAIN='wait_here on_signal <signal raise_signal middle outer run _start'

chain() { awk '/^#/ { printf "%s%s", gap, $3 == "in" ? $4 : $2; gap = " " }' "$1"; }

# decodes NAME ARCH: as the machine unwound it, unwound again here, and through a raw report.
decodes() {
    local report
    "$USTACK" --sysroot "$RECORDED" "$RECORDED/$1.snapshot" >saved
    "$USTACK" --sysroot "$RECORDED" --unwinder libdw "$RECORDED/$1.snapshot" >again
    "$USTACK" --sysroot "$RECORDED" --format raw "$RECORDED/$1.snapshot" >report.raw
    "$USTACK" --sysroot "$RECORDED" report.raw >from-raw
    for report in saved again from-raw; do
        cat "$report"
        grep -q "^Process .*($2)" "$report"
        [[ $(chain "$report") == "$CHAIN" ]]
    done
}

# unwinds_by NAME METHOD: the functions beyond the signal frame were found by it, with no guess.
unwinds_by() {
    "$USTACK" --sysroot "$RECORDED" --unwinder libdw -f json "$RECORDED/$1.snapshot" |
        jq -r '.processes[0].threads[0] | [.end, (.frames[-3:][] | .method), any(.frames[]; .guessed)] |
            map(tostring) | join(" ")' | diff - <(echo "outermost $2 $2 $2 false")
}

@test "a recorded x86-64 snapshot" {
    decodes x86-64 x86-64
    unwinds_by x86-64 cfi
}

@test "a recorded i386 snapshot" {
    decodes i386 i386
    unwinds_by i386 cfi
}

@test "a recorded AArch64 snapshot" {
    decodes arm64 aarch64
    unwinds_by arm64 cfi
}

@test "a recorded AArch64 snapshot with signed return addresses" {
    decodes arm64-pac aarch64
    unwinds_by arm64-pac cfi
}

@test "a recorded ARM snapshot with EXIDX tables" {
    decodes armhf-exidx arm
    unwinds_by armhf-exidx exidx
}

@test "a recorded ARM snapshot with .debug_frame" {
    decodes armhf-debug-frame arm
    unwinds_by armhf-debug-frame cfi
    grep '^#.* in middle () at .*program\.c:[0-9]' again
}

@test "a recorded ARM snapshot with no tables" {
    decodes armhf-no-tables arm
}

@test "a recorded snapshot takes no names from another build of its program" {
    mkdir -p root/opt
    cp "$RECORDED/opt/arm64" root/opt/arm64-pac
    run -0 "$USTACK" --sysroot root "$RECORDED/arm64-pac.snapshot"
    [[ $output == *'#0 '*' in ?? '* && $output != *wait_here* ]]
    [[ $output == *"$(readelf -n "$RECORDED/opt/arm64-pac" | sed -n 's/.*Build ID: //p')"* ]]
}

@test "the recorded i386 program, live, which takes no compiler for i386" {
    need_x86_64
    install "$RECORDED/opt/i386" .
    start_asleep ./i386
    dump "$PID"
    has_stack 'wait_here on_signal \?\? raise_signal middle outer run _start | outermost'
    report_has 'process.arch == "i386" and threads.wait.syscall == "ppoll"'
}
