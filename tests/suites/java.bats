#!/usr/bin/env bats
# HotSpot's frames, thread names and locks.
# conda-forge: openjdk=8 openjdk=11 openjdk=21 openjdk=25
# shellcheck disable=SC2030,SC2031
# bats file_tags=full

load ../helpers/java

@test "interpreted frames equal the JVM's own dump" {
    start_still -Xint
    matches_own_dump
    has_stack '~ Java_Still_sleepInC Still.sleepInC Still.calledBack <call_stub> * Java_Still_throughC Still.throughC * java.lang.Thread.run <call_stub> * ~ | outermost'
}

@test "frames of the first compiler equal the JVM's own dump" {
    start_still -XX:TieredStopAtLevel=1
    matches_own_dump
    shows_inlining
}

@test "frames of the optimising compiler equal the JVM's own dump" {
    start_still -XX:-TieredCompilation
    matches_own_dump
    shows_inlining
}

@test "frames equal the JVM's own dump when every method is compiled" {
    start_still -Xcomp -XX:TieredStopAtLevel=1 -Dwarm=1
    matches_own_dump
}

@test "no sleeping thread is stopped, with or without Java frames" {
    start_still
    local option
    for option in --stop=auto --no-runtimes; do
        dump "$option" "$PID"
        report_has '[threads | select(.name | IN("compiled", "deep", "native", "acceptor", "selector"))]
            | length == 5 and all(.stopped_us == 0)'
    done
}

@test "without runtimes, whatever lies beyond compiled code is marked" {
    start_still
    dump --no-runtimes --stop each -t compiled "$PID"
    report_has 'all(frames; .runtime == null) and all(threads; .runtime_name == null)'
    report_has '[frames | select(.guessed | not) | .module == null] | index(true) >= length - 2'
}

@test "stopped threads and every unwinder give the same Java frames" {
    start_still
    local option
    for option in --stop=each --unwinder={libdw,libunwind-ptrace}; do
        dump "$option" -t compiled "$PID"
        has_stack '~ * Still.stayIfTold Still.inner Still.middle Still.outer * ~ | outermost'
    done
}

@test "a thread that is only in native code can be selected alone" {
    start_still
    dump -t native "$PID"
    report_has 'any(frames; .function == "Still.calledBack")'
}

@test "snapshots, raw reports and full cores keep the frames and names" {
    start_still
    ask_for_own_dump
    ustack --save snapshot "$PID"
    ustack -f raw -o report.raw "$PID"
    ustack --save-core core "$PID"
    end_target
    local file
    for file in snapshot report.raw core; do
        dump "$file"
        judge_java dump "$LOG"
    done
}

@test "a mini core lacks the VM's memory, and gives native frames and one note" {
    start_still
    ustack --save-core core --core-mode mini "$PID"
    dump -t compiled core
    report_has '(process.runtime_note | test("JVM")) and all(frames; .runtime == null)'
    has_marked_stack '~ * ~ | outermost'
}

@test "an unknown version gives native frames and one note" {
    # Java 8 numbers its VM 17 higher than itself.
    PRETENDED_VERSION=$((JAVA_VERSION == 8 ? 99 + 17 : 99)) start_still
    dump -t compiled "$PID"
    report_has '(process.runtime_note | test("^Java 99 is not supported"))
        and all(frames; .runtime == null)'
    has_marked_stack '~ * ~ | outermost'
}

@test "--no-guess leaves no mark on a busy thread" {
    start_java Busy
    dump --no-guess --samples 30 --interval 1ms -t busy "$PID"
    end_target
    report_has 'all(frames; .guessed | not) and any(frames; .function == "Busy.round")'
}

# bats test_tags=release
@test "a virtual thread shows on its carrier" {
    ((JAVA_VERSION >= 21)) || skip "needs Java 21"
    start_java "$TARGETS/java/newer/Virtual.java"
    wait_until in_state "$PID" 'S+'
    dump "$PID"
    has_stack '~ * Virtual.block Virtual.fresh * jdk.internal.vm.Continuation.run * ~ | outermost'
    report_has 'any(frames; .function == "Virtual.block" and (.guessed | not))
        and process.runtime_note == null'
    line_matches facts '~ * Virtual.block Virtual.resumed * | *'
}

# bats test_tags=release
@test "calls to and from foreign code" {
    ((JAVA_VERSION >= 22)) || skip "needs Java 22"
    start_java --enable-native-access=ALL-UNNAMED "$TARGETS/java/newer/Foreign.java"
    wait_until in_state "$PID" 'S+'
    dump "$PID"
    has_stack '~ * Foreign.compare * ~ * Foreign.main * ~ | outermost'
}

