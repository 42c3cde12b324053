/* What each CPU's decoder makes of the instructions that build and leave frames. */
#include "arch/arch.h"
#include "expect.h"
#include "unwind/flow.h"

enum { AT = 0x10000, THUMB = AT + 1 };

static const struct sample {
    const char *source;
    const struct arch *arch;
    uint64_t address;
    uint64_t code; /* little-endian */
    uint8_t size;
    enum instruction_kind kind;
    uint64_t target;
    int32_t sp_change;
} samples[] = {
    {"push %rbp", &arch_x86_64, AT, 0x55, 1, INSTRUCTION_PLAIN, 0, -8},
    {"pop %r15", &arch_x86_64, AT, 0x5f41, 2, INSTRUCTION_PLAIN, 0, 8},
    {"sub $0x108,%rsp", &arch_x86_64, AT, 0x0108ec8148, 7, INSTRUCTION_PLAIN, 0, -0x108},
    {"add $-128,%rsp", &arch_x86_64, AT, 0x80c48348, 4, INSTRUCTION_PLAIN, 0, -128},
    {"add $8,%r12", &arch_x86_64, AT, 0x08c48349, 4, INSTRUCTION_PLAIN, 0, 0},
    {"lea 16(%rsp),%rsp", &arch_x86_64, AT, 0x1024648d48, 5, INSTRUCTION_PLAIN, 0, 16},
    {"call .-11", &arch_x86_64, AT, 0xfffffff0e8, 5, INSTRUCTION_CALL, AT - 11, 0},
    {"call *%r11", &arch_x86_64, AT, 0xd3ff41, 3, INSTRUCTION_CALL, 0, 0},
    {"jmp .", &arch_x86_64, AT, 0xfeeb, 2, INSTRUCTION_JUMP, AT, 0},
    {"repz ret", &arch_x86_64, AT, 0xc3f3, 2, INSTRUCTION_RETURN, 0, 0},
    {"push %ebx", &arch_i386, AT, 0x53, 1, INSTRUCTION_PLAIN, 0, -4},
    {"dec %eax", &arch_i386, AT, 0x48, 1, INSTRUCTION_PLAIN, 0, 0},
    {"call *%gs:0x10", &arch_i386, AT, 0x1015ff65, 7, INSTRUCTION_CALL, 0, 0},
    {"stp x29, x30, [sp, #-32]!", &arch_aarch64, AT, 0xa9be7bfd, 4, INSTRUCTION_PLAIN, 0, -32},
    {"ldp x29, x30, [sp], #32", &arch_aarch64, AT, 0xa8c27bfd, 4, INSTRUCTION_PLAIN, 0, 32},
    {"sub sp, sp, #1, lsl #12", &arch_aarch64, AT, 0xd14007ff, 4, INSTRUCTION_PLAIN, 0, -4096},
    {"bl .-4", &arch_aarch64, AT, 0x97ffffff, 4, INSTRUCTION_CALL, AT - 4, 0},
    {"blr x1", &arch_aarch64, AT, 0xd63f0020, 4, INSTRUCTION_CALL, 0, 0},
    {"retaa", &arch_aarch64, AT, 0xd65f0bff, 4, INSTRUCTION_RETURN, 0, 0},
    {"push {r4, lr}", &arch_arm, AT, 0xe92d4010, 4, INSTRUCTION_PLAIN, 0, -8},
    {"sub sp, sp, #1024", &arch_arm, AT, 0xe24ddb01, 4, INSTRUCTION_PLAIN, 0, -1024},
    {"bl .", &arch_arm, AT, 0xebfffffe, 4, INSTRUCTION_CALL, AT, 0},
    {"blx .+10", &arch_arm, AT, 0xfb000000, 4, INSTRUCTION_CALL, THUMB + 10, 0},
    {"bx lr", &arch_arm, AT, 0xe12fff1e, 4, INSTRUCTION_RETURN, 0, 0},
    {"push {r7, lr}", &arch_arm, THUMB, 0xb580, 2, INSTRUCTION_PLAIN, 0, -8},
    {"push.w {r4-r8, lr}", &arch_arm, THUMB, 0x41f0e92d, 4, INSTRUCTION_PLAIN, 0, -24},
    {"sub sp, #16", &arch_arm, THUMB, 0xb084, 2, INSTRUCTION_PLAIN, 0, -16},
    {"bl .", &arch_arm, THUMB, 0xfffef7ff, 4, INSTRUCTION_CALL, THUMB, 0},
    {"blx .+4", &arch_arm, THUMB, 0xe800f000, 4, INSTRUCTION_CALL, AT + 4, 0},
    {"blx r3", &arch_arm, THUMB, 0x4798, 2, INSTRUCTION_CALL, 0, 0},
};

