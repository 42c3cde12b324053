#!/usr/bin/env bats
# Files and memory that other users control, and installs that carry privileges.
# shellcheck disable=SC2030,SC2031,SC2034

load ../helpers/stacks

NAMELESS='~ \?\?{2} ~ \?\? | outermost'

# Starts a writer that stays blocked until someone opens the FIFO, and sets $WRITER.
make_watched_fifo() {
    mkfifo "$1"
    # shellcheck disable=SC2016
    start_asleep sh -c 'echo ready; echo opened >"$0"' "$1"
    WRITER=$PID
}

build_stripped() {
    build gcc inlined.c -g
    objcopy --only-keep-debug target target.debug
    objcopy --strip-all --add-gnu-debuglink=target.debug target
}

@test "a FIFO or a device in place of a debug file is never opened" {
    build_stripped
    rm target.debug
    make_watched_fifo target.debug
    mkdir .debug && ln -s /dev/zero .debug/target.debug
    start_asleep ./target
    dump "$PID"
    has_stack "$NAMELESS"
    in_state "$WRITER" S
}

@test "a FIFO in place of a .dwo or a dwz file is never opened" {
    need dwz
    build gcc inlined.c -g -gsplit-dwarf
    dwo=$(echo ./*.dwo)
    rm "$dwo"
    make_watched_fifo "$dwo"
    start_asleep ./target
    dump "$PID"
    has_stack "~ outer $MAIN"
    in_state "$WRITER" S

    rm target
    build gcc inlined.c -g
    cp target twin
    dwz -m common -M "$PWD/pipe" target twin
    make_watched_fifo pipe
    start_asleep ./target
    dump "$PID"
    has_stack "~ *outer $MAIN"
    in_state "$WRITER" S
}

@test "a FIFO in place of a library is never opened" {
    compile relay_library -shared -fPIC
    cp "$PROGRAM" library.so
    compile loader
    start_asleep "$PROGRAM" plain "$PWD/library.so"
    target=$PID
    rm library.so
    make_watched_fifo library.so
    ((EUID != 0)) || RUNNER=(setpriv '--bounding-set=-sys_admin,-checkpoint_restore')
    dump "$target"
    has_stack "$CHAIN * relay $MAIN"
    in_state "$WRITER" S
}

@test "a path in a snapshot that has become a FIFO, a device or another program is not used" {
    build gcc chain.c -g
    start_asleep ./target
    ustack --save snapshot "$PID"
    end_target
    rm target
    make_watched_fifo target
    dump snapshot
    never_names middle
    in_state "$WRITER" S
    ln -sf /dev/zero target
    dump snapshot
    never_names middle
    rm target
    build gcc chain.c -g -Dmiddle=impostor
    dump snapshot
    never_names impostor
}

@test "a link in a sysroot stays inside it" {
    build gcc chain.c -g
    start_asleep ./target
    ustack --save snapshot "$PID"
    mkdir -p "root/$PWD" root/store
    mv target root/store/program
    ln -s /store/program "root/$PWD/target"
    dump --sysroot root snapshot
    has_stack "$CHAIN $MAIN"
}

# Sets $MAP to where the perf map of a new process belongs, and puts its contents in ./map.
start_jit() {
    need_x86_64
    compile jit
    start_asleep "$@" "$PROGRAM"
    head -n1 "$LOG" >map
    MAP=/tmp/perf-$PID.map
    [[ ! -e $MAP ]] || fail "$MAP is in the way"
    remove_later "$MAP"
}

without_proc() {
    mount -t tmpfs none /proc
    not "$USTACK" 1 2>errors
    says errors '/proc is not mounted'
}

# bats test_tags=unsanitized
@test "a missing /proc is not taken for a missing process" {
    in_namespace without_proc
}

@test "a perf map that belongs to someone else is ignored" {
    need_second_user
    start_jit "${AS_NOBODY[@]}"
    install -o 65534 map "$MAP"
    dump "$PID"
    has_marked_stack "$CHAIN jitted_stub enter_jit $MAIN"
    chown 65533 "$MAP"
    dump "$PID"
    has_marked_stack "$CHAIN \?\? enter_jit $MAIN"
}

@test "a perf map left by an earlier process with that pid is ignored" {
    start_jit
    cp map "$MAP"
    touch -d '1 hour ago' "$MAP"
    dump "$PID"
    has_marked_stack "$CHAIN \?\? enter_jit $MAIN"
}

@test "output does not follow another user's link to a folder" {
    need_second_user
    compile chain
    start_asleep "$PROGRAM"
    install -d -o 65534 theirs
    mkdir secret
    echo precious >secret/out
    as_nobody ln -s ../secret theirs/reports
    ln -s theirs/reports through-ours
    for path in theirs/reports/out through-ours/out; do
        run -1 ustack -o "$path" "$PID"
        says "$output" "another user's link"
    done
    [[ $(<secret/out) == precious ]]
    ln -s secret ours
    ustack -o ours/out "$PID"
    says secret/out '^Thread 1'
}

@test "a perf map cannot be a link to root's secrets, or a FIFO" {
    need_second_user
    start_jit "${AS_NOBODY[@]}"
    target=$PID
    chmod 600 map
    as_nobody ln -s "$PWD/map" "$MAP"
    dump "$target"
    never_names jitted_stub
    rm "$MAP"
    make_watched_fifo "$MAP"
    dump "$target"
    never_names jitted_stub
    in_state "$WRITER" S
}

@test "a perf map's names cannot forge output, and an endless one does not hang it" {
    start_jit
    sed $'s/jitted_stub/a\033[2J\r#9 b/' map >"$MAP"
    ustack "$PID" >text
    says text ' in a.*2J.*b '
    not grep $'[\033\r]' text
    truncate -s 100G "$MAP"
    dump "$PID"
    has_marked_stack "$CHAIN * enter_jit $MAIN"
}

@test "a container's absolute link does not lead to the host's files" {
    need_namespaces
    build gcc inlined.c -g -static
    objcopy --only-keep-debug target target.debug
    mkdir root
    objcopy --strip-all --add-gnu-debuglink=target.debug target root/target
    make_watched_fifo pipe
    ln -s "$PWD/pipe" root/target.debug
    start_asleep "${UNSHARE[@]}" --root=root /target
    dump "$PID"
    in_state "$WRITER" S
}

@test "output never follows a link or fills a FIFO that another user planted" {
    need_second_user
    compile chain
    start_asleep "$PROGRAM"
    mkdir -m 1777 shared
    echo precious >precious
    as_nobody ln -s "$PWD/precious" shared/link
    as_nobody ln -s "$PWD/absent" shared/dangling
    as_nobody mkfifo shared/fifo
    for option in --output --save --save-core; do
        for name in link dangling fifo; do
            run -1 ustack "$option" "shared/$name" "$PID"
            says "$output" "shared/$name"
        done
    done
    [[ $(<precious) == precious && ! -e absent ]]
}

@test "output replaces a planted file instead of writing into it" {
    need_second_user
    compile chain
    start_asleep "$PROGRAM"
    mkdir -m 1777 shared
    for option in --output --save --save-core; do
        rm -f shared/*
        as_nobody sh -c 'umask 0 && : >shared/out && ln shared/out shared/spy'
        (umask 022 && ustack "$option" shared/out "$PID")
        [[ -s shared/out && ! -s shared/spy && $(stat -c %u shared/out) == 0 ]]
        not as_nobody test -w shared/out
        [[ $(stat -c %a shared/out) == 600 ]]
    done
}

# privileged_install setuid|capabilities: run by an ordinary user, with a process of root's in $PID.
privileged_install() {
    need_second_user
    findmnt -no OPTIONS -T . | grep -q nosuid && skip "needs a TMPDIR that honours setuid"
    [[ $(status_field self NoNewPrivs) == 0 ]] || skip "needs to be able to gain privileges"
    chgrp 65534 "$USTACK"
    if [[ $1 == setuid ]]; then
        chmod 4750 "$USTACK"
    else
        need setcap
        chmod 750 "$USTACK"
        setcap cap_sys_ptrace,cap_dac_read_search,cap_dac_override+ep "$USTACK"
    fi
    install -d -o 65534 own
    compile arguments -O0
    start_asleep "$PROGRAM"
    RUNNER=("${AS_NOBODY[@]}")
}

shows_stacks_but_not_memory() {
    dump "$PID"
    has_marked_stack "~ lost hostile texts others floats integers $MAIN"
    run -1 ustack --args "$PID"
    says "$output" 'another user'
    [[ $output != *hello* ]]
    run -1 ustack --sysroot own "$PID"
    run -1 ustack --debug-dir own "$PID"
    run -1 ustack --save own/snapshot "$PID"
    [[ ! -e own/snapshot ]]
    run -1 ustack --save-core own/core "$PID"
    [[ ! -e own/core ]]

    start_asleep "${AS_NOBODY[@]}" "$PROGRAM"
    ustack --args "$PID" >text
    says text '"hello"'
}

keeps_off_the_files_of_others() {
    echo precious >precious
    run -1 ustack -o precious "$PID"
    run -1 ustack -o new "$PID"
    [[ $(<precious) == precious && ! -e new ]]
    ustack -o own/report "$PID"
    [[ $(stat -c %u:%g own/report) == 65534:65534 ]]

    "$USTACK" --save snapshot "$PID"
    run -1 ustack snapshot
    says "$output" 'permission denied'

    build_stripped
    chmod 600 target.debug
    start_asleep "${AS_NOBODY[@]}" ./target
    dump "$PID"
    has_stack "$NAMELESS"

    ustack --after 1m -- cat /proc/self/status >status
    says status $'^Uid:(\t65534){4}$'
    says status $'^CapPrm:\t0+$'
}

# bats test_tags=unsanitized
@test "a setuid install shows others' stacks but not their memory" {
    privileged_install setuid
    shows_stacks_but_not_memory
}

# bats test_tags=unsanitized
@test "an install with capabilities shows others' stacks but not their memory" {
    privileged_install capabilities
    shows_stacks_but_not_memory
}

# bats test_tags=unsanitized
@test "a setuid install neither reads nor writes others' files" {
    privileged_install setuid
    keeps_off_the_files_of_others
}

# bats test_tags=unsanitized
@test "an install with capabilities neither reads nor writes others' files" {
    privileged_install capabilities
    keeps_off_the_files_of_others
}

@test "the binary is built with the usual hardening" {
    readelf -Wldh --dyn-syms "$USTACK" >elf
    says elf 'Type: +DYN'
    says elf 'GNU_RELRO'
    says elf 'BIND_NOW'
    says elf 'GNU_STACK.* RW '
    says elf '__stack_chk_fail'
}
