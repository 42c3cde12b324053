# shellcheck shell=bash disable=SC2016,SC2034
# Runs the scenes of tests/targets/bash/scenes.sh in the bash of $RUN, and judges their frames.

load ../helpers/stacks

SHELL_FILE=${RUNTIME_PREFIX:-}/bin/bash
SCENES=$TARGETS/bash/scenes.sh

setup() {
    common_setup
    mkfifo -m 666 quiet unopened
    RUN=("$SHELL_FILE")
    # Bash 5.0 may have lost count of its lines, so each of its frames must be marked.
    MARK=
    (($(version) != 50)) || MARK='?'
}

# Lists the processes that the test has started, with all their descendants.
family() { pgrep -s "$(IFS=, && echo "${STARTED[*]}")"; }

activity() { family | sed 's|.*|/proc/&/status|' | xargs -r grep -shE '^State|ctxt_switches'; }

is_at_rest() {
    local before
    before=$(activity) && sleep 0.02 && [[ $(activity) == "$before" && $before != *State:?[^S]* ]]
}

start_shell() {
    spawn "$@"
    wait_until is_at_rest
}

# shellcheck disable=SC2046
dump_family() { dump "${DUMP_OPTIONS[@]}" $(family); }

# Prints each process's chain as "FUNCTION:LINE...", with the name that its file gives the line if it
# has one, and with a ? after a marked frame.
chains() {
    local names
    names=$(grep -no '# @.*' "$TARGETS"/bash/*.sh | sed -E 's|.*/(.*):# @(.*)|"\1": "\2"|' | paste -sd,)
    gojq -r --argjson names "{$names}" '.processes[] | .runtime_note // empty,
        ([.threads[0].frames[] | select(.runtime == "bash") |
            "\(.function):\($names["\(.file | sub(".*/"; "")):\(.line)"] // .line // "")\(if .guessed then "?" else "" end)"] |
            select(length > 0) | join(" "))' report.json | sort
}

# has_chains CHAIN...: the report has these and no others, and no note.
has_chains() { diff <(printf '%s\n' "$@" | sed -E "s/(:[^ ?]*)( |$)/\1$MARK\2/g" | sort) <(chains); }

# scenes_give: each line of the input is a chain that its outermost function's scene must have.
scenes_give() {
    local wanted scene
    mapfile -t wanted
    for scene in $(printf '%s\n' "${wanted[@]}" | sed -E 's/.*(^| )([^ :]+):[^ ]* main:[^ ]*$/\2/' | sort -u); do
        spawn "${RUN[@]}" "$SCENES" "$scene"
    done
    wait_until is_at_rest
    dump_family
    has_chains "${wanted[@]}"
}

version() { "${RUN[@]}" -c 'echo "${BASH_VERSINFO[0]}${BASH_VERSINFO[1]}"'; }

plain_scenes() {
    scenes_give <<'END'
nap:sleep calls:calls main:main
listen:read source:top sourced:sourced main:main
listen:read größe_计算:wide main:main
listen:read once:once main:main
pipeline:pipeline main:main
nap:sleep pipeline:pipeline main:main
listen:read pipeline:pipeline main:main
background:wait main:main
listen:read background:job main:main
substitution:substitution main:main
listen:read substitution:substitution main:main
process_substitution:cat main:main
listen:read process_substitution:cat main:main
END
}

# The lines within a text lie past its command, and `caller` would give those.
text_scenes() {
    scenes_give <<'END'
listen:read evaluation:eval main:main
command_in_evaluation:evalsleep main:main
long_substitution:long main:main
listen:read long_substitution:long main:main
loop_over_substitution:for main:main
listen:read loop_over_substitution:for main:main
test_of_substitution:test main:main
listen:read test_of_substitution:test main:main
END
}

trap_scenes() {
    scenes_give <<'END'
nap:sleep signal_trap:begins? main:main
nap:sleep exit_trap:exits? main:main?
nap: report: error_trap:fails? main:main
debug_trap:traced main:main
END
}

# Bash 4.4 records no line at all when it forks for a compound command.
unsure_scenes() {
    local closing='closing?' piped=piped
    (($(version) > 44)) || closing='begins?' piped='begins?'
    scenes_give <<END
loop_over_process:reads main:main
listen:read loop_over_process:begins? main:main
subshell:$closing main:main
listen:read subshell:inside main:main
loop_in_pipeline:$piped main:main
listen:read loop_in_pipeline:loop main:main
END
}

# From glibc 2.41 on, open() does not save the frame pointer. Bash's frame that opens a FIFO can be
# left only with that register, which then takes a stop to get.
redirection_scenes() {
    local DUMP_OPTIONS=()
    if sort -CV <<<"glibc 2.41"$'\n'"${SHELL_LIBC:-$(getconf GNU_LIBC_VERSION)}"; then
        DUMP_OPTIONS=(--stop all)
    fi
    scenes_give <<'END'
simple_redirection:opens main:main
program_redirection:catopens main:main
program_redirection:catopens main:main
loop_redirection:begins? main:main
first_redirection:begins? main:main
END
}
