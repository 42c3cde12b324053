#!/usr/bin/env bats
# What is told of sockets, terminals, FIFOs, file locks and the limit on descriptors.
# shellcheck disable=SC2016

load ../helpers/reports

stage() {
    start "$PYTHON" "$TARGETS/descriptors.py" "$@"
    wait_until in_state "$PID" 'S+'
}

stage_in_network() {
    start "${UNSHARE[@]}" --net sh -c 'ip link set lo up && exec "$@"' - "$PYTHON" "$TARGETS/descriptors.py" "$@"
    wait_until in_state "$PID" 'S+'
}

need_network() {
    need ip
    need_root "to ask about the sockets of another network namespace"
    need_namespaces
}

# dump_saved PID...: leaves both reports, from a snapshot.
dump_saved() {
    ustack --save snapshot "$@" && dump snapshot && text snapshot
}

has_waited_a_second() {
    dump_saved "$PID" && thread_has flooding '.wait.unsent > 0' &&
        report_has '[.processes[].descriptors.sockets[] | select(.received == 4)] | length == 1'
}

@test "sockets tell their state, and listeners their backlog" {
    need_network
    stage_in_network states
    sleep 1.1
    wait_until has_waited_a_second
    matches_schema
    thread_has unaccepted '.wait | .unaccepted and .unread == 5 and .queued == 2 and .backlog == 1'
    thread_has connecting '.wait.watched[0] | .connecting and .unaccepted and .unsent == null'
    thread_has connecting '.wait.summary | test("^connecting tcp .* -> 127.0.0.1:7001 .*backlog is full$")'
    thread_has unix-queued '.wait | .unaccepted and .object == "unix socket full.socket"'
    thread_has unix-connect '.wait | .connecting and .queued == 2 and .object == "unix socket full.socket"'
    thread_has asked '.wait | .unread == null and .no_reply_ms >= 1000'
    thread_has serving '.wait | .no_reply_ms == null and (.object | test("^tcp 127.0.0.1:7002 "))'
    thread_has ignored '.wait.unread == 4'
    thread_has flooding '.wait | .unread > 0 and .unsent > 0'
    thread_has closed '.wait.watched[0] | .closed_by_peer and .received == 3'
    thread_has lookup '.wait | .dns and (.summary | test("^DNS lookup over udp .* -> 127.0.0.1:53 "))'
    thread_has fifo-write '.wait | .fifo and .summary == "a reader of the FIFO fifo-write"'
    thread_has fifo-read '.wait | .fifo and .summary == "a writer of the FIFO fifo-read"'
    says report.txt '^    listens on tcp 127.0.0.1:7001, 2 connections not yet accepted \(backlog 1, full\)$'
    says report.txt '^    listens on unix socket full.socket, 2 connections not yet accepted \(backlog 1, full\)$'
    says report.txt '^    listens on tcp 127.0.0.1:7002 \(backlog 9\)$'
    says report.txt '^    has not read what came in on tcp 127.0.0.1:7002, 4 bytes'
    says report.txt '^    keeps 1 connection open that the peer has closed$'
}

# bats test_tags=full
@test "an MPTCP connection leads to its peer, which has not read it" {
    need_network
    [[ -e /proc/sys/net/mptcp/enabled ]] || skip "needs MPTCP"
    stage_in_network multipath
    local server
    server=$(children_of "$PID")
    wait_until in_state "$server" 'S+'
    dump_saved "$PID" "$server"
    thread_has client ".wait | .peers == [$server] and .unread == 5 and (.object | test(\" -> 127.0.0.1:7003$\"))"
}

# stage_pool FAMILY MANNER: lets the clients' waits grow long.
stage_pool() {
    need_network
    stage_in_network pool "$@"
    wait_until has_all_clients
    sleep 1.2
}

has_all_clients() { [[ $(threads_of "$(children_of "$PID" | tail -n1)" | wc -l) == 31 ]]; }

# A client that is caught between two polls is not counted.
blames_worker() {
    dump_saved --tree "$PID"
    matches_schema
    report_has '[.findings[] | [.kind, [.causes[].name], (.waiters | length > 20 and all(.name == "client"))]] ==
        [["unanswered", ["worker"], true]]'
    says report.txt "^Unanswered: [0-9]+ threads have waited .* for process $(children_of "$PID" | head -n1) .* $1$"
}

@test "a worker that accepts no more is the cause, and not its supervisor" {
    stage_pool tcp stuck
    blames_worker 'to accept on tcp 127.0.0.1:7004'
}

# bats test_tags=full
@test "nor is an idle supervisor the cause when its worker hangs before its first connection" {
    stage_pool tcp starting
    blames_worker 'to accept on tcp 127.0.0.1:7004'
}

