#!/usr/bin/env bats
# Installing, packaging, the static build and the Makefile's own promises.

load ../helpers/common

# The tests share one build of their own, since $USTACK may be sanitized or made with other flags.
setup_file() {
    export FOLDER=$BATS_FILE_TMPDIR/build
    project -j"$(nproc)" all
}

# shellcheck disable=SC2016
project() { CFLAGS=-O0 LDFLAGS='-Wl,-Map=$@.map' make -s --no-print-directory -C "$ROOT" BUILD="$FOLDER" "$@"; }

files_in() { find "$1" ! -type d -printf '%P\n' | sort; }

@test "install puts everything in its usual place, and uninstall takes it away" {
    project install DESTDIR="$PWD/a stage" PREFIX=/opt/x
    diff <(files_in "a stage/opt/x") - <<END
bin/pstack
bin/ustack
bin/ustack-anr
lib/systemd/system/ustack-check@.service
lib/systemd/system/ustack-check@.timer
libexec/ustack/check-service
share/bash-completion/completions/pstack
share/bash-completion/completions/ustack
share/fish/vendor_completions.d/pstack.fish
share/fish/vendor_completions.d/ustack.fish
share/man/man1/pstack.1
share/man/man1/ustack-anr.1
share/man/man1/ustack.1
share/zsh/site-functions/_ustack
END
    [[ ! $(find "a stage" -xtype l) ]]
    [[ $("a stage/opt/x/bin/ustack" --version) == "ustack "[0-9]* ]]
    grep -xF "This manual describes $("a stage/opt/x/bin/ustack" --version)." "$ROOT/pstack.1"
    project uninstall DESTDIR="$PWD/a stage" PREFIX=/opt/x
    [[ ! $(files_in "a stage") ]]
}

@test "install-compat adds a working gstack and gcore, and uninstall takes them away" {
    project install-compat PREFIX="$PWD/local"
    TARGETS=$ROOT/tests/cross compile waits
    start "$PROGRAM" locks
    run -0 local/bin/gstack "$PID"
    [[ ${lines[0]} == Thread* && $output == *lock_forward* ]]
    run -0 local/bin/gcore -o saved "$PID"
    [[ -s saved.$PID ]]
    project uninstall PREFIX="$PWD/local"
    [[ ! $(files_in local) ]]
}

@test "another program's gcore is neither replaced nor removed" {
    mkdir -p local/bin
    echo theirs >local/bin/gcore
    run -2 project install-compat PREFIX="$PWD/local"
    [[ $output == *"gcore belongs to another program"* ]]
    project uninstall PREFIX="$PWD/local"
    [[ $(files_in local) == bin/gcore && $(<local/bin/gcore) == theirs ]]
}

@test "the package depends on the libraries it needs and leaves gdb's files alone" {
    need dpkg-shlibdeps
    project deb
    run -0 dpkg-deb --field "$FOLDER"/ustack_*.deb Depends
    [[ $output == *libc6* && $output == *libcap2* && $output == *libdw1* && $output == *libunwind8* ]]
    [[ $output != *debuginfod* ]]
    [[ $(dpkg-deb --contents "$FOLDER"/ustack_*.deb | awk '{ print $2 }' | sort -u) == root/root ]]

    dpkg-deb --extract "$FOLDER"/ustack_*.deb root
    [[ ! -e root/usr/bin/gcore && ! -e root/usr/bin/gstack && ! $(find root -xtype l) ]]
    [[ -f root/usr/share/man/man1/ustack.1.gz && -f root/usr/share/zsh/vendor-completions/_ustack ]]
    [[ $(root/usr/bin/ustack --version) == "ustack $(dpkg-deb --field "$FOLDER"/ustack_*.deb Version)"* ]]
}

@test "lintian misses only a maintainer and a copyright holder, which the owner must name" {
    type -P lintian >/dev/null || skip "needs lintian, which 'scripts/deps ci' installs"
    DEBFULLNAME='' DEBEMAIL='' project deb
    lintian --fail-on none "$FOLDER"/ustack_*.deb >tags
    diff <(awk '{ print $3 }' tags | sort) - <<END
bogus-mail-host
bogus-mail-host-in-debian-changelog
copyright-without-copyright-notice
root-in-contact
END
}

dead_links() { "$PYTHON" "$ROOT/tests/helpers/dead_links.py" "$1"; }

@test "the docs have no dead links, in the source or in the package" {
    need dpkg-shlibdeps
    project deb
    dpkg-deb --extract "$FOLDER"/ustack_*.deb root
    local docs=root/usr/share/doc/ustack
    run -0 dead_links "$ROOT"
    [[ ! $output ]]
    run -0 dead_links $docs
    [[ ! $output ]]
    echo '[a](gone.md) [b](hangs.md#gone) [c](hangs.md#findings)' >>$docs/docs/hooks.md
    [[ $(dead_links $docs) == $'docs/hooks.md: gone.md\ndocs/hooks.md: hangs.md#gone' ]]
}

