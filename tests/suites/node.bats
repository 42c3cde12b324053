#!/usr/bin/env bats
# Node's frames and its event loop. `make check-runtimes` repeats this file for:
# conda-forge: nodejs=18 nodejs=20 nodejs=22 nodejs=24 nodejs=25 nodejs=26
# strip: bin/node lib/libnode.so.*
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
# bats file_tags=full

load ../helpers/node
load ../helpers/reports
load ../helpers/interpreters

SCENES=$TARGETS/node/scenes.js
LOOPS=$TARGETS/node/loops.js
EVERYWHERE=(classes generators awaits timers names large modules secrets packages)
# Debian's Node cannot be installed beside another, so it is only unpacked.
DEBIAN=$ROOT/.cache/node

setup() {
    common_setup
    need "$NODE"
    need_x86_64
    mkfifo -m 666 input
    exec 5<>input
    INPUT=input
}

is_reading() { grep -qs '^0 0x0 ' "/proc/$PID"/task/*/syscall; }

reach() {
    wait_until grep -qx "ready $1" "$LOG"
    wait_until is_reading
}

start_scene() {
    spawn "$NODE" "$SCENES" "$1"
    reach "$1"
}

# The frames inside park() are left out, since Error.stack was taken before those calls.
list_frames() {
    gojq -r '.processes[0] | .runtime_note // empty, (.threads[] | select(.end != "outermost").end),
        ([.threads[].frames[] | select(.runtime == "node" and .file or .guessed)] |
            .[(map(.function) | index("park")):][] |
            (if .file // "" | startswith("node:") then "" else .function // "" | split(".")[-1] end) +
            (if .guessed then "?" else "" end) + " \(.file):\(.line)")' report.json
}

@test "interpreted classes, generators, modules, odd names and a deep recursion equal Error.stack" {
    spawn "$NODE" "$SCENES" "${EVERYWHERE[@]}" deep
    play "${EVERYWHERE[@]}" deep
}

@test "so does baseline code" {
    spawn "$NODE" --always-sparkplug "$SCENES" classes generators large
    play classes generators large
    node_has 'first(js | select(.function == "large")).module == null'
}

# is_inlined: the three functions of the scene share one frame in generated code.
is_inlined() {
    node_has '[js | select(.function | test("^(inner|middle|outer)$")) | [.pc, .module]] |
        length == 3 and (unique | length == 1) and .[0][1] == null'
}

@test "so does optimised code with inlined calls, also after V8 has given it up" {
    spawn "$NODE" --allow-natives-syntax "$SCENES" turbofan abandoned
    play turbofan
    is_inlined
    play abandoned
    is_inlined
    node_is_at_least 24 || return 0
    spawn "$NODE" --allow-natives-syntax "$SCENES" maglev
    play maglev
    is_inlined
}

@test "a worker has its frames, and the main thread that waits for it is idle" {
    spawn "$NODE" "$SCENES" worker
    play classes
    node_has "[threads | select(.idle | not) | .tid != $PID] == [true]"
}

@test "the frames stand among the native ones, and the process is not woken" {
    start_scene timers
    wait_until in_state "$PID" 'S+'
    local before
    before=$(grep ctxt_switches "/proc/$PID/status")
    text "$PID"
    [[ $(grep ctxt_switches "/proc/$PID/status") == "$before" ]]
    says report.txt '^#[0-9]+ +0x[0-9a-f]{16} in park \(\) at /.*/scenes.js:[0-9]+$'
    dump -t "$PID" "$PID"
    matches_schema
    has_stack '~ *uv_fs_read * park later processImmediate * uv_run * node::Start * | outermost'
    report_has '[threads.wait.syscall] == ["read"]'
    dump --no-runtimes "$PID"
    node_has '[js] == []'
}

