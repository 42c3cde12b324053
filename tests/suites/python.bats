#!/usr/bin/env bats
# CPython's frames, names, locks and tasks. `make check-runtimes` repeats this file for:
# conda-forge: python=3.8 python=3.9 python=3.10 python=3.11 python=3.12 python=3.13 python-freethreading=3.13 python-freethreading=3.14 python=3.14 python=3.15
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/stacks
load ../helpers/interpreters

PREFIX=${RUNTIME_PREFIX:-/usr}
INTERPRETER=$PREFIX/bin/python3
SCENES=$TARGETS/python/scenes.py

minor() { "$INTERPRETER" -ISc 'import sys; print(sys.version_info.minor)'; }
judge() { "$PYTHON" -IS "$ROOT/tests/helpers/judge_python.py" "$@"; }

start_scene() {
    start "$INTERPRETER" -IS "$SCENES" "$1"
    wait_until is_at_rest
}

# In some builds the evaluator's symbol covers only a stub, and stripping has left its body unnamed.
evaluator_pattern() {
    local size
    size=$(nm -DS "$INTERPRETER" | awk '$4 == "_PyEval_EvalFrameDefault" { print $2 }')
    if [[ $size ]] && ((16#$size < 4096)); then echo '[?]'; else echo _PyEval; fi
}

ask_python() {
    kill -USR1 "$PID"
    wait_until test -e own.json
}

# python_has FILTER: with `named(NAME)` for a thread, and `python` and `chain` for what it runs.
python_has() {
    report_has 'def named($name): first(threads | select(.runtime_name == $name)) //
            error("no thread is named \($name)");
        def python: .frames[] | select(.runtime == "python");
        def chain: [.frames[] | .function // "?"] | join(" ");'"$1"
}

@test "frames, lines and thread names equal Python's own, and no thread is woken" {
    start_scene threads
    local before
    before=$(switches "$PID")
    dump "$PID"
    [[ $(switches "$PID") == "$before" ]]
    ask_python
    judge own report.json own.json
    python_has 'all(threads | python; .inlined and (.guessed | not)) and (process.runtime_note | not)'
}

@test "Python frames stand among the native ones, at the evaluator's address" {
    start_scene threads
    dump "$PID"
    local evaluator
    evaluator=$(evaluator_pattern)
    python_has 'named("callback") | chain |
        test("park .*compare '"$evaluator"'.* qsort_r .*build '"$evaluator"'.*run ")'
    python_has 'all(threads.frames as $frames | range($frames | length) | select($frames[.].runtime) |
        [$frames[.].pc, $frames[. + 1].pc]; .[0] == .[1])'
    ustack "$PID" >report.txt
    says report.txt '^#[0-9]+ +0x[0-9a-f]{16} in compare \(\) at /.*/scenes.py:[0-9]+$'
    says report.txt '^    Python thread "callback"$'
}

@test "every way of stopping gives the same frames, as does a stopped process" {
    start_scene threads
    dump --stop all "$PID"
    mv report.json all.json
    wait_until is_at_rest
    kill -STOP "$PID"
    wait_until in_state "$PID" 'T+'
    dump "$PID"
    python_has 'all(threads | python; .guessed | not)'
    kill -CONT "$PID"
    wait_until is_at_rest
    ask_python
    judge own all.json own.json
    judge own report.json own.json
}

@test "snapshots, raw reports and full cores keep the frames after the process is gone" {
    start_scene threads
    ustack --save saved "$PID"
    ustack -f raw -o raw "$PID"
    ustack --save-core core "$PID"
    wait_until is_at_rest
    ask_python
    end_target
    local file
    for file in saved raw core; do
        dump "$file"
        judge own report.json own.json
    done
}

@test "a mini core gives the native stacks and one note" {
    start_scene twins
    ustack --save-core core --core-mode mini "$PID"
    dump core
    python_has 'all(threads; .end == "outermost") and ([threads | python] == []) and
        (process.runtime_note | test("damaged or missing"))'
}

@test "--no-runtimes and --no-lines leave Python alone" {
    start_scene twins
    local option
    for option in --no-runtimes --no-lines; do
        dump "$option" "$PID"
        python_has '[threads | python, .runtime_name // empty] == []'
    done
}

@test "two Python stacks over one native stack differ in groups and samples" {
    start_scene twins
    ustack -f folded --samples 3 --interval 1ms "$PID" >counts
    [[ $(awk '/[;.]left;/ { n += $NF } END { print n }' counts) == 6 ]]
    [[ $(awk '/[;.]right;/ { n += $NF } END { print n }' counts) == 3 ]]
    ustack --group "$PID" >report.txt
    [[ $(grep -cE '^#.*[ .]left \(' report.txt) == 1 && $(grep -cE '^#.*[ .]right \(' report.txt) == 1 ]]
}

@test "crossed RLocks are a deadlock" {
    start_scene rlock
    dump "$PID"
    python_has '.deadlocks | length == 1'
    python_has 'named("audit").wait as $wait | $wait.lock == "python-rlock" and
        $wait.owner == named("transfer").tid'
    ustack "$PID" >report.txt
    says report.txt '^ +in [a-z.<>]*take \(\) at /.*/scenes.py:[0-9]+$'
}

@test "in a PID namespace, threads and owners are still matched" {
    need_namespaces
    start "${UNSHARE[@]}" --pid --fork --kill-child "$INTERPRETER" -IS "$SCENES" rlock
    PID=$(children_of "$PID")
    wait_until is_at_rest
    dump "$PID"
    python_has '(.deadlocks | length == 1) and named("audit").wait.owner == named("transfer").tid'
}

@test "a Lock is named, and its likely holder is the thread that is inside its with" {
    start_scene lock
    dump "$PID"
    python_has 'all(named("audit", "transfer").wait; .lock == "python-lock" and .holder == "claimed") and
        named("audit").wait.owner == named("transfer").tid and .deadlocks == []'
}

@test "events, joins and timed waits are told apart" {
    start_scene waits
    dump "$PID"
    python_has 'named("event").wait.summary | test("condition")'
    python_has 'named("joiner").wait as $wait | $wait.lock == "join" and $wait.owner == named("joined").tid'
    python_has 'named("timed").wait.timed and named("timed").wait.owner == process.pid and .deadlocks == []'
    python_has '[threads | select(.holds_gil)] == []'
}

# The waiter wakes every 5 ms, and a dump that catches it awake shows no wait.
shows_gil_waiter() {
    dump "$PID" || return
    python_has 'named("hog").holds_gil and named("hog").wait.syscall == "pause" and
        named("MainThread").wait.lock == "gil"' 2>/dev/null
}

@test "the GIL's holder and its waiter" {
    PYTHON_GIL=1 start "$INTERPRETER" -S "$SCENES" gil
    wait_until shows_gil_waiter
    python_has '[threads | select(.holds_gil)] | length == 1'
    python_has 'named("MainThread").wait.owner == named("hog").tid'
    python_has '[named("MainThread") | python] | .[-2].function == "gil" and all(.guessed | not)'
}

@test "a thread that forked keeps its frames in the child" {
    start_scene forked
    PID=$(children_of "$PID")
    wait_until is_at_rest
    dump "$PID"
    python_has '[threads | select(.tid == '"$PID"') | python][0].function | endswith("fork")'
    python_has '[named("child'\''s own") | python][0].function == "park"'
}

@test "a damaged code object costs its own thread's frames, with a note" {
    start_scene damage
    wait_until grep -q damaged "$LOG"
    wait_until is_at_rest
    dump "$PID"
    python_has '[named("doomed") | python] == [] and named("doomed").end == "outermost"'
    python_has '[named("healthy") | python][0].function == "park"'
    python_has 'process.runtime_note | test("damaged")'
}

@test "a list of threads that runs in a circle costs no frames, and is called damaged" {
    start_scene circle
    wait_until grep -q damaged "$LOG"
    wait_until is_at_rest
    dump "$PID"
    python_has '[named("healthy") | python][0].function == "park"'
    python_has 'process.runtime_note | test("damaged")'
}

@test "a freed state is not taken for the end of the list of threads" {
    start_scene freed
    wait_until grep -q damaged "$LOG"
    wait_until is_at_rest
    dump "$PID"
    python_has '[named("healthy") | python][0].function == "park"'
    python_has 'process.runtime_note | test("damaged")'
}

@test "a thread with more frames than the limit keeps both ends, with a note" {
    start_scene runaway
    dump --max-frames 100 --timeout 100s "$PID"
    python_has '[named("runaway") | python] | .[0].function == "park" and
        (.[-1].function | endswith("_bootstrap")) and all(.guessed | not)'
    python_has '[named("healthy") | python][0].function == "park"'
    python_has 'process.runtime_note | test("more than 65536 Python frames, so those in the middle")'
}

@test "an unknown version gives the native stacks and one note" {
    printf %s 'char _PyRuntime[4096] = "xdebugpy\xf0\x00\x63\x03"; int pause(void), write(int, const char *, int);
        int main(void) { write(1, "ready\n", 6); return pause(); }' >future.c
    gcc -w -rdynamic future.c -o future
    start_asleep ./future
    dump "$PID"
    has_stack "~ $MAIN"
    report_has 'process.runtime_note == "Python 3.99 is not a known version, so only native frames are shown"'
}

@test "an embedded interpreter, also a second one for another thread, and before it has started" {
    local libraries=("$PREFIX"/lib/{,*-linux-*/}libpython3.*.so.1.0) library
    for library in "${libraries[@]}"; do [[ ! -e $library ]] || break; done
    [[ -e $library ]] || skip "needs libpython"
    build gcc python/embedding.c -pthread "$library" -Wl,-rpath,"${library%/*}"
    PYTHONHOME=$PREFIX start_asleep ./target handed over
    wait_until is_at_rest
    dump "$PID"
    python_has '[threads | [.tid == '"$PID"', (python | .function, .guessed)]] | sort ==
        [[false, "serve", false, "<module>", false], [true, "supervise", false, "<module>", false]]'
    PYTHONHOME=$PREFIX start_asleep ./target
    wait_until is_at_rest
    dump "$PID"
    python_has 'any(threads; chain | test(" plugin .*<module> _PyEval.* run_plugin "))'
    start_asleep ./target unstarted
    dump "$PID"
    python_has '[threads | python] == [] and (process.runtime_note | not)'
}

# bats test_tags=full
@test "--no-guess leaves no mark on a busy thread, live or from a snapshot" {
    start "$INTERPRETER" -IS "$TARGETS/python/chains.py" computes
    dump --no-guess --stop never --samples 10 --interval 1ms "$PID"
    python_has 'all(frames; .guessed | not)'
    ustack --samples 40 --interval 1ms --save saved "$PID"
    end_target
    dump saved
    python_has 'any(threads | python; .guessed)'
    dump --no-guess saved
    python_has 'all(frames; .guessed | not) and any(threads | python; .function == "computes")'
}

# bats test_tags=full
@test "a sleeper keeps its frames while other threads come and go" {
    start "$INTERPRETER" -IS "$SCENES" churn
    local tid
    has_parked() {
        dump "$PID" || return
        tid=$(jq '.processes[].threads[] |
            select(.runtime_name == "steady" and .state == "S" and .wait.lock != "gil").tid' report.json)
        [[ $tid ]]
    }
    wait_until has_parked
    for _ in {1..20}; do
        dump -t "$tid" "$PID"
        python_has '[threads | python][0].function == "park" and (process.runtime_note | not)'
    done
}

# bats test_tags=full
@test "a resumed greenlet's stack ends where the greenlet began" {
    "$INTERPRETER" -c 'import greenlet' || skip "needs greenlet"
    start "$INTERPRETER" "$TARGETS/python/resumed_greenlet.py"
    wait_until is_at_rest
    dump "$PID"
    report_has '[threads | .end] == ["outermost"]'
    report_has '[threads | .frames[] | select(.runtime == "python").function] == ["fetch"]'
    report_has 'all(threads; all(.frames[]; .guessed | not) and (.frames[-1].module | test("greenlet")))'
}

# bats test_tags=full
@test "a note says that PyPy's frames are not shown" {
    need pypy3
    start pypy3 -c 'import time; print("ready", flush=True); time.sleep(600)'
    dump "$PID"
    report_has '.processes[0].runtime_note == "PyPy is not supported, so only native frames are shown"'
}
