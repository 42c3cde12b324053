# shellcheck shell=bash
# Judging findings whose causes no lock records.
# shellcheck disable=SC2016

load ../helpers/reports

# culprits_have FILTER: with `name` for what the program calls a thread or a member of a finding,
# `named(NAME)` for such threads, and `verdicts` for [[KIND, CAUSE...]...].
culprits_have() {
    report_has '[threads] as $all |
        def name: .tid as $tid | first($all[] | select(.tid == $tid)) | .runtime_name // .name;
        def named($wanted): $all[] | select(name == $wanted);
        def verdicts: [.findings[] | [.kind] + ([.causes[] | name] | unique)] | sort;'"$1"
}

has_long_waits() {
    dump "${@:2}" && report_has "[threads | select(.wait.syscall == \"futex\" and .asleep_ms > 1000)] | length >= $1"
}

# finds COUNT VERDICTS ARGUMENT...: once COUNT threads have long waited in futex(2), these are the
# verdicts, live and from a snapshot. It leaves the snapshot's report.
finds() {
    sleep 1
    wait_until has_long_waits "$1" "${@:3}" 2>/dev/null && culprits_have "verdicts == $2" &&
        ustack --save snapshot "${@:3}" && dump snapshot && culprits_have "verdicts == $2"
}
