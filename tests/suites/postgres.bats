#!/usr/bin/env bats
# PostgreSQL's locks. `make check-runtimes` repeats this file for:
# conda-forge: postgresql=13 postgresql=14 postgresql=15 postgresql=16 postgresql=17 postgresql=18
# shellcheck disable=SC2016,SC2317
# bats file_tags=full

load ../helpers/reports

ask() { "$PG/psql" -XAtq -U admin -c "$1"; }

answers() { [[ $(ask "$1") == "$2" ]]; }

start_server() {
    AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    install -d -o 65534 data
    as_nobody "$PG/initdb" -N -A trust -U admin --no-locale data >/dev/null
    spawn unshare --ipc "${AS_NOBODY[@]}" "$PG/postgres" -D data -k "$PWD/data" -h '' -F \
        -c autovacuum=off -c dynamic_shared_memory_type=mmap -c max_prepared_transactions=1 \
        -c deadlock_timeout=1h 2>/dev/null
    export PGHOST=$PWD/data PGDATABASE=postgres
    PATIENCE=60 wait_until "$PG/pg_isready" -q
    ask "create table users (id int primary key, password text); insert into users values (1), (2);
         create table t1 (); create table t2 (); create table t3 (); create table t4 (); create table t5 ()"
}

# session USER STATE SQL: leaves a transaction open, whose backend has that type of wait.
session() {
    ask "create role $1 login superuser"
    spawn bash -c '{ echo "begin; $2"; exec sleep 6000; } | "$0/psql" -Xq -U "$1"' "$PG" "$1" "$3"
    wait_until answers "select wait_event_type from pg_stat_activity
        where usename = '$1' and query like '%${3: -7}'" "$2"
}

pid_of() { ask "select pid from pg_stat_activity where usename = '$1'"; }

blocked_backends() {
    start_server
    local update="update users set password = 'tulip-secret' where id" user
    session reports Client "$update = 2;"
    session billing Client "$update = 1;"
    for user in web1 web2 web3; do session "$user" Lock "$update = 1;"; done
    session reader1 Client 'table t1;'
    session reader2 Client 'table t1;'
    session migration Lock 'alter table t1 add c int;'
    session latecomer Lock 'table t1;'
    session keeper Client 'select pg_advisory_lock(441744174417);'
    session seeker Lock 'select pg_advisory_lock(441744174417);'
    session sleeper Timeout 'lock t2; select pg_sleep(6000);'
    session awake Lock 'table t2;'
    ask "begin; lock t3; prepare transaction 'forgotten'"
    session orphan Lock 'table t3;'
    session gate Client 'select pg_advisory_lock(1);'
    session north Lock 'lock t4\; select pg_advisory_lock_shared(1)\; lock t5;'
    session south Lock 'lock t5; lock t4;'
    ask "select pg_terminate_backend($(pid_of gate))" >/dev/null
    wait_until answers "select pg_blocking_pids($(pid_of north))" "{$(pid_of south)}"

    local blockers users
    blockers=$(ask "select json_object_agg(pid, pg_blocking_pids(pid)) from pg_stat_activity
        where pg_blocking_pids(pid) <> '{}'")
    users=$(ask "select json_object_agg(pid, usename) from pg_stat_activity where usename is not null")
    is_settled() {
        ustack --save snapshot --name postgres && dump snapshot &&
            report_has '[.findings[] | .causes[], .waiters[]] | length == 14'
    }
    PATIENCE=60 wait_until is_settled
    matches_schema
    # Where there is a holder, PostgreSQL also counts those who are ahead in the queue.
    report_has --argjson theirs "$blockers" --argjson third "$(pid_of web3)" '
        [threads | select(.wait.lock == "postgres-lock")] | length == ($theirs | length) and
        all($theirs[.tid | tostring] as $all | ((.wait.owner // 0) | IN($all[])) and
            (.wait.other_holders // 0) + (if .tid == $third then 2 else 1 end) == ($all | length))'
    report_has --argjson users "$users" '
        def names: map($users[.pid | tostring] | sub("reader."; "reader")) | sort;
        [.findings[] | [.kind, (.causes | names), (.waiters | names)]] | sort == [
            ["blocked", ["billing"], ["web1", "web2", "web3"]],
            ["blocked", ["keeper"], ["seeker"]],
            ["blocked", ["orphan"], []],
            ["blocked", ["reader"], ["latecomer", "migration"]],
            ["blocked", ["sleeper"], ["awake"]],
            ["probable-deadlock", ["north", "south"], []]]'
    text snapshot
    says report.txt '^Blocked: 3 .*postgres: billing postgres \[local\] idle in transaction'
    says report.txt "PostgreSQL lock on relation [0-9]+ \(wanted as AccessShareLock\), queued behind .* $(pid_of migration)$"
    says report.txt 'it waits for a prepared transaction'
    not grep -E 'tulip|441744174417' report.txt report.json
    dump "$(pid_of web1)"
    report_has --argjson holder "$(pid_of billing)" 'threads.wait.owner == $holder'
}

@test "blocked backends agree with pg_blocking_pids, and no query is shown" {
    PG=${RUNTIME_PREFIX:+$RUNTIME_PREFIX/bin}
    export PG=${PG:-$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n1)}
    need "$PG/initdb"
    need_second_user
    in_namespace blocked_backends
}
