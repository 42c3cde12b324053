# shellcheck shell=bash
# scenes.sh sources this.
compared $(($1 - 1))
