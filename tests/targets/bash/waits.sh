# shellcheck shell=bash disable=all
# Switches between short waits for good. tests/helpers/tearing.bash explains the comments.
exec 3<> <(:)
launch() {
    sleep 0.005 # launch runs wait_for
}
listen() {
    read -t 0.005 -u 3 # listen runs read_builtin
}
drive() {
    while :; do
        launch # drive calls launch
        listen # drive calls listen
    done
}
echo ready
drive # main calls drive
