#!/usr/bin/env bats
# PHP's frames. `make check-runtimes` repeats this file for:
# conda-forge: php=7.4 php=8.0 php=8.1 php=8.5
# strip: bin/php
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
# bats file_tags=full

load ../helpers/stacks
load ../helpers/php
load ../helpers/interpreters

SCENES=$TARGETS/php/scenes.php
EVERYWHERE=(classes closures includes generators handlers names secrets packages)

setup() {
    common_setup
    need "$PHP"
    need_x86_64
    mkfifo -m 666 input
    exec 5<>input
    INPUT=input
    # A copy of the program needs the libraries that lie beside the original.
    COPY=(env ${RUNTIME_PREFIX:+"LD_LIBRARY_PATH=$RUNTIME_PREFIX/lib"})
}

is_reading() { [[ $(<"/proc/$1/syscall") == '0 0x0 '* ]]; }

reach() {
    wait_until grep -qx "ready $1" "$LOG"
    wait_until is_reading "$PID"
}

start_scene() {
    spawn "$PHP" -n "$SCENES" "$1"
    reach "$1"
}

# php_has FILTER: with `php` for its frames, and `chain` for the names of all frames.
php_has() {
    report_has 'def php: frames | select(.runtime == "php");
        def chain: [frames | .function // "?"] | join(" ");'"$1"
}

list_frames() {
    gojq -r '.processes[0] | .runtime_note // empty, (.threads[].frames[] | select(.runtime == "php") |
        .function + (if .guessed then "?" else "" end) +
        (if .file then " \(.file):\(.line)" else "" end))' report.json
}

@test "classes, closures, includes, generators and handlers equal debug_backtrace()" {
    spawn "$PHP" -n "$SCENES" "${EVERYWHERE[@]}" deep
    play "${EVERYWHERE[@]}" deep
}

@test "so do fibers and attributes" {
    php_is_at_least 8.1 || skip "PHP has fibers from 8.1"
    spawn "$PHP" -n "$SCENES" fibers attributes
    play fibers
    report_has 'threads.end == "outermost"'
    play attributes
}

@test "so does code in the opcode cache, and code that the JIT has compiled" {
    local mode
    with_opcache function
    spawn "${CACHED[@]}" "$SCENES" "${EVERYWHERE[@]}"
    play "${EVERYWHERE[@]}"
    php_is_at_least 8.0 || return 0
    for mode in function tracing; do
        with_opcache "$mode"
        spawn "${CACHED[@]}" "$SCENES" warm
        play warm
        php_has 'any(frames; .module == "/dev/zero") and all(frames; .guessed | not) and
            threads.end == "outermost"'
    done
}

@test "PHP frames stand among the native ones, and the process is not woken" {
    start_scene closures
    local before
    before=$(switches "$PID")
    dump "$PID"
    [[ $(switches "$PID") == "$before" ]]
    php_has 'chain | test(" fgets park \\S+ execute_ex zend_call_function .* array_map class@anonymous::each " +
        "\\S+ scene_closures {main} execute_ex zend_execute ")'
    ustack "$PID" >report.txt
    says report.txt '^#[0-9]+ +0x[0-9a-f]{16} in park \(\) at /.*/scenes.php:[0-9]+$'
    dump --no-runtimes "$PID"
    php_has '[php] == []'
}

@test "a script that is stopped in a loop has only its innermost frame marked" {
    with_opcache tracing
    local cache
    for cache in 0 1; do
        start "${CACHED[@]}" -d "opcache.enable_cli=$cache" "$SCENES" spin
        wait_until is_stopped_in_loop
        php_has '[php | [.function, .guessed]] == [["scene_spin", true], ["{main}", false]]'
        end_target
    done
}

is_stopped_in_loop() {
    kill -CONT "$PID" && sleep 0.01 && kill -STOP "$PID" && wait_until in_state "$PID" T && dump "$PID" &&
        report_has 'threads.wait.syscall | not'
}

