# shellcheck shell=bash
# The cases that the unwinders meet in each ABI. A test file sets $UNWINDERS, and may set $CC.

load ../helpers/stacks

NO_TABLES=(-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables)

# The stack of each scene of shapes.c.
declare -gA SHAPES=(
    ['smashed']='~ rest smash | bad-address'
    ['knot']='~ rest tie_knot knot{2} | loop'
    ['deep']="~ rest descend{5000} $MAIN"
    ['bulky']="~ rest bulky{4} $MAIN"
    ['realigned']="~ rest realigned $MAIN"
    ['signal']="~ rest handler ~ interrupted $MAIN"
    ['nested']="~ rest handler ~ first_handler ~ interrupted $MAIN"
    ['alternate']="~ rest handler ~ first_handler ~ interrupted worker $THREAD"
    ['null-call']="~ rest handler ~ \?\? call_nowhere $MAIN"
    ['wild-call']="~ rest handler ~ \?\? call_nowhere $MAIN"
    ['first-instruction']="~ rest handler ~ load $MAIN"
    ['overflow']="~ rest handler ~ overflow{[45]??} $MAIN"
    ['fiber']="~ rest descend{3} fiber_entry ~ | outermost"
)

# shape NAME [ARGUMENT]...
shape() {
    compile shapes
    start "$PROGRAM" "$@"
    local unwinder
    for unwinder in $UNWINDERS; do
        wait_until in_state "$PID" 'S+'
        dump --no-lines --unwinder "$unwinder" "$PID"
        has_stack "${SHAPES[$1]}" || fail "with $unwinder, built by ${CC:-gcc}"
    done
}

# plain_chain FLAG...
plain_chain() {
    compile chain_threads "$@"
    start_asleep "$PROGRAM"
    local unwinder
    for unwinder in $UNWINDERS; do
        wait_until in_state "$PID" 'S+'
        dump --no-lines --unwinder "$unwinder" "$PID"
        has_stack "$CHAIN $MAIN"
        has_stack "$CHAIN worker $THREAD"
    done
}

static_chain() {
    compile chain "$1"
    start_asleep "$PROGRAM"
    dump --no-lines "$PID"
    has_stack '*pause inner middle outer main __libc_start_call_main __libc_start_main* _start | outermost'
}

frame_pointers_only() {
    compile chain "${NO_TABLES[@]}" -fno-omit-frame-pointer
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack "$CHAIN $MAIN"
    dump --stop each "$PID"
    has_stack "$CHAIN $MAIN"
    report_has '[frames][-1].method == "cfi"'
}

nothing_to_go_by() {
    compile chain "${NO_TABLES[@]}" -fomit-frame-pointer
    start_asleep "$PROGRAM"
    dump "$PID"
    has_marked_stack "$CHAIN $MAIN"
    report_has 'all(frames | select(.method == "search"); .guessed)'
    # Without guesses, exactly the unmarked frames remain.
    sed 's/| guessed/| guess-needed/' facts >wanted
    dump --no-guess "$PID"
    diff wanted stacks
}

in_the_vdso() {
    compile shapes
    start "$PROGRAM" clock
    for _ in {1..15}; do ustack --no-lines -f json "$PID"; done |
        jq -s '{processes: map(.processes[])}' >report.json
    end_target
    summarise
    not grep -vxE '(~ |[^ ]*plt |\?\? )?read_clock main ~ _start \| outermost' facts
    report_has 'any(frames; .module | test("vdso"))'
}

broken() {
    compile shapes
    start_asleep "$PROGRAM" "$1"
    local unwinder
    for unwinder in $UNWINDERS; do
        dump --stop each --unwinder "$unwinder" "$PID"
        has_stack "${SHAPES[$1]}"
        report_has '[frames] | length < 20'
    done
    ustack "$PID" >text
    says text '^ +stack ends early: it may be smashed'
}
