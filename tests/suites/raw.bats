#!/usr/bin/env bats
# --format raw, and reading it back after people and logs have handled it.

load ../helpers/saved

# Leaves the report in ./raw and the live frames in ./live.
make_report() {
    start_copy "$@"
    frames "$PID" >live
    ustack --format=raw "$PID" >raw
    end_target
}

# reads_back: its input must decode to the live frames.
reads_back() {
    cat >variant
    frames variant >decoded
    diff live decoded
}

@test "a raw report reads back to the same frames, and is written again unchanged" {
    make_report chain_threads
    says live ' middle .* at '
    reads_back <raw
    frames - <raw | diff live -
    ustack -f raw raw | diff raw -
}

@test "signal frames and guesses survive" {
    compile shapes
    start_asleep "$PROGRAM" signal
    frames "$PID" >live
    says live 'signal handler called'
    ustack -f raw "$PID" | reads_back
    make_report chain -g0 -fno-asynchronous-unwind-tables -fomit-frame-pointer
    reads_back <raw
    sed 's/:t\b/:h?/g' raw >guessed
    frames guessed >decoded
    says decoded '\(\?\)'
}

# bats test_tags=full
@test "a 32-bit process keeps the name of its frame in the vDSO" {
    need_i386
    CC=$CC_I386 make_report chain
    says live __kernel_vsyscall
    reads_back <raw
    not grep Missing whole-report
}

@test "JIT names survive" {
    need_x86_64
    compile jit
    start_asleep "$PROGRAM"
    remove_later "/tmp/perf-$PID.map"
    grep -v ready "$LOG" >"/tmp/perf-$PID.map"
    frames "$PID" >live
    says live "$(awk '{print $3}' "/tmp/perf-$PID.map")"
    ustack --format=raw "$PID" >raw
    ustack --save saved "$PID"
    end_target
    rm "/tmp/perf-$PID.map"
    reads_back <raw
    reads_back <saved
}

@test "the arguments, which it leaves out, are null in JSON" {
    dump "$ROOT/tests/data/samples/format-1.raw"
    report_has 'process.cmdline == null'
}

@test "it is short ASCII lines without arguments or memory, even when made from a snapshot" {
    compile chain
    start_asleep env PASSWORD=hunter2 "$PROGRAM" --password=hunter2
    ustack --save saved "$PID"
    grep -q hunter2 saved
    { ustack --format=raw "$PID" && ustack --format=raw saved; } >raw
    not grep -E 'hunter2|68756e74|746e7568' raw
    not env LC_ALL=C grep -vE '^=us= [ -~]{1,73}$' raw
}

@test "it reads the same after handling" {
    make_report chain_threads
    sed 's/$/\r/' raw | reads_back
    tr '\n' '\r' <raw | reads_back
    { printf '\xef\xbb\xbf' && cat raw; } | reads_back
    local encoding
    for encoding in UTF-16 UTF-16LE UTF-16BE; do
        sed 's/$/\r/' raw | iconv -t $encoding | reads_back
    done
    sed 's/$/ \t /' raw | reads_back
    sed 's/ /\t /g' raw | reads_back
    sed 's/ /\xc2\xa0/g' raw | reads_back
    sed G raw | reads_back
    head -c -1 raw | reads_back
    sed -E '/path=|\//!s/\b[0-9a-f]{4,}\b/\U&/g' raw | reads_back
    { echo 'Hello, each =us= line is from the box:' && cat raw && echo 'Regards'; } | reads_back
    sed 's/^/Dec 25 05:31:10 db1 ustack[812]: /' raw | reads_back
    sed 's/^/> > /' raw | reads_back
    sed 's/.*/\x1b[32m&\x1b[0m/' raw | reads_back
    sed 'a [  12.5] eth0: link is up' raw | reads_back
}

@test "another tracer needs only addresses, bases and paths" {
    local flags
    for flags in -pie -no-pie; do
        start_copy chain $flags
        dump "$PID"
        jq '[.processes[].threads[].frames[] | [.pc, .function, .line, .offset]]' report.json >live
        {
            printf '=us= begin 1\n=us= process 7\n'
            awk '$3 == "00000000" && $6 ~ /^\// { sub(/-.*/, "", $1); print "=us= module", $1, "path=" $6 }' \
                "/proc/$PID/maps" | tac
            jq -r '"=us= thread 7 " + ([.processes[].threads[].frames[] | select(.inlined | not).pc] |
                join(" "))' report.json
            echo '=us= end'
        } >minimal
        end_target
        dump minimal
        jq '[.processes[].threads[].frames[] | [.pc, .function, .line, .offset]]' report.json | diff live -
        report_has 'all(frames; .method == "recorded") and threads.end == "unrecorded"'
    done
}

@test "the example in the documentation is valid" {
    grep '^=us=' "$ROOT/docs/formats.md" | dump -
    report_has '[frames | select(.inlined | not).module] | .[1:] == ["/srv/ledger", "/srv/ledger"]'
}

@test "a binary that has changed is not used" {
    make_report chain -Wl,--build-id=none
    reads_back <raw
    LC_ALL=C sed -i 's/middle/muddle/g' bin/chain
    dump raw
    never_names 'm[iu]ddle'
}

@test "samples survive" {
    start_copy chain
    ustack --samples 3 --interval 5ms -f raw "$PID" >sampled
    says "$(ustack sampled)" 'never moved in 3 samples'
}

@test "a log may hold several reports" {
    make_report chain
    cat raw raw | dump -
    [[ $(grep -c 'inner middle outer main' stacks) == 2 ]]
}

@test "a lost line or a cut costs one thread, and is reported" {
    make_report chain_threads
    local last
    last=$(($(wc -l <raw) - 1))
    sed "${last}d" raw >lost
    STATUS=1 dump lost
    says errors 'lost: .*line [0-9]+ .*number of frames'
    report_has '(.complete | not) and process.status == "partial" and ([threads] | length == 1)'
    head -n $last raw | head -c -6 >short
    STATUS=1 dump short
    report_has 'process.status == "partial" and ([threads] | length == 1)'
    head -n $last raw >short
    STATUS=1 dump short
    says errors truncated
    report_has '[threads] | length == 2'
}

@test "a bad line is named, and a newer format is refused" {
    local case
    for case in 'module 10 path=/a b:stray word' 'module 10:no path' 'module xyz path=/a:bad hex' \
        'module 10 id=abc path=/a:bad build-id' 'module 10 path=%zz:escape' 'thread 1 12g:bad frame' \
        'thread 1 11112222333344445:bad frame' 'thread 1 frames=9999999:limit' 'thraed 1:unknown'; do
        printf '=us= %s\n' 'begin 1' 'process 1' "${case%%:*}" 'thread 2 10' end >bad
        STATUS=1 dump bad
        says errors "line 3 .*${case#*:}"
        report_has '[threads.tid] == [2]'
    done
    printf '=us= %s\n' 'begin 2' 'process 1' end >newer
    run -1 ustack newer
    says "$output" 'format 2.*newer ustack'
}
