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

@test "pstack prints a core as it does the process, also compressed, piped or with its program" {
    start_asleep "$PROGRAM"
    ./pstack "$PID" >live
    ustack --save-core core "$PID"
    end_target
    ./pstack core 2>errors | diff live -
    [[ ! -s errors && $(grep -c ' middle ' live) == 2 ]]
    ./pstack "$PROGRAM" core | diff live -
    gzip -1 <core | ./pstack - | diff live -
    ./pstack core core | diff <(cat live live) -
    run -2 ./gstack core
    says "$output" 'not a valid pid'
}

@test "digits are a pid even where a core has that name" {
    start_asleep "$PROGRAM"
    cp "$ROOT/tests/data/samples/release-1.1-mini.core.xz" "$PID"
    cp "$PID" 99999999
    [[ $(./pstack "$PID" | grep -c ^Thread) == 2 && $(./pstack "./$PID" | grep -c ^Thread) == 1 ]]
    run -2 ./pstack 99999999
    says "$output" '^pstack: 99999999 was taken for a pid; write ./99999999 for the file$'
    run -1 ustack 99999999
    says "$output" 'write ./99999999 for the file$'
    run -2 ./pstack "$PID" ./99999999
    says "$output" 'pids and cores cannot be mixed'
}

@test "pstack says why a file is no core" {
    echo words >text
    touch empty
    cp "$ROOT/tests/data/samples/release-1.1.snapshot" saved
    cp "$PROGRAM" program
    local pair
    for pair in 'text: it is not a core$' 'empty: the file is empty' '.: it is a folder, not a core$' \
        'absent: no such file, and not a process id$' '/dev/zero: it is a device, not a core$' \
        'saved: it is a snapshot .*read it with ustack' 'program: .*not a core'; do
        exits_with 2 ./pstack "${pair%%:*}" >out 2>errors
        says errors "^pstack: $pair"
        [[ ! -s out ]]
    done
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