static void check_realignments(void)
{
    static const char *const codes[] = {"\x40\xb4\x01",     "\x40\x30\xe4", "\x40\x80\xe4\xf0",
                                        "\x48\x83\xe4\xe0", "\x48\x29\xc4", "\x48\x94",
                                        "\x48\xc1\xec\x04"};
    struct instruction found;
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        arch_x86_64.decode((struct span){(const uint8_t *)codes[i], strlen(codes[i])}, AT, &found);
        EXPECT(found.sp == POINTER_LOST);
    }
    /* Without the prefix this is "mov $1,%ah". */
    arch_x86_64.decode((struct span){(const uint8_t *)"\xb4\x01", 2}, AT, &found);
    EXPECT(found.size == 2 && found.sp == POINTER_KEPT);
}

static void check_sample(const struct sample *sample)
{
    uint8_t code[8];
    store_integer(code, sample->code, sizeof code);
    struct instruction found;
    sample->arch->decode((struct span){code, sample->size}, sample->address, &found);
    const int32_t change = found.sp == POINTER_ADDED ? found.sp_change : 0;
    expect(found.kind == sample->kind && found.size == sample->size &&
               (found.indirect ? 0 : found.target) == sample->target &&
               (found.kind != INSTRUCTION_PLAIN || change == sample->sp_change),
           sample->source, sample->arch->name, 0);
    sample->arch->decode((struct span){code, sample->size - 1U}, sample->address, &found);
    expect(found.kind == INSTRUCTION_TRAP, sample->source, "cut short", 0);
}

static void random_bytes_stay_in_bounds(const struct arch *arch)
{
    for (unsigned round = 0; round < 100000; round++) {
        const size_t size = round % 16 + 1;
        AUTO_FREE uint8_t *code = ALLOCATE(uint8_t, size);
        for (size_t i = 0; i < size; i++)
            code[i] = (uint8_t)(next_random() >> 24);
        struct instruction found;
        arch->decode((struct span){code, size}, AT + (arch->has_thumb & round / 16), &found);
        EXPECT(found.kind == INSTRUCTION_TRAP || (found.size > 0 && found.size <= size));
        EXPECT(found.transfer_count <= COUNT_OF(found.transfer));
        arch->plt_slot((struct span){code, size}, AT, 0);
    }
}

/* If the pop ran and the branch did not, the second pop would take a word of the caller's. */
static void check_shared_condition(void)
{
    static const uint32_t words[] = {
        0xe52d8004, /* push {r8} */
        0x349d8004, /* popcc {r8} */
        0x3a000001, /* bcc, to the jump table */
        0xe49d8004, /* pop {r8} */
        0xe12fff1e, /* bx lr */
        0xe08ff003, /* add pc, pc, r3 */
    };
    const struct flow_code code = {.arch = &arch_arm,
                                   .bytes = {(const uint8_t *)words, sizeof words}};
    const struct flow_result flow = flow_to_return(&code, 0, true);
    EXPECT(flow.reach == FLOW_REACHES && flow.layout.caller_sp.offset == 0);
}

int main(void)
{
    check_shared_condition();
    check_realignments();
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        check_sample(&samples[i]);
    for (enum arch_id id = ARCH_X86_64; id < ARCH_COUNT; id++)
        random_bytes_stay_in_bounds(arch_by_id(id));
    return expect_failures != 0;
}
