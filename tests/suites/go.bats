#!/usr/bin/env bats
# Go's frames and goroutines. `make check-runtimes` repeats this file for:
# conda-forge: go-nocgo=1.18 go-nocgo=1.19 go-nocgo=1.20 go-nocgo=1.21 go-nocgo=1.22 go-nocgo=1.23 go-nocgo=1.24 go-nocgo=1.25 go-nocgo=1.26
# shellcheck disable=SC2016,SC2030,SC2031
# bats file_tags=full

load ../helpers/reports
load ../helpers/go

STRIPPED='-ldflags=-s -w'
GO_MAIN='main.main runtime.main runtime.goexit | outermost'
INTO_C="runtime.asmcgocall runtime.cgocall main._Cfunc_c_outer main.outer $GO_MAIN"
FROM_C='runtime.cgocallback crosscall2 * runtime.asmcgocall runtime.cgocall main._Cfunc_c_outer'

judge() { "$PYTHON" -IS "$ROOT/tests/helpers/goroutines.py" "$@" <report.json; }

is_paused() { ustack --no-runtimes --stop never "$PID" | grep -q 'in syscall.Pause '; }

stops_the_world() { ustack --no-runtimes "$PID" | grep -q 'in runtime.stopTheWorldWithSema '; }

# start_service [BUILD_FLAG]...
start_service() {
    build_go service "$@"
    start ./target
    wait_until is_paused
}

# Every thread is whole without a guess, and every goroutine is as the runtime itself prints it.
service_is_exact() {
    dump "$@"
    judge same "$LOG"
    has_stack "*syscall.Pause $GO_MAIN"
    report_has 'all(threads; .end == "outermost") and all(frames; .guessed | not)'
}

# crosses BUILD_FLAG...: in both directions, from a peek alone.
crosses() {
    build_go mixed "$@"
    start_asleep ./target
    dump --stop never "$PID"
    has_stack "~ * $INTO_C"
    start_asleep ./target call-back
    dump --stop never "$PID"
    has_stack "*syscall.Pause main.goInner *$FROM_C *main.goInner *$FROM_C main.outer $GO_MAIN"
    report_has 'process.tasks[] | select(.id == 1) | .end == "outermost" and
        [.frames[].function | select(test("^main.(goInner|outer|main)$"))] ==
        ["main.goInner", "main.goInner", "main.outer", "main.main"]'
    start_asleep ./target call-back park
    dump --stop never "$PID"
    has_stack "*runtime.mcall runtime.gopark *main.goInner *$FROM_C *main.goInner *$FROM_C main.outer $GO_MAIN"
}

@test "frames, inlined ones and lines are the same with and without symbols" {
    for flag in -ldflags= "$STRIPPED"; do
        build_go plain "$flag"
        start_asleep ./target
        dump "$PID"
        has_stack "*syscall.Pause main.inner main.middle main.outer $GO_MAIN"
        has_lines go/plain/main.go main.middle main.outer
        report_has 'all(frames; .runtime == "go") and
            all(frames | select(.function == "main.middle"); .inlined)'
    done
}

@test "goroutines match the runtime's own dump, and no thread is stopped for them" {
    start_service "$STRIPPED"
    service_is_exact "$PID"
    report_has 'all(threads; .state == "R" or .stopped_us == 0)'
    report_has '(process.tasks[] | select(.id == 1).tid) ==
        (threads | select(any(.frames[]; .function == "main.main")).tid)'
    matches_schema
}

@test "a position-independent program" {
    start_service "$STRIPPED" -buildmode=pie
    service_is_exact "$PID"
}

@test "a position-independent program that lld has linked" {
    need ld.lld
    start_service -buildmode=pie '-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld'
    service_is_exact "$PID"
}

@test "a program without section headers" {
    need_x86_64
    build_go service "$STRIPPED"
    dd if=/dev/zero of=target bs=1 seek=40 count=8 conv=notrunc status=none
    dd if=/dev/zero of=target bs=1 seek=60 count=4 conv=notrunc status=none
    start ./target
    wait_until is_paused
    service_is_exact "$PID"
}

@test "i386" {
    need_i386
    GOARCH=386 start_service "$STRIPPED"
    service_is_exact "$PID"
}

