#!/usr/bin/env bats
# hooks/ustack-anr. It dumps every process in sight, so it only ever runs in a PID namespace.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/reports

export HOOK=$ROOT/hooks/ustack-anr

# Stands in for ustack where only the hook's own housekeeping is on trial.
fake_ustack() {
    printf '#!/bin/sh\n%s\n' "$1" >fake
    chmod +x fake
    export USTACK=$PWD/fake
}

reports() { find anr -mindepth 1 -maxdepth 1 -name 'anr-*' -printf '%f\n' | cut -d- -f2 | sort | xargs; }

# record_deadlock SHELL...
record_deadlock() {
    start_asleep "$PROGRAM" cycle 5
    local folder
    folder=$("$@" "$HOOK" -d 'my reports' -r $'no answer\n#0 \e[2J' "$PID")
    [[ $folder == "$PWD/my reports/anr-00000001-"*"-$PID" ]]
    [ "$(stat -c %a "$folder" "$folder"/* | xargs)" = "700 600 600 600" ]
    [ "$(ls -A 'my reports')" = "${folder##*/}" ]
    follows_text_rules "$folder/report.txt"
    says "$folder/report.txt" '^Reason: no answer\?#0 \?\[2J$'
    says "$folder/report.txt" '^Deadlock: 2 threads'
    says "$folder/report.txt" '^End of report'
    dump "$folder/process.snapshot"
    report_has '.processes | length == 5'
    dump "$folder/machine.snapshot"
    report_has "any(.processes[]; .pid == 1) and any(.processes[]; .pid == $PID)"
    "$@" "$HOOK" -d 'my reports' -k 1 "$PID"
    [ ! -e "$folder" ]
}

@test "the hook records a deadlock under dash" {
    need dash
    compile locks
    in_namespace record_deadlock dash
}

@test "the hook records a deadlock with nothing but busybox" {
    need busybox
    compile locks
    mkdir applets
    busybox --install -s applets
    in_namespace record_deadlock env "PATH=$PWD/applets" "$PWD/applets/sh"
}

watch_main_loop() { "$PROGRAM" "$HOOK" anr >folder; }

@test "a watchdog thread gets a report that names the cycle" {
    compile watchdog
    in_namespace watch_main_loop
    sed '/==== The machine/q' "$(<folder)/report.txt" >report.txt
    says report.txt '^Reason: main loop stalled'
    [[ $(count_lines '^ +(under 1s|waiting|[0-9]+s) +LWP .* in redraw ') == 1 ]]
    says report.txt '^Deadlock: 2 threads wait for each other'
    says report.txt 'mutex model_lock, held by LWP'
    says report.txt 'mutex screen_lock, held by LWP'
    says report.txt '^        in redraw \(\) at .*watchdog.c:'
    says report.txt '^        in load_model \(\) at .*watchdog.c:'
}

# The parent only waits for a signal, and its child sleeps in its own code, which is no finding.
record_family() {
    start_asleep "$PYTHON" -c 'import os, signal, time
def fetch_rate():
    print("ready", flush=True)
    time.sleep(600)
signal.pause() if os.fork() else fetch_rate()'
    wait_until in_state "$(children_of "$PID")" S
    "$@" "$PID"
}

# is_first_screen FILE
is_first_screen() {
    [[ $(grep -m1 -vE '^(Host |Sampled |$)' "$1") == 'No findings.' && $(wc -l <"$1") -le 24 ]]
    says "$1" ' in fetch_rate \(\) at <string>:4'
    not grep -E '^(#|Thread|====)' "$1"
}

@test "the report leads with the first screen, workers included, and -s prints that too" {
    in_namespace record_family "$HOOK" -s -d anr >printed
    sed 1d printed >screen
    is_first_screen screen
    sed '1,/^==== Findings and overview /d; /^==== The process /,$d' "$(head -n1 printed)/report.txt" | diff screen -
    [[ $(sed -n 5p "$(head -n1 printed)/report.txt") == '==== Findings and overview '* ]]
}

