#!/usr/bin/env bats
# shellcheck disable=SC2016
# Callers that left by a jump, rebuilt from DWARF's call sites.

load ../helpers/cores

rebuilt_are() {
    report_has --arg names "$*" '[frames | select(.method == "tail-call" and
        (.module | endswith("/target"))).function] | join(" ") == $names'
}

shows_chain() {
    dump "$@"
    has_stack "$CHAIN second_hop folded first_hop run $MAIN"
    has_lines tail_calls.c second_hop folded first_hop
    rebuilt_are second_hop folded first_hop
}

# finds_chain COMPILER FLAG...
finds_chain() {
    echo "with $*:"
    build "$1" tail_calls.c "${@:2}"
    start_asleep ./target chain
    shows_chain "$PID"
    end_target
}

# bats test_tags=full
@test "a unique chain, in each form of call site" {
    finds_chain gcc -gdwarf-5
    finds_chain gcc -gdwarf-4
    finds_chain gcc -g -gsplit-dwarf
    finds_chain gcc -g -flto
}

# bats test_tags=full
@test "a unique chain, in clang's forms of call site" {
    finds_chain clang -gdwarf-5
    finds_chain clang -gdwarf-4
}

@test "the addresses are gdb's" {
    need gdb
    build gcc tail_calls.c -g
    start_asleep ./target chain
    dump "$PID"
    quick_gdb -p "$PID" -ex bt >theirs
    for function in second_hop folded; do
        says theirs "0x0*$(jq -r ".. | select(.function? == \"$function\").pc[2:]" report.json) in $function "
    done
}

@test "they are rebuilt from snapshots, raw reports and cores, and not with --no-lines" {
    build gcc tail_calls.c -g
    start_asleep ./target chain
    ustack --save snapshot "$PID"
    ustack -f raw -o raw "$PID"
    save mini
    for input in snapshot raw mini; do shows_chain "$input"; done
    dump --no-lines "$PID"
    has_stack "$CHAIN run $MAIN"
}

@test "where the way forks, only the calls that all ways share are shown" {
    build gcc tail_calls.c -g
    start_asleep ./target fork
    dump "$PID"
    has_stack "$CHAIN second_hop before_the_fork run $MAIN"
}

@test "a jump through a pointer could lead anywhere, so nothing is shown" {
    build gcc tail_calls.c -g
    start_asleep ./target pointer
    dump "$PID"
    has_stack "$CHAIN run $MAIN"
}

@test "a jump into a library, with and without the PLT" {
    for flag in -fplt -fno-plt; do
        build gcc tail_calls.c -g "$flag"
        start_asleep ./target library
        dump "$PID"
        has_stack "~ into_library run $MAIN"
        has_lines tail_calls.c into_library
        end_target
    done
}

@test "arguments stay with their frames" {
    build gcc tail_calls.c -g
    start_asleep ./target chain
    dump --args "$PID"
    report_has 'any(frames; .function == "run" and (.args | test("\"chain\", answer=42$")))'
    report_has 'all(frames | select(.method == "tail-call"); has("args") | not)'
}
