#!/usr/bin/env bats
# --format pprof. The tests that are tagged "full" read it with Go's own pprof.
# shellcheck disable=SC2016

load ../helpers/reports

SAMPLES=$ROOT/tests/data/samples

pprof() { HOME=$PWD GOCACHE=$ROOT/.cache/go-build GOTOOLCHAIN=local peer go tool pprof "$@" profile; }

# totals: adds up the counts of equal lines of folded stacks.
totals() { awk '{ count = $NF; sub(/ [0-9]+$/, ""); sum[$0] += count } END { for (line in sum) print line, sum[line] }' | sort; }

# as_folded [OPTION]...: the profile's stacks, without their labels, as -f folded would have them.
as_folded() {
    pprof -traces "$@" | awk '
        /^-----------\+/ { if (count) print stack, count; count = 0; stack = ""; begun = 1; next }
        !begun || /^ *[a-z]+:  / { next }
        { if (stack == "") count = $1 + 0; name = substr($0, 14); sub(/ \(inline\)$/, "", name)
          stack = name (stack == "" ? "" : ";") stack }' | totals
}

# agrees_with_folded ARGUMENT...
agrees_with_folded() {
    ustack -f pprof "$@" >profile
    ustack -f folded "$@" | cut -d';' -f3- | totals >expected
    [[ -s expected ]]
    as_folded | diff expected -
}

# raw_report THREAD_RECORD SYMBOL...: a process whose code at 0x1000, 0x1001... has these names.
raw_report() {
    local address=$((0x1000)) name
    printf '=us= %s\n' 'begin 1' 'process 812 name=ledger' 'code 1000 end=2000'
    for name in "${@:2}"; do printf '=us= symbol %x name=%s\n' $((address++)) "$name"; done
    printf '=us= %s\n' "thread 815 $1" end
}

@test "a profile is gzip, holds the names, and goes to a file or a pipe but not to a terminal" {
    compile inlined
    start_asleep "$PROGRAM"
    ustack -f pprof "$PID" | gzip -dc >unpacked
    grep -aq 'inner.*inlined\.c' <(tr '\n' ' ' <unpacked)
    local option
    for option in '' --output=- --output=/dev/tty; do
        run -1 "$PYTHON" "$ROOT/tests/helpers/on_terminal.py" open 0 "$USTACK" -f pprof ${option:+"$option"} "$PID"
        [[ $output == $'ustack: will not write a pprof profile to a terminal; name a file with -o\r' ]]
    done
    "$PYTHON" "$ROOT/tests/helpers/on_terminal.py" open 0 "$USTACK" -f pprof -o profile "$PID"
    gzip -t <profile
}

@test "--after never mixes a profile into its command's messages" {
    run -2 ustack -f pprof --after 0 -- true
    says "$output" 'needs -o'
    run -2 ustack -f pprof --summary 1
    mkfifo go
    spawn sh -c 'exec "$0" -f pprof -o absent/profile --after 0 -- cat go 2>&1' "$USTACK"
    wait_until grep -qE '^[^ ]+;.* 1$' "$LOG"
    not grep -aP '[^\x20-\x7e]' "$LOG"
}

# bats test_tags=full
@test "a dump has functions, files, lines, inlined frames, mappings and labels" {
    need go
    compile inlined
    start_asleep "$PROGRAM"
    ustack -f pprof -o profile "$PID"
    pprof -raw >raw 2>errors
    [[ ! -s errors ]]
    local name id
    for name in inner middle outer; do
        says raw " $name .*/inlined.c:$(grep -n "in $name \*/" "$TARGETS/inlined.c" | cut -d: -f1)[ :]"
    done
    pprof -traces >traces
    says "$(xargs <traces)" 'inner \(inline\) middle \(inline\) outer main '
    id=$(readelf -n "$PROGRAM" | sed -n 's/.*Build ID: //p')
    says raw "^1: 0x$(head -c 12 "/proc/$PID/maps")/0x[0-9a-f]+/0x0 $PROGRAM $id "
    says raw '^2: .*/libc.so.6 [0-9a-f]{40} '
    says raw 'process:\[inlined\] state:\[S\] thread:\[inlined\]'
    says raw "pid:\[$PID\] tid:\[$PID\]"
    # The address is that of the call, so it gives the line of the call.
    local address base
    address=$(awk '$4 == "inner" { print $2 }' raw) base=0x$(head -c 12 "/proc/$PID/maps")
    [[ $(eu-addr2line -e "$PROGRAM" "$(printf %#x $((address - base)))") == *inlined.c:7* ]]
    ustack -f pprof --no-thread-names -o profile "$PID"
    pprof -raw >raw
    not grep thread: raw
}

