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

@test "a raw report of release 1.1, with its Python frames" {
    dump "$SAMPLES/release-1.1.raw"
    report_has '.complete and [threads | .runtime_name, first(.frames[] | select(.runtime == "python") |
        "\(.function):\(.line)")] == ["MainThread", "transfer:24", "audit", "audit:17"]'
}