@test "snapshots, raw reports and full cores keep the frames, and a mini core gives a note" {
    spawn "$NODE" --allow-natives-syntax "$SCENES" turbofan
    reach turbofan
    save_in_every_form
    local file
    for file in saved raw core; do
        dump "$file"
        equals_own turbofan
    done
    dump mini
    node_has '[js] == [] and (process.runtime_note | test("^JavaScript.s memory is damaged or missing[^;]*$"))'
}

@test "no argument, variable, query or text of a module is printed" {
    spawn "$NODE" "$SCENES" modules secrets
    local scene format
    for scene in modules secrets; do
        reach "$scene"
        for format in gdb json raw; do
            ustack -f "$format" "$PID" >report
            says report park
            not grep hunter2 report
        done
        echo >&5
    done
}

@test "the user's code, a package, Node's library and V8 each have their origin" {
    start_scene packages
    dump "$PID"
    node_has '[js | [.origin, .package // empty]][:4] == [["library"], ["own"], ["dependency", "@acme/queue"], ["own"]] and
        first(frames | select(.function == "map")).origin == "library" and
        first(frames | select(.function == "node::Start")).origin == "runtime"'
    ustack --brief "$PID" >brief
    says brief 'exports.consume'
    not grep -E 'node::Start|uv_cond_wait' brief
    ustack --summary "$PID" >summary
    says summary 'in park \(\) at .*scenes.js:[0-9]+'
}

@test "the package that the command starts is the program" {
    mkdir -p node_modules/tool bin
    cp "$SCENES" node_modules/tool
    ln -s ../node_modules/tool/scenes.js bin/tool
    spawn "$NODE" bin/tool classes
    reach classes
    dump "$PID"
    node_has 'first(own) == "park"'
}

@test "a child of fork() has its own frames" {
    spawn "$NODE" -e 'child_process.fork(process.argv[1], ["classes"], {execArgv: []})' "$SCENES"
    wait_until grep -q ready "$LOG"
    PID=$(children_of "$PID")
    play classes
}

@test "an ordinary user reads a script of their own" {
    need_second_user
    cp "$SCENES" .
    chmod 777 .
    as_nobody "$NODE" -e '' 2>/dev/null || skip "needs a Node that other users can run"
    spawn "${AS_NOBODY[@]}" "$NODE" scenes.js classes
    RUNNER=("${AS_NOBODY[@]}")
    play classes
}

@test "a script in other mount and PID namespaces is read, even if Node has another name" {
    need_namespaces
    mkdir inside
    start env ${RUNTIME_PREFIX:+"LD_LIBRARY_PATH=$RUNTIME_PREFIX/lib"} \
        "${UNSHARE[@]}" --pid --fork --mount --kill-child sh -c \
        'mount -t tmpfs none inside && cp "$0" inside/shop && cp "$1" inside && exec inside/shop inside/scenes.js classes' \
        "$(type -P "$NODE")" "$SCENES"
    PID=$(children_of "$PID")
    play classes
    node_has 'first(frames | select(.origin == "own")).function == "park"'
}

@test "a frame whose function is damaged is marked, and the others stay" {
    need_root "to write to the target"
    start_scene timers
    dump -t "$PID" "$PID"
    "$PYTHON" -IS "$TARGETS/node/damage.py" "$PID"
    dump -t "$PID" "$PID"
    node_has '[frames | select(.guessed).function] == ["<unknown>"] and first(own) == "park" and
        threads.end == "outermost" and (process.runtime_note | test("^JavaScript.s memory is damaged[^;]*$"))'
}

@test "a name that is no longer where it was is marked, and nothing is read in its place" {
    need_root "to write to the target"
    start_scene timers
    "$PYTHON" -IS "$TARGETS/node/misplace.py" "$PID" later
    dump -t "$PID" "$PID"
    node_has '[frames | select(.guessed).function] == ["<unknown>"] and [own][:2] == ["park", "<unknown>"]'
}

