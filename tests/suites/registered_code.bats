#!/usr/bin/env bats
# Generated code that is described through gdb's JIT interface.

load ../helpers/cores

# in_lli SOURCE [OPTION...]
in_lli() {
    need clang lli
    export JITDUMPDIR=$PWD
    clang -O2 -g -fPIC -S -emit-llvm "$TARGETS/$1" -o target.ll
    start_asleep lli "${@:2}" target.ll
}

# bats test_tags=full
@test "LLVM's two engines give names, lines and exact frames" {
    for engine in orc mcjit; do
        in_lli inlined.c "--jit-kind=$engine"
        dump "$PID"
        has_stack "$CHAIN main * _start | outermost"
        has_lines inlined.c inner middle outer
        report_has 'any(frames; .function == "outer" and .module == "[jit]")'
        end_target
    done
}

# bats test_tags=full
@test "a section for each function" {
    in_lli chain.c --function-sections
    dump "$PID"
    has_stack "$CHAIN main * _start | outermost"
}

start_trace() {
    need_x86_64
    compile registered_code
    start_asleep "$PROGRAM" "$1"
}

BELOW_TRACE="$CHAIN TRACE_1 $MAIN"

@test "LuaJIT's form, live and saved" {
    start_trace plain
    ustack --save snapshot "$PID"
    ustack -f raw -o raw "$PID"
    save full
    for input in "$PID" snapshot raw full; do
        dump "$input"
        has_stack "$BELOW_TRACE" || fail "in $input"
    done
}

@test "samples of it are those of one process" {
    start_trace plain
    ustack --samples 3 --interval 1ms "$PID" >text
    [[ $(grep -c 'in TRACE_1 () from \[jit\]' text) == 1 ]]
    says text 'never moved in 3 samples'
}

@test "a list that loops is read once" {
    start_trace loop
    dump "$PID"
    has_stack "$BELOW_TRACE"
}

@test "code that nothing valid describes is named in a note" {
    start_trace garbage
    ustack "$PID" >text
    never_names TRACE_1 text
    says text '^Note: 0x[0-9a-f]+-0x[0-9a-f]+: this executable memory belongs to no file'
}
