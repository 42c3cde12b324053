#!/usr/bin/env bats
# Long waits for native locks that record no owner, while other threads go on.
# shellcheck disable=SC2016,SC2030,SC2031
# bats file_tags=full

load ../helpers/culprits

compile_rust() {
    need rustc
    PROGRAM=$BATS_FILE_TMPDIR/ownerless
    [[ -x $PROGRAM ]] || rustc --edition 2021 -C opt-level=1 "$TARGETS/ownerless.rs" -o "$PROGRAM"
}

@test "Rust's waiters are a finding for each lock, in their own code" {
    compile_rust
    start "$PROGRAM" crossed
    finds 3 '[["blocked", "audit"], ["blocked", "clear", "post"]]' "$PID"
    culprits_have '[named("audit", "post").wait | .lock, .holder] == ["rust-mutex", "unknown", "rust-rwlock", "unknown"]'
    matches_schema
    text --summary snapshot
    says report.txt '^    LWP [0-9]+ "audit", in ownerless::audit_books '
    says report.txt '^    the holder is unknown$'
}

@test "Rust's pools that queue for a channel, a listener or a slow stream are none" {
    compile_rust
    start_pinned "$PROGRAM" pools
    finds 5 '[]' "$PID"
    culprits_have '[named("worker", "acceptor") | select(.wait.lock == "rust-mutex")] | length == 4'
    start_pinned "$PROGRAM" printers
    finds 2 '[]' "$PID"
    culprits_have '[named("printer") | select(.wait.lock == "rust-mutex")] | length == 2'
}

@test "Abseil's waiters are a finding, but not those that wait for a condition" {
    need g++ pkg-config
    pkg-config absl_synchronization || skip "needs Abseil"
    # shellcheck disable=SC2046
    g++ -O2 -g "$TARGETS/ownerless.cc" $(pkg-config --libs absl_synchronization) -o target
    start_pinned ./target
    finds 9 '[["blocked", "audit", "print"], ["blocked", "post"]]' "$PID"
    culprits_have '[named("audit", "print", "post").wait | .symbol] == ["accounts", "accounts", "journal"]'
    matches_schema
}

@test "musl's waiters are a finding, however it is linked" {
    need musl-gcc
    local how
    for how in -static -pie; do
        CC=musl-gcc compile verdicts "$how"
        start "$PROGRAM" pile-up
        finds 2 '[["blocked", "request"]]' "$PID"
        report_has '.findings[0].unknown == "the holder is unknown"'
    done
}
