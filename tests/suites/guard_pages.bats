#!/usr/bin/env bats
# Thread stacks that share one mapping, with guard pages between them.

load ../helpers/cores

start_shared_stacks() {
    local major minor
    IFS=.- read -r major minor _ < <(uname -r)
    ((major * 100 + minor >= 615)) || skip "needs Linux 6.15, which can list guard pages"
    # Binding a function lazily would need more stack than one thread has left.
    compile shared_stacks -Wl,-z,now
    # The kernel would write the number of each new CPU into the tops of the stacks.
    start env GLIBC_TUNABLES=glibc.pthread.rseq=0 "$PROGRAM"
    wait_until in_state "$PID" SSSS
}

@test "a stack that reaches down to its guard page is whole" {
    start_shared_stacks
    local mode
    for mode in auto each all; do
        dump --stop "$mode" "$PID"
        has_stack "~ sleep_above full $THREAD"
        has_stack "~ sleep_above idle $THREAD"
    done
}

@test "sampling stops an idle thread for its first sample at most" {
    start_shared_stacks
    dump --samples 10 --interval 5ms --thread idle "$PID"
    report_has '[threads] | length == 20 and all(.end == "outermost")'
    report_has 'all(.processes[] | select(.sample > 0).threads[]; .stopped_us == 0)'
}

@test "guard pages are not reported as memory that a core lost" {
    start_shared_stacks
    local core
    for core in mini full all; do
        save "$core"
        not grep 'could not be read' errors
        dump "$core"
        has_stack "~ sleep_above full $THREAD"
    done
}

@test "a mini core holds the descriptors of ended threads between guard pages" {
    need gdb
    start_shared_stacks
    save mini
    in_gdb mini "thread $(gdb_number "$PID" idle)" 'p local_value' >shown
    says shown '^[$]1 = 22$'
    not grep -i warning shown
}
