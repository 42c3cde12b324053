#!/usr/bin/env bats
# The Debian package and the static build.
# bats file_tags=full,no-ustack,unsanitized

load ../helpers/common

# The tests share one build of their own, since $USTACK may be sanitized or made with other flags.
setup_file() {
    export FOLDER=$BATS_FILE_TMPDIR/build
    project -j"$(nproc)" all
}

# shellcheck disable=SC2016
project() { CFLAGS=-O0 LDFLAGS='-Wl,-Map=$@.map' make -s --no-print-directory -C "$ROOT" BUILD="$FOLDER" "$@"; }

files_in() { find "$1" ! -type d -printf '%P\n' | sort; }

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
    need lintian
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
