#!/usr/bin/env bats
# The recipes for many machines, through real sshds. Each host has PID, mount and UTS namespaces of its
# own, and all share a network namespace that has only loopback.
# shellcheck disable=SC2016,SC2030,SC2031
# bats file_tags=full,unsanitized

load ../helpers/common
load ../helpers/recipes

export SSHD_ROOT=$ROOT/.cache/sshd

need_fleet() {
    need ssh sudo pdsh ansible
    need_second_user
    need_namespaces
    # It is only unpacked, since installing it would open a port of this machine.
    "$ROOT/scripts/fetch-sysroot" "$(dpkg --print-architecture)" "$SSHD_ROOT" openssh-server
    compile hangs
    cp "$PROGRAM" "$SSHD_ROOT/usr/sbin/sshd" bin
    mkdir lib
    find "$SSHD_ROOT" -type f -executable -name 'sshd*' -exec ldd {} + | awk '/not found/ { print $1 }' |
        xargs -r -I@ find "$SSHD_ROOT" -name @ -exec cp {} lib \;
}

# cover PATH <TEXT: replaces the file in this mount namespace alone.
cover() {
    install -D -m "${2:-644}" /dev/stdin "./$1"
    mount --bind "./$1" "$1"
}

prepare_system() {
    ip link set lo up
    mkdir -p root/.ssh root/.ansible
    ssh-keygen -q -t ed25519 -N '' -f root/.ssh/id_ed25519
    ssh-keygen -q -t ed25519 -N '' -f host-key
    install -m 644 root/.ssh/id_ed25519.pub authorized
    echo "db* $(<host-key.pub)" >root/.ssh/known_hosts
    echo 'User admin' >root/.ssh/config
    printf '%s\n' 'root:*:0:0::/root:/bin/sh' 'sshd:*:990:65534::/run/sshd:/bin/false' \
        'admin:*:1000:1000::/run/admin:/bin/sh' | cover /etc/passwd
    printf '127.0.0.%s\n' '1 localhost' '11 db1' '12 db2' '13 db3' | cover /etc/hosts
    printf '%s\n' 'admin ALL=NOPASSWD: ALL' 'Defaults secure_path=/usr/local/bin:/usr/bin:/bin' | cover /etc/sudoers 440
    printf '%s\n' '[db]' db{1..3} '[db:vars]' "ansible_python_interpreter=$PYTHON" >inventory
    mount --bind bin /usr/local/bin
    mount --bind root /root
    mount -t tmpfs -o mode=755 tmpfs /run
}

# be_host NAME SCENE[,SCENE]...: runs as the first process of the host.
be_host() {
    local sshd_programs=() part scene
    echo "$1" >/proc/sys/kernel/hostname
    mkdir -m 700 "$1-root"
    mount --bind "$1-root" /root
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir /run/sshd
    install -d -o admin /run/admin
    for scene in ${2//,/ }; do start bin/hangs "$scene"; done
    # A wait must have lasted a second to be a finding.
    sleep 1.4
    # Newer releases have split the server into several programs.
    for part in session auth; do
        [[ ! -e $SSHD_ROOT/usr/lib/openssh/sshd-$part ]] ||
            sshd_programs+=(-o "Sshd${part}Path=$SSHD_ROOT/usr/lib/openssh/sshd-$part")
    done
    LD_LIBRARY_PATH=$PWD/lib "$PWD/bin/sshd" -D -e -f /dev/null -h "$PWD/host-key" -o "ListenAddress=$1" \
        -o "AuthorizedKeysFile=$PWD/authorized" -o StrictModes=no -o 'Subsystem=sftp internal-sftp' "${sshd_programs[@]}"
}

# collect RECIPE SCENE...: starts db1, db2... with one scene each, and runs the recipe in ./out.
collect() {
    local number
    prepare_system
    for ((number = 1; number < $#; number++)); do
        unshare --pid --uts --fork --mount-proc bash "$0" be_host "db$number" "${@:number+1:1}" 2>"db$number.log" &
    done
    for ((number = 1; number < $#; number++)); do
        PATIENCE=60 wait_until test -s "db$number.log"
        grep -q listening "db$number.log" || fail "$(<"db$number.log")"
    done
    mkdir out
    env -i -C out HOME=/root LC_ALL=C.UTF-8 PATH=/usr/local/bin:/usr/bin:/bin ANSIBLE_INVENTORY="$PWD/inventory" \
        sh -c "$1" </dev/null 2>&1 | cat
}

with_own_network() { exec unshare --net bash "$0" "$@"; }

# fleet TEXT SCENE...: runs the recipe that contains TEXT.
fleet() {
    need_fleet
    local commands
    commands=$(recipe hangs.md "$1")
    in_namespace with_own_network collect "$commands" "${@:2}"
    cd out || return
}

# read_with OPTION: the recipe's line for it.
read_with() { PATH=${USTACK%/*}:$PATH sh -c "$(recipe hangs.md 'ustack --summary *' | grep -e "$1")"; }

# findings_are PATTERN...: one each, in order, in $output.
findings_are() {
    local findings pattern index=0
    mapfile -t findings < <(awk -v RS= '/^[A-Z][a-z ]*: / && !/End of report/ { gsub(/\n/, " "); print }' <<<"$output")
    ((${#findings[@]} == $#))
    for pattern; do
        [[ ${findings[index]} =~ $pattern ]] || fail "not $pattern: ${findings[index]}"
        index=$((index + 1))
    done
}

@test "the first recipe prints the first screen of each host, under its name" {
    fleet 'pdsh -R ssh' stdio accept-pool >screens
    [[ $(grep -A2 -x db1 ../screens) == *'Host db1, '* && $(grep -A2 -x db2 ../screens) == *'Host db2, '* ]]
    [[ $(sed '/^db2$/q' ../screens) == *'Deadlock: '* ]]
    [[ $(sed '1,/^db2$/d' ../screens) == *'No findings.'*'idle '*hangs* ]]
    not grep '^#' ../screens
}

@test "ssh: each finding names its host" {
    fleet 'for host in' stdio dead-owner slow-holder
    run -0 read_with --summary
    findings_are '^Deadlock: .*"hangs" \([^)]*\) on db1' '^Abandoned lock: .*"hangs" \([^)]*\) on db2' '^Blocked: .*"hangs" \([^)]*\) on db3'
    run -0 read_with --group
    [[ $output == *'threads on db1, db2, db3:'* ]]
}

@test "ssh: a host that is down does not hide the others, and equal hangs stay apart" {
    fleet 'for host in' vfork,vfork vfork
    run -1 --separate-stderr read_with --summary
    findings_are '^Uninterruptible: 2 threads on db1 have been' '^Uninterruptible: .*"hangs" \([^)]*\) on db2 has been'
    # shellcheck disable=SC2154
    [[ $stderr == *'db3.snapshot: the file is empty'* ]]
}

@test "pdsh: each finding names its host, and the healthy host has none" {
    fleet 'pdsh -R exec' accept-pool nobody-signals stdio
    run -0 read_with --summary
    findings_are '^Deadlock: .*"hangs" \([^)]*\) on db3' '^Probable deadlock: .*"hangs" \([^)]*\) on db2'
    [[ $output == *'Host db1, '* ]]
}

@test "Ansible: snapshots arrive whole, none stays behind, and a host that is down leaves no file" {
    fleet 'ansible db' accept-pool stdio
    [[ $(echo ./*) == './db1.snapshot ./db2.snapshot' && ! $(find ../db?-root -name '*.snapshot*') ]]
    run -0 read_with --summary
    findings_are '^Deadlock: .*"hangs" \([^)]*\) on db2'
}
