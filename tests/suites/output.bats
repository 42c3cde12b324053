#!/usr/bin/env bats
# The rules of each format, also for names that try to break them.
# shellcheck disable=SC2016

load ../helpers/reports

start_idle() {
    compile locks
    start_asleep "$PROGRAM" idle 2
}

start_odd() {
    compile odd_names -g0
    local copy=$'odd\n#1 <i>\e[1m'
    cp "$PROGRAM" "$copy"
    start_asleep "./$copy" $'\nThread 1 (LWP 1):' $'\nTID 1:\xff'
}

@test "text has a process line, threads from the highest down, and gdb's frames" {
    start_idle
    text "$PID"
    [[ $(head -n 1 report.txt) == "Process $PID \"locks\" ("*"): $PROGRAM idle 2" ]]
    [ "$(grep ^Thread report.txt | cut -d' ' -f2 | xargs)" = "3 2 1" ]
    says report.txt "^Thread 1 \(LWP $PID \"locks\"\):$"
    says report.txt '^#[0-9]  0x[0-9a-f]{8,16} in wait_for_work \(\) at .*locks.c:[0-9]+$'
    says report.txt "^#[0-9]  0x[0-9a-f]+ in _start \(\) from $PROGRAM$"
}

# bats test_tags=full
@test "i386 addresses have eight digits" {
    need_i386
    CC=$CC_I386 compile locks
    start_asleep "$PROGRAM" idle 1
    text "$PID"
    [ "$(count_lines '^#[0-9]+ +0x[0-9a-f]{8} in ')" = "$(count_lines '^#')" ]
    says report.txt '^Process .* \(i386\)'
}

@test "a filter changes no thread's number, and --no-thread-names puts the LWP last" {
    start_idle
    text --thread idle --no-thread-names "$PID"
    [ "$(grep ^Thread report.txt | sed 's/LWP [0-9]*/LWP/' | xargs)" = "Thread 3 (LWP): Thread 2 (LWP):" ]
}

@test "--max-frames keeps both ends and says what is left out" {
    start_idle
    dump --thread "$PID" "$PID"
    local last
    last=$(jq '.processes[0].threads[0].frames | length - 1' report.json)
    text --thread "$PID" --max-frames 2 "$PID"
    [ "$(grep -o '^#[0-9]*' report.txt | xargs)" = "#0 #$last" ]
    says report.txt "^    frames 1 to $((last - 1)) are omitted"
    dump --thread "$PID" --max-frames 2 "$PID"
    matches_schema
    report_has "threads.omitted == {from: 1, count: ($last - 1)}"
}

@test "unnamed frames bring a closing list of their modules" {
    need readelf
    compile locks
    strip -o stripped "$PROGRAM"
    start_asleep ./stripped idle 1
    text "$PID"
    local id base
    id=$(readelf -n stripped | sed -n 's/.*Build ID: //p')
    base=$(grep -m1 stripped "/proc/$PID/maps" | sed 's/^0*//; s/-.*//')
    says "$(sed -n '/^Modules with unnamed frames:$/,$p' report.txt)" \
        "^    $PWD/stripped, build-id $id, loaded at 0x$base$"
}

@test "guessed frames and signal frames keep the rules" {
    compile locks -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables
    start_asleep "$PROGRAM" idle 1
    text --thread idle "$PID"
    says report.txt '^#[0-9]  0x[0-9a-f]+ in [a-z_]+ \(\?\) (from|at) '
    says report.txt '^    frames marked \(\?\) were found by searching the stack$'
    says "$(ustack -f folded "$PID")" '^locks;idle;.* \(\?\);'
    start_asleep "$PROGRAM" handler
    text "$PID"
    says report.txt '^#[0-9]  <signal handler called>$'
    dump "$PID"
    matches_schema
}

@test "a missing file gets a line that says what to fetch" {
    compile locks -Wl,--build-id=0x0123456789abcdef
    cp "$PROGRAM" gone
    start_asleep ./gone idle 1
    ustack --save saved "$PID"
    kill "$PID"
    rm gone
    text saved
    says report.txt "^Missing: $PWD/gone \(build-id 0123456789abcdef\): fetch it"
}

@test "colour adds escape codes and nothing else" {
    compile locks
    start_asleep "$PROGRAM" cycle
    ustack --save saved "$PID"
    text saved
    ustack --color always saved >colored
    not cmp -s colored report.txt
    sed $'s/\e\\[[0-9;]*m//g' colored | diff report.txt -
}

