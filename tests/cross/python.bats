#!/usr/bin/env bats
# Debian's Python on the other CPUs, compared with its own view. Each test boots one machine.
# shellcheck disable=SC2016

load ../helpers/stacks
load paths
export CROSS

guest() { "$BATS_TEST_DIRNAME/guest" run machine "$@"; }

teardown() {
    "$BATS_TEST_DIRNAME/guest" halt machine
    common_teardown
}

# boot_with_python ARCH
boot_with_python() {
    "$ROOT/scripts/fetch-sysroot" "$1" "$CACHE/$1/python" python3
    mkdir -p files/usr/bin
    (cd "$CACHE/$1/python" && cp -a --parents usr/bin/python3* usr/lib/python3.* "$OLDPWD/files" &&
        find . \( -name 'libffi.so.*' -o -name 'libexpat.so.*' -o -name 'libz.so.*' \) \
            -exec cp -a --parents -t "$OLDPWD/files" {} +)
    cp "$TARGETS/python/scenes.py" files
    "$BATS_TEST_DIRNAME/guest" boot "$1" machine files
}

# A thread that waits for the GIL is asleep too, but keeps waking.
start_scene() {
    PID=$(guest "start python3 -IS /scenes.py $1")
    guest "switches() { cat /proc/$PID/task/*/schedstat; }"'
        until before=$(switches) && sleep 0.3 && [ "$before" = "$(switches)" ]; do :; done'
}

# reads_python ARCH CERTAINTY: the second is a jq condition on each Python frame.
reads_python() {
    boot_with_python "$1"
    start_scene threads
    guest "/$1/ustack -f json --timeout 100s $PID | gzip -1" | gunzip >report.json
    guest "kill -USR1 $PID; until [ -e own.json ]; do sleep 0.1; done; cat own.json" >own.json
    "$PYTHON" -IS "$ROOT/tests/helpers/judge_python.py" own report.json own.json
    report_has "all(frames | select(.runtime); $2)"
    start_scene rlock
    guest "/$1/ustack -f json --timeout 100s $PID | gzip -1" | gunzip >report.json
    report_has '[.deadlocks[] | length] == [2] and
        ([threads | select(.wait.lock == "python-rlock") | .runtime_name] | sort == ["audit", "transfer"])'
}

@test "i386: Python's frames, names and lock owners" {
    reads_python i386 '.guessed | not'
}

@test "arm64: Python's frames, names and lock owners" {
    reads_python arm64 '.guessed | not'
}

@test "armhf: Python's frames, names and lock owners" {
    reads_python armhf '.line > 0'
}
