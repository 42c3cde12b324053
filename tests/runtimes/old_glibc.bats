#!/usr/bin/env bats
# The locks of a glibc from before they were rewritten. `make check-runtimes` runs this file for:
# conda-forge: sysroot_linux-64=2.17
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/reports

# compile_old NAME: links it against that library, and lets that library's loader run it.
compile_old() {
    need_x86_64
    local root=$RUNTIME_PREFIX/x86_64-conda-linux-gnu/sysroot
    compile "$1" -std=gnu11 --sysroot="$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -L"$root/lib64" \
        -Wl,--dynamic-linker="$root/lib64/ld-linux-x86-64.so.2" -Wl,-rpath="$root/lib64"
}

@test "rwlocks have their addresses and holders, however often they have been contended" {
    compile_old old_locks
    for wake_ups in 0 2 3 1000; do
        start_asleep "$PROGRAM" "$wake_ups"
        dump "$PID"
        report_has 'any(frames; .module | endswith("libpthread-2.17.so"))'
        for name in reader writer; do
            thread_has $name '.wait | .lock == "rwlock" and .symbol == "written_lock" and .owner == $main'
        done
        thread_has after_readers '.wait | .symbol == "shared_lock" and .owner == null and
            (.summary | test("readers"))'
        thread_has idle '.wait | .symbol == "queue_filled" and .owner == null'
        thread_has early '.wait.symbol == "in_position"'
    done
}

@test "cycles of mutexes, and through a join and an rwlock" {
    compile_old locks
    start_asleep "$PROGRAM" cycle
    dump "$PID"
    report_has '[.deadlocks[][].wait.lock] == ["mutex", "mutex"]'
    start_asleep "$PROGRAM" join
    dump "$PID"
    report_has '[.deadlocks[][].wait.lock] == ["join", "rwlock"]'
}