# bats test_tags=full
@test "a worker that accepts no more on a unix socket is the cause" {
    stage_pool unix stuck
    blames_worker 'to accept on unix socket pool.socket'
}

# bats test_tags=full
@test "a server that accepts but does not read leaves its clients unanswered" {
    stage_pool tcp deaf
    blames_worker 'to read from tcp 127.0.0.1:7004'
}

# bats test_tags=full
@test "the overview has what a cause waits for before those who wait for the cause" {
    stage_pool unix delegating
    blames_worker 'to accept on unix socket pool.socket'
    report_has '[.overview[:2][].processes[0].name] == ["worker", "sleep"]'
}

is_only_slow() {
    stage_pool "$1" steady
    dump --tree "$PID"
    report_has '.findings == [] and any(threads; .wait.watched[0].unaccepted)'
}

# bats test_tags=full
@test "a long TCP queue that moves is no finding" { is_only_slow tcp; }

# bats test_tags=full
@test "a long unix queue that moves is no finding" { is_only_slow unix; }

@test "a question on a terminal is a prompt, and the idle leader of a job has none" {
    stage prompt
    local child
    child=$(children_of "$PID")
    wait_until in_state "$child" 'S+'
    dump_saved "$PID" "$child"
    report_has "[threads | select(.wait.prompt) | .tid] == [$child]"
    thread_has idle '.wait.object | test("^/dev/pts/")'
    says report.txt 'sleeping in read: an answer to a prompt on /dev/pts/[0-9]+ \(fd [0-9]+\)$'
}

@test "a write to a paused terminal says so" {
    stage pause_terminal
    text --summary "$PID"
    says report.txt '^ +waiting for room in the terminal /dev/pts/[0-9]+, which is paused \(Ctrl-S\)'
}

@test "a System V semaphore is named by its set's id" {
    need_namespaces
    start "${UNSHARE[@]}" --ipc "$PYTHON" "$TARGETS/descriptors.py" await_semaphore
    wait_until in_state "$PID" 'S+'
    dump_saved "$PID"
    thread_has spooler '.wait.object == "System V semaphore set 1"'
}

has_long_silence() {
    dump --summary "$PID" && report_has '.overview[0].entries[0] | .shortest_ms > 1000 and
        .waits[0].summary == "reading from tcp 127.0.0.1:7005"'
}

# bats test_tags=full
@test "a client that polls for the rest of a reply has waited since its last byte, at an IPv4 address" {
    need_network
    stage_in_network half_reply
    sleep 1.1
    wait_until has_long_silence
}

blames_backend() {
    dump_saved "$@" && report_has '[.findings[] | [.kind, .causes[].name]] == [["blocked", "backend"]]'
}

# bats test_tags=full
@test "a server's child that keeps a client waiting is the cause, and not the parent whose death it polls for" {
    stage backend
    local server=$PID
    wait_until not flock -n job.lock true
    spawn flock job.lock true
    sleep 1.1
    wait_until blames_backend --tree "$server" "$PID"
    dump --tree "$server"
    thread_has backend '.idle != true'
    report_has "first(threads | select(.tid == $server)) | .idle"
}

@test "a process that has used up its descriptors says so" {
    stage exhaust
    dump_saved "$PID"
    report_has '.processes[0].descriptors | .count == 40 and .limit == 40'
    says report.txt '^    has used up its descriptors: 40 are open, and its limit is 40$'
}

names_the_rivals() {
    dump_saved "$HOLDER" "$(children_of "$HOLDER")" "$PID" &&
        report_has "[.processes[] | {pid} + (.descriptors.locked_files[] | {lock, rival})] | sort_by(.lock) ==
            [{pid: $PID, lock: null, rival: $HOLDER}, {pid: $HOLDER, lock: \"exclusive\", rival: $PID}]"
}

@test "an idle holder of a file lock is tied to the process that polls for it, and not to its own child" {
    stage hold_lock
    HOLDER=$PID
    stage poll_lock
    wait_until names_the_rivals
    says report.txt "^    holds an exclusive lock on .*/orders.db, wanted by process $PID \"python3\"$"
    says report.txt "^    naps with .*/orders.db open, which is locked by process $HOLDER \"python3\"$"
}

# bats test_tags=full
@test "a wait through a pidfd leads to that one child" {
    "$PYTHON" -c 'import os; os.pidfd_open(os.getpid())' || skip "needs pidfds"
    stage await_pidfd
    dump_saved --tree "$PID"
    thread_has parent ".wait.peers == [$(sed -n 's/^child //p' "$LOG")]"
}
