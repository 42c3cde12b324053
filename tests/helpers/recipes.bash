# shellcheck shell=bash
# Tests run the commands in the docs themselves, so that the two cannot drift apart.

# recipe PAGE TEXT: the one indented block of docs/PAGE that contains TEXT.
recipe() {
    awk -v RS= -v text="$2" '/^    / && index($0, text) { gsub(/(^|\n)    /, "\n"); print substr($0, 2); found++ }
        END { exit found != 1 }' "$ROOT/docs/$1" || fail "docs/$1 needs exactly one block with: $2"
}
