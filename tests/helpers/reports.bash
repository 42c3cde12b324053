# shellcheck shell=bash
# Judging whole reports, in text and in JSON.

load ../helpers/stacks

# text ARGUMENT...: leaves report.txt, which must keep the rules that parsers of gdb's output need.
text() {
    ustack "$@" >report.txt || return
    follows_text_rules report.txt
}

follows_text_rules() {
    awk '
        function bad(why) { print why ": " $0; failed = 1 }
        /[\001-\037\177]/ { bad("control character") }
        /^TID/ { bad("starts with TID") }
        /^Thread/ {
            if (!/^Thread [1-9][0-9]* \(LWP [0-9]+( ".*")?\):$/) bad("bad header")
            if (open) bad("no blank line before")
            open = 1; noted = 0; next
        }
        /^#/ {
            if (!open || noted) bad("frame out of place")
            if (!/^#([0-9] |[0-9][0-9]+) (<signal handler called>|0x[0-9a-f]+ in .+ \(.*\)( at .+:[0-9]+| from .+)?)$/)
                bad("bad frame")
            next
        }
        /^$/ { open = 0; next }
        open { noted = 1; if (!/^    /) bad("note not indented") }
        END { if (open) bad("no blank line at the end"); exit failed }
    ' "$1"
}

# Also refuses keys that the schema does not describe, though the schema allows them for the future.
matches_schema() {
    "$PYTHON" - "$ROOT/docs/report.schema.json" "${@:-report.json}" <<'PYTHON'
import json, sys, jsonschema
def closed(node):
    return {**node, "additionalProperties": False} if "properties" in node else node
schema = json.load(open(sys.argv[1]), object_hook=closed)
for path in sys.argv[2:]:
    jsonschema.Draft202012Validator(schema).validate(json.load(open(path, encoding="utf-8")))
PYTHON
}

# thread_has NAME FILTER: true of the first thread with that name. $main is the process's id.
thread_has() {
    report_has --arg name "$1" --argjson main "$PID" "first(threads | select(.name == \$name)) | $2"
}

# start_family COMMAND...: starts a parent and its child, which both fall asleep. Sets $CHILD.
start_family() {
    start_asleep "$@"
    CHILD=$(children_of "$PID")
    wait_until in_state "$CHILD" 'S+'
}

count_lines() { grep -cE -- "$1" "${2:-report.txt}" || true; }
