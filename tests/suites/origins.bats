#!/usr/bin/env bats
# Whose code a frame is, which threads idle, --brief, and what a process's cgroup names.
# shellcheck disable=SC2016

load ../helpers/reports
load ../helpers/go

teardown() {
    common_teardown
    remove_cgroup
}

# dump_until FILTER [ARGUMENT]...: threads take a moment to reach their waits.
dump_until() {
    holds_now() { dump "${@:2}" "$PID" && report_has "$1" &>/dev/null; }
    wait_until holds_now "$@"
}

@test "--brief drops the C library's frames, and the rest keep their numbers" {
    compile locks
    start_asleep "$PROGRAM" idle 2
    ustack --save saved "$PID"
    text saved
    grep '^#' report.txt >all
    text --brief saved
    grep '^#' report.txt >kept
    says kept '^#[1-9] .* in wait_for_work '
    never_names 'pthread_cond_wait\|_start\|clone3\?' kept
    not grep -vxFf all kept
    dump saved
    report_has '[threads | .idle] == [true, true, true]'
    jq '[.processes[].threads[].frames | to_entries[] | select(.value.origin == "own") | .value + {number: .key}]' \
        report.json >own.json
    dump --brief saved
    report_has --slurpfile own own.json '[frames] == $own[0] and ($own[0] | length) > 2'
    matches_schema
    ustack --brief -f folded saved >stacks.folded
    says stacks.folded '^locks;idle;idle;wait_for_work 2$'
    run -2 ustack --brief -f raw saved
    says "$output" 'raw cannot be used with --brief'
}

@test "a stripped program is shown by the function that it has called" {
    compile locks
    strip -o stripped "$PROGRAM"
    start_asleep ./stripped idle 2
    text --summary "$PID"
    says report.txt 'pause|pthread_cond_wait'
    never_names '??' report.txt
}

@test "a Python application that is installed among its dependencies is own code" {
    local site=venv/lib/python3/site-packages
    mkdir -p $site/shop venv/bin
    cp "$TARGETS/python/installed.py" $site/shop/__init__.py
    printf 'def get(link): link.makefile().read()\ndef borrow(pool): pool.get()\n' >$site/courier.py
    echo 'import shop; shop.main()' >venv/bin/shop
    PYTHONPATH=$PWD/$site start /usr/bin/python3 -S venv/bin/shop
    wait_until in_state "$PID" 'S{7}'
    dump_until '[threads | select(.idle).runtime_name] | sort == ["MainThread", "pool_0", "take_orders"]'
    dump --brief "$PID"
    report_has '[threads | select(.runtime_name == "fetch_rate").frames[:3][] | [.origin, .package]]
        == [["library", null], ["dependency", "courier"], ["own", null]]'
    report_has 'all(frames; .runtime == "python")'
}

# bats test_tags=full
@test "Go's idle goroutines are labelled, and --brief drops the runtime's own" {
    build_go pool -trimpath
    start ./target
    dump_until '[process.tasks[] | select(.internal | not)
        | [first(.frames[] | select(.origin == "own")).function, .idle]] | sort
        == [["main.awaitAnswer", null], ["main.main", true]] + [range(3) | ["main.worker", true]]'
    dump_until '(process.tasks | length) == 5 and process.threads == []' --brief
}

# bats test_tags=full
@test "Java's idle threads are labelled, and --brief drops the JVM's own" {
    need java javac
    javac -J-XX:TieredStopAtLevel=1 -d . "$TARGETS/java/Pool.java"
    start java -XX:-UsePerfData -Xmx32m Pool
    dump_until '[threads | [.runtime_name, .idle]] | sort == [["pool-1-thread-1", null]]
        + [range(2; 5) | ["pool-1-thread-\(.)", true]]' --brief
    report_has '[frames | select(.origin != "library").function] == ["Pool.awaitTotal"]'
    ustack -f flamegraph --thread 'pool-1-thread-[234]' "$PID" >graph.svg
    says graph.svg '>pool-\*-thread-\*</text>'
    says graph.svg '>ThreadPoolExecutor.getTask</text>'
}

@test "a process's unit, container and pod come from its cgroup, also in files" {
    make_cgroup
    local id uid=0f3c2a1e-77aa-4b0c-9d1e-5a6b7c8d9e0f input
    id=4be1c07d92af$(printf '5e%.0s' {1..26})
    local path=kubepods-pod${uid//-/_}.slice/cri-containerd-$id.scope
    mkdir -p "$CGROUP/$path"
    compile locks
    start_asleep "$PROGRAM" idle 1
    echo "$PID" >"$CGROUP/$path/cgroup.procs"
    ustack --save saved "$PID"
    ustack -f raw "$PID" >report.raw
    for input in "$PID" saved report.raw; do
        dump "$input"
        report_has "process | (.cgroup | endswith(\"/$path\")) and .unit == \"${path#*/}\"
            and .container == \"$id\" and .pod == \"$uid\""
    done
    text saved
    says report.txt '^    in container 4be1c07d92af$'
    text --summary saved
    says report.txt '^Process [0-9]+ "locks" in container 4be1c07d92af: '
}
