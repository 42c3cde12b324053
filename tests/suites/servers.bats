#!/usr/bin/env bats
# Real servers: healthy ones have no finding, and a stuck upstream is traced through a proxy.
# $DUMPS is the number of dumps of each state.
# shellcheck disable=SC2016,SC2034
# bats file_tags=full,unsanitized

load ../helpers/reports
load ../helpers/go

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

answers() { curl -sfo /dev/null --noproxy '*' "http://127.0.0.1:$1/"; }

start_postgresql() {
    install -d -o 65534 data
    as_nobody "$PG/initdb" -N -A trust -U ledger data >/dev/null
    spawn "${AS_NOBODY[@]}" "$PG/postgres" -D data -k "$PWD/data" -h '' -F 2>/dev/null
    export PGHOST=$PWD/data PGUSER=ledger PGDATABASE=postgres
    wait_until "$PG/pg_isready" -q
    "$PG/pgbench" -iq 2>/dev/null
    spawn bash -c '{ echo "begin;"; sleep 6000; } | "$0/psql"' "$PG"
}

# Its jobs share a jobserver's pipe, and one lock for their log.
start_build() {
    cat >Makefile <<'END'
all: $(addsuffix .job,$(shell seq 20000))
%.job: ; @echo 'int main(void) { return $*; }' | gcc -pipe -x c -c -o /dev/null - && flock build.lock echo $*
END
    spawn bash -c 'MAKEFLAGS= make -j3 | tee build.log'
    wait_until test -s build.log
}

shows_idle_transaction() {
    ustack --group --no-lines --command '*idle in transaction' >grouped 2>/dev/null &&
        grep -q '^        postgres: ledger .* idle in transaction' grouped
}

healthy_servers() {
    local port loads=()
    AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    spawn java -XX:-UsePerfData -XX:TieredStopAtLevel=1 -Xmx64m "$TARGETS/java/WebServer.java" 8001
    spawn ./target 127.0.0.1:8002
    spawn gunicorn --log-level error -b 127.0.0.1:8003 -w 2 --threads 3 wsgiref.simple_server:demo_app
    spawn "$PYTHON" "$TARGETS/python/tasks.py" server 8004
    spawn redis-server --port 0 --unixsocket "$PWD/redis.sock" --save ''
    start_proxy 8003
    start_postgresql
    for port in 800{1..4}; do PATIENCE=120 wait_until answers "$port"; done
    wait_until shows_idle_transaction
    sleep 1.5
    has_no_findings
    for port in 8000/up 800{1..4}/; do
        spawn curl -s --noproxy '*' -Z --parallel-max 6 --no-progress-meter "http://127.0.0.1:${port}[1-100000000]"
        loads+=("$PID")
    done
    spawn redis-benchmark -s "$PWD/redis.sock" -l -q -t set,get -c 8
    loads+=("$PID")
    spawn "$PG/pgbench" -n -c 8 -T 6000
    loads+=("$PID")
    start_build
    sleep 1.1
    has_no_findings
    for PID in "${loads[@]}" "$PID"; do kill -0 "$PID"; done
}

check_healthy_servers() {
    need /usr/sbin/nginx curl redis-server redis-benchmark gunicorn java make
    compgen -G '/usr/lib/postgresql/*/bin/pgbench' >/dev/null || skip "needs PostgreSQL"
    PG=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n1)
    export PG
    need_second_user
    build_go web
    in_network healthy_servers
}

@test "eight kinds of healthy server have no finding, idle or loaded" {
    check_healthy_servers
}

# bats test_tags=release
@test "nor have they in 200 dumps of each state" {
    DUMPS=200 check_healthy_servers
}

virtual_server() {
    spawn "$VIRTUAL_JAVA" -XX:-UsePerfData -XX:TieredStopAtLevel=1 -Xmx64m -Xmn4m \
        "$TARGETS/java/newer/VirtualServer.java" 8001
    local server=$PID
    PATIENCE=120 wait_until answers 8001
    sleep 1.5
    has_no_findings
    dump "$server"
    report_has '[process.tasks[] | select(.wait.lock == "java-lock")] | length == 6'
    spawn curl -s --noproxy '*' -Z --parallel-max 20 --no-progress-meter 'http://127.0.0.1:8001/[1-100000000]'
    sleep 1.1
    has_no_findings
    kill -0 "$PID"
}

# It uses the oldest and the newest JDK of `make check-runtimes` that have virtual threads.
# bats test_tags=release
@test "nor has a Java server on virtual threads" {
    need curl
    local versions=("$ROOT"/.cache/runtimes/openjdk-2{1,5}/bin/java)
    [[ -x ${versions[0]} && -x ${versions[1]} ]] || skip "needs the JDKs of make check-runtimes"
    for VIRTUAL_JAVA in "${versions[@]}"; do
        VIRTUAL_JAVA=$VIRTUAL_JAVA DUMPS=20 in_network virtual_server
    done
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
