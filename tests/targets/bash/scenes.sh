# shellcheck shell=bash disable=all
# Usage: bash scenes.sh SCENE, in a folder with the FIFOs "quiet" and "unopened".
# Each scene blocks for good. A comment that starts with @ gives its line a name.
exec 3<>quiet
HERE=${BASH_SOURCE%/*}

nap() {
    local seconds=600
    sleep $seconds # @sleep
    :
}
listen() {
    local word
    read -r -u 3 word # @read
    :
}

calls() {
    for round in 1 2; do
        if true; then
            nap # @calls
        fi
    done
}
sourced() {
    :
    . "$HERE/sourced.sh" # @sourced
    :
}
pipeline() {
    :
    nap | listen # @pipeline
    :
}
loop_in_pipeline() { # @begins
    :
    sleep 600 | while true; do # @piped
        listen                 # @loop
    done
}
subshell() { # @begins
    :
    (
        listen # @inside
        :
    ) # @closing
}
background() {
    listen & # @job
    wait     # @wait
}
substitution() {
    :
    word=$(listen) # @substitution
}
long_substitution() {
    :
    echo "$( # @long
        :
        :
        listen
    )" # @long
}
loop_over_substitution() {
    :
    for word in $(listen); do # @for
        :
    done
}
test_of_substitution() {
    :
    [[ $(listen) ]] # @test
}
process_substitution() {
    :
    cat <(listen) # @cat
    :
}
evaluation() {
    eval $'\n\nlisten' # @eval
}
command_in_evaluation() {
    eval $'\n\nsleep 600\n:' # @evalsleep
}
simple_redirection() {
    :
    read -r word <unopened # @opens
}
program_redirection() {
    :
    cat <unopened # @catopens
    :
}
loop_redirection() { # @begins
    :
    while read -r word; do
        :
    done <unopened
}
first_redirection() { # @begins
    while read -r word; do
        :
    done <unopened
}
loop_over_process() { # @begins
    while read -r word; do # @reads
        :
    done < <(listen)
}
signal_trap() { # @begins
    trap nap USR1
    kill -USR1 $$
    :
}
exit_trap() {
    trap nap EXIT
    exit # @exits
}
report() {
    :
    nap # @report
}
error_trap() {
    trap report ERR
    false # @fails
    :
}
debug_trap() {
    trap : DEBUG
    sleep 600 # @traced
    :
}
once() {
    unset -f once
    listen # @once
}
größe_计算() {
    listen # @wide
}
own_backtrace() {
    local depth=0
    while caller $((depth++)); do :; done >callers
    read -r -u 3 word
}
compared() {
    if (($1)); then
        . "$HERE/compared.sh" "$1"
    else
        true && { own_backtrace; } | cat
    fi
}
secret() {
    local word=$(rev <<<"$1")
    eval "listen $word; : $word"
}
unset_names() {
    unset FUNCNAME
    FUNCNAME=(private)
    listen
}
recursion() {
    if (($1)); then
        recursion $(($1 - 1)) # @recurses
    else
        listen # @bottom
    fi
}

"$@" # @main
:
