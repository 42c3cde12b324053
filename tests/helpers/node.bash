# shellcheck shell=bash disable=SC2034
# The Node to test: conda-forge's under `make check-runtimes`, and otherwise the one in the PATH.

load ../helpers/stacks

NODE=${RUNTIME_PREFIX:+$RUNTIME_PREFIX/bin/}node

node_is_at_least() { (($("$NODE" -p 'parseInt(process.versions.node)') >= $1)); }

# node_has FILTER: with `js` for the frames that have a script, and `own` for those of own code.
node_has() {
    report_has 'def js: frames | select(.runtime == "node" and .file);
        def own: js | select(.origin == "own") | .function;'"$1"
}
