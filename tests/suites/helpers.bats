#!/usr/bin/env bats
# The checks that other tests lean on must be able to fail.

load ../helpers/stacks

@test "is_free fails for a stopped process, a zombie and a pid that has gone" {
    spawn sleep 1000
    wait_until is_free "$PID"
    kill -STOP "$PID"
    wait_until not is_free "$PID"
    end_target
    not is_free "$PID"

    spawn sh -c 'sleep 0.1 & exec sleep 1000'
    wait_until grep -q . "/proc/$PID/task/$PID/children"
    wait_until in_state "$(children_of "$PID")" Z
    not is_free "$(children_of "$PID")"
}

@test "a peer that hangs is ended" {
    need gdb
    PEER_SECONDS=1 run -137 gdb -nx -batch -ex 'shell sleep 1000'
}
