#!/usr/bin/env bats
# --group, within a process and across processes, files and hosts.
# shellcheck disable=SC2016

load ../helpers/reports

@test "fifty idle workers take one stack's lines, after the deadlock" {
    compile locks
    start_asleep "$PROGRAM" cycle 50
    text --group "$PID"
    [ "$(grep -E '^[0-9]+ threads?:' report.txt | xargs)" = "1 thread: 1 thread: 3 threads: 50 threads:" ]
    [ "$(count_lines '^#.* wait_for_work ')" = 1 ]
    says report.txt "^    process $PID \"locks\": LWP [-0-9, ]+ \"idle\"$"
    dump --group "$PID"
    matches_schema
    report_has '([.groups[].threads[].tid] | sort) == ([threads.tid] | sort)'
}

@test "running and uninterruptible threads come before larger groups, and a cause before all" {
    compile lives
    start "$PROGRAM" vfork
    wait_until in_state "$PID" DS
    local stuck=$PID
    compile locks
    start "$PROGRAM" busy 10
    wait_until in_state "$PID" 'S{11}R.'
    # A raw report does not say how long a wait has lasted, so it has no finding that would go first.
    ustack -f raw -o raw --thread '[!t]*' "$PID" "$stuck"
    dump --group raw
    report_has '[.groups[].state][:3] == ["R", "D", "S"] and .groups[2].count == 10'
    # shellcheck disable=SC2317 # called through wait_until
    is_finding() { dump --group --thread '[!t]*' "$PID" "$stuck" && report_has '.findings != []'; }
    wait_until is_finding
    report_has '[.groups[].state][:3] == ["D", "R", "S"] and .groups[2].count == 10'
}

@test "equal stacks meet across processes, with names and without" {
    compile locks
    strip -o stripped "$PROGRAM"
    local binary first
    for binary in "$PROGRAM" ./stripped; do
        start_asleep "$binary" idle 4
        first=$PID
        start_asleep "$binary" idle 3
        dump --group "$first" "$PID"
        report_has '[.groups[].count] == [7, 2]'
    done
}

@test "different call sites stay apart, and different waits in one group are listed" {
    compile locks
    strip -o stripped "$PROGRAM"
    start_asleep ./stripped owners
    dump --group "$PID"
    report_has '(.groups | length) == ([threads] | length)'
    start_asleep "$PROGRAM" cycle
    local first=$PID
    start_asleep "$PROGRAM" cycle
    text --group "$first" "$PID"
    says report.txt "^    3 of them sleeping in futex: mutex accounts_lock, held by LWP $first$"
    says report.txt "^    3 of them sleeping in futex: mutex accounts_lock, held by LWP $PID$"
}

save_host() {
    start_asleep "$PROGRAM" "$2" 5
    unshare --uts sh -c 'hostname "$1" && exec "$USTACK" --all --save -' sh "$1" >"$1.snapshot"
}

@test "snapshots of several machines merge into groups that name their hosts" {
    need hostname
    compile locks
    in_namespace save_host db1 idle
    in_namespace save_host db2 cycle
    in_namespace save_host db3 idle
    text --group ./*.snapshot
    says report.txt '^15 threads on db1, db2, db3:$'
    says report.txt '^3 threads on db2:$'
    [ "$(count_lines '^Deadlock')" = 1 ]
    [ "$(count_lines '^Host db[123], kernel ')" = 3 ]
    dump --group ./*.snapshot
    matches_schema
    report_has '[.deadlocks[][].host] == ["db2", "db2"]'
    report_has 'any(.groups[]; .count == 15 and ([.threads[].host] | unique) == ["db1", "db2", "db3"])'
}
