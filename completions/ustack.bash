# shellcheck shell=bash
# Bash completion for ustack and pstack. It does not need the bash-completion package.

# Prints "PID NAME" for each process.
_ustack_processes() {
    local folder name
    for folder in /proc/[0-9]*; do
        { IFS= read -r name <"$folder/comm"; } 2>/dev/null &&
            printf '%s %s\n' "${folder#/proc/}" "${name//[![:print:]]/?}"
    done
}

# Offers the lines of its input that start with $1. Unlike compgen -W it expands nothing, which
# matters because any user can choose a process's name.
_ustack_offer() {
    local line
    while IFS= read -r line; do
        if [[ $line == "$1"* ]]; then COMPREPLY+=("$line"); fi
    done
}

_ustack_words() { _ustack_offer "$1" < <(printf '%s\n' "${@:2}"); }

_ustack_paths() {
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$2" -- "$1")
}

_ustack_names() {
    local name
    _ustack_offer "$1" < <(_ustack_processes | while read -r _ name; do printf '%q\n' "$name"; done)
}

# A list shows names beside the pids, but whatever may be inserted is bare.
_ustack_pids() {
    local listing=63
    _ustack_offer "$1" < <(_ustack_processes)
    if ((${#COMPREPLY[@]} < 2 || ${COMP_TYPE:-0} != listing)); then
        COMPREPLY=("${COMPREPLY[@]%% *}")
    fi
}

_ustack_targets() {
    [[ $1 == *[!0-9]* ]] || _ustack_pids "$1"
    [[ $1 == [0-9]* && ${#COMPREPLY[@]} != 0 ]] || _ustack_paths "$1" -f
}

# Fails if the option takes no value.
_ustack_value() {
    local option=$1 word=$2
    case $option in
    --stop) _ustack_words "$word" auto each all never ;;
    --core-mode) _ustack_words "$word" full mini all ;;
    --unwinder) _ustack_words "$word" auto libunwind libunwind-ptrace libdw ;;
    -f | --format) _ustack_words "$word" gdb json raw folded flamegraph pprof ;;
    --color) _ustack_words "$word" auto always never ;;
    --state) _ustack_words "$word" R S D T t Z I RD ;;
    -n | --name) _ustack_names "$word" ;;
    --cgroup) _ustack_paths "${word:-/sys/fs/cgroup/}" -d ;;
    --sysroot | --debug-dir) _ustack_paths "$word" -d ;;
    -o | --output | --save | --save-core) _ustack_paths "$word" -f ;;
    -t | --thread | --command | --timeout | --samples | --interval | --after | --max-frames) ;;
    *) return 1 ;;
    esac
    return 0
}

_ustack() {
    local word=$2 previous=$3 i after=
    COMPREPLY=()
    if [[ ${1##*/} != ustack ]]; then
        _ustack_targets "$word"
        return
    fi
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == --after ]] && after=yes
        [[ $after && ${COMP_WORDS[i]} == -- ]] || continue
        if ((i + 1 == COMP_CWORD)); then _ustack_paths "$word" -c; else _ustack_paths "$word" -f; fi
        return
    done
    # Bash makes three words of --format=json.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    _ustack_value "$previous" "$word" && return
    if [[ $word == -* ]]; then
        _ustack_words "$word" --all --name --tree --cgroup --thread --state --stop --timeout \
            --samples --interval --after --save --save-core --core-mode --precopy --no-spool --no-lines --no-runtimes --args \
            --max-frames --no-guess --unwinder --sysroot --debug-dir --debuginfod --format \
            --command --follow --summary --brief --output --group --kernel --no-thread-names --color --stats --help --version
        return
    fi
    _ustack_targets "$word"
}

complete -F _ustack ustack pstack
