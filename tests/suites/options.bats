#!/usr/bin/env bats
# The command line, and output that cannot be written.

load ../helpers/stacks

# refused REGEX ARGUMENT...: bad usage, with that message and nothing on standard output.
refused() {
    local status=0
    ustack "${@:2}" >out 2>errors </dev/null || status=$?
    ((status == 2)) || fail "status $status from: ${*:2}"
    says errors "^ustack: .*$1"
    [[ ! -s out ]]
}

# A pid above the kernel's maximum, so that a wrongly accepted command traces nothing.
NOBODYS=99999999

@test "--help and --version print on standard output" {
    ustack --help >out 2>errors
    says out '^Usage: ustack'
    [[ ! -s errors ]]
    not grep -E '.{81}' out
    [[ $(ustack --version) =~ ^ustack\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    [[ $(ustack -h) == "$(<out)" && $(ustack -V) == "$(ustack --version)" ]]
}

@test "a bad option is named" {
    refused 'no target'
    refused 'no target' --tree
    refused "unknown option '--frobnicate'" --frobnicate $NOBODYS
    refused "unknown option '-Z'" -gZ $NOBODYS
    refused 'a pid needs no option' -p $NOBODYS
    refused 'ambiguous: --save --save-core' --sav x $NOBODYS
    refused '--format needs a value' $NOBODYS -f
    refused '--group takes no value' --group=yes $NOBODYS
    refused 'unknown option .--\\x1b\[2J' $'--\e[2J'
}

@test "a bad value is named, with what would do" {
    refused 'gdb, json, raw, folded, flamegraph or pprof, not .xml' -f xml $NOBODYS
    refused 'auto, each, all or never' --stop sometimes $NOBODYS
    refused 'letters' --state RQ $NOBODYS
    refused 'not empty' -o '' $NOBODYS
    refused 'no such file' --sysroot absent $NOBODYS
    refused 'not a folder' --debug-dir /dev/null $NOBODYS
    refused 'from 1 to 1000000' --samples 1000001 $NOBODYS
    local value
    for value in 0 -1 1.5 0x10 ' 1' 1x 99999999999999999999999; do
        refused 'needs a number' --max-frames "$value" $NOBODYS
    done
    for value in -1 s . 1.2.3 1e3 0x1 nan inf '1 s' 1sec 1,5; do
        refused 'needs a duration' --timeout "$value" $NOBODYS
    done
    refused 'longer than zero' --timeout 0ms $NOBODYS
    refused 'too long' --timeout 99999999999999h $NOBODYS
    refused 'too long' --samples 1000000 --interval 1000h $NOBODYS
}

@test "a pid that cannot be one is bad usage, and does not wrap around" {
    local pid
    for pid in 0 000 2147483648 4294967297 18446744073709551617; do
        refused 'not a valid pid' $pid
    done
    refused 'neither a pid nor a file' ''
    refused 'cannot be mixed' $NOBODYS 12x
}

@test "options that contradict each other are refused" {
    refused '--interval needs --samples' --interval 1s $NOBODYS
    refused '--core-mode needs --save-core' --core-mode mini $NOBODYS
    refused '--save cannot .* --format' --save made -f json $NOBODYS
    refused '--save cannot .* --save-core' --save made --save-core made $NOBODYS
    refused '--save-core cannot .* --samples' --save-core made --samples 2 $NOBODYS
    refused '--save-core cannot .* --stop never' --save-core made --stop never $NOBODYS
    refused '%p' --save-core made $NOBODYS 99999998
    refused '--stop never cannot' --stop never --unwinder libunwind-ptrace $NOBODYS
    refused '--args cannot .* --no-lines' --args --no-lines $NOBODYS
    refused 'raw cannot .* --args' --args -f raw $NOBODYS
    refused '--samples is for live processes' --samples 2 file
    refused '--tree needs pids, --name or --command' --tree file
    refused 'libunwind-ptrace is for live processes' --unwinder libunwind-ptrace file
    refused 'only once' - -
    refused 'needs a command' --after 1s
    refused 'needs a command' --after 1s true
    refused 'needs a command' --after 1s $NOBODYS -- true
    [[ ! -e made ]]
}

@test "--all goes with no other bulk selector, file or command" {
    inside() {
        refused '--all cannot .* --name' --all --name x
        refused '--all is for live processes' --all file
        refused '--after cannot .* --all' --all --after 1s -- true
    }
    in_namespace inside
}

@test "a snapshot is not written to a terminal" {
    need script
    run -1 script -qec "'$USTACK' --save - $NOBODYS" /dev/null </dev/null
    says "$output" 'snapshot to a terminal'
}

@test "a missing process fails, and costs the others nothing" {
    compile chain
    start_asleep "$PROGRAM"
    STATUS=1 dump $NOBODYS "$PID"
    says errors "$NOBODYS.*no such process"
    has_stack "$CHAIN $MAIN"
}

@test "options go anywhere, a repeated pid counts once, and ./DIGITS is a file" {
    compile chain
    start_asleep "$PROGRAM"
    POSIXLY_CORRECT=1 dump "$PID" --timeout=1.5m -- "0$PID"
    report_has '.processes | length == 1'
    ustack --save "$NOBODYS" "$PID"
    dump "./$NOBODYS"
    has_stack "$CHAIN $MAIN"
}

@test "--thread can be repeated" {
    compile chain_threads
    start_asleep "$PROGRAM"
    dump -t "$PID" "$PID"
    report_has '[threads] | length == 1'
    dump -t "$PID" -t "$(threads_of "$PID" | tail -n1)" "$PID"
    report_has '[threads] | length == 2'
}

@test "a full disk gives a message and status 1 for every kind of output" {
    compile chain
    start_asleep "$PROGRAM"
    local options status
    for options in --help --version '--save -' '-f '{gdb,json,raw,folded,flamegraph}; do
        status=0
        # shellcheck disable=SC2086
        ustack $options "$PID" >/dev/full 2>errors || status=$?
        ((status == 1)) || fail "status $status from $options"
        says errors 'no space left'
    done
}

@test "a write that fails leaves the old file alone" {
    compile chain
    start_asleep "$PROGRAM"
    mkdir folder
    local option
    for option in -o --save; do
        echo old >folder/file
        run -1 prlimit --fsize=64 "$USTACK" "$option" folder/file "$PID"
        says "$output" 'folder/file.*too large'
        [[ $(<folder/file) == old && $(ls -A folder) == file ]]
    done
    run -1 ustack -o absent/file "$PID"
    says "$output" 'absent/file.*no such file'
}

@test "a closed pipe gives status 1, not death by SIGPIPE" {
    compile chain
    start_asleep "$PROGRAM"
    run -0 "$PYTHON" -Sc 'import os, subprocess, sys
reader, writer = os.pipe()
os.close(reader)
print(subprocess.call(sys.argv[1:], stdout=writer, stderr=subprocess.DEVNULL))' "$USTACK" "$PID"
    [[ $output == 1 ]]
    is_free "$PID"
}

# bats test_tags=full
@test "a process's name in place of its pid leads to --name" {
    run -1 ustack redis-server
    says "$output" 'redis-server: no such file.*--name selects processes by name'
}
