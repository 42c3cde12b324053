#!/usr/bin/env bats
# --samples, and the formats that count stacks.
# shellcheck disable=SC2016,SC2034

load ../helpers/reports

start_busy() {
    compile locks
    start "$PROGRAM" busy 2
    wait_until in_state "$PID" 'SSSR.'
}

# note_of NAME: the notes under the stacks of that thread.
note_of() { sed -n "/^Thread .*\"$1\"):/,/^$/p" report.txt | grep '^    '; }

@test "samples tell threads that never moved from those that ran" {
    start_busy
    text --samples 10 --interval 20ms "$PID"
    says report.txt '^Sampled 10 times in '
    says "$(note_of idle)" 'never moved in 10 samples; the thread used no CPU'
    says "$(note_of spinner)" 'here in [0-9]+ of 10 samples; the thread used [0-9.]+ ms of CPU'
    says "$(note_of ticker)" 'here in [0-9]+ of 10 samples'
    [ "$(count_lines '^Thread .*"idle"')" = 2 ]
    text --samples 10 --interval 5ms --group "$PID"
    says report.txt '^2 threads, seen 20 times:'
    says report.txt '^    2 of 2 never moved'
}

# bats test_tags=full
@test "without perf, a thread that works in bursts is stopped, once its naps are known to be safe" {
    without_perf
    start_busy
    dump --samples 20 --interval 20ms "$PID"
    report_has '[threads | select(.name == "ticker" and .stopped_us > 0)] | length >= 12'
    report_has 'all(threads | select(.name == "idle"); .stopped_us == 0)'
    dump --samples 40 --interval 2ms --state R "$PID"
    report_has 'all(threads; .state == "R")'
}

@test "our own stops do not count as movement" {
    compile locks
    start_asleep "$PROGRAM" idle 2
    dump --samples 4 --interval 20ms --stop each "$PID"
    report_has 'all(threads; .never_moved and .stopped_us > 0)'
}

@test "a stop that costs a sleeper much CPU is no movement either" {
    chrt -f 1 true || skip "needs the right to real-time priority"
    # The kernel goes through all of the descriptors each time that it resumes the call.
    start_asleep prlimit --nofile=10100 chrt -f 1 "$PYTHON" -IS -c 'import os, select
poller, (reader, _) = select.poll(), os.pipe()
for _ in range(10000): poller.register(os.dup(reader), select.POLLIN)
print("ready", flush=True)
poller.poll()'
    # A sample that was late would find the thread still on its way back into the call.
    dump --no-lines --samples 2 --interval 300ms --stop each "$PID"
    report_has 'all(threads; .never_moved and .stopped_us > 0)'
}

@test "a sleeper that has had no CPU since our stop is not called running" {
    chrt -f 1 true || skip "needs the right to real-time priority"
    compile locks
    start_asleep taskset -c 0 "$PROGRAM" idle 2
    RUNNER=(taskset -c 0 chrt -f 1)
    dump --samples 20 --interval 1us --stop each "$PID"
    report_has '[threads | select(.stopped_us > 0 and .wait != null)] | length == 60'
    report_has 'all(threads; .state == "S" and (.missed_running | not))'
}

@test "JSON has one entry for each sample, each with every thread" {
    start_busy
    dump --samples 6 --interval 20ms "$PID"
    matches_schema
    report_has '[.processes[].sample] == [range(6)] and all(.processes[]; .threads | length == 5)'
    report_has '[.processes[].time] | . == unique'
    report_has '[threads | select(.name == "spinner").cpu_ns] | . == sort and .[0] < .[5]'
    report_has '[threads | select(.never_moved).name] | unique == ["idle", "locks"]'
}

@test "saved samples decode to the same counts, and a deadlock is reported once" {
    compile locks
    start_asleep "$PROGRAM" cycle 3
    ustack --samples 5 --interval 5ms --save saved "$PID"
    ustack --samples 5 --interval 5ms -f folded "$PID" >live
    ustack -f folded saved | diff live -
    says live '^locks;idle;.*;idle;wait_for_work;.* 15$'
    text saved
    [ "$(count_lines '^Deadlock')" = 1 ]
    [ "$(count_lines 'never moved in 5 samples')" = 8 ]
}

@test "a saved file grows with distinct stacks, not with samples" {
    compile locks
    start_asleep "$PROGRAM" idle 20
    ustack --samples 2 --interval 1ms --save few "$PID"
    ustack --samples 100 --interval 1ms --save many "$PID"
    (($(stat -c %s many) < $(stat -c %s few) + 2000))
}

# The stacks' bytes alone would add over 10 MiB. tests/unit/samples.c bounds the smaller parts.
# bats test_tags=full,unsanitized
@test "ten times the samples of busy threads take little more memory" {
    compile restless_threads
    start "$PROGRAM"
    local count
    for count in 100 1000; do
        RUNNER=(/usr/bin/time -f %M -o "peak.$count")
        DUMP_SECONDS=120 ustack --no-lines --samples $count --interval 1ms -f folded "$PID" >stacks.folded
        [ "$(awk '{ sum += $NF } END { print sum }' stacks.folded)" = $((5 * count)) ]
    done
    (($(<peak.1000) - $(<peak.100) < 3072)) || fail "$(<peak.100) KiB grew to $(<peak.1000) KiB"
}

