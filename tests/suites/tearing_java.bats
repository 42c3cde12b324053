#!/usr/bin/env bats
# A Java thread that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: openjdk=8 openjdk=25
# bats file_tags=full

load ../helpers/tearing

setup_file() {
    export PATH=${RUNTIME_PREFIX:+$RUNTIME_PREFIX/bin:}$PATH
    need java javac
    javac -J-XX:TieredStopAtLevel=1 -g -d "$BATS_FILE_TMPDIR" "$TARGETS"/java/{Chains,Lopsided}.java
}

CHAINS=$TARGETS/java/Chains.java
RUN=(java -XX:-UsePerfData -Xmx32m -cp "$BATS_FILE_TMPDIR")

# The JVM records an inlined loop only by its poll. Java 8, and the collectors of a small machine,
# leave that out unless they are asked.
polls_by_default() {
    java -XX:-UsePerfData -Xmx32m -XX:+PrintFlagsFinal -version 2>&1 | grep -E 'UseCountedLoopSafepoints +:?= true' >/dev/null
}

@test "a busy thread gets its inlined callers, however it is read" {
    polls_by_default || skip "this JVM keeps no record of the loops that it inlines"
    TORN_THREAD=busy never_tears_in_any_way "$CHAINS" "${RUN[@]}" Chains
}

# bats test_tags=release
@test "loops that left no record give no false frame, and are right without inlining" {
    ! polls_by_default || skip "this JVM records its loops"
    TORN_THREAD=busy TORN_PERCENT=0 never_tears samples "$CHAINS" "${RUN[@]}" Chains
    TORN_THREAD=busy never_tears_in_any_way "$CHAINS" "${RUN[@]}" -XX:-Inline Chains
}

@test "a method that left no record is not taken for the one whose records surround it" {
    start "${RUN[@]}" -Xbatch -XX:-TieredCompilation Lopsided
    "$USTACK" --samples 100 --interval 1ms --timeout 10m -t busy --save samples "$PID"
    end_target
    "$USTACK" -f json samples >report.json
    report_has '[.processes[].threads[].frames | select(any(.function == "Lopsided.run"))] | length == 100'
    report_has '[.processes[].threads[].frames[] | select(.function == "Lopsided.brief" and (.guessed | not))] | length < 25'
}
