# shellcheck shell=bash
# For the tests that decode a file after its processes are gone.

load ../helpers/stacks

# start_copy NAME [FLAG...]: runs a copy of the target, as ./bin/NAME, that the test may change.
start_copy() {
    compile "$@"
    install -D "$PROGRAM" "bin/$1"
    start_asleep "$PWD/bin/$1"
}

end_target() {
    kill -KILL "$PID"
    wait "$PID" 2>/dev/null || true
}

# frames ARGUMENT...: the text report's headers and frames.
frames() {
    ustack "$@" >whole-report || fail "status $? from ustack $*" || return
    grep -E '^(Thread|#)' whole-report
}

# Drops from a text report what differs between two dumps of a process that sleeps on.
timeless() { sed -E '/^    (each )?asleep for [^,]*$/d; /^Overview:$/,/^$/s/^ {6}(under 1s|(max )?[0-9]+s) +/ /'; }

# overwrite FILE OFFSET TEXT
overwrite() { printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }
