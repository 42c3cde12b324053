#!/usr/bin/env bats
# The stacks of unwinding.bats, in i386 programs.
# shellcheck disable=SC2034
# bats file_tags=full

load ../helpers/unwinding

CC=$CC_I386 UNWINDERS=auto

setup() {
    common_setup
    need_i386
}

@test "optimised code without frame pointers or debug data" {
    plain_chain -g0 -fomit-frame-pointer
}

@test "a program at a fixed address" {
    plain_chain -no-pie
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
}

@test "frame pointers where there are no tables, then the tables again" {
    frame_pointers_only
}

@test "no tables and no frame pointers, with stale return addresses on the stack" {
    nothing_to_go_by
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
    broken smashed
}

@test "a looping stack ends with a note" {
    broken knot
}

@test "an i386 thread blocks in the vDSO, which is no file" {
    compile chain
    start_asleep "$PROGRAM"
    dump "$PID"
    report_has 'process.arch == "i386" and [frames][0].function == "__kernel_vsyscall"'
}