@test "a blocked echo has a sure line" {
    spawn sh -c 'exec "$@" >input' sh "$PHP" -n "$SCENES" echo
    wait_until test -e echoing
    wait_until in_state "$PID" S
    dump "$PID"
    php_has "first(php) | .function == \"scene_echo\" and (.guessed | not) and
        .line == $(grep -n 'echo $text' "$SCENES" | cut -d: -f1)"
}

@test "a frame that an exception unwinds has no line, unless PHP has kept it" {
    start_scene unwinding
    dump "$PID"
    php_is_at_least 8.4 || sed -i -E 's/^(scene_unwinding .*:)[0-9]+$/\1null/' unwinding.own
    equals_own unwinding
}

@test "of a very deep recursion, both ends are kept" {
    start_scene deeper
    ustack -f raw -o raw "$PID"
    says raw 'frames-left-out'
    says raw 'scene_deeper'
    says raw 'note=a%20stack%20has%20more%20than%2065536%20PHP'
}

@test "snapshots, raw reports and full cores keep the frames, and a mini core gives a note" {
    with_opcache tracing
    spawn "${CACHED[@]}" -d opcache.memory_consumption=16 "$SCENES" warm
    reach warm
    save_in_every_form
    local file
    for file in saved raw core; do
        dump "$file"
        equals_own warm
    done
    dump mini
    php_has '[php] == [] and (process.runtime_note | test("^PHP.s memory is damaged or missing[^;]*$"))'
}

@test "no argument, variable or text of an eval is printed" {
    start_scene secrets
    local format
    for format in gdb json raw folded; do
        ustack -f "$format" "$PID" >report
        says report scene_secrets
        not grep hunter2 report
    done
}

@test "the user's code, a package, a C function and the interpreter each have their origin" {
    start_scene packages
    dump "$PID"
    php_has '[php | [.origin, .package // empty]] ==
        [["library"], ["own"], ["dependency", "acme/queue"], ["own"], ["own"]] and
        first(frames | select(.function == "execute_ex")).origin == "runtime"'
    ustack --brief "$PID" >brief
    says brief 'Acme.+consume'
    not grep execute_ex brief
    ustack --summary "$PID" >summary
    says summary 'in park \(\) at .*scenes.php:[0-9]+'
}

@test "where no code is the user's own, the package that vendor/bin starts is the program" {
    mkdir -p vendor/bin vendor/acme/tool
    cp "$SCENES" vendor/acme/tool
    echo '<?php require __DIR__ . "/../acme/tool/scenes.php";' >vendor/bin/tool
    spawn "$PHP" -n vendor/bin/tool classes
    reach classes
    dump "$PID"
    php_has '[php | select(.function == "park").origin] == ["own"]'
}

@test "a forked child has its own frames" {
    "$PHP" -n -m | grep -x pcntl >/dev/null || skip "this PHP cannot fork"
    start "$PHP" -n "$SCENES" fork
    PID=$(children_of "$PID")
    reach fork
    dump "$PID"
    equals_own fork
}

@test "an ordinary user reads a script of their own" {
    need_second_user
    cp "$SCENES" .
    chmod 777 .
    as_nobody "$PHP" -n -r '' 2>/dev/null || skip "needs a PHP that other users can run"
    spawn "${AS_NOBODY[@]}" "$PHP" -n scenes.php classes
    reach classes
    RUNNER=("${AS_NOBODY[@]}")
    dump "$PID"
    equals_own classes
}

@test "a script in other mount and PID namespaces is read" {
    need_namespaces
    mkdir inside
    start "${COPY[@]}" "${UNSHARE[@]}" --pid --fork --mount --kill-child sh -c \
        'mount -t tmpfs none inside && cp "$0" "$1" inside && exec inside/php -n inside/scenes.php classes' \
        "$PHP" "$SCENES"
    PID=$(children_of "$PID")
    reach classes
    dump "$PID"
    equals_own classes
}

