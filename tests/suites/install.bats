#!/usr/bin/env bats
# Installing, and the Makefile's own promises.
# bats file_tags=unsanitized

load ../helpers/common

# project ARGUMENT...: make, which takes $USTACK as it is for the program that it has built.
project() { make -s --no-print-directory -C "$ROOT" -o all BUILD="${USTACK%/*}" "$@"; }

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

# bats test_tags=no-ustack
@test "another program's gcore is neither replaced nor removed" {
    mkdir -p local/bin
    echo theirs >local/bin/gcore
    run -2 project install-compat PREFIX="$PWD/local"
    [[ $output == *"gcore belongs to another program"* ]]
    project uninstall PREFIX="$PWD/local"
    [[ $(files_in local) == bin/gcore && $(<local/bin/gcore) == theirs ]]
}

# bats test_tags=no-ustack
@test "without the libraries, make says how to get them" {
    PKG_CONFIG_LIBDIR=$PWD run -2 project BUILD="$PWD/build" program
    [[ $output == *"make deps"* ]]
}

# bats test_tags=no-ustack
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

# bats test_tags=full,no-ustack
@test "another compiler or other flags rebuild, and nothing else does" {
    local object=$PWD/build/obj/src/base/alloc.o change
    for change in CFLAGS=-O1 'CC=cc -w' CPPFLAGS=-DNDEBUG LDFLAGS=-s; do
        project BUILD="$PWD/build" "$object"
        run -0 project BUILD="$PWD/build" "$object"
        [[ ! $output ]]
        run -0 project BUILD="$PWD/build" "$change" "$object"
        [[ $output == *"CC $object" ]]
    done
}

@test "the demo shows a deadlock" {
    mkdir build
    cp "$USTACK" build
    run -0 project BUILD="$PWD/build" demo
    [[ $output == *"accounts_lock, held by LWP"* && $output == *"at demo/deadlock.c:"* ]]
    [[ $output == *'Python RLock at '*', held by LWP'*'in audit () at '*'demo/deadlock.py:'* ]]
}

# bats test_tags=no-ustack
@test "lint refuses an include that the architecture does not allow" {
    cp -r "$ROOT/src" "$ROOT/docs" .
    "$ROOT/scripts/check-includes" .
    echo '#include "capture/stop.h"' | tee -a src/worker/child/serve.c src/core/write/copy.c >>src/core/reader.c
    run -1 "$ROOT/scripts/check-includes" .
    [[ ${#lines[@]} == 2 && $output == *src/worker/child/serve.c* && $output == *src/core/reader.c* ]]
}

# bats test_tags=no-ustack
@test "lint refuses modules that include each other in a circle" {
    cp -r "$ROOT/src" "$ROOT/docs" .
    printf '#include "base/%s.h"\n' first second >src/base/first.c
    echo '#include "base/third.h"' >src/base/second.h
    "$ROOT/scripts/check-includes" .
    echo '#include "base/first.h"' >src/base/third.c
    run -1 "$ROOT/scripts/check-includes" .
    [[ $output == *base/first* && $output == *base/second* && $output == *base/third* ]]
    [[ ${lines[-1]} == "the modules above include each other in a circle" ]]
}
