#!/usr/bin/env bats
# System calls that a stop would disturb: they are left alone, or the harm is admitted.
# shellcheck disable=SC2034

load ../helpers/stacks

leaves_fragile_calls_alone() {
    compile blocked "$@"
    start_asleep "$PROGRAM"
    local before mode call
    before=$(switches "$PID")
    for mode in auto never; do
        dump --stop "$mode" "$PID"
        for call in epoll_wait sigwaitinfo timed_read large_write partial_recv; do
            has_marked_stack "~ in_$call relay worker $THREAD"
        done
        has_marked_stack "~ $MAIN"
        never_names stale
        report_has '[threads | select(.name != "blocked") | .stopped_us] == [0, 0, 0, 0, 0]'
    done
    [[ $(switches "$PID" | tail -n +3) == "$(tail -n +3 <<<"$before")" ]]
    [[ $(<"$LOG") == ready ]]
}

@test "fragile calls are left alone and their stacks are whole" {
    leaves_fragile_calls_alone
    cmp stacks facts
}

@test "fragile calls, with frame pointers" {
    leaves_fragile_calls_alone -fno-omit-frame-pointer
    cmp stacks facts
}

@test "fragile calls, unoptimised" {
    leaves_fragile_calls_alone -O0
    cmp stacks facts
}

# bats test_tags=full
@test "fragile calls on i386" {
    need_i386
    CC=$CC_I386 leaves_fragile_calls_alone
}

# bats test_tags=full
@test "fragile calls on i386, with frame pointers" {
    need_i386
    CC=$CC_I386 leaves_fragile_calls_alone -fno-omit-frame-pointer
    has_stack "~ in_epoll_wait relay worker $THREAD"
}

fixed_frames_are_exact() {
    need_x86_64
    local flags
    for flags in -g -s '-g0 -fno-asynchronous-unwind-tables'; do
        # shellcheck disable=SC2086
        compile frame_shapes -fno-omit-frame-pointer $flags
        start_asleep "$PROGRAM"
        dump "$PID"
        report_has '[threads | select(.name | IN("fixed", "switch", "large")) |
            .end == "outermost" and all(.frames[]; .guessed | not)] == [true, true, true]'
        report_has '[threads | select(.name | IN("alloca", "case", "aligned")) |
            any(.frames[]; .guessed)] == [true, true, true]'
        report_has 'all(threads; .stopped_us == 0)'
    done
}

@test "a fixed frame is exact without a stop, also when stripped or without tables" {
    fixed_frames_are_exact
}

# bats test_tags=full
@test "a fixed frame that clang has built is exact too" {
    need clang
    CC=clang fixed_frames_are_exact
}

@test "a frame that rests on a guessed frame pointer is marked" {
    need_x86_64
    compile frame_shapes -fno-omit-frame-pointer
    start_asleep "$PROGRAM"
    dump -t alloca "$PID"
    has_stack '~ with_alloca | guessed'
    ustack -t alloca "$PID" >text
    says text '^#[0-9]+ .* in worker \(\?\)'
    dump --no-guess -t alloca "$PID"
    has_stack '~ with_alloca | guess-needed'
    [[ $(<"$LOG") == ready ]]
}

@test "the search finds the direct caller of a frame that alloca has grown on one of its paths" {
    need_x86_64
    compile frame_shapes -fno-omit-frame-pointer
    start_asleep "$PROGRAM"
    dump -t direct "$PID"
    has_marked_stack "~ alloca_in_case calls_directly worker $THREAD"
}

@test "a stop that interrupts a call is owned up to" {
    compile blocked
    start_asleep "$PROGRAM"
    ustack --stop each -t epoll "$PID" >text
    wait_until grep -q 'returned epoll' "$LOG"
    says text '^ +.*(interrupt|cut short)'
    [[ $(wc -l <"$LOG") == 2 ]]
}

@test "without perf, a stop that cuts a long copy short is owned up to" {
    need_x86_64
    without_perf
    compile long_copy
    local call
    for call in read getrandom; do
        start "$PROGRAM" $call
        for _ in {1..5}; do ustack --no-lines "$PID"; done >text
        end_target
        says text 'interrupted its system call'
        (($(grep -c short "$LOG") <= $(grep -c interrupted text)))
    done
}

@test "a sandboxed thread is not stopped in a wait that would resume by restart_syscall" {
    compile sandboxed -fno-omit-frame-pointer
    local call option
    for call in poll sleep futex; do
        start_asleep "$PROGRAM" $call
        for option in --stop=auto --args --samples=3; do
            dump $option "$PID"
            has_marked_stack "~ wait_in $MAIN"
            report_has 'all(threads; .stopped_us == 0)'
        done
        in_state "$PID" S
    done
}

# bats test_tags=full
@test "without perf, streaming writes are hardly ever cut short" {
    without_perf
    compile big_writes
    start "$PROGRAM"
    for _ in {1..40}; do ustack --no-lines "$PID"; done >text
    [[ $(grep -c '^Process' text) == 40 ]]
    # Stopping the writer each time would cut nearly all 40. A sanitizer makes each peek longer,
    # so that fewer fit into the writer's naps.
    most=4
    is_sanitised && most=10
    (($(grep -c short "$LOG") <= most)) || fail "$(grep -c short "$LOG") writes were short"
}