# bats test_tags=full
@test "samples have the counts of the folded stacks, live and from a snapshot or a raw report" {
    need go
    compile locks
    start "$PROGRAM" busy 2
    wait_until in_state "$PID" 'SSSR.'
    ustack --samples 8 --interval 5ms -f pprof -o profile "$PID"
    [[ $(as_folded | awk '{ sum += $NF } END { print sum }') == 40 ]]
    as_folded -tagfocus=thread=idle >idle
    says idle ';idle;wait_for_work;.* 16$'
    [[ $(wc -l <idle) == 1 && ! $(as_folded -sample_index=running -tagfocus=thread=idle) ]]
    [[ $(as_folded -sample_index=running -tagfocus=thread=spinner | awk '{ sum += $NF } END { print sum }') == 8 ]]
    ustack --samples 8 --interval 5ms --save saved "$PID"
    end_target
    ustack -f raw -o saved.raw saved
    agrees_with_folded saved
    agrees_with_folded saved.raw
    agrees_with_folded --max-frames 2 saved
}

# bats test_tags=full
@test "a sample stands for the mean time between samples" {
    need go
    printf '=us= %s\n' 'begin 1' 'host 1000000000 1010000000 1040000000 time=1000000000' 'process 812' \
        'thread 815 1000 state=S seen=0,3,0,5' end >report.raw
    ustack -f pprof -o profile report.raw
    pprof -raw >raw
    says raw '^Period: 20000000$'
    says raw '^samples/count\[dflt\] running/count wall/nanoseconds$'
    says raw '^ +3 +0 +60000000: '
    says "$(pprof -top)" '^Duration: 60ms'
}

# bats test_tags=full
@test "a core, kernel stacks and signal frames" {
    need go
    agrees_with_folded --sysroot "$ROOT/tests/data/recorded" "$SAMPLES/release-1.1-mini.core.xz"
    says expected ';raise_signal;\[signal handler called\];on_signal;wait_here 1$'
    agrees_with_folded -k "$SAMPLES/release-1.1-waits.snapshot"
}

# bats test_tags=full
@test "a runtime's frames and tasks, with a task that is on a thread counted once" {
    need go
    ustack -f pprof -o profile "$SAMPLES/release-1.1-runtimes.snapshot.xz"
    pprof -raw >raw
    says raw ' 0x0 (M=[0-9]+ )?transfer .*deadlock.py:24[ :]'
    says raw 'thread:\[MainThread\]'
    says "$(as_folded -tagfocus=task=goroutine)" 'main.receiver.* 3$'
    printf '=us= %s\n' 'begin 1' 'process 812 groups=1' 'thread 815 1000' \
        'tasks 3 1000 runtime=go task=1,0,815,0,0,0 task=2,0,0,0,0,0 task=3,0,0,0,0,0' end >report.raw
    ustack -f pprof -o profile report.raw
    [[ $(as_folded -tagfocus=task=goroutine) == *' 2' && $(as_folded) == *' 3' ]]
    ustack -f pprof --brief -o profile "$SAMPLES/release-1.1-runtimes.snapshot.xz"
    as_folded >brief
    says brief 'transfer'
    not grep runtime.bgsweep brief
}

# bats test_tags=full
@test "guessed frames stay marked in every view, and names stay text" {
    need go
    raw_report '1000 1002:? 1003:? name=a%1b[2J%0ab' '<module>%1b%ff' guess 'shop::Cart::add(int)' >report.raw
    ustack -f pprof -o profile report.raw
    local view
    for view in -top -traces -dot; do
        pprof $view | sed 's/\\n/::/g' >shown
        grep -qF 'guess (?)' shown
        grep -qF '(?) shop::Cart::add(int)' shown
        not grep -aP '[\x1b\xff]' shown
    done
    pprof -traces >shown
    grep -qF '<module>\x1b\xff' shown
    grep -qF 'a\x1b[2J\x0ab' shown
    says shown '\[incomplete\]'
}
