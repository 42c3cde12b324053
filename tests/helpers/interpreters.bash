# shellcheck shell=bash
# Steps that the suites of interpreters share. A suite that plays scenes defines `reach` and `list_frames`.

# A thread that waits for a global lock is asleep too, but keeps waking.
is_at_rest() {
    local before
    before=$(switches "$PID")
    sleep 0.03
    in_state "$PID" 'S+' && [[ $(switches "$PID") == "$before" ]]
}

# equals_own SCENE: the report has the language's own backtrace, with no mark and no note.
equals_own() { list_frames | diff "$1.own" -; }

# play SCENE...: judges each scene of the running target in turn.
play() {
    local scene
    for scene; do
        reach "$scene"
        dump "$PID"
        equals_own "$scene"
        echo >&5
    done
}

# Ends the target, and leaves the files saved, raw, core and mini.
save_in_every_form() {
    ustack --save saved "$PID"
    ustack -f raw -o raw "$PID"
    ustack --save-core core "$PID"
    ustack --save-core mini --core-mode mini "$PID"
    end_target
}
