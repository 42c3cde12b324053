/* The table for 32-bit ARM. */
#include <elf.h>

#include "arch/arch.h"

/* A PLT stub is "add ip, pc, #a; add ip, ip, #b (once or twice); ldr pc, [ip, #c]!". Thumb callers
 * may enter through a "bx pc" just before it. */
static uint64_t plt_slot(struct span code, uint64_t address, uint64_t got)
{
    (void)got;
    uint64_t at = span_integer(code, 0, 2) == 0x4778 ? 4 : 0;
    uint32_t word = (uint32_t)span_integer(code, at, 4);
    if (word >> 12 != 0xe28fc)
        return 0;
    uint64_t slot = (address & ~UINT64_C(1)) + at + 8;
    do {
        slot += arm_immediate(word);
        at += 4;
        word = (uint32_t)span_integer(code, at, 4);
    } while (word >> 12 == 0xe28cc && at < 16);
    return word >> 12 == 0xe5bcf ? (uint32_t)(slot + bit_field(word, 11, 0)) : 0;
}

/* A clone wrapper calls the thread's function, and then at once makes the exit system call, with
 * "mov r7, #1; svc 0" in wide Thumb, narrow Thumb or ARM code. */
static bool starts_thread(struct span before, struct span after)
{
    (void)before;
    return span_integer(after, 0, 6) == UINT64_C(0xdf000701f04f) ||
           span_integer(after, 0, 4) == 0xdf002701 ||
           span_integer(after, 0, 8) == UINT64_C(0xef000000e3a07001);
}

/* In a signal frame, r0 follows the start of the ucontext, which may itself follow a siginfo. */
enum { PLAIN_FRAME = 32, RT_FRAME = 128 + 32 };

static const struct trampoline trampolines[] = {
    {{0x77, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef}, 8, 4, 4, 0, PLAIN_FRAME, &arch_arm.regset},
    {{0xad, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef}, 8, 4, 4, 0, RT_FRAME, &arch_arm.regset},
    {{0x77, 0x27, 0x00, 0xdf}, 4, 2, 2, 0, PLAIN_FRAME, &arch_arm.regset},
    {{0xad, 0x27, 0x00, 0xdf}, 4, 2, 2, 0, RT_FRAME, &arch_arm.regset},
    {{0x4f, 0xf0, 0x77, 0x07, 0x00, 0xdf}, 6, 4, 4, 0, PLAIN_FRAME, &arch_arm.regset},
    {{0x4f, 0xf0, 0xad, 0x07, 0x00, 0xdf}, 6, 4, 4, 0, RT_FRAME, &arch_arm.regset},
};

static const struct core_regset core_regsets[] = {
    {NT_ARM_VFP, "LINUX"},
};

/* Only a 64-bit kernel has this register set for 32-bit ARM, and it is no part of a core. */
static uint64_t thread_pointer(struct span general, struct span tls)
{
    (void)general;
    return span_integer(tls, 0, 4);
}

const struct arch arch_arm = {
    .id = ARCH_ARM,
    .name = "arm",
    .elf_machine = EM_ARM,
    .word_size = 4,
    .register_count = 15,
    .sp = 13,
    .fp = 11,
    .thumb_fp = 7,
    .return_register = 14,
    .has_link_register = true,
    .has_thumb = true,
    .callee_saved = 0xff << 4,
    .regset_size = 72,
    .regset = {(const uint8_t[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}, 15, 16},
    .perf_registers = 0xffff,
    .perf_layout = {(const uint8_t[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}, 15, 0},
    .syscall_number_word = 7,
    .syscall_arguments = {0, 1, 2, 3, 4, 5},
    .syscall_result = 0,
    .syscall_opcodes = {{0xef000000, 4}, {0xdf00, 2}},
    .tls_regset = NT_ARM_TLS,
    .thread_pointer = thread_pointer,
    .trampolines = trampolines,
    .trampoline_count = COUNT_OF(trampolines),
    .core_regsets = core_regsets,
    .core_regset_count = COUNT_OF(core_regsets),
    .instruction_alignment = 2,
    .longest_call = 4,
    .decode = arm_decode,
    .plt_slot = plt_slot,
    .starts_thread = starts_thread,
};