@test "a damaged chain gives the native stack and one note" {
    need_root "to write to the target"
    local how
    for how in circle wild opcode; do
        start_scene classes
        "$PYTHON" -IS "$TARGETS/php/damage.py" "$PID" "$how"
        dump "$PID"
        php_has '[php] == [] and threads.end == "outermost" and
            (process.runtime_note | test("^PHP.s memory is damaged[^;]*$"))'
    done
}

# has_only_note TEXT
has_only_note() {
    dump "$PID"
    php_has "[php] == [] and threads.end == \"outermost\" and
        process.runtime_note == \"$1, so only native frames are shown\""
}

@test "an unknown version gives the native stack and one note" {
    "$PHP" -n -r 'echo str_replace(PHP_VERSION . "\0", "9.9" . substr(PHP_VERSION, 3) . "\0",
        file_get_contents(PHP_BINARY));' >php
    chmod +x php
    start "${COPY[@]}" ./php -n "$SCENES" classes
    has_only_note 'PHP 9.9 is not a known version'
}

@test "so do a thread-safe build and another CPU" {
    need_i386
    build gcc php/lookalike.c -rdynamic
    start ./target
    has_only_note 'a thread-safe build of PHP is not read'
    end_target
    build "$CC_I386" php/lookalike.c -rdynamic
    start ./target
    has_only_note 'PHP is not read on i386'
}

get() { curl -sf --noproxy '*' --unix-socket web.sock "http://localhost/$1"; }

pool_is_idle() { dump --name "${FPM##*/}" && php_has 'all(threads; .idle) and [php] == []' 2>/dev/null; }

serve_pool() {
    printf '%s\n' 'error_log = fpm.log' '[www]' 'listen = fpm.sock' 'pm = static' 'pm.max_children = 3' >fpm.conf
    cat >nginx.conf <<END
daemon off; master_process off; pid $PWD/nginx.pid; error_log $PWD/nginx.log; events {}
http { access_log off; client_body_temp_path $PWD; proxy_temp_path $PWD; fastcgi_temp_path $PWD;
    uwsgi_temp_path $PWD; scgi_temp_path $PWD;
    upstream pool { server unix:fpm.sock; keepalive 1; }
    server { listen unix:web.sock; location / { fastcgi_pass pool; fastcgi_keep_conn on;
        fastcgi_param REQUEST_METHOD GET; fastcgi_param SCRIPT_FILENAME $PWD\$uri; } } }
END
    echo '<?php function greet() { echo "hello"; } greet();' >quick.php
    printf '%s\n' '<?php function ask() {' 'touch("asking"); fgets(fopen("input", "r")); }' 'ask();' >slow.php
    spawn "$FPM" -n -R -F -p "$PWD" -y fpm.conf -d zend_extension=opcache -d opcache.file_update_protection=0
    wait_until test -S fpm.sock
    spawn /usr/sbin/nginx -e "$PWD/nginx.log" -c "$PWD/nginx.conf"
    wait_until get quick.php
    wait_until pool_is_idle
    report_has '[threads.wait.syscall] | sort == ["accept", "accept", "epoll_wait", "read"]'
    ustack --all --summary >summary
    says summary '^No findings.$'
    get slow.php &
    wait_until test -e asking
    wait_until is_asking
    php_has '[php | [.function, .line]] == [["fgets", null], ["ask", 2], ["{main}", 3]] and
        all(php; .guessed | not) and ([threads | select(.idle | not)] | length == 1)'
    echo >input
    wait_until pool_is_idle
}

is_asking() { dump --name "${FPM##*/}" && php_has 'any(threads; .wait.syscall == "read" and any(.frames[]; .function == "fgets"))' 2>/dev/null; }

@test "php-fpm behind nginx is idle and raises no alarm, and shows a request only while it lasts" {
    [[ ! ${RUNTIME_PREFIX-} ]] || skip "conda-forge's PHP has no php-fpm"
    FPM=$(printf '%s\n' /usr/sbin/php-fpm* | tail -n1)
    export FPM
    need "$FPM" /usr/sbin/nginx curl
    in_namespace serve_pool
}
