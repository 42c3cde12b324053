# shellcheck shell=bash disable=SC2016,SC2154
# The checks that every test machine goes through. A test file sets MACHINE, the kernel and the build
# of ustack, and ARCH, that of the programs it is tried on. UNWINDERS lists those that suit the pair.

# shellcheck source=../helpers/common.bash
source "$BATS_TEST_DIRNAME/../helpers/common.bash"
# shellcheck source=paths.bash
source "$BATS_TEST_DIRNAME/paths.bash"
export CROSS

TOOL=/$MACHINE/ustack
SYSROOT=$CROSS/$ARCH/root
LIBC_DEBUG=$CACHE/$ARCH/debug/usr/lib/debug

setup_file() { "$BATS_TEST_DIRNAME/guest" boot "$MACHINE" "$BATS_FILE_TMPDIR" "$SYSROOT"; }
teardown_file() { "$BATS_TEST_DIRNAME/guest" halt "$BATS_FILE_TMPDIR"; }

teardown() {
    [[ ! ${PID:-} ]] || guest kill -KILL "$PID"
}

guest() { "$BATS_TEST_DIRNAME/guest" run "$BATS_FILE_TMPDIR" "$@"; }

# guest_start PROGRAM [ARGUMENT...]: sets $PID.
guest_start() { PID=$(guest start "/$ARCH/$*"); }

# fetch FILE: moves it from the machine to the test's folder.
fetch() { guest "gzip -1 <$1 && rm $1" | gunzip >"$1"; }

# judge [--guesses] <REPORT
judge() { "$BATS_TEST_DIRNAME/stacks.py" "$ARCH" "$@"; }

