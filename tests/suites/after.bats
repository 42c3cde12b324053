#!/usr/bin/env bats
# --after: the command must not be able to tell, apart from being dumped.
# shellcheck disable=SC2016

load ../helpers/stacks

@test "input, output, arguments and status pass through, and a quick command is not dumped" {
    run -7 --separate-stderr ustack --after 20s -o report -- \
        sh -c 'cat; echo "$1|$2" >&2; exit 7' sh --all 'a b' <<<hello
    # shellcheck disable=SC2154
    [[ $output == hello && $stderr == '--all|a b' && ! -e report ]]
}

@test "a command that cannot be run gives 126, and a missing one 127" {
    touch plain
    run -126 ustack --after 20s -- ./plain
    says "$output" 'cannot run ./plain: permission denied'
    run -127 ustack --after 20s -- ./absent
    says "$output" 'cannot run ./absent: no such file'
}

@test "a slow command's tree is dumped to standard error, and it runs on" {
    compile chain
    local status=0
    ustack --after 300ms -- sh -c '"$0" & until grep -q "^End of report" errors; do sleep 0.05; done
        kill $!; echo finished; exit 3' "$PROGRAM" >out 2>errors || status=$?
    [[ $status == 3 && $(<out) == $'ready\nfinished' ]]
    says errors 'still running after 0.3s'
    says errors '^#.* middle '
    not grep '^Process .*"ustack"' errors
}

@test "orphans of the command are dumped, but not children that we inherited" {
    compile chain
    spawn sh -c 'tail -f /dev/null & exec "$@"' sh \
        "$USTACK" --after 300ms -f json -o report.json -- sh -c '("$0" &); exec sleep 30' "$PROGRAM"
    wait_until test -e report.json
    report_has '[.processes[].name] | sort == ["chain", "sleep"]'
}

@test "the dump can be a snapshot or a core" {
    compile chain
    spawn "$USTACK" --after 300ms --save saved -- "$PROGRAM"
    spawn "$USTACK" --after 300ms --save-core core --core-mode mini -- "$PROGRAM"
    local file
    for file in saved core; do
        wait_until test -e $file
        dump $file
        has_stack "$CHAIN $MAIN"
    done
}

@test "an output that cannot be written is warned of at once, and costs neither dump nor status" {
    run -5 ustack --after 1m -o absent/report -- sh -c 'exit 5'
    says "$output" 'absent/report'
    run -5 ustack --after 200ms -o absent/report -- sh -c 'sleep 1; exit 5'
    says "$output" '^Thread 1 '
    run -0 ustack --after 300ms -o later/report -- sh -c 'mkdir later; sleep 1'
    says later/report '^Thread 1 '
}

@test "cores of several processes get their pids, even if the name has no %p" {
    run -0 ustack --after 300ms --save-core core --core-mode mini -- sh -c 'echo $$ >pid; sleep 1; :'
    [[ -s core.$(<pid) && $(echo core.* | wc -w) == 2 ]]
}

# bats test_tags=full
@test "a command that ends while it is being dumped still gives its status" {
    local round
    for round in {1..30}; do
        run -9 ustack --after "$((round * 100))us" --stop each -o report -- sh -c 'sleep 0.001; exit 9'
    done
}

@test "signals are passed on, before, during and after the dump" {
    local options signal status
    for options in '20s' '0 -o report' '0 -o report --samples 10000 --interval 10ms'; do
        for signal in HUP INT QUIT TERM USR1 USR2; do
            rm -f report
            # shellcheck disable=SC2086
            start "$USTACK" --after $options -- \
                sh -c 'trap "exit 42" $0; echo ready; while :; do sleep 0.02; done' $signal
            [[ $options != '0 -o report' ]] || wait_until test -e report
            kill -$signal "$PID"
            PATIENCE=5 wait_until in_state "$PID" 'Z?' || fail "$signal under --after $options"
            status=0
            wait "$PID" || status=$?
            ((status == 42)) || fail "status $status for $signal under --after $options"
        done
    done
}

@test "a signal that ends the command ends ustack the same way" {
    run -0 "$PYTHON" -Sc 'import subprocess, sys; print(subprocess.call(sys.argv[1:]))' \
        "$USTACK" --after 20s -- sh -c 'kill -TERM $$'
    [[ $output == -15 ]]
}

# interrupted COMMAND...: presses Ctrl-C at the command's first output, and prints its status.
interrupted() {
    timeout 30 "$PYTHON" -Sc 'import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
os.read(terminal, 100)
os.write(terminal, b"\x03")
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))' "$@"
}

@test "Ctrl-C on a terminal reaches the command once" {
    compile count_signals
    run -0 interrupted "$USTACK" --after 20s -- "$PROGRAM"
    [[ $output == 1 ]]
}

@test "Ctrl-C reaches the command once though ustack was held up just after starting it" {
    need strace
    compile count_signals
    ASAN_OPTIONS=detect_leaks=0 run -0 interrupted strace -o calls -e trace=socketpair \
        -e inject=socketpair:delay_enter=80ms "$USTACK" --after 20s -- "$PROGRAM"
    says "$(<calls)" DELAYED
    [[ $output == 1 ]]
}

@test "the command starts with the caller's signal mask, dispositions and descriptors" {
    local caller=(env --ignore-signal='CHLD,HUP' --block-signal=USR1)
    local show=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
    [[ $("${caller[@]}" "$USTACK" --after 20s -- "${show[@]}") == "$("${caller[@]}" "${show[@]}")" ]]
    run -6 "${caller[@]}" "$USTACK" --after 20s -- sh -c 'exit 6'
    [[ $("$USTACK" --after 20s -o report -- ls /proc/self/fd) == "$(ls /proc/self/fd)" ]]
}

@test "an ordinary user needs no privilege, and the command no PR_SET_PTRACER" {
    need_second_user
    run -0 as_nobody "$USTACK" --after 200ms -- sleep 1
    says "$output" '^#.*nanosleep'
}
