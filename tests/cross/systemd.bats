#!/usr/bin/env bats
# The installed units and the recipes of docs/hooks.md, under a real systemd in a guest.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/common
load ../helpers/recipes
load paths
export CROSS PATIENCE=600

guest() { "$BATS_TEST_DIRNAME/guest" run "$BATS_FILE_TMPDIR" "export PATH=/usr/local/bin:\$PATH; $*"; }

setup_file() {
    local added=$BATS_FILE_TMPDIR/added
    make -s -C "$ROOT" -o all install BUILD="${USTACK%/*}" DESTDIR="$added"
    ln -sf /amd64/ustack "$added/usr/local/bin/ustack"
    compile ledger
    cp "$PROGRAM" "$added/usr/local/bin"
    cp "$ROOT/tests/cross/init" "$added/commands"
    COUNTED_TIME=1 "$BATS_TEST_DIRNAME/guest" boot amd64 "$BATS_FILE_TMPDIR" "$CACHE/amd64/systemd" \
        "$BATS_TEST_DIRNAME/systemd-root" "$added"
}

teardown_file() { "$BATS_TEST_DIRNAME/guest" halt "$BATS_FILE_TMPDIR"; }

teardown() {
    [[ ${BATS_TEST_COMPLETED:-} ]] || guest journalctl -n 25
    guest "systemctl stop 'ustack-check@*.timer'"
}

# put PATH <TEXT
put() { guest "mkdir -p '${1%/*}' && echo $(base64 -w 0) | base64 -d >'$1' && chmod ${2:-644} '$1'"; }

# configure UNIT NAME <TEXT: as `systemctl edit` does.
configure() {
    put "/run/systemd/system/$1.d/$2.conf"
    guest systemctl daemon-reload
}

# serve NAME [SETTING]...: starts the service that the other functions then speak of.
serve() {
    NAME=$1
    printf '%s\n' '[Service]' "ExecStart=ledger serve $NAME" "${@:2}" | put "/run/systemd/system/$NAME.service"
    guest "systemctl start $NAME"
    eventually "ledger ping $NAME"
}

# checked_by COMMAND [SETTING]...
checked_by() {
    printf '#!/bin/sh\n%s\n' "$1" | put "/etc/ustack/checks/$NAME" 755
    printf '[Service]\nEnvironment=GRACE_SECONDS=0 %s\n' "${*:2}" | configure "ustack-check@$NAME.service" test
}

# The wait ends in the guest, which can then still show its journal.
eventually() {
    guest "end=\$((\$(date +%s) + 60)); until $1; do [ \$(date +%s) -lt \$end ] || exit; sleep 1; done"
}

check_now() { guest "systemctl start ustack-check@$NAME"; }
invocation() { guest "systemctl show --value -p InvocationID $NAME"; }
reports() { guest "find /var/lib -path '/var/lib/ustack/$NAME/*/report.txt' | wc -l"; }

# restarted_since INVOCATION
restarted_since() {
    eventually "systemctl show --value -p InvocationID $NAME | grep -vx '$1' | grep -q ."
    eventually "ledger ping $NAME"
}

has_one_report_of_the_deadlock() {
    [[ $(reports) == 1 ]]
    run -0 guest "cat /var/lib/ustack/$NAME/*/report.txt"
    [[ $output == *"Reason: $1"*'Deadlock: a thread waits for itself'*accounts_lock*'in answer '* ]]
}

@test "the units are valid, and none is enabled or running" {
    run -0 guest 'cat /proc/1/comm; systemd-analyze --man=no verify ustack-check@x.timer ustack-check@x.service'
    [[ $output == systemd ]]
    run -0 guest "systemctl --no-legend list-unit-files 'ustack*' | awk '{ print \$1, \$2 }'"
    [[ $output == $'ustack-check@.service static\nustack-check@.timer disabled' ]]
}

