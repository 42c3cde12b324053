# shellcheck shell=bash disable=SC2034
# Starting JVMs, and judging their dumps. $RUNTIME_PREFIX picks another JDK than the system's.

load ../helpers/stacks

# compile_java SOURCE...
compile_java() {
    export PATH=${RUNTIME_PREFIX:+$RUNTIME_PREFIX/bin:}$PATH CLASSES=$BATS_FILE_TMPDIR
    need java javac
    local home
    home=$(realpath "$(type -P javac)")
    home=${home%/bin/javac}
    JAVA_VERSION=$(javac -version 2>&1 | sed -E 's/^javac (1\.)?([0-9]+).*/\2/')
    export JAVA_VERSION JAVA_FOLDER=$home
    javac -J-XX:TieredStopAtLevel=1 -encoding UTF-8 -g -d "$CLASSES" "$@"
}

setup_file() {
    compile_java "$TARGETS"/java/*.java
    gcc -O2 -g -D_GNU_SOURCE -shared -fPIC -I"$JAVA_FOLDER"/include{,/linux} "$TARGETS/java/bridge.c" \
        -o "$CLASSES/libbridge.so"
}

setup() {
    common_setup
    JAVA=(java -XX:-UsePerfData -Xmx32m -XX:MaxJavaStackTraceDepth=100000 -cp "$CLASSES")
}

start_java() { start "${JAVA[@]}" "$@"; }

# start_still [OPTION]...
start_still() {
    start_java -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Still::stayIfTold \
        "$@" Still "$CLASSES/libbridge.so"
    wait_until in_state "$PID" 'S+'
}

judge_java() { "$PYTHON" -IS "$ROOT/tests/helpers/judge_java.py" "$@"; }

# The JVM appends its dump to $LOG.
ask_for_own_dump() {
    kill -QUIT "$PID"
    wait_until grep -q '^JNI global ref' "$LOG"
}

matches_own_dump() {
    ask_for_own_dump
    dump "$PID"
    judge_java dump "$LOG"
}

shows_inlining() {
    report_has '[threads | select(.name == "compiled") | .frames[]
        | select(.function | IN("Still.inner", "Still.middle", "Still.outer"))]
        | map(.inlined) == [true, true, false] and (map(.pc) | unique | length) == 1'
}

# What Locks.java sets up. A waiter for a monitor wakes now and then, so callers try again.
finds_owners() {
    dump "$PID" || return
    # shellcheck disable=SC2016
    report_has '([threads | {key: "\(.tid)", value: .runtime_name}] | from_entries) as $names
        | [threads | select(.wait.summary // "" | startswith("Java"))
            | "\(.runtime_name) \(.wait.summary | split(" ")[1]) \($names["\(.wait.owner)"])"]
        | sort == ["audit monitor transfer", "behind monitor audit", "notified monitor notifier",
            "notifier monitor notified", "patient lock reader", "reader lock writer",
            "transfer monitor audit", "writer lock reader"]' || return
    report_has '[threads | select(.wait.timed and (.wait.summary // "" | test("^Java"))).name]
        == ["patient"]' &&
        report_has '[.deadlocks[] | map(.name) | sort] | sort ==
            [["audit", "transfer"], ["notified", "notifier"], ["reader", "writer"]]'
}

circle_waits() { dump -t circle "$PID" && report_has 'threads.wait.lock == "java-class"'; }

start_culprits() {
    start_java Culprits
    wait_until circle_waits
    touch circle-waits
}

# What Culprits.java sets up: each finding with its causes and its waiters, and each class wanted.
has_culprits() {
    report_has '[.findings[] | [.kind, ([.causes[].name] | sort), [.waiters[].name]]] | sort == [
        ["deadlock", ["circle", "shape"], []], ["deadlock", ["regions", "tariffs"], ["invoice"]],
        ["deadlock", ["scheduled"], []], ["deadlock", ["single"], ["collector"]],
        ["deadlock", ["starved", "starved", "starved"], []]] + '"$1" &&
        report_has '[threads | select(.wait.lock == "java-class") | "\(.name) \(.wait.symbol[9:])"] | sort ==
            ["circle Shape", "invoice Tariffs", "regions Tariffs", "shape Circle", "tariffs Regions"]'
}

# The pool that can grow is a finding only once it has waited for a second.
finds_culprits() { dump "${1:-$PID}" && has_culprits '[["probable-deadlock", ["growing"], []]]'; }
