#!/usr/bin/env bats
# Debian's JVM on AArch64. Emulation is slow, so each program is started only once.
# shellcheck disable=SC2034,SC2153

MACHINE=arm64 ARCH=arm64
load checks

JDK=usr/lib/jvm/default-java
export PATIENCE=300

# The machine's files are all in memory, so it gets only what these programs need.
lay_out_jvm() {
    local packages=$CACHE/arm64/java home root=$1 version=$JAVA_VERSION
    "$ROOT/scripts/fetch-sysroot" --only arm64 "$packages" "openjdk-$version-jre-headless" libstdc++6
    home=$packages/usr/lib/jvm/java-$version-openjdk-arm64
    mkdir -p "$root"/jvm/{bin,lib/server,classes}
    cp "$home/bin/java" "$root/jvm/bin"
    cp "$home"/lib/{lib{java,jli,jimage,net,nio,extnet,verify,zip}.so,modules} "$root/jvm/lib"
    cp "$home/lib/jvm.cfg-default" "$root/jvm/lib/jvm.cfg"
    cp "$home"/lib/server/{libjvm.so,classes.jsa} "$root/jvm/lib/server"
    cp "$packages"/usr/lib/*/libstdc++.so.6 "$root/jvm/lib"
    cp -r "$packages/etc/java-$version-openjdk" "$root/jvm/conf"
}

setup_file() {
    need javac
    local root=$BATS_FILE_TMPDIR/jvm-root
    JAVA_VERSION=$(basename "$(realpath "/$JDK")" | cut -d- -f2)
    export JAVA_VERSION
    lay_out_jvm "$root"
    javac -g -d "$root/jvm/classes" "$TARGETS"/java/*.java
    "${TRIPLE[arm64]}-gcc" -O2 -D_GNU_SOURCE -shared -fPIC -I"/$JDK/include" -I"/$JDK/include/linux" \
        "$TARGETS/java/bridge.c" -o "$root/jvm/libbridge.so"
    "$BATS_TEST_DIRNAME/guest" boot arm64 "$BATS_FILE_TMPDIR" "$root"
}

start_java() {
    PID=$(guest start env LD_LIBRARY_PATH=/jvm/lib/server:/jvm/lib /jvm/bin/java -XX:-UsePerfData \
        -XX:+UseSerialGC -Xmx32m -XX:MaxJavaStackTraceDepth=100000 -cp /jvm/classes "$@")
}

judge_java() { "$PYTHON" -IS "$ROOT/tests/helpers/judge_java.py" "$@"; }

@test "arm64: interpreted, compiled and native frames equal the JVM's own dump" {
    start_java -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Still::stayIfTold \
        Still /jvm/libbridge.so
    guest "kill -QUIT $PID; until grep -q '^JNI global ref' $PID.log; do sleep 0.2; done"
    guest "$TOOL --timeout 200 -f json -o report.json $PID"
    fetch report.json
    fetch "$PID.log"
    judge_java dump "$PID.log"
    holds report.json 'any(thread("compiled").frames[]; .function == "Still.middle" and .inlined)'
    holds report.json '[thread("compiled", "deep", "native", "acceptor", "selector")] | all(.stopped_us == 0)'
}

@test "arm64: owners of Java's locks" {
    start_java Locks
    # A waiter for a monitor wakes now and then, and is then not seen waiting.
    finds_deadlocks() {
        guest "$TOOL --timeout 200 -f json -o report.json $PID" && fetch report.json || return
        holds report.json '[.deadlocks[] | map(.name) | sort] | sort ==
            [["audit", "transfer"], ["notified", "notifier"], ["reader", "writer"]]'
    }
    wait_until finds_deadlocks
}

# shows_no_torn_stack OPTION...: the deadline is far off, because emulation can be very slow.
shows_no_torn_stack() {
    local samples=${SAMPLES:-20}
    start_java "$@" Busy
    # The busy thread would take half of the emulated machine from ustack.
    guest "renice -n 19 -p \$(ls /proc/$PID/task)"
    PATIENCE=1300 guest "$TOOL --timeout 20m -f json -o report.json --samples $samples --interval 1ms -t busy $PID"
    guest kill -STOP "$PID"
    fetch report.json
    judge_java busy "$TARGETS/java/Busy.java" "$samples"
}

@test "arm64: no unmarked false stack of a busy Java thread" {
    shows_no_torn_stack -XX:-Inline -XX:TieredStopAtLevel=1 -Xbatch
}
