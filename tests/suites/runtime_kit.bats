#!/usr/bin/env bats
# A runtime is one file and one table row: tests/toy/runtime.c, which reads tests/targets/toy.c.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/reports

setup() {
    common_setup
    TOY=${USTACK%/*}/toy/ustack
    compile toy -rdynamic
}

# The ustack that has the toy's runtime reads the process. The ordinary one reads the files.
with_toy() { USTACK=$TOY "$@"; }

toy_has() {
    report_has 'def named($name): first(threads | select(.runtime_name == $name)) //
            error("no thread is named \($name)");
        def toy: [.frames[] | select(.runtime == "toy")];'"$1"
}

text_has_frames_and_tasks() {
    grep -A2 -E '^#[0-9]+ .* in Latch.take \(\) at lib/latch.toy:3$' report.txt >calls
    [[ $(count_lines ' in evaluate \(\) at .*toy.c:' calls) == 2 ]]
    grep -qE ' in debit \(\) at bank.toy:12$' calls
    grep -qE ' in credit \(\) at bank.toy:25$' calls
    grep -qx '    Toy thread "collector"' report.txt
    diff - <(grep -A2 '^Fibres' report.txt) <<'END'
Fibres: 2, with 1 distinct stack
    2 in mailbox: 41-42
        receive () at mail.toy:7
END
}

# The finding names the program's frame, and not the library's further in.
text_has_deadlock() {
    [[ $(head -n1 report.txt) == 'Deadlock: 2 threads wait for each other' ]]
    grep -qE '^        sleeping in futex: Toy latch latches, held by LWP [0-9]+$' report.txt
    grep -qx '        in debit () at bank.toy:12' report.txt
    grep -qx '        in credit () at bank.toy:25' report.txt
}

@test "a new runtime's frames, tasks and deadlock reach the text" {
    start_asleep "$PROGRAM"
    with_toy text "$PID"
    text_has_frames_and_tasks
    text_has_deadlock
    with_toy ustack -f folded "$PID" >stacks.txt
    grep -qx 'toy;\[fibre: mailbox\];receive 2' stacks.txt
}

@test "a new runtime's frames, tasks and deadlock reach JSON" {
    start_asleep "$PROGRAM"
    with_toy dump "$PID"
    toy_has 'named("debit") | toy | map([.function, .file, .line, .guessed]) ==
        [["Latch.take", "lib/latch.toy", 3, false], ["debit", "bank.toy", 12, false]]'
    toy_has 'named("credit").tid as $holder | named("debit").wait | .lock == "toy-latch" and .owner == $holder'
    toy_has '[.findings[].kind] == ["deadlock"]'
    toy_has '[process.tasks[] | .. | objects | select(.function? == "receive") | .runtime] | unique == ["toy"]'
}

@test "a new runtime's threads and tasks reach the overview by their labels" {
    start_asleep "$PROGRAM"
    with_toy text --summary "$PID"
    says report.txt '^    .{12}LWP [0-9]+ "debit" in debit \(\) at bank.toy:12'
    says report.txt '^    .{12}2 fibres in receive \(\) at mail.toy:7; mailbox$'
    says report.txt '^    idle .*1 thread of the runtime$'
}

@test "a ustack without the runtime shows all of it from a snapshot" {
    start_asleep "$PROGRAM"
    with_toy ustack --save saved "$PID"
    text "$PID"
    not grep -q 'bank.toy' report.txt
    end_target
    text saved
    text_has_frames_and_tasks
    text_has_deadlock
}

@test "a raw report keeps the runtime's labels, and so does a snapshot" {
    start_asleep "$PROGRAM"
    with_toy ustack -f raw "$PID" >report.raw
    with_toy ustack --save saved "$PID"
    text report.raw
    text_has_frames_and_tasks
    local file
    for file in report.raw saved; do
        ustack -f raw "$file" | sed 's/^=us= + //' | tr '\n' ' ' >words
        grep -q 'runtime=toy title=Toy alias=collector internal=1 idle=1 ' words
        grep -qE 'place=[0-9]+l,toy,3,10:Latch.take,13:lib/latch.toy place=[0-9]+o,toy,12,5:debit' words
    done
}

@test "labels from a file cannot start a line, move the cursor or pass for a thread's header" {
    start_asleep "$PROGRAM"
    with_toy ustack -f raw "$PID" >report.raw
    local noun
    for noun in thread '%23' 'a%0aThread' '%1b[2J'; do
        sed "s/title=Toy/title=T%0a%231 gil=1 lock=%1b[2J%0aTID/; s/noun=fibre/noun=$noun/" report.raw >edited.raw
        text edited.raw
        grep -qxF '    T\x0a#1 thread "debit", holds \x1b[2J\x0aTID' report.txt
        grep -qx 'Tasks: 2, with 1 distinct stack' report.txt
    done
}

@test "the kit marks the innermost frame of a running thread, and no sleeper's" {
    start "$PROGRAM" busy
    wait_until in_state "$PID" SRS
    with_toy dump "$PID"
    end_target
    toy_has 'named("debit") | toy | map([.function, .guessed]) == [["Latch.take", true], ["debit", false]]'
    toy_has 'named("credit") | toy | map(.guessed) == [false, false]'
}

@test "an unknown version and a chain that runs in a circle each get a note" {
    start_asleep "$PROGRAM" 2
    with_toy dump "$PID"
    toy_has 'process.runtime_note == "Toy 2 is not a known version, so only native frames are shown"'
    toy_has '[threads | toy[]] == []'
    start_asleep "$PROGRAM" damaged
    with_toy dump "$PID"
    toy_has 'process.runtime_note | startswith("Toy\u0027s memory is damaged")'
    toy_has '(named("credit") | toy) == [] and (named("debit") | toy | length) == 2'
}

# bats test_tags=no-ustack
@test "lint refuses code outside runtime/ that names a language" {
    cp -r "$ROOT/src" .
    echo '/* Python and Go are examples. */ const char *folder = "/*"; int go_to, node;' >>src/model/stack.c
    echo 'int holds_gil;' >>src/runtime/runtime.c
    "$ROOT/scripts/check-languages" .
    cp src/output/json.c clean.c
    echo 'RUNTIME(lua)' >>src/runtime/table.h
    local line
    for line in 'RUNTIME_PYTHON,' 'RUNTIME_GO,' 'LOCK_GIL,' 'bool holds_gil;' '/**/ puts("Goroutines");' \
        'is("/*", "go");' 'puts("Java lock");' 'int lua_frames;'; do
        cat clean.c - <<<"$line" >src/output/json.c
        run -1 "$ROOT/scripts/check-languages" .
        [[ ${#lines[@]} == 1 && $output == src/output/json.c:*'only src/runtime/ may name'* ]]
    done
}