@test "a profile counts every stop, and keeps the arguments and the saved bytes of its stacks" {
    compile arguments -O0
    start_asleep "$PROGRAM"
    text --args --stop each "$PID"
    grep '^#' report.txt >once
    text --args --stop each --samples 6 --interval 1ms --stats "$PID" 2>stats
    grep '^#' report.txt | diff once -
    says stats '^threads stopped: 6 of 6$'
    ustack --args --stop each --samples 3 --interval 1ms --save saved "$PID"
    text --args saved
    grep '^#' report.txt | diff once -
}

@test "Ctrl-C prints what was gathered" {
    compile locks
    start_asleep "$PROGRAM" idle 1
    env --default-signal "$USTACK" -f json --samples 100000 --interval 10ms "$PID" >report.json &
    local sampler=$!
    wait_until has_taken_samples "$sampler"
    kill -INT "$sampler"
    wait "$sampler"
    report_has '.processes | length > 1 and length < 200 and all(.threads | length == 2)'
}

# halt_between_samples PID: stops that ustack, and lets it go on if it was in a sample.
halt_between_samples() {
    kill -STOP "$1"
    wait_until in_state "$1" 'T+'
    ustack --no-lines -t "$1" "$1" | grep -q 'stopped by a signal in .*nanosleep' && return
    kill -CONT "$1"
    false
}

has_read_since() { [[ $(grep ^syscr "/proc/$1/io") != "$2" ]]; }

@test "a target that execs or ends between samples keeps its earlier stacks" {
    ((EUID == 0)) || [[ ! -e /proc/sys/kernel/yama ]] || skip "needs root under Yama"
    compile locks
    mkfifo go
    start_asleep bash -c 'echo ready; read -r <>go; exec "$0" idle 1' "$PROGRAM"
    target=$PID
    spawn "$USTACK" -f json -o report.json --samples 10000 --interval 50ms "$target"
    wait_until halt_between_samples "$PID"
    echo >go
    wait_until in_state "$target" SS
    reads=$(grep ^syscr "/proc/$PID/io")
    kill -CONT "$PID"
    wait_until has_read_since "$PID" "$reads"
    wait_until halt_between_samples "$PID"
    PID=$target end_target
    kill -CONT "$PID"
    wait "$PID"
    matches_schema
    report_has 'any(.processes[]; .name == "bash" and any(.threads[].frames[]; .function == "read_builtin"))'
    report_has 'any(frames; .function == "wait_for_work")'
    report_has '[.processes[].sample] | . == unique'
}

@test "folded counts add up to threads times samples" {
    start_busy
    ustack --samples 8 --interval 5ms -f folded "$PID" >stacks.folded
    [ "$(awk '{ sum += $NF } END { print sum }' stacks.folded)" = 40 ]
    says stacks.folded '^locks;locks;_start;.*;main;.* 8$'
    [ -z "$(sed 's/ [0-9]*$//' stacks.folded | sort | uniq -d)" ]
    ustack --samples 8 --interval 5ms -f folded --no-thread-names "$PID" >stacks.folded
    says stacks.folded '^locks;_start;.*;main;.* 8$'
}

@test "the flame graph's boxes are the folded stacks that are not idle" {
    start_busy
    ustack --samples 8 --interval 5ms --save saved "$PID"
    ustack -f folded saved >stacks.folded
    says stacks.folded ';spinner'
    says stacks.folded '^locks;idle;.* 16$'
    ustack -f flamegraph saved >graph.svg
    grep -vE '^locks;(idle|locks);' stacks.folded | sort >busy.folded
    "$PYTHON" "$ROOT/tests/helpers/unfold_svg.py" graph.svg | sort | diff busy.folded -
    says graph.svg '>Idle stacks are folded away: 24 of 40 samples \(60%\) only waited for work'
    not grep -E 'href|src=|url\(' graph.svg
}

# bats test_tags=full
@test "the flame graph zooms and shows details in a browser" {
    need chromium
    compile locks
    start_asleep "$PROGRAM" idle 3
    ustack -f flamegraph "$PID" | sed '$d' >graph.svg
    cat >>graph.svg <<'SCRIPT'
<script>
const find = name => [...boxes.children].find(box => whole(box) === name);
for (const type of ['mouseover', 'click'])
  find('main').querySelector('rect').dispatchEvent(new MouseEvent(type, {bubbles: true}));
details.textContent += ['', find('main').getAttribute('width'), find('idle').style.display].join('|');
</script></svg>
SCRIPT
    HOME=$PWD timeout 60 chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile \
        --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
        --dump-dom "file://$PWD/graph.svg" >page 2>browser.log 3>&-
    says page '>main</text>'
    says page '>Every stack is idle, so all are drawn'
    says page '>main \(1 sample, 25.00%\), 0 running\|100%\|none<'
}