@test "from Go into C, and from C back into Go" {
    crosses -ldflags=
    has_stack '* crosscall2 goInner c_inner c_outer *'
}

@test "the same in a stripped, position-independent program" {
    crosses "$STRIPPED" -buildmode=pie
    report_has 'all(frames | select(.runtime != "go" and (.module | endswith("/target")));
        .function | IN(null, "goInner", "c_inner", "c_outer"))'
}

@test "the same on i386" {
    need_i386
    GOARCH=386 GO_CC=$CC_I386 crosses -ldflags=
}

build_library() {
    GO_OUTPUT=$PWD/one.so build_go library -buildmode=c-shared
    compile go_host -ldl
}

@test "a call from C or Python that waits inside a Go library keeps its callers" {
    build_library
    local inside='*runtime.mcall runtime.gopark *main.awaitReply *runtime.cgocallback crosscall2 Request'
    start_asleep "$PROGRAM" ./one.so
    dump "$PID"
    has_stack "$inside place_order $MAIN"
    report_has "any(process.tasks[]; .tid == $PID and .frames[0].function == \"main.awaitReply\")"
    dump --no-runtimes "$PID"
    has_stack "*runtime.mcall crosscall2 Request place_order $MAIN"
    start_asleep "$PYTHON" -c 'import ctypes; ctypes.CDLL("./one.so").Request()'
    dump "$PID"
    has_stack "$inside *<module> *| outermost"
}

