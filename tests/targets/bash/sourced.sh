# shellcheck shell=bash
# scenes.sh sources this.
listen # @top
