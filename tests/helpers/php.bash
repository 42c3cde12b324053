# shellcheck shell=bash disable=SC2034
# Runs Debian's PHP, or the one that `make check-runtimes` has picked, without any php.ini.

PHP=${RUNTIME_PREFIX:-/usr}/bin/php

php_is_at_least() { "$PHP" -n -r "exit(version_compare(PHP_VERSION, '$1', '<') ? 1 : 0);"; }

# with_opcache JIT_MODE: sets $CACHED to a command with the opcode cache, which 8.5 has built in.
with_opcache() {
    CACHED=("$PHP" -n -d opcache.enable_cli=1 -d opcache.file_update_protection=0
        -d opcache.jit_buffer_size=4M -d "opcache.jit=$1")
    php_is_at_least 8.5 || CACHED+=(-d zend_extension=opcache)
}
