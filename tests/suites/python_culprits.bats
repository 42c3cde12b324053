#!/usr/bin/env bats
# Who holds Python's locks, imports and futures. `make check-runtimes` repeats this file for:
# conda-forge: python=3.8 python=3.9 python=3.10 python=3.11 python=3.12 python=3.13 python-freethreading=3.13 python-freethreading=3.14 python=3.14 python=3.15
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/culprits

start_scene() { start_pinned "${RUNTIME_PREFIX:-/usr}/bin/python3" -IS "$TARGETS/python/culprits.py" "$@"; }

@test "an open with statement claims its Lock, and nothing else does" {
    start_scene claims
    finds 9 '[["blocked", "behind disputed"], ["blocked", "behind once_held"], ["blocked", "in_handler"],
        ["blocked", "nested"], ["blocked", "through_condition"], ["blocked", "through_generator"]]' "$PID"
    culprits_have '[named("behind nested", "behind disputed").wait.holder] == ["claimed", "unknown", "unknown"]'
    matches_schema
    text --summary snapshot
    says report.txt '^Blocked: 1 thread has waited [0-9]+s for LWP [0-9]+ "nested" of .*, the likely holder$'
    says report.txt '^    it likely holds Python Lock at 0x[0-9a-f]+, and is sleeping'
    says report.txt '^    the holder is unknown$'
}

# bats test_tags=full
@test "a cycle of claims is probable, live and in a core" {
    start_scene cycles
    local verdicts='[["probable-deadlock", "audit", "post"], ["probable-deadlock", "twice"]]'
    finds 3 "$verdicts" "$PID"
    ustack --save-core core "$PID"
    dump core
    culprits_have "verdicts == $verdicts and .deadlocks == []"
}

# bats test_tags=full
@test "a running thread's claim counts" {
    start_scene busy
    finds 2 '[["blocked", "spinner"]]' "$PID"
}

@test "an import has an owner" {
    start_scene imports
    finds 2 '[["blocked", "importer"]]' "$PID"
    culprits_have '[named("behind importer").wait | [.lock, .symbol, .holder]] | unique ==
        [["python-import", "settings", "recorded"]]'
}

@test "a pool that waits on itself is a deadlock, unless one of its threads can go on" {
    start_scene futures
    finds 4 '[["deadlock", "starved_0", "starved_1"]]' "$PID"
    culprits_have '[.findings[0].waiters[] | name] == ["collector"] and
        (named("slow_1").wait.summary | test("queued for its own pool of 2 threads$"))'
    matches_schema
}

@test "a lock of multiprocessing is traced to the forked process that has taken it" {
    start_scene processes fork
    finds 2 '[["blocked", "holder"]]' --tree "$PID"
    culprits_have '[.findings[0].waiters[] | name] == ["behind holder", "behind holder"]'
    matches_schema
}

# bats test_tags=full
@test "so is one of spawned processes, in a container" {
    need_namespaces
    start "${UNSHARE[@]}" --pid --fork --kill-child "${RUNTIME_PREFIX:-/usr}/bin/python3" -IS \
        "$TARGETS/python/culprits.py" processes spawn
    finds 2 '[["blocked", "holder"]]' --tree "$PID"
}

# bats test_tags=full
@test "idle workers are no finding, whatever they park on" {
    start_scene idle
    finds 23 '[]' --tree "$PID"
    report_has '[.processes[].runtime_note // empty] == []'
}
