#!/usr/bin/env bats
# Files that earlier releases wrote still open whole.

load ../helpers/stacks

SAMPLES=$ROOT/tests/data/samples

@test "the samples in format 1 open whole, and agree" {
    local kind
    for kind in snapshot raw; do
        dump "$SAMPLES/format-1.$kind"
        report_has '.complete and (process | .host == "sample" and .name == "chain_threads" and
            .arch == "x86-64" and .status == "ok") and
            [threads | .end, (.frames | length > 5)] == ["outermost", true, "outermost", true]'
        jq '[.processes[].threads[].frames[] | [.pc, .module, .offset]]' report.json >$kind.frames
    done
    diff snapshot.frames raw.frames
}

opens_whole() {
    dump --sysroot "$ROOT/tests/data/recorded" "$SAMPLES/$1"
    report_has '.complete and (process | .host == "sample" and .cmdline == ["/opt/x86-64"]) and
        [threads | .end, .wait.syscall] == ["outermost", "ppoll"] and all(frames; .guessed | not) and
        [frames | .function // "signal"] ==
            ["wait_here", "on_signal", "signal", "raise_signal", "middle", "outer", "run", "_start"]'
}

@test "a full and a mini core of release 1.0" {
    opens_whole release-1.0-full.core.xz
    opens_whole release-1.0-mini.core.xz
}

@test "a snapshot of release 1.1, with its time asleep" {
    opens_whole release-1.1.snapshot
    report_has '[threads.asleep_ms / 1000 | floor] == [2]'
}

@test "the full core of release 1.1, and the cores of 1.2" {
    opens_whole release-1.1-full.core.xz
    opens_whole release-1.2-full.core.xz
    opens_whole release-1.2-mini.core.xz
}

@test "a snapshot of release 1.2, and a raw report with the same frames" {
    opens_whole release-1.2.snapshot
    report_has 'all(threads; .asleep_ms >= 2000) and process.cgroup == "/"'
    jq '[.processes[].threads[] | .tid, .end, .frames]' report.json >expected
    dump --sysroot "$ROOT/tests/data/recorded" "$SAMPLES/release-1.2.raw"
    report_has '.complete and process.host == "sample"'
    jq '[.processes[].threads[] | .tid, .end, .frames]' report.json | diff expected -
}

@test "a raw report of release 1.1, with its Python frames" {
    dump "$SAMPLES/release-1.1.raw"
    report_has '.complete and [threads | .runtime_name, first(.frames[] | select(.runtime == "python") |
        "\(.function):\(.line)")] == ["MainThread", "transfer:24", "audit", "audit:17"]'
}

# prints_as_recorded SAMPLE FILE: FILE gives the text and the JSON that are recorded for SAMPLE.
# The overview is left out, since it holds nothing that the rest does not, and so are the labels
# that are worked out from what the file holds.
prints_as_recorded() {
    ustack -k --sysroot "$ROOT/tests/data/recorded" "$2" >text
    sed '/^Overview:$/,/^$/d' text | diff "$SAMPLES/printed/$1.txt" -
    ustack -f json --sysroot "$ROOT/tests/data/recorded" "$2" >report.json
    sed -z 's/,\n"overview": \[.*/}\n/' report.json |
        sed -E 's/, "(origin|package|idle|internal|holder|cgroup|unit|container|pod)": ("[^"]*"|true|null)//g' |
        diff <(xz -dc "$SAMPLES/printed/$1.json.xz") -
}

@test "runtimes, tasks, locks, sockets and samples of release 1.1 print as recorded" {
    local name
    for name in mini.core.xz runtimes.snapshot.xz {waits,profile}.snapshot {runtimes,waits,profile}.raw; do
        prints_as_recorded "release-1.1-$name" "$SAMPLES/release-1.1-$name"
    done
}

@test "files of release 1.1 lose nothing when they are written again" {
    local name
    for name in runtimes.snapshot.xz {waits,profile}.snapshot; do
        ustack --save saved "$SAMPLES/release-1.1-$name"
        prints_as_recorded "release-1.1-$name" saved
        ustack -f raw saved >report.raw
        diff "$SAMPLES/release-1.1-${name%%.*}.raw" report.raw
    done
}

@test "runtimes, tasks, locks, sockets and samples that release 1.2 wrote print as recorded" {
    prints_as_recorded release-1.1-runtimes.snapshot.xz "$SAMPLES/release-1.2-runtimes.snapshot.xz"
    prints_as_recorded release-1.1-waits.snapshot "$SAMPLES/release-1.2-waits.snapshot.xz"
    prints_as_recorded release-1.1-profile.snapshot "$SAMPLES/release-1.2-profile.snapshot.xz"
}

@test "an old snapshot is read in its own format when its header is lost" {
    cp "$SAMPLES/release-1.1-waits.snapshot" damaged
    dd if=/dev/zero of=damaged bs=16 count=1 conv=notrunc status=none
    STATUS=1 dump damaged
    report_has '(.processes | length == 10) and [.findings[].kind] == ["deadlock", "blocked", "blocked"]'
}

@test "a task's creator is dimmed if it is the runtime's own code" {
    ustack --color always "$SAMPLES/release-1.1-runtimes.raw" >text
    grep -qF $'created by \e[2mruntime.gcenable' text
}