@test "the package's units run its own files, and it enables nothing" {
    need dpkg-shlibdeps
    project deb
    dpkg-deb --raw-extract "$FOLDER"/ustack_*.deb root
    [[ $(files_in root/DEBIAN) == $'control\nmd5sums' && ! -e root/etc && ! $(find root -name '*.wants') ]]
    grep -F 'ExecStart="/usr/libexec/ustack/check-service"' root/usr/lib/systemd/system/ustack-check@.service
    grep -F 'USTACK_ANR=/usr/bin/ustack-anr' root/usr/lib/systemd/system/ustack-check@.service
    [[ -x root/usr/libexec/ustack/check-service && -x root/usr/bin/ustack-anr ]]
    grep -F docs/licences.md root/usr/share/doc/ustack/copyright
}

# archives_in PROGRAM: those that the linker took something from.
archives_in() { sed -n 's|^/[^ (]*/\([^/ ]*\.a\)(.*|\1|p' "$1.map" | sort -u; }

@test "docs/licences.md lists exactly the libraries that are linked in, under Debian's terms" {
    grep -qx VERSION_CODENAME=bookworm /etc/os-release || skip "the page describes a build on Debian 12"
    need_x86_64
    project static
    local archives packages licence package
    grep '^|.*\.a`' "$ROOT/docs/licences.md" | tr -d '`' >table
    diff <(archives_in "$FOLDER/static/ustack") <(grep -o 'lib[a-z0-9_-]*\.a' table | sort)
    [[ $(archives_in "$FOLDER/ustack" | grep -v '^libc_nonshared\|^libgcc') == libiberty.a ]]
    while IFS='|' read -r _ _ archives packages licence _; do
        # Three of the files are prose, and have no short names.
        case $archives in
        ' libc.a ') licence='version 2.1 of the License, or (at your option) any later' ;;
        ' libgcc.a'*) licence='General Public License (v3 or later) with version 3.1 of the GCC' ;;
        ' liblzma.a ') licence='liblzma is in the public domain' ;;
        *) licence="License:${licence% }" ;;
        esac
        for package in ${packages//,/}; do
            grep -qF "$licence" "/usr/share/doc/$package/copyright" || fail "$package: no $licence"
        done
    done <table
}

dump_from_empty_root() {
    start "$PROGRAM" locks
    mount --bind /proc empty/proc
    /usr/sbin/chroot empty /ustack "$PID" >report
}

@test "the static build needs nothing but /proc" {
    project static
    mkdir -p empty/proc
    cp "$FOLDER/static/ustack" empty
    TARGETS=$ROOT/tests/cross compile waits
    in_namespace dump_from_empty_root
    grep '^#.* in lock_forward .* at .*waits\.c:[0-9]' report
    grep '^#.* in pthread_mutex_lock\|^#.* in _*pthread_mutex_lock' report
}

@test "without the libraries, make says how to get them" {
    PKG_CONFIG_LIBDIR=$PWD run -2 project BUILD="$PWD/build" all
    [[ $output == *"make deps"* ]]
}

@test "deps installs before anything is built, also in a parallel make" {
    # A machine with no packages, whose pkg-config works only once apt-get has finished.
    mkdir bin
    printf '#!/bin/sh\n' >bin/dpkg-query
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    printf '#!/bin/sh\nsleep 0.2; echo "$*" >>%s/installed\n' "$PWD" >bin/apt-get
    printf '#!/bin/sh\ngrep -qs libdw-dev %s/installed && exec %s "$@"\n' \
        "$PWD" "$(command -v pkg-config)" >bin/pkg-config
    chmod +x bin/*
    PATH=$PWD/bin:$PATH project -j4 BUILD="$PWD/build" deps "$PWD/build/obj/src/base/alloc.o"
    [[ -s build/obj/src/base/alloc.o ]]
    not grep -w bats installed
    PATH=$PWD/bin:$PATH "$ROOT/scripts/deps" check
    grep -w bats installed
}

@test "another compiler or other flags rebuild, and nothing else does" {
    need clang
    local object=$PWD/build/obj/src/base/alloc.o change
    for change in CFLAGS=-O1 CC=clang CPPFLAGS=-DNDEBUG LDFLAGS=-s; do
        project BUILD="$PWD/build" "$object"
        run -0 project BUILD="$PWD/build" "$object"
        [[ ! $output ]]
        run -0 project BUILD="$PWD/build" "$change" "$object"
        [[ $output == *"CC $object" ]]
    done
}

@test "the demo shows a deadlock" {
    run -0 project demo
    [[ $output == *"accounts_lock, held by LWP"* && $output == *"at demo/deadlock.c:"* ]]
    [[ $output == *'Python RLock at '*', held by LWP'*'in audit () at '*'demo/deadlock.py:'* ]]
}

@test "lint refuses an include that the architecture does not allow" {
    cp -r "$ROOT/src" "$ROOT/docs" .
    "$ROOT/scripts/check-includes" .
    echo '#include "capture/stop.h"' | tee -a src/worker/child/serve.c src/core/write/copy.c >>src/core/reader.c
    run -1 "$ROOT/scripts/check-includes" .
    [[ ${#lines[@]} == 2 && $output == *src/worker/child/serve.c* && $output == *src/core/reader.c* ]]
}