@test "text and folded stacks" {
    start_still
    ustack -t compiled -o text "$PID"
    says text '^#[0-9]+ +0x[0-9a-f]{16} in Still.middle \(\) at Still.java:[0-9]+$'
    says text '^ +Java thread "compiled"$'
    ustack -f folded -t compiled -o folded "$PID"
    says folded ';Still.outer;Still.middle;Still.inner;'
}

@test "owners of monitors and locks, also when the JVM is stopped" {
    start_java Locks
    wait_until finds_owners
    kill -STOP "$PID"
    wait_until in_state "$PID" 'T+'
    finds_owners
}

@test "owners with each layout of objects" {
    local options layouts=('-XX:-UseCompressedOops -XX:-UseCompressedClassPointers')
    layouts+=('-XX:+UseG1GC -Xmx5g -Dcollect=true')
    ((JAVA_VERSION < 17)) || layouts+=('-XX:+UseZGC -Xmx1g')
    ((JAVA_VERSION < 17 || JAVA_VERSION > 22)) || layouts+=('-XX:+UseZGC -Dcollect=true')
    ((JAVA_VERSION < 21)) || layouts+=(-XX:LockingMode={1,2})
    ((JAVA_VERSION < 25)) || layouts+=(-XX:+UseCompactObjectHeaders)
    for options in "${layouts[@]}"; do
        echo "with $options:"
        # shellcheck disable=SC2086
        start_java -XX:+UnlockExperimentalVMOptions $options Locks
        wait_until finds_owners
        end_target
    done
}

has_deadlock_of() { dump "$PID" && report_has "any(.deadlocks[]; map(.name) | sort == $1)"; }

@test "owners of monitors after ZGC has collected" {
    ((JAVA_VERSION >= 17)) || skip "needs ZGC"
    start_java -XX:+UseZGC -Dcollect=true Locks
    wait_until has_deadlock_of '["audit", "transfer"]'
}

blames_spinner() {
    dump "$PID" && report_has '[.findings[] | .kind, (.causes[] | .name, .frame.function),
        (.waiters[] | select(.wait.lock == "java-monitor").frame.function)] ==
        ["blocked", "spinner", "Spinner.spin", "Spinner.enter"]'
}

@test "a running thread that keeps a monitor is the cause" {
    start nice "${JAVA[@]}" Spinner
    wait_until blames_spinner
}

@test "classes that need each other, and executors that wait for themselves" {
    start_culprits
    wait_until finds_culprits
    ustack --save snapshot "$PID"
    ustack --save-core core "$PID"
    ask_for_own_dump
    end_target
    finds_culprits snapshot
    judge_java waits "$LOG"
    dump core
    has_culprits '[]'
}

@test "a JVM in its own PID namespace" {
    need_namespaces
    start "${UNSHARE[@]}" --pid --fork --mount-proc --kill-child "${JAVA[@]}" Locks
    PID=$(children_of "$PID")
    wait_until finds_owners
}

@test "a sleeper keeps its frames and its name while other threads come and go" {
    start_java Churn
    for _ in {1..20}; do
        dump -t steady "$PID"
        report_has 'threads.runtime_name == "steady" and any(frames; .function == "Churn.stay")
            and process.runtime_note == null'
    done
}

@test "a JVM inside Python: one stack has the frames of both" {
    local library
    library=$(find -L "$JAVA_FOLDER"/{,jre/}lib -name libjvm.so -path '*/server/*' -print -quit 2>/dev/null) || true
    build gcc java/host.c -shared -fPIC -I"$JAVA_FOLDER"/include{,/linux} "$library" -Wl,-rpath,"${library%/*}"
    JVM_HOST=$PWD/target start "$PYTHON" -IS "$TARGETS/python/scenes.py" java
    has_both() {
        dump "$PID" &&
            has_stack '~ * java.lang.Thread.sleep *<call_stub> * sleep_in_java * Thread.run * ~ | outermost'
    }
    wait_until has_both
}

@test "no unmarked false stack in many dumps of a busy thread" {
    local options
    for options in -Xint '-XX:TieredStopAtLevel=1 -XX:-Inline' '-XX:-TieredCompilation -XX:-Inline' \
        -XX:+TieredCompilation; do
        # shellcheck disable=SC2086
        start_java $options Busy
        DUMP_SECONDS=300 dump --samples "${SAMPLES:=$((TEARING_DUMPS / 4))}" --interval 1ms -t busy "$PID"
        end_target
        judge_java busy "$TARGETS/java/Busy.java" "$SAMPLES"
    done
}
