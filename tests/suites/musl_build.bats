#!/usr/bin/env bats
# Debian has none of our libraries for musl, so this compiles the source but cannot link it.
# bats file_tags=full,no-ustack,unsanitized

load ../helpers/common

@test "the source compiles against musl's headers" {
    need musl-gcc
    find "$ROOT/src" -name '*.c' -print0 | xargs -0 -n 20 -P "$(nproc)" \
        musl-gcc -fsyntax-only -Wall -Wextra -Werror -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
        -DUSTACK_VERSION='"0"' -I "$ROOT/src" -idirafter "/usr/include/$(gcc -print-multiarch)" \
        -idirafter /usr/include
}
