#!/usr/bin/env bats
# The builds of bash that neither this Debian nor conda-forge has.
# bats file_tags=release
# shellcheck disable=SC2034,SC2153

load ../helpers/shells

all_scenes() {
    local scenes pid
    for scenes in plain text trap unsure redirection; do
        "${scenes}_scenes"
        for pid in "${STARTED[@]}"; do kill -KILL -- "-$pid"; done
        wait "${STARTED[@]}" 2>/dev/null || true
        STARTED=()
    done
}

# other_bash RELEASE ARCH: makes the scenes run in that Debian's bash, with its own libraries.
other_bash() {
    need_x86_64
    need patchelf
    local folder=$ROOT/.cache/bash/$1-$2 loader
    "$ROOT/scripts/fetch-sysroot" --release "$1" "$2" "$folder" bash
    loader=$(find "$folder" -type f -name 'ld-linux*.so.2')
    cp "$(find "$folder" -type f -path '*/bin/bash')" bash
    patchelf --set-interpreter "$loader" --set-rpath "${loader%/*}" bash
    RUN=(./bash)
}

@test "an i386 bash has the same frames" {
    other_bash bookworm i386
    all_scenes
}

@test "bash 5.3 has the same frames" {
    other_bash forky amd64
    (($(version) == 53))
    SHELL_LIBC='glibc 2.41' all_scenes
}

# emulated_core ARCH QEMU SCENE: dumps the core that QEMU writes of the scene.
emulated_core() {
    local folder=$ROOT/.cache/bash/bookworm-$1
    "$ROOT/scripts/fetch-sysroot" --release bookworm "$1" "$folder" bash >&2
    start_shell prlimit --core=200000000 "$2" -L "$folder" "$folder/bin/bash" "$SCENES" "$3"
    kill "-$GUEST_SIGNAL" "$PID"
    wait "$PID" || true
    dump --sysroot "$folder" qemu_*.core
    rm qemu_*.core
}

@test "the core of an arm64 bash has the frames, and that of an armhf one has them marked" {
    need qemu-aarch64 qemu-arm
    emulated_core arm64 qemu-aarch64 evaluation
    has_chains 'listen:read evaluation:eval main:main'
    emulated_core armhf qemu-arm evaluation
    has_chains 'listen:read? evaluation:eval? main:main?'
}