@test "an inferred name that is no longer where it was does not pass for no name" {
    need_root "to write to the target"
    start_scene inferred
    dump -t "$PID" "$PID"
    node_has '[frames | select(.guessed)] == [] and any(js; .function == "shop.pay")'
    "$PYTHON" -IS "$TARGETS/node/misplace.py" "$PID" shop.pay
    dump -t "$PID" "$PID"
    node_has '[frames | select(.guessed) | [.function, .file]] == [["<unknown>", "/srv/shop.js"]]'
}

# has_only_note TEXT
has_only_note() {
    dump "$PID"
    node_has "[js] == [] and threads.end == \"outermost\" and
        process.runtime_note == \"$1, so only native frames are shown\""
}

@test "an unknown version, layout or CPU gives the native stack and one note" {
    need_i386
    build gcc node/lookalike.c -rdynamic -DMAJOR=19
    start ./target
    has_only_note 'its V8 19.2 is not supported'
    end_target
    build gcc node/lookalike.c -rdynamic
    start ./target
    has_only_note 'its V8 12.2 has an unknown layout'
    end_target
    build "$CC_I386" node/lookalike.c -rdynamic
    start ./target
    has_only_note 'its V8 12.2 is not for x86-64'
}

@test "a regular expression leads on to its callers, and its pattern is not printed" {
    start "$NODE" "$LOOPS" match
    wait_until is_matching
    node_has '[own] == ["match", "handle"] and all(frames; .guessed | not)'
    not grep hunter2 report.json
}

is_matching() {
    dump -t "$PID" "$PID" && report_has 'any(frames; .function == "<regular expression>")' 2>/dev/null
}

@test "WebAssembly is walked through, and a perf map names it" {
    start "$NODE" --perf-basic-prof "$LOOPS" wasm
    remove_later "/tmp/perf-$PID.map"
    wait_until is_reading
    dump -t "$PID" "$PID"
    has_stack '* read *wasm-function* wasm handle * node::Start * | outermost'
}

has_late_loop() { dump "$PID" && report_has 'process.tasks | length == 1' 2>/dev/null; }

is_blocked() { dump "$PID" && report_has '[.findings[].kind] == ["blocked"]' 2>/dev/null; }

# blocks_loop WORK PENDING: the finding blames that work, and tells what waits.
blocks_loop() {
    wait_until is_blocked
    ustack --summary "$PID" >summary
    says summary '^    it holds the event loop'
    says summary "^    in $1 \(\??\) at .*loops.js:[0-9]+"
    says summary "^    waiting: $2 $PID"
    end_target
}

@test "execSync, a read and a busy loop that keep a server or a timer waiting are findings" {
    local first second
    start "$NODE" "$LOOPS" exec server
    first=$PID
    start "$NODE" "$LOOPS" read timer
    second=$PID
    start "$NODE" "$LOOPS" spin timer
    blocks_loop spin timer
    PID=$first blocks_loop exec server
    PID=$second blocks_loop read timer
}

@test "a loop for which nothing is due is named, but is no finding" {
    start "$NODE" "$LOOPS" read patient
    wait_until has_late_loop
    matches_schema
    ustack --summary "$PID" >summary
    says summary '^No findings.$'
    says summary "event loop $PID; not polling"
}

have_late_loops() { dump "$@" && report_has 'all(.processes[]; .tasks | length == 1)' 2>/dev/null; }

@test "a slow job at start-up, and a tool's timer during execSync, are no findings" {
    local script pids=()
    echo 'function migrate() { console.log("ready"); fs.readSync(0, Buffer.alloc(1)); }
        setInterval(() => {}, 10); net.createServer().listen(`${process.pid}.sock`); migrate();' >body
    cat - body >start.js <<<'const fs = require("fs"), net = require("net");'
    cat - body >start.mjs <<<'import fs from "fs"; import net from "net";'
    cp start.js again.js
    cp start.mjs again.mjs
    for script in start.js start.mjs again.js again.mjs; do
        start "$NODE" "$script"
        pids+=("$PID")
    done
    start "$NODE" "$LOOPS" exec timer
    wait_until have_late_loops "$PID" "${pids[@]}"
    ustack --summary "$PID" "${pids[@]}" >summary
    says summary '^No findings.$'
    # These are more than fit on a screen, and each must still have its line.
    says summary ' in exec \(\) at node/loops.js:19 '
    [[ $(grep -cE ' in migrate \(\) at .*(start|again)\.m?js:2 ' summary) == 4 ]]
}

