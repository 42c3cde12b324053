#!/usr/bin/env bats
# The overview: where each process is in its own code, on one screen.
# shellcheck disable=SC2016

load ../helpers/reports
load ../helpers/go

SHIPPING='in ship_page \(\) at targets/overview.c:[0-9]+ < ship_journal \(\) at overview.c:[0-9]+(;|$)'

stage() {
    compile overview
    start_pinned "$PROGRAM" "$@"
    wait_until in_state "$PID" 'S+'
}

@test "threads that await a reply come first, as one entry, and idle pools are counted" {
    stage broker
    ustack --save snapshot "$PID"
    local source
    for source in "$PID" snapshot; do
        text --summary "$source"
        [[ $(head -n1 report.txt) == 'No findings.' ]]
        says "$(sed -n 3p report.txt)" "^Process $PID \"overview\".*: .*overview broker$"
        says "$(sed -n 4p report.txt)" "^    (under 1s|[0-9]+s) +3 threads \"shipper-\*\" $SHIPPING"
        says "$(sed -n 5p report.txt)" '^ {16}waiting for a reply from tcp 127.0.0.1:[0-9]+$'
        says report.txt '^    idle        40 threads at 20 places$'
        says report.txt '^To see what is only counted here, use --group'
    done
    dump "$PID"
    matches_schema
    report_has '.overview[0].entries | ([.[].count] | add) == 44 and (map(select(.folded)) | length) == 20 and
        (.[0] | [.state, .notable, .name, (.tids | length), [.frames[].function], [.waits[].count]] ==
            ["reply", true, "shipper-*", 3, ["ship_page", "ship_journal"], [3]])'
}

@test "a raw report, a core and several files have an overview too" {
    stage broker
    ustack -f raw -o raw "$PID"
    ustack --save-core core --core-mode mini "$PID"
    ustack --save snapshot "$PID"
    text --summary raw
    says report.txt "3 threads \"shipper-\*\" $SHIPPING"
    text --summary core
    says report.txt "3 threads \"shipper-\*\" $SHIPPING"
    text --summary snapshot snapshot
    says report.txt "6 threads \"shipper-\*\" $SHIPPING"
}

@test "a full report has an overview only above more than three stacks, and pstack never" {
    stage broker
    text "$PID"
    [[ $(head -n1 report.txt) == Overview: && $(count_lines '^Process ') == 1 ]]
    says "$(sed '/^$/q' report.txt)" "$SHIPPING"
    ln -s "$USTACK" pstack
    ./pstack "$PID" >report.txt
    [[ $(count_lines '^Thread ') == 44 && $(count_lines '^(Overview| )') == 0 ]]
    stage idle
    text "$PID"
    [[ $(count_lines '^Thread ') == 1 && $(count_lines '^Overview') == 0 ]]
}

@test "a thread that is alone on its condition is not taken for an idle pool" {
    stage session
    text --summary "$PID"
    says "$(sed -n 4p report.txt)" '^    (under 1s|[0-9]+s) +LWP [0-9]+ in await_reply \(\)'
    says report.txt '^    idle        40 threads at 20 places$'
}

@test "a wait on a library's own lock names the function that the program called" {
    start "$PYTHON" -IS -c '
import concurrent.futures
print("ready", flush=True)
concurrent.futures.Future().result()'
    wait_until is_summarised ':4, through Future.result$' "$PID"
}

is_summarised() { text --summary "${@:2}" && grep -qE -- "$1" report.txt; }

has_chain_in_order() {
    dump --all --summary && report_has '[.overview[].processes[0].name |
        select(test("^(sleep|cat|flock)$"))] == ["sleep", "cat", "flock"]' 2>/dev/null
}

orders_chain() {
    start flock lock bash -c 'exec cat < <(echo ready; exec sleep 999)'
    wait_until has_chain_in_order
}

@test "the end of a chain of processes comes first" { in_namespace orders_chain; }

# bats test_tags=full
@test "a goroutine without own frames is shown by the function that it began in" {
    build_go web
    spawn ./target 127.0.0.1:0
    local port
    wait_until is_summarised 'listening on tcp 127.0.0.1:[0-9]+' "$PID"
    port=$(sed -n 's/.*listening on tcp 127.0.0.1://p' report.txt | head -n1)
    exec 7<>"/dev/tcp/127.0.0.1/$port"
    wait_until has_entry_in 'net/http.(*conn).serve'
}

