#!/usr/bin/env bats
# --all, --name, --tree and --cgroup. Each runs in a PID namespace of its own.
# shellcheck disable=SC2030,SC2031,SC2034

load ../helpers/stacks

setup() {
    common_setup
    compile chain
    cp "$PROGRAM" alpha
    cp "$PROGRAM" a-name-longer-than-fifteen
    compile lives
}

teardown() {
    common_teardown && remove_cgroup
}

# selects "PID..." ARGUMENT...
selects() {
    dump --no-lines "${@:2}"
    report_has "[.processes[].pid] | sort == ([${1// /,}] | sort)"
}

# count_of KIND: the number that the last line of ./text gives for it.
count_of() { tail -n1 text | grep -oE "[0-9]+ $1" | cut -d' ' -f1; }

all_processes() {
    start_asleep ./alpha 'two words' ''
    local alpha=$PID
    start "$PROGRAM" zombie
    local zombie
    zombie=$(children_of "$PID")
    wait_until in_state "$zombie" Z
    "$USTACK" --all -f json >report.json
    summarise
    report_has "[.processes[].pid] == [1, $alpha, $PID, $zombie] and .complete"
    report_has '.processes[1] | .name == "alpha" and .cmdline == ["./alpha", "two words", ""]'
    report_has '[.processes[].status] == ["ok", "ok", "ok", "zombie"]'
    has_stack "$CHAIN $MAIN"

    "$USTACK" --all >text
    head -n3 text >opening
    for fact in "$(uname -n)" "$(uname -r)" "$(date -u +%Y)-" 'load'; do grep -qiF "$fact" opening; done
    [[ $(grep -A2 "^Process $zombie " text | tail -n2 | xargs) == "parent $PID zombie" ]]
    [[ $(count_of whole) == 3 && $(count_of partial) == 0 && $(count_of denied) == 0 ]]
    "$USTACK" --all -f folded >out
    says out middle
    "$USTACK" --all -f flamegraph >out
    says out 'Idle stacks are folded away: [0-9]+ of'
    says out '<title>wait4 '
    "$USTACK" --all -f raw >out
    says out alpha
}

@test "--all lists every process but itself, with an opening and counts, in every format" {
    in_namespace all_processes
}

from_a_file() {
    start_asleep ./alpha
    local alpha=$PID
    cp alpha beta
    start_asleep sh -c './beta; :'
    "$USTACK" --all --save saved
    dump --name alpha saved
    report_has "[.processes[].pid] == [$alpha]"
    has_stack "$CHAIN $MAIN"
    dump --name sh --tree saved
    report_has '[.processes[].name] == ["sh", "beta"]'
    STATUS=1 dump --name gamma saved
    says errors "no process is named 'gamma'"

    "$USTACK" --all --thread beta >text
    [[ $(grep '^Process' text | cut -d'"' -f2) == beta && $(count_of whole) == 4 ]]
}

@test "--name and --tree select from a file, and a thread filter drops the other headings" {
    in_namespace from_a_file
}

by_name() {
    start_asleep ./alpha
    local first=$PID
    start_asleep ./alpha
    local second=$PID
    start_asleep ./a-name-longer-than-fifteen
    selects "$first $second" --name alpha
    selects "$first $second $PID" -n 'a*'
    selects "$PID" -n a-name-longer-than-fifteen
    selects "$first $second $PID" -n alpha -n '*fifteen' -n 'al?ha'
    rm a-name-longer-than-fifteen
    selects "$PID" -n '*fifteen'
    run -1 ustack --name alph
    says "$output" 'no process.*alph'
}

@test "--name matches the name or the executable's base name" {
    in_namespace by_name
}

by_tree() {
    start_asleep ./alpha
    start sh -c 'sh -c "./alpha; :"; :'
    local child grandchild
    child=$(children_of "$PID")
    grandchild=$(children_of "$child")
    selects "$PID $child $grandchild" --tree "$PID"
    selects "$child $grandchild" --tree "$child" "$grandchild"
    selects "$PID $child $grandchild" --tree --name sh
    selects "$child" "$child"
}

@test "--tree adds the descendants, each once" {
    in_namespace by_tree
}

by_cgroup() {
    start_asleep ./alpha
    start_asleep ./alpha
    local member=$PID
    start_asleep ./alpha
    mkdir "$CGROUP/below"
    echo "$member" >"$CGROUP/cgroup.procs"
    echo "$PID" >"$CGROUP/below/cgroup.procs"
    selects "$member $PID" --cgroup "$CGROUP"
    selects "$PID" --cgroup "$(sed -n 's/^0:://p' "/proc/$PID/cgroup")"
    run -1 ustack --cgroup "$CGROUP/absent"
    says "$output" 'no such cgroup'
}

@test "--cgroup takes a folder or a cgroup's name, and everything below" {
    make_cgroup
    in_namespace by_cgroup
}

inner_pids() {
    start unshare --pid --fork ./alpha
    local inner
    inner=$(children_of "$PID")
    dump --name alpha
    report_has "process | .pid == $inner and .inner_pid == 1"
    ustack --name alpha >text
    says text '^ +.*pid 1 in its own namespace'
}

@test "a process in a container has its inner pid too" {
    in_namespace inner_pids
}