# check_service PID: as the unit would run it, with a check that fails and a stand-in for systemctl.
check_service() {
    mkdir -p bin etc/ustack/checks lib
    ln -s /bin/false etc/ustack/checks/ledger
    cp -r /etc/ld.so.cache etc
    cat >bin/systemctl <<SCRIPT
#!/bin/sh
case \$* in
*ActiveState*) echo active ;;
*MainPID*) echo $1 ;;
show*) echo 1 ;;
*) echo "\$*" >>"$PWD/asked" ;;
esac
SCRIPT
    chmod +x bin/systemctl
    mount --bind etc /etc
    mount --bind lib /var/lib
    PATH=$PWD/bin:$PATH CHECK_SECONDS=20 GRACE_SECONDS=0 KEEP=1 USTACK_ANR=$HOOK \
        "$ROOT/hooks/check-service" ledger ustack-check@ledger.service
}

@test "the unit's journal gets only the reason and the folder, and the report has the first screen" {
    in_namespace record_family check_service >journal
    [[ $(wc -l <journal) == 2 && $(tail -n1 journal) == /var/lib/ustack/ledger/anr-00000001-* ]]
    sed '1,/^==== Findings and overview /d; /^==== The process /,$d' lib/ustack/ledger/anr-*/report.txt >screen
    is_first_screen screen
}

@test "with LOG_FIRST_SCREEN the journal gets the first screen too" {
    LOG_FIRST_SCREEN=yes in_namespace record_family check_service >journal
    [[ $(head -n2 journal) == 'Recording and restarting ledger.service: '*$'\n/var/lib/ustack/ledger/anr-00000001-'* ]]
    sed 1,2d journal >screen
    is_first_screen screen
    [[ $(<asked) == '--no-block try-restart -- ledger.service' ]]
}

rotate() {
    mkdir -p anr/anr-00000000-foreign elsewhere
    touch anr/anr-00000000-foreign/report.txt elsewhere/{.ustack-anr,report.txt}
    ln -s ../elsewhere anr/anr-00000000-link
    touch "$("$HOOK" -d anr -k 2 1)/my-notes"
    for _ in {1..10}; do "$HOOK" -d anr -k 2 1; done
}

# bats test_tags=no-ustack
@test "the hook keeps the newest reports and deletes nothing but its own" {
    fake_ustack true
    in_namespace rotate
    [ "$(reports)" = "00000000 00000000 00000001 00000010 00000011" ]
    [ "$(ls -A anr/anr-00000001-*)" = my-notes ]
    [ -e anr/anr-00000000-foreign/report.txt ]
    [ -e elsewhere/report.txt ]
}

trigger_storm() {
    spawn "$HOOK" -d anr 1
    wait_until test -e started
    for _ in {1..10}; do
        "$HOOK" -d anr 1 2>>errors || echo $? >>statuses
    done
    kill -KILL -- "-$PID"
    wait "$PID" || true
    touch go
    "$HOOK" -d anr 1
}

# bats test_tags=no-ustack
@test "triggers do not pile up, and a killed run does not block the next" {
    fake_ustack 'touch started; [ -e go ] || sleep 60'
    in_namespace trigger_storm
    [ "$(sort statuses | uniq -c | xargs)" = "10 75" ]
    says errors 'being written already'
    [ "$(reports)" = "00000001 00000002" ]
}

# bats test_tags=no-ustack
@test "a ustack that hangs is ended, and the machine is still recorded" {
    fake_ustack 'case $* in *--samples*) exec sleep 600 ;; *--all*) touch surveyed ;; esac'
    need_namespaces
    run -1 in_namespace timeout 60 "$HOOK" -d anr 1
    says "$output" 'not recorded in full'
    [ -e surveyed ]
}

refuse() {
    local status=0
    "$HOOK" "${@:3}" 2>errors || status=$?
    [ "$status" = "$1" ]
    says errors "$2"
}

refusals() {
    refuse 2 usage -d anr
    refuse 2 usage -d anr 1 2
    refuse 2 usage -d anr -x 1
    refuse 2 'PID must' -d anr 1x
    refuse 2 'KEEP must' -d anr -k 0 1
    refuse 2 'DIR is empty' -d '' 1
    refuse 1 'no such process' -d anr 99999
    USTACK=$PWD/absent refuse 1 'cannot find' -d anr 1
    [ ! -e anr ]
    touch file
    refuse 1 'cannot write' -d file/anr 1
}

# bats test_tags=no-ustack
@test "the hook says what is wrong with its arguments" {
    fake_ustack true
    in_namespace refusals
}