has_entry_in() {
    dump --summary "$PID" && report_has --arg name "$1" 'any(.overview[].entries[]; .frames[0].function == $name)'
}

has_cpu_share() {
    dump --summary "$PID" && report_has '.overview[0].entries[0] | .state == "running" and .cpu_percent > 0'
}

@test "a spinner is running, with its share of a CPU, and its samples merge where they meet" {
    compile overview
    start "$PROGRAM" spin
    wait_until has_cpu_share
    ustack --samples 40 --interval 2ms --save samples "$PID"
    end_target
    text --summary samples
    says report.txt "^    running     LWP $PID at [0-9]+% of a CPU in search \(\) at targets/overview.c < main \(\) at overview.c:[0-9]+$"
}

@test "children that were not dumped get a hint at --tree" {
    stage parent
    text --summary "$PID"
    says report.txt '^    it has a child that was not dumped; --tree adds it$'
    text --summary --tree "$PID"
    [[ $(count_lines '^Process ') == 2 && $(count_lines 'not dumped') == 0 ]]
}

# crowd COUNT NAME SCENE...: starts processes that each have a name of their own.
crowd() {
    local number
    for ((number = 0; number < $1; number++)); do
        ln -s "$PROGRAM" "$2$number"
        "./$2$number" "${@:3}" >>started &
    done
}

are_asleep() { [[ $(grep -c ready started) == "$1" ]] && not grep -qs -e '(agent[0-9]*) [^S]' -e '(writer[0-9]*) [^S]' /proc/[0-9]*/stat; }

folds_only_the_idle() {
    mkfifo log
    crowd 30 agent idle
    crowd 1 writer open log
    wait_until are_asleep 31
    text --all --summary
    (($(wc -l <report.txt) <= 24))
    says "$(grep -m1 ^Process report.txt)" ': ./writer0 open log$'
    says report.txt '^Idle: [0-9]+ processes \(agent0, agent1, .*, \.\.\.\)$'
    rm writer0
    crowd 12 writer open log
    wait_until are_asleep 43
    text --all --summary
    [[ $(count_lines '^Process .*: ./writer[0-9]+ open log$') == 12 ]]
    says report.txt '^    and 1 more like it: [0-9]+$'
    dump --all --summary
    matches_schema
    report_has '[.overview[] | select(.folded) | .processes[].name | select(startswith("agent"))] | length == 30'
}

@test "idle processes are folded to fit one screen, and notable ones never" {
    compile overview
    export PROGRAM
    in_namespace folds_only_the_idle
}

# debug_files ARGUMENT...: the debug files that ustack looks for while it reads the snapshot.
debug_files() {
    strace -f -qq -e trace=%file -o trace "$USTACK" "$@" snapshot >report.txt
    grep -o '"[^"]*\.debug"' trace | sort -u
}

reads_only_what_it_prints() {
    mkfifo log
    local name
    for name in agent writer; do
        objcopy --only-keep-debug "$name" "$name.debug"
        objcopy --strip-all --add-gnu-debuglink="$name.debug" "$name"
    done
    PROGRAM=$PWD/agent crowd 20 agent idle
    PROGRAM=$PWD/writer crowd 1 writer open log
    wait_until are_asleep 21
    ustack --name 'agent*' --name 'writer*' --save snapshot
    debug_files >wanted
    says wanted agent.debug
    says wanted "$LIBC_ID"
    debug_files --summary >wanted
    says report.txt 'in open_log \(\) at targets/overview.c:[0-9]+'
    says wanted writer.debug
    not grep -e agent.debug -e "$LIBC_ID" wanted
}

# bats test_tags=full,unsanitized
@test "a summary opens no debug file of the C library, or of a process that it only counts" {
    need strace objcopy readelf
    compile overview -Wl,--build-id=0x1111111111111111
    cp "$PROGRAM" agent
    compile overview -Wl,--build-id=0x2222222222222222
    cp "$PROGRAM" writer
    LIBC_ID=$(readelf -n "$(ldd agent | grep -o '/[^ ]*/libc\.so[^ ]*')" | sed -n 's/.*Build ID: ..//p')
    export LIBC_ID
    in_namespace reads_only_what_it_prints
}

@test "a name cannot start a line of the overview" {
    compile overview
    ln -s "$PROGRAM" $'a\n#0 b\033[2J'
    start $'./a\n#0 b\033[2J' idle $'\nThread 1'
    text --summary "$PID"
    says report.txt '^Process .*a\\x0a#0 b\\x1b\[2J idle \\x0aThread 1$'
}
