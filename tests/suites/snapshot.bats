#!/usr/bin/env bats
# --save, and decoding what it wrote.

load ../helpers/saved

@test "a snapshot decodes to the live report, in every format, after the process is gone" {
    start_copy chain_threads
    local options variants=('' --no-lines --group '--max-frames 3' "-t $PID" '--state R' '-f folded')
    # shellcheck disable=SC2086
    for options in "${variants[@]}"; do ustack $options "$PID"; done | timeless >live
    # These values belong to the moment of a dump, so two dumps differ in them.
    local momentary='del(.. | .time?, .asleep_ms?, .shortest_ms?, .longest_ms?) | del(.hosts[].load)'
    ustack -f json "$PID" | jq "$momentary" >live.json
    run -0 ustack --save saved "$PID"
    [[ -z $output ]]
    end_target
    # shellcheck disable=SC2086
    for options in "${variants[@]}"; do ustack $options saved; done | timeless >decoded
    diff live decoded
    dump saved
    jq "$momentary" report.json | diff live.json -
    says "$(jq -r '.hosts[0].load' report.json)" '^([0-9]+\.[0-9]{2} ?){3}$'
    has_stack "$CHAIN $MAIN"
}

@test "arguments are decoded from the saved registers and stack" {
    start_copy arguments
    frames --args "$PID" >live
    says live '=[0-9]'
    ustack --args --save saved "$PID"
    end_target
    frames --args saved | diff live -
}

# bats test_tags=full
@test "a 32-bit process decodes to the live report" {
    need_i386
    CC=$CC_I386 start_copy chain_threads
    ustack "$PID" | timeless >live
    says live ' in middle '
    ustack --save saved "$PID"
    end_target
    ustack saved | timeless | diff live -
}

@test "snapshots go through pipes, and can be joined" {
    start_copy chain
    ustack --save - "$PID" | tee saved | dump -
    has_stack "$CHAIN $MAIN"
    cat saved saved | dump - saved
    report_has '.processes | length == 3'
    ustack --save joined saved "$ROOT/tests/data/samples/format-1.raw"
    dump joined
    report_has '[.processes[].name] == ["chain", "chain_threads"]'
    dump <(cat saved)
    has_stack "$CHAIN $MAIN"
}

@test "the file is private whatever the umask or the old file's mode" {
    start_copy chain
    install -m 666 /dev/null saved
    (umask 0 && ustack --save saved "$PID")
    [[ $(stat -c %a saved) == 600 ]]
}

@test "a dump that finds no process leaves the old snapshot alone" {
    echo old >saved
    run -1 ustack --save saved 99999999
    [[ $(<saved) == old ]]
}

@test "a missing binary gives offsets and says what to fetch; --sysroot supplies it" {
    start_copy chain -Wl,--build-id=0x0123456789abcdef
    ustack --save saved "$PID"
    end_target
    mkdir -p "root$PWD"
    mv bin "root$PWD"
    ustack saved >report
    says report "^Missing: $PWD/bin/chain .build-id 0123456789abcdef"
    not grep ^Note: report
    dump saved
    never_names middle
    report_has '[frames | select(.module | endswith("/chain")) | .offset] | length > 4 and all'
    dump --sysroot root saved
    has_stack "$CHAIN $MAIN"
}

@test "--debug-dir finds a file by its build-id" {
    start_copy chain -Wl,--build-id=0x0123456789abcdef
    ustack --save saved "$PID"
    end_target
    mkdir -p empty debug/.build-id/01
    objcopy --only-keep-debug bin/chain debug/.build-id/01/23456789abcdef.debug
    rm bin/chain
    dump --debug-dir empty --debug-dir debug saved
    has_stack "$CHAIN $MAIN"
}

@test "a binary with another build-id is not used" {
    start_copy chain -Wl,--build-id=0x0123456789abcdef
    ustack --save saved "$PID"
    end_target
    compile chain -Wl,--build-id=0x0123456789abcdee
    cp "$PROGRAM" bin/chain
    dump saved
    never_names middle
    says "$(ustack saved)" '^Missing: .*/bin/chain'
}

@test "without a build-id, size and checksum decide" {
    start_copy chain -Wl,--build-id=none
    ustack --save saved "$PID"
    end_target
    dump saved
    has_stack "$CHAIN $MAIN"
    # The same size and the same first page.
    LC_ALL=C sed -i 's/middle/muddle/g' bin/chain
    dump saved
    never_names 'm[iu]ddle'
    says "$(ustack saved)" '^Missing: .*/bin/chain .no build-id'
}

# Saves three processes, whose command lines end in "mark-1" to "mark-3".
save_three() {
    local number pids=()
    compile chain
    for number in 1 2 3; do
        start_asleep "$PROGRAM" "mark-$number"
        pids+=("$PID")
    done
    ustack --save saved "${pids[@]}"
}

offset_of() { grep -abo "$1" saved | head -n1 | cut -d: -f1; }

has_processes() {
    report_has "(.complete | not) and [.processes[] | select(.status == \"ok\") | .cmdline[1][5:]] == $1"
    [[ $(grep -c 'inner middle outer main' stacks) == $(jq length <<<"$1") ]]
}

@test "a truncated snapshot yields the processes that are intact" {
    save_three
    head -c "$(offset_of mark-3)" saved >short
    STATUS=1 dump short
    says errors 'short: .*truncated'
    has_processes '["1", "2"]'
}

@test "damage costs only the process that it hits" {
    save_three
    overwrite saved "$(offset_of mark-2)" X
    STATUS=1 dump saved
    says errors 'saved: .*damaged at byte [0-9]+; intact processes: 2 of 3'
    has_processes '["1", "3"]'
}

@test "a destroyed start costs no process" {
    save_three
    dd if=/dev/zero of=saved bs=512 count=1 conv=notrunc status=none
    STATUS=1 dump saved
    has_processes '["1", "2", "3"]'
    report_has "process.host == \"$(uname -n)\""
}

@test "a file that is no snapshot gets a message that says what it is" {
    touch empty
    mkdir folder
    echo 'some text' >text
    "$PYTHON" -Sc 'import sys, zlib
head = b"\x89ustack\n\3\0\0\0"
sys.stdout.buffer.write(head + zlib.crc32(head).to_bytes(4, "little"))' >newer
    sed 's/$/\r/' "$ROOT/tests/data/samples/format-1.snapshot" >converted
    local case
    for case in 'empty:empty' 'folder:it is a folder' 'text:not a' 'absent:no such file' \
        'newer:format 3.*newer' 'converted:line ends'; do
        run -1 ustack "${case%%:*}"
        says "$output" "^ustack: .*${case%%:*}.*${case#*:}"
    done
}

@test "a bad file costs the other files nothing" {
    touch empty
    STATUS=1 dump empty "$ROOT/tests/data/samples/format-1.snapshot"
    report_has '[threads] | length == 2'
}