survey() {
    start_asleep "$PROGRAM" idle 1
    text --all
    dump --all
}

@test "a survey opens with the host and ends with counts" {
    compile locks
    in_namespace survey
    says "$(head -n 1 report.txt)" "^Host $(uname -n), kernel .*, time 20.*Z, load [0-9]"
    says "$(tail -n 1 report.txt)" \
        "^End of report: $(count_lines ^Process) processes, [1-9] whole, 0 partial, 0 denied, 0 exited"
    says report.txt '^    parent 1$'
    matches_schema
}

@test "a process that cannot be dumped leaves no text, and JSON that is not complete" {
    local absent
    absent=$(</proc/sys/kernel/pid_max)
    run -1 --separate-stderr ustack "$absent"
    [ -z "$output" ]
    start_idle
    STATUS=1 dump "$PID" "$absent"
    matches_schema
    report_has '.complete == false and process.status == "ok"'
}

@test "JSON and text show the same frames, and addr2line takes the offsets" {
    need addr2line
    start_idle
    text --thread "$PID" "$PID"
    dump --thread "$PID" "$PID"
    matches_schema
    report_has '.complete and .format == 1'
    diff <(sed -En 's/^#[0-9]+ +0x0*([0-9a-f]+) in ([^ ]+) .*/0x\1 \2/p' report.txt) \
        <(jq -r '.processes[].threads[].frames[] | "\(.pc) \(.function // "??")"' report.json)
    local offset
    offset=$(jq -r '.processes[].threads[].frames[] | select(.function == "main").offset' report.json)
    says "$(addr2line -fie "$PROGRAM" "$(printf %x $((offset - 1)))")" '^main$'
}

# bats test_tags=no-ustack
@test "the schema is valid, and lists every status, method and end that the program has" {
    "$PYTHON" -c 'import json, sys, jsonschema
jsonschema.Draft202012Validator.check_schema(json.load(sys.stdin))' <"$ROOT/docs/report.schema.json"
    local word
    for word in $(sed -En 's/.*\[(METHOD|END)_[A-Z_]+\] *= *\{?"([a-z-]+)".*/\2/p' "$ROOT/src/model/stack.c") \
        $(sed -n '/process_status_name/,/^}/p' "$ROOT/src/model/snapshot.c" | grep -o '"[a-z]*"' | tr -d '"'); do
        says "$ROOT/docs/report.schema.json" "\"$word\""
    done
    [ -n "$word" ]
}

@test "odd names cannot start a line or reach the terminal" {
    start_odd
    local options
    for options in --color=never --group --samples=2; do
        text "$options" "$PID"
        iconv -f UTF-8 -t UTF-8 report.txt >/dev/null
        not grep -F -e $'\xc2\x9b' -e $'\xe2\x80\xae' report.txt
    done
    [ "$(count_lines ^Thread)" = 9 ]
    grep -F '"a\x0a#0  0x1 in b"):' report.txt
    grep -F 'zé' report.txt
}

@test "odd names survive JSON" {
    start_odd
    dump --group "$PID"
    matches_schema
    report_has '[threads.name][1:] == ["a\n#0  0x1 in b", "\nThread 9 (x):", "\u001b[2J\r\u0007",
        "</text><script>", "a;b 12", "\"\\&]]>", "\ufffd\ufffd\u009b", "\u202ez\u00e9\u202c"]'
    report_has 'process.cmdline[2] == "\nTID 1:\ufffd"'
}

@test "odd names stay text in folded stacks and in the flame graph" {
    start_odd
    ustack -f folded "$PID" >stacks.folded
    [ "$(wc -l <stacks.folded)" = 9 ]
    [ "$(count_lines '^[^[:cntrl:]]* 1$' stacks.folded)" = 9 ]
    says stacks.folded ";a:b_12;.*;run;<b onload='x'>&amp:y_7;"
    ustack -f flamegraph "$PID" >graph.svg
    "$PYTHON" "$ROOT/tests/helpers/unfold_svg.py" graph.svg | sort | diff <(sort stacks.folded) -
}

@test "every format reports a full disk" {
    start_idle
    local format
    for format in gdb json folded flamegraph; do
        run -1 bash -c '"$USTACK" -f "$0" "$PID" >/dev/full' $format
        says "$output" 'No space left'
    done
}