has_rested() { dump "$PID" && report_has 'all(threads; .asleep_ms > 1200)' 2>/dev/null; }

# The report has the threads' own times, so a slow machine cannot change what is right.
@test "the time for which a process was stopped is not blamed on its code" {
    start_pinned "$NODE" "$LOOPS" read server
    wait_until is_reading
    kill -STOP "$PID"
    wait_until in_state "$PID" 'T+'
    wait_until has_rested
    report_has '[.findings[].kind] == ["stopped"]'
    kill -CONT "$PID"
    wait_until in_state "$PID" 'S+'
    dump "$PID"
    report_has 'any(threads; .asleep_ms >= 1000) == (.findings != [])'
    blocks_loop read server
}

has_slept_long() {
    dump "$PID" && report_has '[threads | select(any(.frames[]; .package == "pool")).asleep_ms > 1200] == [true]' 2>/dev/null
}

@test "a server that idles with its workers, or that is always busy but polls, raises no alarm" {
    start "$NODE" "$LOOPS" turns timer
    local busy=$PID
    start_pinned "$NODE" "$LOOPS" worker server
    wait_until has_slept_long
    wait_until is_idle
    report_has 'process.tasks | length == 0'
    dump "$busy"
    report_has '.findings == [] and (process.tasks | length == 0)'
}

@test "a thread of libuv's pool that waits for a file is not idle" {
    start "$NODE" "$LOOPS" pool
    wait_until is_reading
    wait_until in_state "$PID" 'S+'
    dump "$PID"
    report_has '[threads | select(.idle | not).wait.syscall] == ["read"]'
}

get() { curl -sf --noproxy '*' --unix-socket web.sock "http://localhost/$1"; }

is_idle() { dump "$PID" && report_has '.findings == [] and all(threads; .idle)' 2>/dev/null; }

fetch_debian() {
    need curl dpkg
    "$ROOT/scripts/fetch-sysroot" amd64 "$DEBIAN" nodejs node-express
}

serve_express() {
    start env "NODE_PATH=$DEBIAN/usr/share/nodejs" "$@" "$TARGETS/node/express.js"
    [[ $(get quick) == hello ]]
    wait_until is_idle
    get slow 3>&- &
    wait_until has_late_loop
    has_lines node/express.js askOperator slow
    node_has '[own] == ["askOperator", "slow"] and all(frames; .guessed | not) and
        any(js; .package == "express") and [.findings[].kind] == ["blocked"]'
    echo >&5
    wait_until is_idle
}

@test "an Express server is idle, and is blocked only while a route makes a call that blocks" {
    fetch_debian
    serve_express "$NODE"
}

@test "Debian's Node, which is stripped, equals Error.stack and runs Express" {
    [[ ! ${RUNTIME_PREFIX-} ]] || skip "this is no test of conda-forge's Node"
    need_namespaces
    fetch_debian
    # It loads some of its own library from a fixed folder.
    local debian=("${UNSHARE[@]}" --mount sh -c 'mount --bind "$0/usr/share" /usr/share &&
        LD_LIBRARY_PATH=$0/usr/lib/x86_64-linux-gnu exec "$0/usr/bin/node" "$@"' "$DEBIAN")
    spawn "${debian[@]}" --allow-natives-syntax "$SCENES" classes modules turbofan
    play classes modules turbofan
    serve_express "${debian[@]}"
}
