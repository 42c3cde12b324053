#!/usr/bin/env bats
# shellcheck disable=SC2016
# Names of Fortran, Ada, D and Go functions, and of indirect functions' resolvers.

load ../helpers/stacks

# has_functions NAME...: some thread has these frames in a row. They are not globs.
has_functions() {
    report_has --arg names "$(printf '%s|' "$@")" \
        'any(threads; [.frames[].function | "|\(.)"] | add + "|" | contains("|" + $names))'
}

# bats test_tags=full
@test "Fortran" {
    build gfortran shop.f90 -O0 -g -fno-inline -fno-optimize-sibling-calls
    start_asleep ./target
    dump "$PID"
    has_functions exchange::wait_for_peer halo::exchange time_step solver::iterate solver main
    dump --no-lines "$PID"
    has_functions halo::exchange time_step_
}

# bats test_tags=full
@test "Ada" {
    need gnatmake
    gnatmake -q -g "$TARGETS/shop.adb" -o target
    start_asleep ./target
    dump "$PID"
    has_functions shop.nap shop.safe.lock '<shop__safe__lockP>' 'shop.till."+"' shop.till.open \
        shop.till.open shop.clerk
    has_functions shop main
    dump --no-lines "$PID"
    has_functions shop.nap shop.safe.lock
    has_functions 'shop.till."+"' shop.till.open shop.till.open shop.clerk
    has_functions shop main
}

@test "a C name that looks like Ada's stays as it is" {
    compile chain -Dmiddle=uv__io_poll
    start_asleep "$PROGRAM"
    dump --no-lines "$PID"
    has_functions inner uv__io_poll outer
}

# bats test_tags=full
@test "D" {
    build gdc shop.d -O0 -g
    start_asleep ./target
    callers=('shop.Till.open(int, immutable(char)[])' 'shop.serve!(shop.Till).serve(shop.Till)' 'D main')
    dump "$PID"
    has_functions "${callers[@]}"
    dump --no-lines "$PID"
    has_functions wait_in_c "${callers[0]}.count_coins()" "${callers[@]}"
}

@test "a frame in an indirect function's resolver has the resolver's name" {
    compile resolver -rdynamic -ldl
    start_asleep "$PROGRAM"
    dump "$PID"
    has_functions outer pick_copy
    dump --no-lines "$PID"
    has_functions outer pick_copy
}

# go.bats needs Go's compiler, and this only a small program that was built with it.
@test "Go, in one of the distribution's stripped programs" {
    mkfifo never
    spawn sh -c 'exec gojq . <>never'
    is_reading() { dump "$PID" && has_stack '*syscall.read * main.main runtime.main runtime.goexit | outermost'; }
    wait_until is_reading
    report_has 'all(frames; .runtime == "go" and .line > 0)'
    report_has '(process.tasks[] | select(.id == 1 and .state == "syscall").tid) ==
        (threads | select(.wait.syscall == "read").tid)'
    report_has 'any(process.tasks[]; .state == "GC sweep wait" and any(.frames[]; .function == "runtime.bgsweep"))'
}
