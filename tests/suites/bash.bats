#!/usr/bin/env bats
# Bash's frames. `make check-runtimes` repeats this file for:
# conda-forge: bash=4.4 bash=5.0 bash=5.1 bash=5.2
# strip: bin/bash
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2094

load ../helpers/shells

# has_callers_of FUNCTION: its callers are those in the file "callers", and only bash 5.0's are marked.
has_callers_of() {
    gojq -r --arg name "$1" --arg mark "$MARK" '.processes[].threads[0] |
        [.frames[] | select(.runtime == "bash" and .guessed == ($mark == "?"))] |
        select(.[0].function == $name) | .[1:][] | "\(.line) \(.function) \(.file)"' report.json | diff callers -
}

@test "functions, sourced files, pipelines, jobs and substitutions have their lines" { plain_scenes; }

@test "an eval or a substitution has the line of its command, however long its text is" { text_scenes; }

@test "what a trap has interrupted is marked, and an ERR trap's false lines are left out" { trap_scenes; }

@test "a loop's input and a wait for a subshell are marked" { unsure_scenes; }

@test "a redirection has its line, and a compound command's is marked" { redirection_scenes; }

@test "the callers are those that bash's caller gives, and the shell is not woken" {
    start_shell "${RUN[@]}" "$SCENES" compared 3
    local before
    before=$(activity)
    dump_family
    [[ $(activity) == "$before" && $(wc -l <callers) == 8 ]]
    has_callers_of own_backtrace
}

@test "each frame stands above the native call that runs its command, and the first screen shows them" {
    start_shell "${RUN[@]}" "$SCENES" calls
    dump "$PID"
    report_has '[frames] as $all | [range($all | length) | select($all[.].runtime == "bash")] |
        length == 3 and all($all[.].origin == "own" and $all[. + 1].function == "execute_command_internal"
            and $all[. + 1].origin == "runtime")'
    ustack --summary "$PID" >summary
    says summary "nap \(${MARK:+\\?}\) at bash/scenes.sh:9 < calls \(${MARK:+\\?}\) at scenes.sh:21 < main"
    [[ $(ustack --brief "$PID" | awk '/^#/ { print $4 }' | xargs) == 'nap calls main' ]]
    dump --no-runtimes "$PID"
    report_has 'all(frames; .runtime == null)'
}

# shellcheck disable=SC2046
@test "scripts that wait and do not fit on the first screen are not called idle" {
    local number
    for number in {1..12}; do
        printf 'sleep 600\n:\n' >"job$number.sh"
        start_shell "${RUN[@]}" "job$number.sh"
    done
    ustack --summary $(family) >summary
    says summary '^Waiting or idle: [0-9]+ processes \(.*bash'
}

@test "a script without functions, a command string, standard input, sh, and a file without #!" {
    printf ':\nsleep 600\n:\n' >plain.sh
    printf 'nap() {\nsleep 600\n}\n\nnap\n' >posix.sh
    chmod +x plain.sh
    ln -s "$SHELL_FILE" sh
    spawn "${RUN[@]}" plain.sh
    spawn ./sh posix.sh
    spawn "${RUN[@]}" -c $'\n\nwaits() {\nsleep 600; :\n}\nwaits; :'
    spawn "${RUN[@]}" -c 'short() { sleep 600; :; }; short; :'
    spawn "${RUN[@]}" -c $'\n\n\n./plain.sh; :'
    INPUT=plain.sh start_shell "${RUN[@]}"
    dump_family
    has_chains main:2 'nap:2 main:5' 'waits:4 main:6' 'short:1 main:1' main:4 main:2 main:2
    report_has '[frames | select(.function == "main" and .runtime) | .file | sub(".*/"; "")] | sort ==
        ["<command>", "<command>", "<command>", "<stdin>", "plain.sh", "plain.sh", "posix.sh"]'
}

# bats test_tags=full
@test "a startup file has no caller, and a system's file is a library" {
    mkdir vendor
    printf ':\nsleep 600\n:\n' >vendor/tool.sh
    printf '. /lib/lsb/init-functions\nlog_daemon_msg_pre() { . ./vendor/tool.sh; }\nlog_daemon_msg on\n' >startup
    start_shell env BASH_ENV=./startup "${RUN[@]}" -c :
    dump "$PID"
    report_has '[frames | select(.runtime) | [.function, .origin, .package]] == [["source", "dependency", "tool"],
        ["log_daemon_msg_pre", "own", null], ["log_daemon_msg", "library", null], ["source", "own", null]]'
}

