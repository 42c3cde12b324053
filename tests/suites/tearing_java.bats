#!/usr/bin/env bats
# A Java thread that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: openjdk=8 openjdk=25
# bats file_tags=full

load ../helpers/tearing

setup_file() {
    export PATH=${RUNTIME_PREFIX:+$RUNTIME_PREFIX/bin:}$PATH
    need java javac
    javac -J-XX:TieredStopAtLevel=1 -g -d "$BATS_FILE_TMPDIR" "$TARGETS/java/Chains.java"
}

CHAINS=$TARGETS/java/Chains.java
RUN=(java -XX:-UsePerfData -Xmx32m -cp "$BATS_FILE_TMPDIR")

@test "a busy thread gets no false frame, however it is read" {
    TORN_THREAD=busy never_tears_in_any_way "$CHAINS" "${RUN[@]}" -XX:-Inline Chains
}

# The JVM does not record which inlined method an instruction belongs to, so those are marked.
@test "inlining gives a busy thread no false frame" {
    TORN_THREAD=busy TORN_PERCENT=0 never_tears samples "$CHAINS" "${RUN[@]}" Chains
}
