#!/usr/bin/env bats
# The names pstack and gstack, and the tools that parse what they print.

load ../helpers/stacks

setup() {
    common_setup
    ln -s "$USTACK" pstack
    ln -s "$USTACK" gstack
    compile chain_threads
}

@test "they print only thread headers, frames and blank lines" {
    start_asleep "$PROGRAM"
    local name
    for name in pstack gstack; do
        "./$name" "$PID" >out 2>errors
        not grep -vE '^(Thread [0-9]+ \(.*\):|#[0-9]+ +0x[0-9a-f]+ in .*|)$' out
        [[ ! -s errors && $(grep -c ' middle ' out) == 2 ]]
        [[ $(grep -o '^Thread [0-9]*' out | xargs) == 'Thread 2 Thread 1' ]]
    done
}

@test "pstack takes several pids, and gstack exactly one" {
    start_asleep "$PROGRAM"
    local first=$PID
    start_asleep "$PROGRAM"
    [[ $(./pstack "$first" "$PID" | grep -c ^Thread) == 4 ]]
    run -1 ./gstack "$first" "$PID"
    says "$output" '^Usage: gstack'
}

@test "the statuses are gstack's" {
    local name
    for name in pstack gstack; do
        run -1 "./$name"
        run -2 "./$name" -x 99999999
        run -2 "./$name" --group 99999999
        run -2 "./$name" word
        run -2 "./$name" 99999999
        says "$output" "^$name: .*no such process"
        run -0 "./$name" -h
        says "$output" "^Usage: $name"
        run -0 "./$name" -v
        says "$output" '^ustack [0-9]'
    done
}

# bats test_tags=full
@test "pt-pmp aggregates the output of pstack and of ustack" {
    need pt-pmp
    start_asleep "$PROGRAM"
    { ./pstack "$PID" && ./pstack "$PID" && ustack "$PID"; } >traces
    pt-pmp traces | sed 's/([^()]*)//g' >profile
    says profile '^ +3 ([a-z_]*syscall_cancel[a-z_]*,)*[a-z_]*pause,inner,middle,outer,main,'
    says profile '^ +3 ([a-z_]*syscall_cancel[a-z_]*,)*[a-z_]*pause,inner,middle,outer,worker,'
    [[ $(wc -l <profile) == 2 ]]
}
