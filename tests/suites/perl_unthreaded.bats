#!/usr/bin/env bats
# The Perl suites again, on a build without threads. It is made on first use, and kept in .cache/.
# bats file_tags=release

load ../helpers/common

setup() {
    common_setup
    need_x86_64
    need apt-get
    export RUNTIME_PREFIX=$ROOT/.cache/runtimes/perl-unthreaded
    "$ROOT/scripts/build-unthreaded-perl" "$RUNTIME_PREFIX"
    nm -D "$RUNTIME_PREFIX/bin/perl" | grep -w PL_curcop
}

# The tests that need a module skip there, since this build has none.
@test "an unthreaded Perl has the same frames" {
    bats "$ROOT/tests/suites/perl.bats"
}

@test "a busy unthreaded Perl gets no false frame" {
    bats -f busy "$ROOT/tests/suites/tearing_perl.bats"
}
