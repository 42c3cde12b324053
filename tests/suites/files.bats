#!/usr/bin/env bats
# Finding the file that is really mapped.
# shellcheck disable=SC2034

load ../helpers/stacks

# Runs a command as ourselves, and without the capabilities that open map_files.
with_and_without_map_files() {
    "$@"
    ((EUID == 0)) || return 0
    RUNNER=(setpriv '--bounding-set=-sys_admin,-checkpoint_restore')
    "$@"
    RUNNER=()
}

shows() {
    dump "$PID"
    has_stack "$1"
    never_names impostor
}

# start_loader MODE [FLAG...]: with ./library.so in mid-stack, and ./upgrade.so to replace it.
start_loader() {
    compile relay_library -shared -fPIC -Dhidden=impostor "${@:2}"
    cp "$PROGRAM" upgrade.so
    compile relay_library -shared -fPIC "${@:2}"
    rm -f library.so && cp "$PROGRAM" library.so
    compile loader
    start_asleep "$PROGRAM" "$1" "$PWD/library.so"
}

# shows_library NAME: its inner function has that name without map_files. Only map_files reaches a
# library that is gone, whose image in memory has just the public names.
shows_library() {
    if head -c1 "/proc/$PID/map_files/"* &>/dev/null; then shows "$CHAIN hidden relay $MAIN"; fi
    ((EUID != 0)) || RUNNER=(setpriv '--bounding-set=-sys_admin,-checkpoint_restore')
    shows "$CHAIN $1 relay $MAIN"
    RUNNER=()
}

shows_lost_library() { shows_library '\?\?'; }

@test "a program that was deleted" {
    build gcc chain.c -g
    start_asleep ./target
    rm target
    with_and_without_map_files shows "$CHAIN $MAIN"
}

@test "a program that was replaced, with and without a build-id" {
    for build_id in sha1 none; do
        rm -f target
        build gcc chain.c -g "-Wl,--build-id=$build_id"
        start_asleep ./target
        gcc -O2 -g -Dmiddle=impostor "-Wl,--build-id=$build_id" "$TARGETS/chain.c" -o upgrade
        cp upgrade 'target (deleted)'
        mv upgrade target
        with_and_without_map_files shows "$CHAIN $MAIN"
    done
}

@test "a library that was deleted" {
    start_loader plain
    rm library.so
    shows_lost_library
}

# bats test_tags=full
@test "a library that was replaced, with and without a build-id" {
    for build_id in sha1 none; do
        start_loader plain "-Wl,--build-id=$build_id"
        mv upgrade.so library.so
        shows_lost_library
    done
}

@test "a library in a memfd" {
    start_loader memfd
    rm library.so
    shows_lost_library
}

@test "a library that is also mapped as data" {
    start_loader twice
    with_and_without_map_files shows "$CHAIN hidden relay $MAIN"
}

@test "text remapped to anonymous memory" {
    start_loader remap
    not grep -E 'r-xp.*library.so' "/proc/$PID/maps"
    with_and_without_map_files shows "$CHAIN hidden relay $MAIN"
}

@test "a program run through the dynamic linker" {
    compile chain
    start_asleep "$(readelf -l "$PROGRAM" | sed -n 's/.*interpreter: \(.*\)]/\1/p')" "$PROGRAM"
    with_and_without_map_files shows "$CHAIN $MAIN"
}

@test "paths with spaces, a line break and a misleading ending" {
    compile loader
    loader=$PROGRAM
    compile relay_library -shared -fPIC
    # /proc spells the last two just as it spells other paths, so only map_files is sure to reach them.
    for case in 'a b.so:hidden' 'lib (deleted):\?\?' $'two\nlines.so:\\?\\?'; do
        cp "$PROGRAM" "${case%:*}"
        start_asleep "$loader" plain "$PWD/${case%:*}"
        shows_library "${case#*:}"
    done
}

@test "in a container, where the same paths hold other files outside" {
    need_namespaces
    mkdir app
    compile relay_library -shared -fPIC -Dhidden=impostor -Wl,--build-id=none
    cp "$PROGRAM" app/library.so
    compile loader -Dmiddle=impostor
    cp "$PROGRAM" app/loader
    compile relay_library -shared -fPIC -Wl,--build-id=none
    cp "$PROGRAM" library.so
    compile loader
    cp "$PROGRAM" loader
    start_asleep "${UNSHARE[@]}" --mount sh -c \
        'mount -t tmpfs none app && mv loader library.so app && exec app/loader plain app/library.so'
    with_and_without_map_files shows "$CHAIN hidden relay $MAIN"
}

@test "in a chroot, with its debug file behind an absolute link" {
    need_namespaces
    build gcc inlined.c -g -static
    mkdir -p root/store
    objcopy --only-keep-debug target root/store/target.debug
    objcopy --strip-all --add-gnu-debuglink=root/store/target.debug target root/target
    ln -s /store/target.debug root/target.debug
    start_asleep "${UNSHARE[@]}" --root=root /target
    with_and_without_map_files shows '*pause inner middle outer main * _start | outermost'
}

@test "on an overlay, where the mapping and the file disagree on the device" {
    need_namespaces
    mkdir lower other merged
    compile relay_library -shared -fPIC -Wl,--build-id=none
    cp "$PROGRAM" lower/library.so
    compile loader
    mount='mount -t overlay none -o lowerdir=lower:other merged'
    "${UNSHARE[@]}" --mount sh -c "$mount" || skip "needs overlayfs"
    start_asleep "${UNSHARE[@]}" --mount sh -c "$mount && exec '$PROGRAM' plain merged/library.so"
    with_and_without_map_files shows "$CHAIN hidden relay $MAIN"
}

@test "two processes with different files at one path" {
    build gcc chain.c -g -Wl,--build-id=none
    start_asleep ./target
    first=$PID
    rm target
    build gcc chain.c -g -Wl,--build-id=none -Dmiddle=centre
    start_asleep ./target
    dump "$first" "$PID"
    printf '%s\n' "$CHAIN $MAIN" "${CHAIN/middle/centre} $MAIN" | diff - facts
}
