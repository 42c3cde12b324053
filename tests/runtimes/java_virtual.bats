#!/usr/bin/env bats
# Java's virtual threads. Early updates of 21 differ in their stack chunks, states and class locks.
# conda-forge: openjdk=21.0.2 openjdk=21 openjdk=25
# shellcheck disable=SC2016,SC2030,SC2031

load ../helpers/java

setup_file() {
    compile_java "$TARGETS"/java/Culprits.java "$TARGETS"/java/newer/{Outgrown,Parked,Restless,Scoped,Virtual}.java
}

start_parked() { start_java -XX:+UnlockDiagnosticVMOptions -XX:+ShowHiddenFrames "$@" Parked; }

ask_for_own_tasks() {
    rm -f own.json
    jcmd -J-XX:TieredStopAtLevel=1 "$PID" Thread.dump_to_file -format=json "$PWD/own.json"
}

# What Parked.java sets up: each waiter with its kind of lock and its holder.
has_holders() {
    local wanted='["collector future worker", "left lock right", "mixed lock plain", "patient lock refresh",
        "plain lock mixed", "platform lock refresh", "quote lock refresh", "right lock left"]'
    ((JAVA_VERSION < 24)) || wanted+=' + ["auditor monitor bookkeeper", "inspector monitor bookkeeper"]'
    report_has '([(threads | {key: "LWP \(.tid)", value: .runtime_name}),
            (process.tasks[] | {key: "task \(.id)", value: .name})] | from_entries) as $names
        | [(threads | .name = .runtime_name), process.tasks[] | select(.wait.lock // "" | startswith("java-"))
            | "\(.name) \(.wait.lock[5:]) \($names[.wait | if .owner_task then "task \(.owner_task)" else "LWP \(.owner)" end])"]
        | unique == ('"$wanted"' | sort)' &&
        report_has '[.findings[] | select(.kind == "deadlock") | [.causes[].name] | sort] | sort ==
            [["left", "right"], ["mixed", "plain"]]'
}

has_blockers() {
    local wanted='["refresh"]'
    ((JAVA_VERSION < 24)) || wanted='["bookkeeper", "refresh"]'
    report_has '[.findings[] | select(.kind == "blocked") | .causes[].name] | sort == '"$wanted"
}

@test "frames equal the JVM's own dump, whether interpreted or compiled" {
    local options
    for options in -Xint '-Xbatch -XX:TieredStopAtLevel=1 -Dwarm=3000' \
        '-Xbatch -XX:-TieredCompilation -Dwarm=20000 -Dcollect=true'; do
        echo "with $options:"
        # shellcheck disable=SC2086
        start_parked $options
        dump "$PID"
        ask_for_own_tasks
        end_target
        judge_java tasks own.json 34
    done
}

@test "holders, sockets and findings, also from a snapshot and a full core" {
    start_parked
    ask_for_own_tasks
    ustack --save snapshot "$PID"
    ustack --save-core core "$PID"
    dump "$PID"
    end_target
    has_holders
    has_blockers
    report_has '[process.tasks[] | select(.wait.summary // "" | test("^tcp .* -> ")).name] | sort == ["news", "refresh"]'
    dump snapshot
    judge_java tasks own.json 34
    has_holders
    has_blockers
    dump core
    judge_java tasks own.json 34
    has_holders
}

@test "frames and holders with each layout of objects" {
    local options layouts=('-XX:-UseCompressedOops -XX:-UseCompressedClassPointers')
    layouts+=('-XX:+UseG1GC -Xmx5g -Dcollect=true' '-XX:+UseParallelGC -Dcollect=true')
    ((JAVA_VERSION > 22)) || layouts+=('-XX:+UseZGC -Xmx256m -Dcollect=true')
    ((JAVA_VERSION < 25)) || layouts+=('-XX:+UseCompactObjectHeaders -Dcollect=true' '-XX:+UseZGC -Xmx1g -XX:+DisableExplicitGC')
    for options in "${layouts[@]}"; do
        echo "with $options:"
        # shellcheck disable=SC2086
        start_parked $options
        dump "$PID"
        ask_for_own_tasks
        end_target
        judge_java tasks own.json 34
        has_holders
    done
}

@test "threads that generational ZGC has moved get a note" {
    local options=(-XX:+UseZGC)
    ((JAVA_VERSION > 22)) || options+=(-XX:+ZGenerational)
    start_parked "${options[@]}" -Xmx256m -Dcollect=true
    dump "$PID"
    report_has 'process.runtime_note | test("virtual threads could not be read, as ZGC")'
}

@test "untracked threads get a note, and a holder among them is still found" {
    start_parked -Djdk.trackAllThreads=false
    dump "$PID"
    report_has 'process.runtime_note | test("jdk.trackAllThreads=false")'
    report_has '[process.tasks[].name] | index("refresh") and index("worker") and (index("news") | not)'
}

@test "a set of threads that grows under each reading gets a note" {
    start_java --add-opens=java.base/{jdk.internal.vm,java.util.concurrent}=ALL-UNNAMED Outgrown
    dump "$PID"
    report_has 'process.runtime_note // "" | test("some of its virtual threads could not be read")'
}

@test "threads of structured scopes" {
    start_java --enable-preview Scoped
    has_leaves() {
        dump "$PID" && report_has '[process.tasks[] | select(.state == "waiting")
            | first(.frames[].function | select(IN("Scoped.branch", "Scoped.leaf")))]
            | group_by(.) | map([.[0], length]) == [["Scoped.branch", 2], ["Scoped.leaf", 4]]'
    }
    wait_until has_leaves
}

@test "a thread on a carrier has those frames and its older ones" {
    start_java Virtual
    wait_until in_state "$PID" 'S+'
    dump "$PID"
    report_has '[process.tasks[] | select(.tid and .end == "outermost")
        | [.frames[] | select(.function | IN("Virtual.fresh", "Virtual.resumed"))] | length] | sort == [1, 21]'
}

@test "a wait for a class is found in every update" {
    start_culprits
    wait_until finds_culprits
}

@test "restless threads give no false stack and no finding, and hide no steady one" {
    start_java -Xmn2m Restless
    local round
    for ((round = 0; round < ${ROUNDS:-100}; round++)); do
        dump "$PID"
        report_has '.findings == [] and ([process.tasks[] | select(.name == "steady")] | length) == 8'
        jq -r '.processes[].tasks[] | select(.end == "outermost" and all(.frames[]; .guessed | not))
            | [.frames[].function | select(startswith("Restless.")) | .[9:]] | join(" ")' report.json >>chains
    done
    grep -q '^rest blueInner blueOuter live$' chains
    not grep -vxE '|(((rest )?redInner )?redOuter |((rest )?blueInner )?blueOuter )?live' chains
}
