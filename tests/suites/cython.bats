#!/usr/bin/env bats
# Frames in modules that Cython has generated.
# shellcheck disable=SC2016,SC2030,SC2031
# bats file_tags=full

load ../helpers/reports

# Builds the module in build/, and installs it in the test's folder.
build_module() {
    need cython3 "$PYTHON-config"
    mkdir -p build
    cp "$TARGETS/cython/ledger.pyx" build
    # shellcheck disable=SC2046
    (cd build && cython3 -3 ledger.pyx &&
        gcc -g -Og -shared -fPIC $("$PYTHON-config" --includes) ledger.c -o ../ledger.so)
}

start_module() { start_asleep "$PYTHON" -c 'import ledger; next(ledger.entries())'; }

has_source_lines() {
    local name line
    for name in ledger.settle ledger.load_data ledger.Book.post entries; do
        line=$(grep -n "# in ${name##*.}$" build/ledger.pyx | cut -d: -f1)
        report_has "[frames | select(.function == \"$name\") | [.file, .line]] == [[\"ledger.pyx\", $line]]"
    done
}

has_only_names() {
    has_stack '* ledger.settle ledger.load_data* ledger.Book.post*'
    report_has 'all(frames; .file != "ledger.pyx")'
}

@test "names and lines come from the generated file; if that has changed, names come from the symbols" {
    build_module
    start_module
    dump "$PID"
    has_source_lines
    mv build/ledger.c .
    ustack --save snapshot "$PID"
    dump snapshot
    has_source_lines
    dump --no-runtimes "$PID"
    has_stack '*__pyx_f_6ledger_settle *'
    touch -r ledger.so -d '+1 minute' ledger.c
    dump "$PID"
    has_only_names
    sed -i '2i /* One more line. */' ledger.c
    touch -r ledger.so ledger.c
    dump "$PID"
    has_only_names
    strip --strip-debug ledger.so -o stripped.so
    mv stripped.so ledger.so
    start_module
    dump "$PID"
    has_only_names
}
