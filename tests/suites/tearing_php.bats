#!/usr/bin/env bats
# A PHP process that keeps moving gets no false frame. `make check-runtimes` runs this at length:
# conda-forge: php=7.4 php=8.5
# strip: bin/php
# bats file_tags=full

load ../helpers/tearing
load ../helpers/php

CHAINS=$TARGETS/php/chains.php

setup() {
    common_setup
    need "$PHP"
    need_x86_64
}

@test "a profile of a busy script has its true chains" {
    never_tears samples "$CHAINS" "$PHP" -n "$CHAINS" computes
}

# bats test_tags=release
@test "a busy script gets no false frame, however else it is read" {
    TORN_WAYS='perf no-perf samples-no-perf stop-never sandbox' \
        never_tears_in_any_way "$CHAINS" "$PHP" -n "$CHAINS" computes
}

@test "nor does one in the opcode cache, which from 8.0 the JIT compiles" {
    with_opcache tracing
    TORN_WAYS='perf samples' never_tears_in_any_way "$CHAINS" "${CACHED[@]}" "$CHAINS" computes
}

# In 7.4 the frames that give() leaves behind lead to one of take()'s, and so make a sound chain.
# bats test_tags=release
@test "a loop that keeps step with the readings does not get its torn frames confirmed" {
    need strace
    with_opcache disable
    TORN_DUMPS=$((TORN_DUMPS / 5)) never_tears paced "$CHAINS" "${CACHED[@]}" "$CHAINS" beats 2200
}

@test "a script that naps in two places gets the frames of its wait" {
    never_tears samples "$CHAINS" "$PHP" -n "$CHAINS" naps
}

@test "a generator that is resumed from two places gets its true caller" {
    never_tears samples "$CHAINS" "$PHP" -n "$CHAINS" resumes
}

@test "so does a fiber" {
    php_is_at_least 8.1 || skip "PHP has fibers from 8.1"
    never_tears samples "$CHAINS" "$PHP" -n "$CHAINS" switches
}
