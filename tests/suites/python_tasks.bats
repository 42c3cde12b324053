#!/usr/bin/env bats
# asyncio's tasks and parked greenlets. `make check-runtimes` repeats this file for:
# conda-forge: python=3.8 python=3.9 python=3.10 python=3.11 python=3.12 python=3.13 python-freethreading=3.13 python-freethreading=3.14 python=3.14 python=3.15
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/stacks

INTERPRETER=${RUNTIME_PREFIX:-/usr}/bin/python3

need_module() { "$INTERPRETER" -c "import $1" 2>/dev/null || skip "needs $1"; }
start_scene() { start "$INTERPRETER" "$TARGETS/python/tasks.py" "$@"; }

start_still() {
    start_scene "$@"
    wait_until in_state "$PID" 'S+'
}

tasks_have() {
    report_has 'def named($name): first(process.tasks[] | select(.name == $name)) //
            error("no task is named \($name)");
        process.tasks as $tasks | def name_of: .task as $id | $tasks[] | select(.id == $id).name;'"$1"
}

# equals_own FILTER: the tasks that pass it have the ids, names and frames that Python gives them.
equals_own() {
    kill -USR1 "$PID"
    wait_until test -e own.json
    report_has --slurpfile own own.json '($own[0] | length > 3) and
        ([process.tasks[] | select('"$1"') | {id, name, frames: [.frames[] | [.function, .file, .line]]}]
            | sort_by(.id)) == ($own[0] | sort_by(.id))'
    report_has 'all(process.tasks[].frames[]; .guessed | not) and process.runtime_note == null'
}

has_finding() { dump "$PID" && report_has '.findings != []' 2>/dev/null; }

blames_loop_thread() {
    wait_until has_finding
    tasks_have '[.findings[] | .kind, .causes[].tid] == ["blocked", '"$PID"']'
    tasks_have '[.findings[].waiters[] | name_of] | sort == '"$1"
    tasks_have 'named("late").wait.lock == "event-loop" and named("Task-1").tid == '"$PID"
}

@test "asyncio's tasks equal all_tasks, with the socket, lock or task that each awaits" {
    start_still mixture
    ustack --save saved "$PID"
    dump saved
    equals_own true
    tasks_have 'named("joiner").wait.owner_task == named("sleeper").id'
    tasks_have 'named("holder").id as $holder | [process.tasks[].wait | select(.lock == "asyncio-lock")
        | [.owner_task, .holder]] == [range(3) | [$holder, "claimed"]]'
    tasks_have '[process.tasks[] | select(.wait.watched[0].object // "" | test("unix socket")).name]
        | sort == ["holder", "socket"]'
}

# bats test_tags=full
@test "a full core has the tasks" {
    start_still mixture
    ustack --save-core core "$PID"
    dump core
    equals_own true
}

# bats test_tags=full
@test "the task that sleeps in a lock is the cause, however busy its loop is" {
    start_scene busy stuck
    wait_until has_finding
    tasks_have '[.findings[] | .kind, (.causes[], .waiters[] | name_of)] == ["blocked", "holder", "waiter"]'
}

# bats test_tags=full
@test "a busy lock and short synchronous calls are no finding" {
    start_scene busy
    for _ in {1..10}; do
        dump "$PID"
        tasks_have '.findings == [] and named("Task-1").state == "pending"'
    done
}

# bats test_tags=full
@test "tasks that cross two locks are a probable deadlock" {
    start_still crossed
    wait_until has_finding
    tasks_have '[.findings[] | .kind, ([.causes[] | name_of] | sort)] == ["probable-deadlock", ["left", "right"]]'
}

is_late() { dump "$PID" && tasks_have 'named("late").waited_ms >= 1000' 2>/dev/null; }

# bats test_tags=full
@test "a synchronous call that keeps the loop from polling holds up the tasks that are due" {
    start_still blocked
    wait_until is_late
    blames_loop_thread '["late", "ready"]'
}

# bats test_tags=full
@test "so does one that keeps uvloop from polling" {
    need_module uvloop
    WITH_UVLOOP=1 start_still blocked
    wait_until is_late
    blames_loop_thread '["late", "ready"]'
}

# bats test_tags=full
@test "so does a coroutine that spins" {
    start_scene blocked spins
    blames_loop_thread '["late"]'
}

# bats test_tags=full
@test "an idle server's tasks are folded" {
    start_still server 0
    ustack --summary "$PID" >summary
    says summary '^No findings.$'
    says summary '^    idle +5 tasks .*answer '
}

# bats test_tags=full
@test "gevent's parked greenlets equal their own frames, live and in a core" {
    need_module gevent
    start_still greenlets
    ustack --save-core core "$PID"
    dump core
    equals_own '.name == null'
    dump "$PID"
    equals_own '.name == null'
    report_has '[process.tasks[] | select(.wait).frames[0].function | endswith("recv")] == [true]'
}

# bats test_tags=release
@test "the search for greenlets says that it stopped at its limit" {
    need_module gevent
    start_still greenlets 2200000
    dump "$PID"
    report_has 'process.runtime_note | test("search for greenlets stopped at its limit")'
}
