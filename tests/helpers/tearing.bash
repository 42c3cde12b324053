# shellcheck shell=bash disable=SC2016
# Judges many dumps of a program whose true chains of calls are known and keep changing.
#
# The program may be in any language. It prints "ready", and each of its lines that makes a call
# ends with a comment, after # or //, that names the function it is in:
#
#     parse calls scan|skip    the functions of this file that the line calls
#     scan runs libz\.so       a pattern for a native function, module or system call that only
#                              lines with that pattern can lead to
#
# A stack is false if its unmarked frames contradict those comments. It is right if it is a whole,
# possible chain in which at most the innermost frame is marked.
#
# A thread may also be between two of a runtime's tasks, and then has no chain. Such a stack is left
# out of the count if it is whole and unmarked, and has a function that a comment names:
#
#     the scheduler begins in runtime\.mcall

load ../helpers/stacks

# The full length is for `make check-runtimes`, which sets $RUNTIME_PREFIX.
if [[ ${RUNTIME_PREFIX-} ]]; then TORN_DUMPS=$TEARING_DUMPS; else TORN_DUMPS=$((TEARING_DUMPS / 50)); fi
# A short run gets more slack, so that it cannot fail by chance.
if ((TORN_DUMPS >= 500)); then TORN_PERCENT=90; else TORN_PERCENT=50; fi

# never_tears WAY SOURCE COMMAND...: starts the command and dumps it $TORN_DUMPS times. No stack may
# be false. $TORN_THREAD is a glob for the threads to judge, if that is not just the main one.
#
# WAY is perf, no-perf, samples or samples-no-perf, in which most stacks must also be right, or else
# stop-never, sandbox or paced. The last forbids stops, and lets ustack fetch a page every 2.2 ms.
never_tears() {
    local way=$1 source=$2 least=$TORN_PERCENT dumps=$((TORN_DUMPS > 10 ? TORN_DUMPS : 10))
    local runner=() jail=() options=() figures status=0
    shift 2
    compile without
    # A target that waits for a CPU holds still, which hides tearing.
    local urgent=(nice -n "$((EUID == 0 ? -15 : 0))")
    # Inflating the C library's debug data would be most of each dump's cost.
    local bare=(unshare --mount sh -c 'mount -t tmpfs none /usr/lib/debug && exec "$@"' sh)
    "${bare[@]}" true 2>/dev/null || bare=()
    [[ $way != *no-perf ]] || runner=("$PROGRAM" perf 13)
    [[ $way != samples* ]] || options=(--samples "$dumps" --interval 1ms --timeout 10m)
    [[ $way != @(stop-never|paced) ]] || options=(--stop never) least=0
    [[ $way != paced ]] ||
        runner=(strace -f --seccomp-bpf -o /dev/null -e trace=sendto -e inject=sendto:delay_exit=2ms)
    [[ $way != sandbox ]] || jail=("$PROGRAM" ptrace 1) least=0
    if [[ ${shared_target-} != running ]]; then
        start "${bare[@]}" "${urgent[@]}" "${jail[@]}" "$@"
    elif [[ $way == sandbox ]]; then
        end_target
        start "${bare[@]}" "${urgent[@]}" "${jail[@]}" "$@"
    fi
    figures=$("${bare[@]}" "$PYTHON" -IS "$ROOT/tests/helpers/tearing.py" "$source" "$dumps" "$least" \
        "${urgent[@]}" "${runner[@]}" "$USTACK" "${options[@]}" \
        -t "${TORN_THREAD:-$PID}" "$PID") || status=$?
    if [[ ${shared_target-} ]]; then shared_target=running; else end_target; fi
    echo "$way: $figures"
    [[ -z ${RUNTIME_PREFIX-} ]] || echo "# ${source##*/} $way: $figures" >&3
    return "$status"
}

# never_tears_in_any_way SOURCE COMMAND...: the ways share one target, so sandbox must come last.
never_tears_in_any_way() {
    local way failed=0 shared_target=wanted
    for way in ${TORN_WAYS:-perf no-perf samples samples-no-perf stop-never sandbox}; do
        never_tears "$way" "$@" || failed=1
    done
    end_target
    return "$failed"
}
