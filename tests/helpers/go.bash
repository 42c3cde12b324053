# shellcheck shell=bash

# build_go PACKAGE [BUILD_FLAG]...: builds tests/targets/go/PACKAGE as ./target, or as $GO_OUTPUT.
# $GO_CC compiles its C code. With GOARCH set and no $GO_CC, it can have none.
build_go() {
    local go=${RUNTIME_PREFIX:+$RUNTIME_PREFIX/bin/}go output=${GO_OUTPUT:-$PWD/target} cgo=1
    need "$go"
    [[ ${GO_CC:-} || ! ${GOARCH:-} ]] || cgo=0
    rm -f "$output"
    (cd "$TARGETS/go" && GOCACHE=$ROOT/.cache/go-build GOPROXY=off GOFLAGS=-buildvcs=false \
        GOTOOLCHAIN=local CGO_ENABLED=$cgo CC=${GO_CC:-gcc} "$go" build "${@:2}" -o "$output" "./$1")
}
