#!/usr/bin/env bats
# --args, against gdb on the same process.

load ../helpers/stacks

# calls FILE FUNCTIONS: "name (arguments)" of the frames whose names match.
calls() { sed -nE "s/^#[0-9]+ +(0x\w+ in )?(($2) \(.*\)) at .*/\2/p" "$1"; }

agrees_with_gdb() {
    need gdb
    compile arguments "$@"
    start_asleep "$PROGRAM"
    ustack --args "$PID" >ours
    gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'set print entry-values no' \
        -ex 'set width 0' -p "$PID" -ex bt >theirs 2>/dev/null
    local functions='lost|texts|others|floats|integers'
    [[ $(calls theirs "$functions" | wc -l) == 5 ]]
    diff <(calls theirs "$functions") <(calls ours "$functions")
}

@test "unoptimised code" {
    agrees_with_gdb -O0
    says ours 'integers \(negative=-42, large=4000000000, wide=-5000000000, small=-7, letter=120 .x.\)'
}

@test "optimised code" {
    agrees_with_gdb -O2
    says ours 'lost \(dead=<optimized out>\)'
}

# bats test_tags=full
@test "clang" {
    need clang
    CC=clang agrees_with_gdb -O0
}

# bats test_tags=full
@test "i386" {
    need_i386
    CC=$CC_I386 agrees_with_gdb -O0
    CC=$CC_I386 agrees_with_gdb -O2
}

@test "strings are bounded and escaped" {
    compile arguments -O0
    start_asleep "$PROGRAM"
    ustack --args "$PID" >text
    not grep -E $'\033|^#9 forged' text
    line=$(calls text hostile)
    [[ $line == *'[2J\n#9 forged"'*'endless='*'xxx"...)' ]]
    ((${#line} < 1000))
}

@test "without --args no value is shown" {
    compile arguments -O0
    start_asleep "$PROGRAM"
    ustack "$PID" >text
    [[ $(calls text texts) == 'texts ()' ]]
}

@test "a fragile call is not stopped for its registers, and a guessed frame has no values" {
    need_x86_64
    compile blocked -O0 -DVARIABLE_FRAME
    start_asleep "$PROGRAM"
    ustack --args "$PID" >/dev/null
    ustack --args --thread epoll "$PID" >text
    says text ' in relay \(\?\) '
    says text ' in worker \(\?\) '
    [[ $(<"$LOG") == ready ]]
}
