#!/usr/bin/env bats
# The checks that other tests lean on must be able to fail.
# bats file_tags=no-ustack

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

@test "report_has fails for an empty report, for no value, and for any false one" {
    : >report.json
    not report_has true
    echo '{"processes": [{"threads": [{"tid": 1}, {"tid": 2}]}]}' >report.json
    report_has 'threads.tid > 0'
    not report_has 'threads.tid == 2'
    not report_has 'threads | select(.tid == 3)'
}

@test "not takes neither a crash nor a missing file for a no" {
    not false
    exits_with 1 not true
    exits_with 1 not sh -c 'kill -KILL $$'
    exits_with 1 not grep word absent
}

# run_sample TAGS: runs standard input as the tests of a suite. A test there begins with "test".
run_sample() {
    mkdir -p suites
    ln -sfn "$ROOT/tests/helpers" helpers
    { echo 'load ../helpers/stacks' && sed 's/^test /@&/'; } >suites/sample.bats
    # The bats of this run has put its own parts first in PATH, and its state in variables.
    env -i PATH="${PATH#"$BATS_LIBEXEC":}" USTACK="$PWD/stand-in" STRICT_SKIPS=1 TAGS="$1" \
        "$ROOT/scripts/run-tests" suites/sample.bats 3>&-
}

@test "a hidden crash, a late skip and a skip that is not listed each fail a run" {
    printf '#!/bin/sh\nkill -KILL $$\n' | install /dev/stdin stand-in
    run -1 run_sample '!other' <<'END'
test "crash" { ustack | cat; }
test "late" { spawn sleep 100; skip "the CPU has no AMX"; }
test "listed" { skip "the CPU has no AMX"; }
test "unlisted" { skip "no reason"; }
END
    [[ ${lines[-1]} == '0 passed, 2 failed, 2 skipped' && ${lines[-3]} == 'Skips that'* ]]
    [[ ${lines[-2]} == *'unlisted in '*'# skip no reason' ]]
    run -1 run_sample '' <<<'test "unlisted" { skip "no reason"; }'
    run -0 run_sample '' <<<'test "listed" { skip "the CPU has no AMX"; }'
}
