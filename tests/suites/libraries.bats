#!/usr/bin/env bats
# The libraries that only workers need are loaded by them, and not at every start.

load ../helpers/stacks

# bats test_tags=no-ustack
@test "no library of the workers is linked" {
    readelf -d "$USTACK" >dynamic
    says dynamic 'NEEDED.*libcap'
    not grep -E 'NEEDED.*lib(dw|elf|unwind|lzma|zstd|lz4|z\.)' dynamic
}

@test "a library that cannot be loaded is named, and a snapshot keeps the stacks" {
    compile inlined
    start_asleep "$PROGRAM"
    mkdir broken
    echo 'not a library' >broken/libdw.so.1
    LD_LIBRARY_PATH=$PWD/broken run -1 ustack --save snapshot "$PID"
    says "$output" 'cannot start a worker.*broken/libdw\.so\.1'
    end_target
    STATUS=0 dump snapshot
    has_stack "$CHAIN $MAIN"
}