# A PID namespace hides kernel threads, so the /proc files of one are laid over a process of ours.
recorded_kernel_thread() {
    start_asleep ./alpha
    local task=recorded/task/$PID
    mkdir -p "$task"
    echo "$PID (kswapd0) S 2 0 0 0 -1 2230336 0 0 0 0 0 31 0 0 20 0 1 0 9 0 0 18446744073709551615" \
        "0 0 0 0 0 0 0 2147483647 0 1 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 0" >"$task/stat"
    printf 'Name:\tkswapd0\nState:\tS (sleeping)\nTgid:\t%d\nPid:\t%d\nPPid:\t2\nTracerPid:\t0\nUid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\nKthread:\t1\n' \
        "$PID" "$PID" >"$task/status"
    printf '[<0>] %s\n' kswapd+0x3a1/0x3f0 kthread+0xda/0x100 ret_from_fork+0x22/0x30 >"$task/stack"
    printf kswapd_try_to_sleep >"$task/wchan"
    echo kswapd0 >"$task/comm"
    touch "$task/cmdline" "$task/maps"
    cp "$task"/* recorded
    mount --bind recorded "/proc/$PID"

    dump --name kswapd0
    report_has 'process | .status == "kernel" and .threads[0].end == "kernel-only"'
    ustack --all >text
    grep -A20 "^Process $PID " text | grep -oE 'kswapd\+|kthread|ret_from_fork' | xargs >functions
    [[ $(<functions) == 'kswapd+ kthread ret_from_fork' ]]
    run -1 ustack "$PID"
    says "$output" 'kernel thread'
    rm "$task/stack"
    ustack --all >text
    says text kswapd_try_to_sleep
}

@test "a kernel thread shows its kernel stack, or failing that its wchan" {
    in_namespace recorded_kernel_thread
}

@test "state D has a kernel stack, and with --kernel every thread" {
    [[ -e /proc/kallsyms ]] || skip "needs a kernel that names its functions"
    start "$PROGRAM" vfork
    wait_until in_state "$PID" DS
    dump "$PID"
    report_has '[threads | select(.kernel_stack | length > 0) | .state] == ["D"]'
    dump --kernel "$PID"
    report_has 'all(threads; .kernel_stack | length > 0)'
}

stalled_mount() {
    mkdir mount
    spawn "$PROGRAM" alpha mount
    local server=$PID
    wait_until test -e mount/target
    start_asleep mount/target
    local victim=$PID
    start_asleep ./alpha
    kill -STOP "$server"
    wait_until in_state "$server" 'T+'
    # Whatever waits for the server must not hold our pipe open either.
    timeout -s KILL 15 "$USTACK" --all -f json 2>errors | timeout 15 cat >report.json
    summarise
    report_has ".processes[] | select(.pid == $PID) | any(.threads[0].frames[]; .function == \"middle\" and .line > 0)"
    report_has ".processes[] | select(.pid == $victim) | .threads[0] | innermost | test(\"pause\")"
    report_has ".processes[] | select(.pid == $victim) | any(.modules[].note | values; test(\"does not answer\"))"
    kill -CONT "$server"
    is_free "$victim"
}

@test "a binary on a FUSE mount whose server is stopped costs only its own names" {
    [[ -w /dev/fuse ]] || skip "needs /dev/fuse"
    need_root "to mount FUSE without a helper"
    pkg-config --exists fuse3 || skip "needs libfuse3"
    compile one_file_fs -D_FILE_OFFSET_BITS=64 -lfuse3
    in_namespace stalled_mount
}

as_ordinary_user() {
    start_asleep ./alpha
    local others=$PID
    start_asleep setpriv --reuid=65534 --regid=65534 --clear-groups ./alpha
    setpriv --reuid=65534 --regid=65534 --clear-groups "$USTACK" --all -f json >report.json
    summarise
    report_has "[.processes[] | [.pid, .status]] == [[1, \"denied\"], [$others, \"denied\"], [$PID, \"ok\"]]"
    report_has '.processes[1].cmdline == ["./alpha"]'
    has_stack "$CHAIN $MAIN"
    setpriv --reuid=65534 --regid=65534 --clear-groups "$USTACK" --all >text
    [[ $(count_of whole) == 1 && $(count_of denied) == 2 ]]
}

@test "for an ordinary user, the processes of others are listed and are no failure" {
    need_second_user
    in_namespace as_ordinary_user
}

few_descriptors() {
    start "$PROGRAM" many 2000
    RUNNER=(prlimit --nofile=1024:1024)
    dump --name lives
    [[ $(grep -cxF "~ nap $MAIN" facts) == 2000 ]]
}

# bats test_tags=full
@test "2,000 processes with 1,024 descriptors" {
    in_namespace few_descriptors
}

all_ready() { [[ $(wc -l <log) == 150 ]]; }

many_files() {
    local number
    for number in {1..150}; do
        # Bytes at the end change the file but not the program.
        { cat "$PROGRAM" && echo "$number"; } >"copy$number"
    done
    chmod +x copy*
    for number in {1..150}; do "./copy$number" >>log & done
    wait_until all_ready
    RUNNER=(prlimit --nofile=100:100)
    dump --name 'copy*'
    [[ $(grep -cxF "$CHAIN $MAIN" facts) == 150 ]]
}

@test "more files than descriptors" {
    compile chain -Wl,--build-id=none
    in_namespace many_files
}

reader_among_targets() {
    start "$PROGRAM" idle 400
    local mode
    for mode in auto each all; do
        ustack --all --no-lines --stop "$mode" | cat >text
        (($(wc -c <text) > 100000))
        says text '^Process [0-9]+ "(cat|bash)"'
        [[ $(count_of whole) ]]
    done
    timeout -s KILL 30 script -qec "'$USTACK' --all --color never --stop all" /dev/null >text </dev/null
    says text '^Process [0-9]+ "script"'
    [[ $(count_of whole) ]]
}

@test "the reader of its pipe and its terminal may be among the targets" {
    need script
    in_namespace reader_among_targets
}
