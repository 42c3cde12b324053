#!/usr/bin/env bats
# Kernel settings and memory limits, which only a guest's may be changed.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

MACHINE=amd64 ARCH=amd64
load checks

# dump_as_user PARANOIA PROGRAM...: leaves report.json.
dump_as_user() {
    guest "echo $1 >/proc/sys/kernel/perf_event_paranoid"
    [[ ! ${PID:-} ]] || guest kill -KILL "$PID"
    PID=$(guest "su user -c 'start /amd64/${*:2}'")
    guest "su user -c '$TOOL -f json $PID'" >report.json
}

@test "amd64: at paranoia 1, a user samples computation and long calls alike" {
    dump_as_user 1 running crowd 1
    holds report.json '.processes[0].threads[1] | .captured_by == "perf" and any(.frames[]; .function == "spin")'
    dump_as_user 1 long-copy getrandom
    holds report.json '.processes[0].threads[0] | .captured_by == "perf" and .end == "outermost"'
    [[ $(guest "cat $PID.log") == ready ]]
}

@test "amd64: at paranoia 2, a user samples computation, and a long call is left whole" {
    dump_as_user 2 running crowd 1
    holds report.json '.processes[0].threads[1] | .captured_by == "perf" and any(.frames[]; .function == "spin")'
    dump_as_user 2 long-copy getrandom
    holds report.json '.processes[0].threads[0] | .not_stopped == "in-system-calls" and .stopped_us == 0'
    [[ $(guest "cat $PID.log") == ready ]]
}

@test "amd64: at paranoia 3, a user's running thread is stopped, and a broken call is admitted" {
    dump_as_user 3 running crowd 1
    holds report.json '.processes[0].threads[1] | .captured_by == "stop" and any(.frames[]; .function == "spin")'
    dump_as_user 3 long-copy getrandom
    holds report.json '.processes[0].threads[0] | .captured_by == "stop" and .call_disturbed'
}

# in_group NAME COMMAND: runs it in that memory cgroup.
in_group() {
    guest "grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        echo +memory >/sys/fs/cgroup/cgroup.subtree_control && mkdir -p /sys/fs/cgroup/$1 &&
        echo \$\$ >/sys/fs/cgroup/$1/cgroup.procs && ${*:2}"
}

# leave_spare NAME MIB
leave_spare() {
    guest "cd /sys/fs/cgroup/$1 && echo \$((\$(cat memory.current) + ($2 << 20))) >memory.max"
}

@test "amd64: in the target's own memory cgroup, with 30 MiB to spare, the target lives" {
    PID=$(in_group tight start /amd64/running deep-sleepers 100)
    leave_spare tight 30
    run -1 --separate-stderr in_group tight "$TOOL --max-frames 4 $PID"
    [[ $output == *"partial: some stacks were cut, since ustack's cgroup has too little memory"* ]]
    (($(grep -c '^Thread' <<<"$output") == 101))
    guest kill -0 "$PID"
    guest grep -qx "'oom_kill 0'" /sys/fs/cgroup/tight/memory.events
}

@test "amd64: memory.high bounds ustack as memory.max does, so the target is not throttled" {
    PID=$(in_group high start /amd64/running deep-sleepers 100)
    guest 'cd /sys/fs/cgroup/high && echo $(($(cat memory.current) + (30 << 20))) >memory.high'
    run -1 --separate-stderr in_group high "$TOOL --max-frames 4 $PID"
    [[ $output == *"partial: some stacks were cut, since ustack's cgroup has too little memory"* ]]
    guest grep -qx "'high 0'" /sys/fs/cgroup/high/memory.events
}

@test "amd64: a core that tmpfs would keep in the target's memory cgroup is refused if it is too large" {
    local way
    guest 'mkdir /memory && mount -t tmpfs none /memory'
    PID=$(in_group cores start /amd64/core-subject heap=64)
    leave_spare cores 40
    for way in /memory/core '/memory/core --precopy' '- >/memory/stream' '- >>/memory/stream'; do
        run -1 in_group cores "$TOOL $PID --save-core $way"
        [[ $output == *'would be kept in memory, of which only '*' MiB can be spared'* ]]
    done
    [[ $(guest 'cat /memory/* | wc -c') == 0 ]]
    in_group cores "$TOOL --save-core /memory/mini --core-mode mini $PID"

    guest "$TOOL --save-core /memory/outside $PID"
    run -1 in_group cores "cat /memory/outside | TMPDIR=/memory $TOOL -"
    [[ $output == *'cannot unpack it in /memory: Cannot allocate memory'* ]]

    leave_spare cores 200
    in_group cores "$TOOL --save-core /memory/core $PID"
    guest kill -0 "$PID"
    guest grep -qx "'oom_kill 0'" /sys/fs/cgroup/cores/memory.events
    guest umount /memory
}

@test "amd64: sleepers that cgroup v1 freezes in place are called frozen" {
    guest 'mkdir -p /tmp/v1/freezer && mount -t cgroup -o freezer none /tmp/v1/freezer && mkdir /tmp/v1/freezer/ice'
    guest_start hangs idle-consumers
    guest "echo $PID >/tmp/v1/freezer/ice/cgroup.procs && echo FROZEN >/tmp/v1/freezer/ice/freezer.state"
    wait_until guest grep -q FROZEN /tmp/v1/freezer/ice/freezer.state
    guest "unshare -m sh -c 'mount --rbind /tmp/v1 /sys/fs/cgroup && $TOOL -f json $PID'" >report.json
    guest 'echo THAWED >/tmp/v1/freezer/ice/freezer.state'
    holds report.json 'all(.processes[0].threads[]; .frozen) and [.findings[].kind] == ["stopped"]'
}

@test "amd64: a query of sockets that waits for modprobe is given up" {
    guest "printf '#!/bin/sh\ntouch /tmp/asked\nexec sleep 60\n' >/tmp/modprobe && chmod +x /tmp/modprobe"
    guest_start hangs unix poll
    guest "echo /tmp/modprobe >/proc/sys/kernel/modprobe"
    guest "timeout -s KILL 30 $TOOL -f json $PID" >report.json
    guest "echo /sbin/modprobe >/proc/sys/kernel/modprobe && test -e /tmp/asked"
    holds report.json '.processes[0] | .status == "ok" and (.threads[0].wait.summary | test("unix socket"))'
}