@test "an interactive shell idles at its prompt, and its functions' relative lines are left out" {
    need script
    printf 'inner() {\n:\nsleep 600\n}\nouter() {\n:\ninner\n}\n' >rc
    mkfifo keys
    exec 4<>keys
    INPUT=keys start_shell env SHELL=/bin/sh HISTFILE= script -qc "exec $SHELL_FILE --rcfile rc" /dev/null
    local shell
    shell=$(children_of "$PID")
    wait_until grep -q '[#$] ' "$LOG"
    wait_until in_state "$shell" S
    dump "$shell"
    report_has 'all(frames; .runtime == null) and (process.runtime_note | not) and threads.idle'
    echo outer >&4
    wait_until pgrep -xP "$shell" sleep
    wait_until in_state "$shell" S
    dump "$shell"
    has_chains 'inner:3 outer:'
}

@test "snapshots, raw reports, samples and full cores have the frames, and a mini core a note" {
    start_shell "${RUN[@]}" "$SCENES" sourced
    local file
    ustack --save snapshot "$PID"
    ustack -f raw "$PID" >raw
    ustack --save-core full "$PID"
    ustack --save-core mini --core-mode mini "$PID"
    ustack -f folded --samples 2 --interval 1ms "$PID" >folded
    says folded "$(printf ";%s${MARK:+ [(][?][)]};.*" main sourced source listen) 2$"
    end_target
    for file in snapshot raw full; do
        dump "$file"
        has_chains 'listen:read source:top sourced:sourced main:main'
    done
    dump mini
    has_chains "Bash's memory is damaged or missing, so some of its frames are not shown"
}

@test "no argument, variable or text of a command is shown" {
    start_shell "${RUN[@]}" "$SCENES" secret 2retnuh
    spawn "${RUN[@]}" "$SCENES" unset_names
    wait_until is_at_rest
    dump_family
    [[ $(chains) == FUNCNAME*'is unset or replaced, so only native frames are shown'$'\n'"listen:read$MARK secret:"* ]]
    ustack -f raw "${STARTED[@]}" >raw
    ustack "${STARTED[@]}" >text
    not grep -E 'hunter2|private' report.json raw text
}

# bats test_tags=full
@test "a deep recursion has every frame" {
    start_shell "${RUN[@]}" "$SCENES" recursion 500
    dump --max-frames 100000 "$PID"
    has_chains "listen:read recursion:bottom $(printf 'recursion:recurses %.0s' {1..500})main:main"
}

# poke EXPRESSION...: has gdb assign to the shell's memory.
poke() { gdb -nx -readnever -batch -p "$PID" "${@/#/-ex=set var }" >/dev/null && wait_until is_at_rest; }

# bats test_tags=full
@test "an unknown version and a damaged table each give the native stack and one note" {
    need gdb
    start_shell "${RUN[@]}" "$SCENES" listen
    poke '*(char **)&dist_version += 2'
    dump "$PID"
    has_chains "Bash $(($(version) % 10)) is not a known version, so only native frames are shown"
    poke '*(char **)&dist_version -= 2' '(*(long ***)&global_variables)[4][0] = 8'
    dump "$PID"
    has_chains "Bash's memory is damaged or missing, so some of its frames are not shown"
    has_stack '* read_builtin * reader_loop main * | outermost'
}

# bats test_tags=full
@test "an ordinary user dumps their own shell" {
    need_second_user
    cp "$SCENES" .
    start_shell "${AS_NOBODY[@]}" "${RUN[@]}" scenes.sh calls
    RUNNER=("${AS_NOBODY[@]}")
    dump "$PID"
    has_chains 'nap:sleep calls:calls main:main'
}

# bats test_tags=full
@test "a sandboxed shell in other namespaces, whose executable only it can see" {
    need_root
    need_namespaces
    compile without
    mkdir private
    start_shell "${UNSHARE[@]}" --pid --fork --mount-proc --kill-child sh -c \
        'mount -t tmpfs none private && cp "$1" private/shell && shift && exec "$@"' sh "$SHELL_FILE" \
        env LD_LIBRARY_PATH="${RUNTIME_PREFIX:-}/lib" "$PROGRAM" ptrace 1 private/shell "$SCENES" pipeline
    dump_family
    has_chains {,'nap:sleep ','listen:read '}'pipeline:pipeline main:main'
}

# bats test_tags=full
@test "a configure script has the callers that its compiler is told by bash" {
    need autoconf gcc
    printf '%s\n' 'AC_INIT([shop], [1])' AC_PROG_CC 'AC_CHECK_HEADERS([slow.h])' AC_OUTPUT >configure.ac
    autoconf
    cat >build.sh <<'END'
slow_cc() {
    grep -qs slow.h conftest.c || { gcc "$@"; return; }
    for depth in 0 1 2 3; do caller $depth; done >callers
    read -r <>quiet
}
export -f slow_cc
CONFIG_SHELL=$BASH exec "$BASH" ./configure CC=slow_cc
END
    spawn "${RUN[@]}" build.sh
    PATIENCE=60 wait_until test -s callers
    wait_until is_at_rest
    dump_family
    [[ $(cut -d' ' -f2 callers | xargs) == 'ac_fn_c_try_compile ac_fn_c_check_header_compile main' ]]
    has_callers_of slow_cc
}
