#!/usr/bin/env bats
# The other ends of sockets whose processes are in different network namespaces, as in containers.
# shellcheck disable=SC2016,SC2034

load ../helpers/reports

setup() {
    common_setup
    need ip nsenter
    need_namespaces
    "${UNSHARE[@]}" --net ip link add type veth || skip "needs veth devices"
}

# link_networks: makes two namespaces that reach each other as 10.9.0.1 and 10.9.0.2. $NEAR and $FAR
# are processes in them.
link_networks() {
    start unshare --net sh -c 'echo ready; exec sleep 600'
    NEAR=$PID
    start unshare --net sh -c 'echo ready; exec sleep 600'
    FAR=$PID
    nsenter -t "$NEAR" -n sh -ec "ip link add wire type veth peer name wire netns $FAR
        ip address add 10.9.0.1/24 dev wire; ip link set wire up"
    nsenter -t "$FAR" -n sh -ec 'ip address add 10.9.0.2/24 dev wire; ip link set wire up'
}

# connect SERVER-ROLE ADDRESS [CLIENT-PORT]: sets $SERVER and $CLIENT, each in a namespace of its own.
connect() {
    link_networks
    start nsenter -t "$FAR" -n "$PYTHON" -S "$TARGETS/python/socket_peer.py" "$1" "$2"
    SERVER=$PID
    start nsenter -t "$NEAR" -n "$PYTHON" -S "$TARGETS/python/socket_peer.py" connect "${@:2}"
    CLIENT=$PID
    sleep 1.4
}

is_deadlocked() {
    dump --follow "$1" || return
    report_has "([.processes[].pid] | sort) == [$SERVER, $CLIENT] and [.findings[].kind] == [\"deadlock\"]"
}

deadlocks() {
    connect accept "$1"
    wait_until is_deadlocked "$CLIENT"
    is_deadlocked "$SERVER"
    ustack --all --save snapshot
    dump snapshot
    report_has '[.findings[].kind] == ["deadlock"]'
}

@test "a deadlock over TCP is followed from either end" { in_namespace deadlocks 10.9.0.2:7000; }
@test "a deadlock over a unix socket is followed from either end" { in_namespace deadlocks socket; }

reaches_stopped_listener() {
    connect listen "$1"
    kill -STOP "$SERVER"
    wait_until in_state "$SERVER" T
    text --summary --follow "$CLIENT"
    says report.txt "^Stopped: process $SERVER "
    says report.txt "$1 \(fd 3\), other end held by process $SERVER \"python3\", not yet accepted"
}

@test "a TCP connection that was never accepted leads to its listener" {
    in_namespace reaches_stopped_listener 10.9.0.2:7000
}

@test "a unix connection that was never accepted leads to its listener" {
    in_namespace reaches_stopped_listener socket
}

keeps_twins_apart() {
    connect accept 10.9.0.2:7000 7001
    connect accept 10.9.0.2:7000 7001
    dump --all
    report_has '.findings == [] and
        [threads.wait | select(.syscall == "recvfrom") | .peers // []] == [[], [], [], []]'
}

@test "connections with the same addresses in two pairs of namespaces are not linked" {
    in_namespace keeps_twins_apart
}