@test "two libraries each have their own goroutines, and their own note" {
    build_library
    cp one.so two.so
    start_asleep "$PROGRAM" ./one.so ./two.so
    ustack --save snapshot "$PID"
    ustack -f raw -o raw "$PID"
    local input name
    for input in "$PID" snapshot raw; do
        dump "$input"
        report_has '[process.tasks[] | select(.frames[0].function == "main.awaitReply")] |
            group_by(.module) | map(length) == [10, 21]'
        text "$input"
        for name in one two; do
            says report.txt "^Goroutines of \".*/$name.so\": $(grep -c "\"module\": *\"[^\"]*/$name.so\"" \
                <(gojq '.processes[].tasks[] | {module}' report.json)), "
        done
    done
    matches_schema
    ustack --save-core core "$PID"
    end_target
    for name in one two; do
        cp "$name.so" whole
        sed -i 's/\*runtime\.g/*runtime.X/g' "$name.so"
        dump core
        report_has "(process.runtime_note | test(\"goroutines are not shown\")) and
            (process.tasks | length > 10 and all(.module | endswith(\"/$name.so\") | not))"
        mv whole "$name.so"
    done
}

# A plugin needs a standard library of its own, which takes long to build.
# bats test_tags=release
@test "a plugin has no goroutines of its own, and gets no note" {
    GO_OUTPUT=$PWD/one.so build_go library -buildmode=plugin
    build_go plugin
    start_asleep ./target ./one.so
    text "$PID"
    says report.txt '^Goroutines: '
    dump "$PID"
    report_has 'process | has("runtime_note") | not'
}

@test "a thread that sleeps on the system stack leads back to its goroutine" {
    need_i386
    for arch in amd64 386; do
        GOARCH=$arch build_go stuck "$STRIPPED"
        GOMAXPROCS=2 GODEBUG=asyncpreemptoff=1 start ./target
        wait_until stops_the_world
        # The thread wakes every 100 microseconds, and must stand still for its heap to be believed.
        kill -STOP "$PID"
        wait_until in_state "$PID" 'T+'
        dump "$PID"
        has_stack "*runtime.stopTheWorldWithSema *runtime.systemstack runtime.stopTheWorld *$GO_MAIN"
        end_target
    done
}

@test "the text puts the deadlocked goroutines first, and equal ones together" {
    start_service
    ustack "$PID" >text
    sed -n '/^Goroutines: /,/^$/p' text >list
    says list '^Goroutines: 1[12][0-9], with [12][0-9] distinct stacks$'
    [[ $(grep -E '^    [0-9]|main\.(transfer|offer) ' list | head -n 6 | awk '{ printf "%s ", $1 }') == '1 main.transfer 1 main.transfer 100 main.offer ' ]]
    grep -A3 '^    100 in chan send: [0-9]' list >senders
    says senders '^        main.produce \(\) at .*/service/main.go:[0-9]+$'
    says senders '^        created by main.startAll \(\) at '
    [[ $(grep '^        created by ' list | tail -n 1) == *' by runtime.'* ]]
    has_waited() { ustack "$PID" | grep -qE '^        the longest has waited [0-9]+s'; }
    wait_until has_waited
    ustack --group "$PID" | grep -c '^    100 in chan send'
    ustack -f folded "$PID" | grep -x 'target;\[goroutine: chan send\];main.produce;main.offer 100'
    ustack -f flamegraph "$PID" | grep -c 'main.offer'
}

@test "goroutines are left out under --no-runtimes, and when threads are picked" {
    start_service
    for option in --no-runtimes --no-lines "--thread=$PID"; do
        dump "$option" "$PID"
        report_has 'process | has("tasks") | not'
    done
}

@test "a snapshot, a raw report and a full core keep the goroutines" {
    start_service "$STRIPPED"
    ustack --save snapshot "$PID"
    ustack -f raw -o raw "$PID"
    ustack --save-core core "$PID"
    end_target
    for file in snapshot raw core; do service_is_exact "$file"; done
    rm target
    dump snapshot
    judge same "$LOG"
}

# has_holders BUILD_FLAG...
has_holders() {
    build_go service "$@"
    start ./target 3 locks
    wait_until is_paused
    ustack --save snapshot "$PID"
    dump snapshot
    judge same "$LOG"
    judge waits "$LOG"
    report_has '(process.tasks | map({key: "\(.id)", value: .frames[-1].function}) | from_entries) as $name |
        def names: map($name["\(.task)"] | ltrimstr("main.")) | sort | join(" ");
        [.findings[] | "\(.kind): \(.causes | names) < \(.waiters | names)"] | sort == [
            "blocked: awaitChange < wantOuter", "blocked: holdByValue < wantValued",
            "blocked: holdGlobal < wantGlobal", "blocked: holdInLoop < wantLooped",
            "blocked: holdInner < wantInner", "blocked: holdToWrite < wantToRead wantToWrite",
            "blocked: transfer < ", "blocked: transfer < ", "blocked: wantBare < ",
            "probable-deadlock: crossLeft crossRight < ", "probable-deadlock: readTwice writeBetween < "]'
}

@test "goroutines name their mutexes and channels, and those who deferred the Unlock" {
    has_holders "$STRIPPED"
    matches_schema
    ustack --save-core core "$PID"
    dump core
    judge waits "$LOG"
}

@test "holders of mutexes on i386" {
    need_i386
    GOARCH=386 has_holders "$STRIPPED"
}

# bats test_tags=release
@test "holders of mutexes without optimisation" {
    has_holders '-gcflags=all=-N -l'
}

@test "a mutex that changes hands is no finding, nor is an idle pool, but a spinning holder is" {
    build_go contended
    start ./target
    for _ in 1 2 3; do
        dump "$PID"
        report_has '.findings == [] and ([process.tasks[].wait | select(.lock == "go-mutex")] | length > 8)'
    done
    end_target
    start ./target spin
    names_spinner() {
        dump "$PID" && report_has '[.findings[].causes[].task] as $causes |
            [process.tasks[] | select(.id | IN($causes[])).frames[-1].function] == ["main.spin"]'
    }
    wait_until names_spinner
}

names_sockets() {
    ustack --save snapshot "$PID" && dump snapshot && report_has --arg asked "$1" --arg other "$2" '
        def socket($name): process.tasks[] | select(any(.frames[]; .function == $name)) | .wait.watched[0];
        ([socket("main.awaitReply") | select(.reads and (.object | endswith(" -> " + $asked))) | .fd] | unique | length == 3) and
        (socket("main.flood") | .writes and .unsent > 0 and (.object | endswith(" -> " + $other))) and
        (socket("main.admit") | .listening and .object == "tcp " + $other)'
}

# has_named_sockets BUILD_FLAG...
has_named_sockets() {
    local asked other
    build_go client "$@"
    start ./target
    read -r _ asked other <"$LOG"
    wait_until names_sockets "$asked" "$other"
    matches_schema
    text snapshot
    says report.txt "^        waiting for a reply from tcp $asked$"
    says report.txt "^        waiting: room in tcp .* -> $other \\(fd [0-9]+\\), .* bytes unsent$"
}

@test "a goroutine's socket is named as a thread's is" {
    has_named_sockets "$STRIPPED"
}

@test "a goroutine's socket on i386" {
    need_i386
    GOARCH=386 has_named_sockets
}

@test "samples count each goroutine once, and say how often it was seen" {
    start_service
    ustack --samples 3 --interval 1ms --save snapshot "$PID"
    ustack snapshot | grep -A6 '^    100 in chan send' >senders
    says senders '^        seen 300 times$'
    dump snapshot
    report_has '[.processes[] | [.tasks[] | select(.state == "chan send")] | length] == [100, 100, 100]'
}

@test "10,000 goroutines make a small snapshot" {
    build_go service
    start ./target 10000
    ustack --save many "$PID"
    dump many
    judge same "$LOG"
    report_has '(process.runtime_note | test("only 128 have their channels")) and
        ([process.tasks[] | select(.state == "chan send").wait.lock_address | values] |
            length == 128 and (unique | length == 1))'
    ustack --no-runtimes --save none-of-many many
    (($(stat -c %s many) - $(stat -c %s none-of-many) < 150000))
}

@test "in a PID namespace, goroutines name their threads by the outer ids" {
    need_namespaces
    build_go service
    start "${UNSHARE[@]}" --pid --fork --kill-child ./target
    PID=$(children_of "$PID")
    wait_until is_paused
    dump "$PID"
    report_has '(process.tasks[] | select(.id == 1).tid) ==
        (threads | select(any(.frames[]; .function == "main.main")).tid)'
}

@test "an unknown version gives one note, and no name from its table" {
    start_service "$STRIPPED"
    ustack --save-core core "$PID"
    end_target
    offset=$(readelf -SW target | sed -n 's/.* \.gopclntab *PROGBITS *[0-9a-f]* \([0-9a-f]*\) .*/\1/p')
    printf '\xee' | dd of=target bs=1 seek=$((16#$offset)) conv=notrunc status=none
    dump core
    report_has '(process.runtime_note | test("unknown version")) and (process | has("tasks") | not) and
        all(frames; .function == null) and all(threads; .frames | length > 0)'
}

@test "a damaged goroutine is counted in a note, and the rest are shown" {
    build_go service
    start ./target 100 damage
    dump "$PID"
    report_has '(process.runtime_note | startswith("1 of its goroutines")) and
        ([process.tasks[] | select(.state == "chan send")] | length == 100)'
}

@test "--no-guess leaves no mark on a busy goroutine, live or from a snapshot" {
    build_go busy "$STRIPPED"
    GOMAXPROCS=2 start nice ./target
    dump --no-guess --samples 10 --interval 1ms "$PID"
    report_has 'all(.processes[].tasks[].frames[]; .guessed | not)'
    has_marks() {
        rm -f saved
        ustack --samples 10 --interval 1ms --save saved "$PID" && dump saved &&
            report_has 'any(.processes[].tasks[].frames[]; .guessed)'
    }
    wait_until has_marks
    end_target
    local count
    count=$(jq '[.processes[].tasks[]] | length' report.json)
    dump --no-guess saved
    report_has "[.processes[].tasks[]] | length == $count and all(.[].frames[]; .guessed | not)"
}

@test "busy goroutines give no unmarked false stack in many dumps" {
    build_go busy "$STRIPPED"
    GOMAXPROCS=2 start nice ./target
    DUMP_SECONDS=600 ustack --samples "$TEARING_DUMPS" --interval 1ms --timeout 10m -f json "$PID" >report.json
    end_target
    judge untorn >counts
    read -r dumps threads goroutines <counts
    ((dumps == TEARING_DUMPS && threads > dumps / 10 && goroutines > dumps / 100)) || fail "$(<counts)"
}

@test "a goroutine's wait is not lengthened by the offset of its time namespace" {
    need_namespaces
    build_go service
    start "${UNSHARE[@]}" --time --monotonic -20 --fork --kill-child ./target
    PID=$(pgrep -P "$PID")
    wait_until is_paused
    dump "$PID"
    report_has '[process.tasks[].waited_ms // 0] | length > 0 and max < 20000'
}
