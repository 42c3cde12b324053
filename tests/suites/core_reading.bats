#!/usr/bin/env bats
# Backtraces from our cores, gdb's and the kernel's.

load ../helpers/cores

has_subject_stacks() {
    has_stack "~ park worker $THREAD"
    has_stack "~ park handler ~ signalled $THREAD"
    has_stack "~ vectors $THREAD"
}

reads_own_cores() {
    subject
    wait_until in_state "$PID" SSSS
    local core
    for core in full mini all; do
        save "$core"
        dump "$core"
        has_subject_stacks
        has_stack "~ $MAIN"
        report_has --arg program "$PROGRAM" --arg host "$(uname -n)" "process.pid == $PID and
            process.cmdline == [\$program] and process.host == \$host and
            ([threads.name] | sort) == [\"core_subject\", \"signalled\", \"vectors\", \"worker\"]"
        same "$(our_chains "$core")" "$(our_chains --stop each "$PID")"
    done
}

@test "our cores give the live stacks, with the threads' names" {
    reads_own_cores
}

# bats test_tags=full
@test "i386: our cores give the live stacks" {
    need_i386
    CC=$CC_I386 reads_own_cores
}

reads_gdb_core() {
    need gdb
    subject
    gdb -nx -batch --readnever -p "$PID" -ex 'gcore theirs' >/dev/null 2>&1
    dump theirs
    has_subject_stacks
    same "$(our_chains theirs)" "$(our_chains --stop each "$PID")"
    ustack theirs >text
    not grep SIG text
}

@test "gdb's core gives the live stacks, and no fatal signal" {
    reads_gdb_core
}

# bats test_tags=full
@test "i386: gdb's core gives the live stacks" {
    need_i386
    CC=$CC_I386 reads_gdb_core
}

reads_kernel_core() {
    kernel_core crash
    dump kernel
    has_subject_stacks
    has_stack "crasher $THREAD"
    ustack kernel >text
    says "$(sed -n '/^Thread/,/^$/ { p; /^$/q }' text)" SIGSEGV
    says "$(grep -m1 '^#' text)" ' in crasher '
}

@test "the kernel's core shows the fatal signal and its thread first" {
    reads_kernel_core
}

# bats test_tags=full
@test "i386: the kernel's core" {
    need_i386
    CC=$CC_I386 reads_kernel_core
}

@test "a stack that overflowed is followed to its start" {
    kernel_core overflow
    dump kernel
    has_stack "overflow{*} $MAIN"
}

# bats test_tags=full
@test "a static program's cores" {
    need gdb
    compile core_subject -static 2>/dev/null
    start "$PROGRAM"
    local core
    for core in full mini; do
        save "$core"
        same "$(our_chains "$core")" "$(our_chains --stop each "$PID")"
        is "$(values "$core" global_value)" 1234
    done
}

@test "every format, argument values, thread filters and standard input" {
    subject
    save mini
    local format
    for format in gdb json folded flamegraph; do
        says "$(ustack -f "$format" mini | grep signalled)" signalled
    done
    ustack -f raw mini >report.raw
    says "$(ustack report.raw)" ' in signalled '
    says "$(ustack --args mini)" 'park \(ticket='
    is "$(ustack -t worker mini | grep -c ^Thread)" 1
    same "$(ustack - < <(cat mini))" "$(ustack mini)"
}

@test "a program that was replaced gives no false names, and is found again by its build-id" {
    compile core_subject
    cp "$PROGRAM" program
    start ./program
    save mini
    mkdir -p "root$PWD"
    mv program "root$PWD/program"
    gcc -O0 -g -pthread "$TARGETS/core_subject.c" -o program
    dump mini
    never_names worker
    dump --sysroot root mini
    has_marked_stack "*park* worker*"
}

@test "a truncated core gives what it holds, a message and status 1" {
    subject
    save mini
    # The main thread's stack comes last.
    head -c -8192 mini >short
    STATUS=1 dump short
    says errors "short: the core is truncated"
    has_stack "~ park worker $THREAD"
    report_has '.complete == false'
    local size
    for size in 20 64 500 5000 20000; do
        head -c "$size" mini >short
        run -1 ustack short
        says "$output" truncated
    done
}

@test "an ELF file that is no core, and a core for another CPU, are named as such" {
    subject
    run -1 ustack "$PROGRAM"
    says "$output" "not a core"
    save mini
    printf '\xf3\0' | dd of=mini bs=1 seek=18 conv=notrunc status=none
    run -1 ustack mini
    says "$output" "CPU .* not support"
}

@test "a program without a build-id is named, with a note that it was only partly checked" {
    compile chain -Wl,--build-id=none
    start_asleep "$PROGRAM"
    ustack --save-core core --core-mode mini "$PID"
    ustack core >text
    says text ' in outer '
    says text "^Note: $PROGRAM: it has no build-id"
}
