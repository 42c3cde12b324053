#!/usr/bin/env bats
# The completions, in the real shells, and their agreement with --help and the manual.

load ../helpers/stacks

# offers SHELL LINE: what a Tab at the end of the line lists.
offers() { "$PYTHON" -S "$ROOT/tests/helpers/press_tab.py" "$1" "$ROOT/completions" "$2"; }

long_options() { grep -oE -- '--[a-z][a-z-]*' | sort -u; }

help_options() { ustack --help | grep -oE '^  (-., |    )--[a-z-]+' | long_options; }

# Prints "--option choice choice..." for each option that --help gives choices for.
help_choices() {
    ustack --help | awk 'match($0, /--[a-z-]+/) { option = substr($0, RSTART, RLENGTH) }
        sub(/.*one of:/, "") { gsub(/,/, ""); print option $0 }'
}

check_shell() {
    local shell=$1 option choices
    need "$shell"
    offers "$shell" 'ustack --' | long_options | diff <(help_options) -
    while read -r option choices; do
        offers "$shell" "ustack $option " | cut -f1 | xargs -n1 | sort |
            diff <(xargs -n1 <<<"$choices" | sort) -
    done < <(help_choices)

    mkdir -p some-folder
    touch some-file
    compile chain
    # shellcheck disable=SC2016
    cp "$PROGRAM" './$(>pwned)'
    # shellcheck disable=SC2016
    start './$(>pwned)'
    start "$PROGRAM"
    # zsh lists all pids of one name together.
    says "$(offers "$shell" 'pstack ')" "\b$PID\b[-0-9[:space:]]+chain"
    says "$(offers "$shell" 'ustack -g ')" "\b$PID\b[-0-9[:space:]]+chain"
    says "$(offers "$shell" 'ustack --name ')" '\bchain\b'
    says "$(offers "$shell" 'ustack some-f')" some-file
    says "$(offers "$shell" 'pstack some-f')" some-file
    says "$(offers "$shell" 'ustack --format=f')" flamegraph
    says "$(offers "$shell" 'ustack --after 1m -- sha')" sha256sum
    mkdir some-folder-too
    offers "$shell" 'ustack --sysroot some-f' >offered
    says offered some-folder
    not grep some-file offered
    [[ ! -e pwned ]]
}

@test "bash completes options, values, processes and files" { check_shell bash; }
# bats test_tags=full
@test "zsh completes options, values, processes and files" { check_shell zsh; }
# bats test_tags=full
@test "fish completes options, values, processes and files" { check_shell fish; }

@test "the manual has the options, letters and choices of --help" {
    sed -n '/^\.Sh OPTIONS/,/^\.Sh OUTPUT/s/^\.It Fl //p' "$ROOT/pstack.1" >items
    sed -E 's/^(. , )?-([a-z-]+).*/--\2/' items | sort | diff <(help_options) -
    ustack --help | sed -nE 's/^  -(.), -(-[a-z-]+).*/\1 , \2/p' |
        diff - <(grep -oE '^. , -[a-z-]+' items)
    sed -nE 's/^(. , )?(-[a-z-]+) Cm/-\2/p' items | sed 's/ |//g' | diff <(help_choices) -
}

# bats test_tags=no-ustack
@test "the manual is well formed" {
    need mandoc
    # Which other manuals are installed is not our concern.
    not grep -v 'referenced manual not found' <(mandoc -T lint "$ROOT/pstack.1" 2>/dev/null)
}
