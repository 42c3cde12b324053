#!/usr/bin/env bats
# The x86 instruction decoder against objdump, on the whole C library.
# bats file_tags=no-ustack

load ../helpers/stacks

# agrees_with_objdump ABI COMPILER
agrees_with_objdump() {
    need objdump
    objdump -d -j .text --insn-width=15 "$("$2" -print-file-name=libc.so.6)" |
        "${USTACK%/*}/tools/check_decoder" "$1"
}

@test "x86-64" {
    need_x86_64
    agrees_with_objdump x86-64 gcc
}

# bats test_tags=full
@test "i386" {
    need_i386
    agrees_with_objdump i386 "$CC_I386"
}