# holds FILE JQ-CONDITION, in which thread("NAME") is that thread.
holds() {
    json_holds "$1" 'def thread($name): first(.processes[].threads[] | select(.name == $name)); '"$2" ||
        fail "not true: $2 of" "$(jq -c '.processes[].threads[] |
            [.name, .state, .end, .stopped_us, .wait.summary, [.frames[] | [.function // .offset, .method, .guessed]]]' "$1")"
}

frames_in() { jq -c '.processes[].threads[] | [.tid, .end, (.frames[] | [.pc, .function, .guessed])]'; }

# traces PROGRAM [--guesses]: all seven threads, peeked and stopped, under each unwinder.
traces() {
    local option
    guest_start "$1"
    for option in --stop={auto,all} "${UNWINDERS[@]/#/--unwinder=}"; do
        echo "with $option:"
        guest "$TOOL" -f json "$option" "$PID" >report.json
        judge "${@:2}" <report.json
    done
}

# saves PROGRAM: snapshots and raw reports give the host the frames that the machine itself prints.
saves() {
    guest_start "$1"
    # The spinning thread must stand still for two dumps to agree.
    guest kill -STOP "$PID"
    guest "$TOOL" -f json "$PID" | frames_in >live
    guest "$TOOL" --save snapshot "$PID"
    fetch snapshot
    guest "$TOOL" -f raw "$PID" >report.raw
    (($(wc -l <live) == 7))
    "$USTACK" -f json --sysroot "$SYSROOT" snapshot | frames_in | diff live -
    "$USTACK" -f json --sysroot "$SYSROOT" report.raw | frames_in | diff live -
}

# A stripped program, and the debug files that only the workstation has.
improves_with_debug_files() {
    local id
    guest_start threads-stripped
    guest "$TOOL" --save snapshot "$PID"
    fetch snapshot
    "$USTACK" -f json --sysroot "$SYSROOT" snapshot >before.json
    holds before.json 'all(thread("mutex").frames[]; .function != "in_mutex")'

    id=$(readelf -n "$SYSROOT/$ARCH/threads-g" | sed -n 's/.*Build ID: //p')
    cp -rs "$LIBC_DEBUG" debug
    install -D "$SYSROOT/$ARCH/threads-g" "debug/.build-id/${id:0:2}/${id:2}.debug"
    "$USTACK" -f json --sysroot "$SYSROOT" --debug-dir debug snapshot >after.json
    judge <after.json
    holds after.json 'any(thread("mutex").frames[]; .function == "in_mutex" and .line > 0)'
}

leaves_fragile_calls_alone() {
    guest_start waits fragile
    guest "$TOOL" -f json "$PID" >report.json
    [[ $(guest "sleep 0.2; cat $PID.log") == ready ]]
    holds report.json '[thread("epoll", "recv", "write")] | length == 3 and all(.stopped_us == 0)'
    holds report.json 'thread("epoll") | (.wait.syscall | test("epoll_p?wait"))
        and any(.frames[]; .function == "in_epoll")'
    holds report.json 'any(thread("recv").frames[]; .function == "in_recv")'
    holds report.json 'any(thread("write").frames[]; .function == "in_write")'

    # The control: on this kernel too, a stop does cut these calls short.
    guest "$TOOL" --stop each "$PID" >/dev/null
    [[ $(guest "sleep 0.2; grep -c returned $PID.log") == 3 ]]
}

# Each call is one that a stop would cut short, so no register but sp and pc can be had.
is_exact_in_fragile_calls() {
    guest_start waits fragile
    guest "$TOOL" -f json "$PID" >report.json
    holds report.json '[thread("epoll", "recv", "write")] | length == 3 and all(.stopped_us == 0
        and .end == "outermost" and all(.frames[]; .guessed | not))'
    guest "$TOOL" -f json --stop each --thread epoll "$PID" >stopped.json
    diff <(jq '.processes[0].threads[] | select(.name == "epoll") | [.frames[1:][].pc]' report.json) \
        <(jq '.processes[0].threads[0] | [.frames[1:][].pc]' stopped.json)
}

# reaches_start PROGRAM ARGUMENTS: one of the distribution's own, stripped programs.
reaches_start() {
    PID=$(guest "start sh -c 'echo ready; exec /$ARCH/ld-linux* --library-path /$ARCH /$ARCH/$*'")
    wait_until guest "grep -qE 'nanosleep|do_wait' /proc/$PID/wchan"
    guest "$TOOL" -f json "$PID" >report.json
    holds report.json '.processes[0].threads[0] | .end == "outermost"
        and (.frames[-2].function | test("libc_start_main"))
        and (.frames[-1].module | endswith("/'"$1"'"))'
    guest kill -KILL "$PID"
    PID=
}

peeks_at_state_d() {
    guest_start waits vfork
    guest "$TOOL" -f json "$PID" >report.json
    holds report.json 'thread("vfork") | .state == "D" and (.frames[0].function | test("vfork"))'
    if [[ $ARCH == i386 ]]; then
        holds report.json 'thread("vfork") | .frames[1] | .function == "in_vfork" and .guessed == false'
    else
        # The return address is only in a register that a peek lacks.
        holds report.json 'thread("vfork") | .frames[1:] | length > 0 and all(.guessed)'
    fi
}

leaves_the_vdso() {
    guest_start waits clock
    guest "$TOOL" -f json --thread clock --samples 30 --interval 10ms "$PID" >report.json
    holds report.json '[.processes[].threads[]] | length == 30
        and all(any(.frames[]; .function == "in_clock"))'
}

# Samples catch libc at any instruction, in prologues, PLT stubs and hand-written assembly too.
follows_a_busy_thread() {
    guest_start waits busy
    guest "$TOOL" --save snapshot --thread busy --samples 100 --interval 1ms "$PID"
    fetch snapshot
    "$USTACK" -f json --sysroot "$SYSROOT" snapshot >all.json
    jq '.processes |= map(select(all(.threads[0].frames[]; .function != "in_busy")))' all.json >lost.json
    holds lost.json '.processes | length <= 2'
    holds lost.json 'all(.processes[].threads[]; .end != "outermost" or any(.frames[]; .guessed))'
    (($(jq '.processes | length' all.json) == 100))
}

tells_arm_code_from_thumb() {
    guest_start waits copying
    guest "$TOOL" -f json --thread copying --samples 50 --interval 1ms "$PID" >report.json
    holds report.json '[.processes[].threads[]] | length == 50
        and all(any(.frames[:2][]; .function == "in_copying"))'
}

samples_without_a_stop() {
    guest_start running crowd 1
    guest "$TOOL" -f json "$PID" >report.json
    holds report.json '.processes[0].threads[1] | .captured_by == "perf" and .stopped_us == 0
        and any(.frames[]; .function == "spin")'
}

traces_hangs_to_their_cause() {
    local scene without_owner=abandoned-lock
    # There only a guessed frame says that the lock is a mutex, which is too little to call its owner dead.
    [[ $ARCH != armhf ]] || without_owner=blocked
    for scene in stdio:deadlock joins:deadlock slow-holder:blocked dead-owner:$without_owner \
        nobody-signals:probable-deadlock; do
        [[ ! ${PID:-} ]] || guest kill -KILL "$PID"
        guest_start hangs "${scene%:*}"
        guest "sleep 1.5; $TOOL --no-lines -f json $PID" >report.json
        holds report.json "[.findings[].kind] == [\"${scene#*:}\"]"
    done
    holds report.json 'thread("consumer").wait.symbol == "cache_filled"'
}

finds_lock_owners() {
    guest_start waits locks
    guest "$TOOL" -f json "$PID" >report.json
    guest "$TOOL" "$PID" >live
    guest "$TOOL" --save snapshot "$PID"
    fetch snapshot
    "$USTACK" --sysroot "$SYSROOT" snapshot >saved
    holds report.json '[.deadlocks[] | map(.tid) | sort] == [[thread("forward", "backward").tid] | sort]'

    local forward backward report
    read -r forward backward < <(jq -r '.processes[0].threads | map({(.name): .tid}) | add |
        "\(.forward) \(.backward)"' report.json)
    for report in live saved; do
        cat "$report"
        stack_named forward <"$report" | grep "second_lock.*LWP $backward"
        stack_named backward <"$report" | grep "first_lock.*LWP $forward"
        stack_named reader <"$report" | grep "table_lock.*LWP $forward"
        stack_named writer <"$report" | grep "table_lock.*LWP $forward"
        stack_named joiner <"$report" | grep "^ .*LWP $forward"
    done
}

stack_named() { sed -n "/^Thread .*\"$1\"/,/^\$/p"; }

# writes_core MODE PROGRAM: gdb and the host's ustack both read it.
writes_core() {
    local name
    guest_start "$2"
    guest "$TOOL" --save-core core --core-mode "$1" "$PID"
    fetch core
    "$USTACK" -f json --sysroot "$SYSROOT" --debug-dir "$LIBC_DEBUG" core | judge

    gdb-multiarch -nx -batch -iex "set sysroot $SYSROOT" -iex "set debug-file-directory $LIBC_DEBUG" \
        -ex 'thread apply all bt 40' -ex 'print (int) answer' -ex 'info all-registers' \
        "$SYSROOT/$ARCH/$2" core >gdb.txt 2>&1
    for name in main {mutex,condition,sleep,qsort,signal,leaf}_thread; do
        grep -q "^#.* in $name " gdb.txt || fail "gdb does not reach $name:" "$(<gdb.txt)"
    done
    grep -Fx '$1 = 42' gdb.txt
    grep -E '^(xmm0|ymm0|zmm0|d0) +[-{0-9]' gdb.txt
}

dumps_kernel_threads() {
    guest_start threads
    guest "$TOOL" --all -f json >all.json
    holds all.json '.complete and any(.processes[]; .pid == 1)'
    holds all.json 'thread("kthreadd") | .frames == [] and any(.kernel_stack[]; test("^kthreadd"))'
    jq ".processes |= map(select(.pid == $PID))" all.json | judge "$@"
}

# Run last: the scope stays at 1.
obeys_yama() {
    guest 'echo 1 >/proc/sys/kernel/yama/ptrace_scope'
    PID=$(guest "su user -c 'start /$ARCH/waits locks private'")
    run -1 guest "su user -c '$TOOL $PID'"
    [[ $output == *ptrace_scope* ]]
    guest kill -KILL "$PID"

    PID=$(guest "su user -c 'start /$ARCH/threads'")
    guest "su user -c '$TOOL -f json $PID'" | judge "$@"

    run -0 guest "su user -c '$TOOL --after 500ms -- sleep 2'"
    [[ $output == *nanosleep* ]]
}

# refuses_64_bits NARROW-USTACK WIDE-PROGRAM NARROW-PROGRAM
refuses_64_bits() {
    local wide narrow
    wide=$(guest start "$2" fragile)
    narrow=$(guest start "$3" locks)
    PID="$wide $narrow"
    run -1 --separate-stderr guest "$1" "$PID"
    [[ $stderr == *"$wide"*64-bit* && $output == *lock_forward* && $output != *in_epoll* ]]
    [[ $(guest cat "$wide.log") == ready ]]
}

runs_static_in_empty_root() {
    guest_start threads
    guest "$TOOL-static" -f json "$PID" | judge "$@"
    guest "mkdir -p empty/proc && cp $TOOL-static empty/ustack && mount --bind /proc empty/proc"
    guest chroot empty /ustack -f json "$PID" | judge "$@"
}
