# shellcheck shell=bash disable=all
# Switches between chains of calls for good. tests/helpers/tearing.bash explains the comments.
scan() {
    for ((i = 0; i < 12; i++)); do printf -v text %s $i; done # scan runs printf_builtin
}
emit() {
    for ((i = 0; i < 12; i++)); do test $i -ge 0; done # emit runs test_builtin
}
parse() {
    scan # parse calls scan
}
shape() {
    eval $'\nemit' # shape calls emit
}
take() {
    parse # take calls parse
}
give() {
    shape # give calls shape
}
drive() {
    while :; do
        take # drive calls take
        give # drive calls give
    done
}
echo ready
drive # main calls drive