@test "one hang gives one report and one restart, although the service starts slowly" {
    serve ledger 'ExecStartPre=sleep 3' User=user
    printf '#!/bin/sh\nledger ping ledger && echo >>/tmp/passed\n' | put /usr/local/bin/ledger-ping 755
    recipe hooks.md GRACE_SECONDS= | sed s/300/3/ | configure ustack-check@ledger.service test
    recipe hooks.md '[Timer]' | sed s/10s/1s/ | configure ustack-check@ledger.timer test
    guest "set -e; $(recipe hooks.md 'systemctl enable')"
    eventually 'test -s /tmp/passed'
    [[ $(reports) == 0 ]]

    local hung second
    hung=$(invocation)
    guest ledger hang ledger
    restarted_since "$hung"
    second=$(invocation)
    guest ': >/tmp/passed'
    eventually '[ $(wc -l </tmp/passed) -ge 2 ]'
    has_one_report_of_the_deadlock 'no answer in 5 s'
    [[ $(invocation) == "$second" && $(guest systemctl is-active ledger) == active ]]
    [[ $(guest "journalctl -u ledger | grep -c 'Started'") == 2 ]]
    run -0 guest journalctl -o cat -u ustack-check@ledger
    [[ ${lines[0]} == 'Recording and restarting ledger.service: no answer in 5 s' ]]
    [[ ${lines[1]} == /var/lib/ustack/ledger/anr-00000001-* && ${#lines[@]} == 2 ]]
}

@test "an instance of a forking service with no main process is recorded" {
    serve db@15-main Type=forking GuessMainPID=no ExecStart= "ExecStart=sh -c 'ledger serve db@15-main &'"
    checked_by 'exit 3'
    local hung
    hung=$(invocation)
    guest "ledger hang $NAME"
    check_now
    restarted_since "$hung"
    has_one_report_of_the_deadlock 'the check ended with status 3'
}

@test "a service that has just started, or is stopped, is not checked" {
    serve young
    checked_by 'touch /tmp/checked; exit 1' GRACE_SECONDS=3000
    check_now
    checked_by 'touch /tmp/checked; exit 1'
    guest systemctl stop young
    check_now
    guest '! test -e /tmp/checked && ! systemctl is-active young'
}

@test "a restart or a stop during the check is no hang" {
    serve busy
    checked_by 'systemctl restart busy; systemctl show --value -p InvocationID busy >/tmp/id; exit 1' CHECK_SECONDS=60
    check_now
    [[ $(invocation) == "$(guest cat /tmp/id)" ]]
    checked_by 'systemctl stop busy; exit 1' CHECK_SECONDS=60
    check_now
    [[ $(reports) == 0 && $(guest systemctl is-active busy) == inactive ]]
}

@test "a check that is missing or broken fails its own unit, and the service is left alone" {
    serve sound
    local first
    first=$(invocation)
    not check_now
    checked_by no-such-command
    not check_now
    checked_by 'exit 1' GRACE_SECONDS=1min
    not check_now
    [[ $(reports) == 0 && $(invocation) == "$first" ]]
}

@test "the service is restarted even if no report can be written" {
    serve unrecorded
    checked_by 'exit 1'
    local hung
    hung=$(invocation)
    put /var/lib/ustack/unrecorded </dev/null
    not check_now
    restarted_since "$hung"
}

@test "the ExecStop= line records a confined service that is restarted, and not one that has exited" {
    serve confined User=user ProtectSystem=strict PrivateTmp=yes NoNewPrivileges=yes CapabilityBoundingSet= \
        SystemCallFilter=@system-service
    recipe hooks.md ExecStop= | configure confined.service stop
    local hung
    hung=$(invocation)
    guest 'ledger hang confined && systemctl restart confined'
    restarted_since "$hung"
    has_one_report_of_the_deadlock stopping

    guest 'kill $(systemctl show --value -p MainPID confined)'
    eventually '[ "$(systemctl is-active confined)" = inactive ]'
    [[ $(reports) == 1 ]]
}
