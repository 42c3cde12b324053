#!/usr/bin/env bats
# Real servers: healthy ones have no finding, and a stuck upstream is traced through a proxy.
# $DUMPS is the number of dumps of each state.
# shellcheck disable=SC2016,SC2034
# bats file_tags=full,unsanitized

load ../helpers/reports

export DUMPS=${DUMPS:-8}

has_no_findings() {
    local dump
    for ((dump = 0; dump < DUMPS; dump++)); do
        ustack --all --summary --no-lines >summary
        says summary '^No findings.$'
    done
}

# in_network FUNCTION: with a loopback interface of its own, so that any port is free.
in_network() {
    need ip
    in_namespace unshare_network "$1"
}

unshare_network() {
    { declare -f && declare -p "${!BATS_@}" && echo "set -e; ip link set lo up; $1"; } >network
    unshare --net bash network
}

start_proxy() {
    cat >nginx.conf <<END
daemon off; user root; pid $PWD/nginx.pid; error_log $PWD/nginx.log; worker_processes 2; events {}
http { access_log off; client_body_temp_path $PWD; proxy_temp_path $PWD; fastcgi_temp_path $PWD;
    uwsgi_temp_path $PWD; scgi_temp_path $PWD;
    server { listen 127.0.0.1:8000; location / { return 200; } location /up { proxy_pass http://127.0.0.1:${1:-1}; } } }
END
    spawn /usr/sbin/nginx -c "$PWD/nginx.conf"
    wait_until curl -sfo /dev/null --noproxy '*' http://127.0.0.1:8000/
}

nginx_and_redis() {
    start_proxy
    spawn redis-server --port 0 --unixsocket "$PWD/redis.sock" --save ''
    sleep 1.5
    has_no_findings
    spawn redis-benchmark -s "$PWD/redis.sock" -l -q -t set,get -c 8
    spawn curl -s --noproxy '*' 'http://127.0.0.1:8000/[1-100000000]'
    sleep 1.5
    has_no_findings
}

@test "nginx and redis have no finding, idle or loaded" {
    need /usr/sbin/nginx curl redis-server redis-benchmark
    in_network nginx_and_redis
}

postgresql() {
    local tools
    tools=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n1)
    install -d -o 65534 data
    as_nobody "$tools/initdb" -N -A trust -U ledger data >/dev/null
    spawn setpriv --reuid=65534 --regid=65534 --clear-groups "$tools/postgres" -D data -k "$PWD/data" -h '' -F 2>/dev/null
    export PGHOST=$PWD/data PGUSER=ledger PGDATABASE=postgres
    wait_until "$tools/pg_isready" -q
    "$tools/pgbench" -iq 2>/dev/null
    spawn bash -c '{ echo "begin;"; sleep 600; } | "$0/psql"' "$tools"
    sleep 1.5
    has_no_findings
    ustack --group --no-lines --command '*idle in transaction' >grouped
    says grouped '^        postgres: ledger .* idle in transaction'
    spawn "$tools/pgbench" -n -c 8 -T 600
    sleep 1.5
    has_no_findings
}

@test "PostgreSQL has no finding, idle or loaded" {
    compgen -G '/usr/lib/postgresql/*/bin/pgbench' >/dev/null || skip "needs PostgreSQL"
    need_second_user
    in_namespace postgresql
}

proxy_chain() {
    spawn "$PYTHON" "$ROOT/tests/helpers/silent_server.py"
    local upstream=$PID upstream_log=$LOG
    wait_until grep -q ready "$LOG"
    start_proxy "$(sed -n 's/^ready //p' "$LOG")"
    spawn curl -s --noproxy '*' http://127.0.0.1:8000/up
    wait_until grep -q connection "$upstream_log"
    sleep 0.3
    ustack --follow "$PID" >chain
    says chain 'in poll: tcp 127.0.0.1:[0-9]+ -> 127.0.0.1:8000 \(fd [0-9]+\), other end held by process [0-9]+ "nginx"'
    says chain "watching tcp .*other end held by process $upstream \"python3\", [0-9]+ bytes unread"
    says chain "^Process $upstream "
    ustack "$PID" >alone
    says alone '--follow adds'
}

@test "--follow names each hop from curl through nginx to a stuck upstream" {
    need /usr/sbin/nginx curl
    in_network proxy_chain
}
