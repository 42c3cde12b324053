#!/usr/bin/env bats
# The stack at every instruction of an optimised program, against a shadow stack.
# bats file_tags=full

load ../helpers/stacks

# prove UNWINDER...: for $PROGRAM, with what the capture method $METHOD (stop) gives.
prove() {
    local tool=${USTACK%/*}/tools/single_step unwinder verdict=0
    [[ -x $tool ]] || fail "$tool is missing; make check builds it"
    need readelf
    "$tool" steps.snapshot "$PROGRAM" "${METHOD:-stop}" >shadow
    for unwinder; do
        DUMP_SECONDS=120 ustack --unwinder "$unwinder" -f json --no-lines steps.snapshot >report.json
        "$PYTHON" "$ROOT/tests/helpers/judge_steps.py" shadow "${METHOD:-stop}" >verdict || verdict=1
        sed "s/^/# $unwinder: /" verdict >&3
    done
    return "$verdict"
}

@test "every instruction on x86-64" {
    need_x86_64
    compile stepped -fPIE -pie -Wl,-z,lazy
    prove libunwind libdw
}

@test "every instruction on i386" {
    need_i386
    CC=$CC_I386 compile stepped -fPIE -pie -Wl,-z,lazy
    prove libdw
}

@test "every instruction from a perf sample, which has nothing below sp" {
    need_x86_64
    compile stepped -fPIE -pie -Wl,-z,lazy -fno-omit-frame-pointer
    METHOD=perf prove auto
}

# bats test_tags=unsanitized
@test "with only sp and pc, no false frame is unmarked, and fixed frames are exact" {
    need_x86_64
    local level
    for level in -O2 -O0; do
        compile stepped -fPIE -pie -Wl,-z,lazy -fno-omit-frame-pointer "$level"
        METHOD=peek prove auto
        report_has '[threads | select(.frames[0].function | IN("use_library", "use_vdso", "main"))] |
            length > 50 and all(.end == "outermost" and all(.frames[]; .guessed | not))'
    done
}

# bats test_tags=unsanitized
@test "with only sp and pc, no false frame is unmarked on i386" {
    need_i386
    CC=$CC_I386 compile stepped -fPIE -pie -Wl,-z,lazy -fno-omit-frame-pointer
    METHOD=peek prove auto
}

@test "no false frame at any instruction of a program without tables" {
    need_x86_64
    compile stepped -fPIE -pie -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables
    prove auto
}

@test "in armhf code a wrong guess between ARM and Thumb gives no false caller" {
    need arm-linux-gnueabihf-gcc
    local judge=("$PYTHON" "$ROOT/tests/helpers/arm_steps.py")
    arm-linux-gnueabihf-gcc -O2 -static -marm -funwind-tables "$TARGETS/stepped.c" -o program
    arm-linux-gnueabihf-objdump -d program | "${judge[@]}" list >instructions
    arm-linux-gnueabihf-strip program -o stripped
    for file in stripped program; do
        for method in stop perf; do
            "${USTACK%/*}/tools/arm_steps" steps.snapshot "$PWD/$file" $method <instructions >wrong
            DUMP_SECONDS=120 ustack --no-guess --no-lines -f json steps.snapshot >$method.json
        done
        (($(<wrong) > 0)) || fail "no mode was guessed wrongly, so this shows nothing"
        "${judge[@]}" judge stop.json perf.json >verdict || fail "$(<verdict)"
        echo "# $file: $(<wrong) of $(wc -l <instructions) modes are wrong; $(<verdict)" >&3
    done
}
