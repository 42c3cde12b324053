#!/usr/bin/env bats
# Called as gcore: its file names, messages and statuses.

load ../helpers/cores

setup() {
    common_setup
    need gdb
    ln -s "$USTACK" gcore
    subject
}

@test "it writes core.PID and says so as gcore does" {
    ./gcore "$PID" >output 2>errors
    is "$(<output)" "Saved corefile core.$PID"
    is "$(<errors)" ""
    dump "core.$PID"
    has_stack "~ park worker $THREAD"
}

@test "-o gives a prefix in which % is no field, and -g and -d change nothing" {
    local first=$PID
    subject
    mkdir out
    run -0 ./gcore -g /nonexistent -d /nonexistent -o out/x%p "$first" "$PID"
    is "$output" "Saved corefile out/x%p.$first"$'\n'"Saved corefile out/x%p.$PID"
    [[ -s out/x%p.$first && -s out/x%p.$PID ]]
}

@test "-a includes what MADV_DONTDUMP leaves out" {
    ./gcore -o plain "$PID"
    ./gcore -a -o all "$PID"
    is "$(values "plain.$PID" '*secret == 111') $(values "all.$PID" '*secret')" "0 111"
}

@test "the first failure ends the run, though an old file of that name exists" {
    local live=$PID
    subject
    kill -KILL "$PID"
    wait "$PID" || true
    echo old >"core.$PID"
    run -1 --separate-stderr ./gcore "$PID" "$live"
    is "$output" "gcore: failed to create core.$PID"
    is "$(<"core.$PID")" old
    [[ ! -e core.$live ]]
}

@test "bad usage has status 2" {
    run -2 ./gcore
    run -2 ./gcore -x "$PID"
    [[ ! -e core.$PID ]]
}
