/* The tables for x86-64 and i386. */
#include <elf.h>

#include "arch/arch.h"

enum { EBX = 3, MODRM_DISP32_EBX_JUMP = 0xa3, SYSCALL = 0x050f, INT_80 = 0x80cd };

/* A stub is a jump through its slot, after at most endbr and a move of the slot's number. */
static uint64_t plt_slot(const struct arch *arch, struct span code, uint64_t address, uint64_t got)
{
    if (span_integer(code, 0, 3) == 0x1e0ff3) {
        code = span_from(code, 4);
        address += 4;
    }
    const size_t move = span_integer(code, 0, 2) == 0xbb41 ? 6
                        : span_integer(code, 0, 1) == 0xb9 ? 5
                                                           : 0;
    code = span_from(code, move);
    if (arch->word_size == 4 && span_integer(code, 0, 2) == (MODRM_DISP32_EBX_JUMP << 8 | 0xff))
        return (uint32_t)(got + span_integer(code, 2, 4));
    struct instruction jump;
    arch->decode(code, address + move, &jump);
    return jump.kind == INSTRUCTION_JUMP ? jump.slot : 0;
}

static uint64_t x86_64_plt_slot(struct span code, uint64_t address, uint64_t got)
{
    return plt_slot(&arch_x86_64, code, address, got);
}

static uint64_t i386_plt_slot(struct span code, uint64_t address, uint64_t got)
{
    return plt_slot(&arch_i386, code, address, got);
}

/* The ABI ends a frame chain with "xor %ebp,%ebp"; a clone wrapper then pops its argument at most
 * and calls the thread's function, shortly after its system call. */
static bool starts_thread(struct span before, struct span after)
{
    (void)after;
    enum { WINDOW = 20 };
    const struct span near = span_from(before, before.size > WINDOW ? before.size - WINDOW : 0);
    return near.size && memmem(near.data, near.size, "\x31\xed", 2) &&
           (memmem(near.data, near.size, "\x0f\x05", 2) ||
            memmem(near.data, near.size, "\xcd\x80", 2));
}

static const struct register_layout x86_64_sigcontext = {
    .word_of = (const uint8_t[]){13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7},
    .pc_word = 16,
};

static const struct trampoline x86_64_trampolines[] = {
    {{0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, 9, 7, 7, 0, 40, &x86_64_sigcontext},
    {{0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05}, 7, 5, 5, 0, 40, &x86_64_sigcontext},
};

static const struct core_regset x86_64_core_regsets[] = {
    {NT_FPREGSET, "CORE"},
    {NT_X86_XSTATE, "LINUX"},
};

static uint64_t x86_64_thread_pointer(struct span general, struct span tls)
{
    enum { FS_BASE_AT = 21 * 8 };
    (void)tls;
    return span_integer(general, FS_BASE_AT, 8);
}

const struct arch arch_x86_64 = {
    .id = ARCH_X86_64,
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .register_count = 16,
    .sp = 7,
    .fp = 6,
    .return_register = 16,
    .pushed_by_call = 8,
    .callee_saved = 1 << 3 | 1 << 6 | 0xf << 12,
    .regset_size = 216,
    .regset = {(const uint8_t[]){10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0}, 16, 0},
    .perf_registers = 0xff01ff,
    .perf_layout = {(const uint8_t[]){0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16}, 8, 0},
    .syscall_number_word = 15,
    .syscall_number_is_exact = true,
    .thread_pointer = x86_64_thread_pointer,
    .syscall_arguments = {5, 4, 1, 10, 8, 9},
    .syscall_result = 0,
    .syscall_opcodes = {{SYSCALL, 2}, {INT_80, 2}},
    .trampolines = x86_64_trampolines,
    .trampoline_count = COUNT_OF(x86_64_trampolines),
    .core_regsets = x86_64_core_regsets,
    .core_regset_count = COUNT_OF(x86_64_core_regsets),
    .instruction_alignment = 1,
    .longest_call = 8,
    .decode = x86_64_decode,
    .plt_slot = x86_64_plt_slot,
    .starts_thread = starts_thread,
};

static const struct register_layout i386_sigcontext = {
    .word_of = (const uint8_t[]){11, 10, 9, 8, 7, 6, 5, 4},
    .pc_word = 14,
};

static const struct trampoline i386_trampolines[] = {
    {{0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}, 8, 1, 6, 4, 4, &i386_sigcontext},
    /* The registers follow three arguments, the siginfo, and the start of the ucontext. */
    {{0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}, 7, 5, 5, 0, 12 + 128 + 20, &i386_sigcontext},
};

static const struct core_regset i386_core_regsets[] = {
    {NT_FPREGSET, "CORE"},
    {NT_PRXFPREG, "LINUX"},
    {NT_X86_XSTATE, "LINUX"},
    {NT_386_TLS, "LINUX"},
};

/* The thread pointer is the base of the descriptor that gs selects. */
static uint64_t i386_thread_pointer(struct span general, struct span descriptors)
{
    enum { GS_AT = 10 * 4, DESCRIPTOR_SIZE = 16 };
    for (size_t at = 0; at < descriptors.size; at += DESCRIPTOR_SIZE)
        if (span_integer(descriptors, at, 4) == span_integer(general, GS_AT, 2) >> 3)
            return span_integer(descriptors, at + 4, 4);
    return 0;
}

const struct arch arch_i386 = {
    .id = ARCH_I386,
    .name = "i386",
    .elf_machine = EM_386,
    .word_size = 4,
    .register_count = 8,
    .sp = 4,
    .fp = 5,
    .return_register = 8,
    .pushed_by_call = 4,
    .callee_saved = 1 << EBX | 7 << 5,
    .regset_size = 68,
    .regset = {(const uint8_t[]){6, 1, 2, 0, 15, 5, 3, 4}, 12, 0},
    .perf_registers = 0x1ff,
    .perf_layout = {(const uint8_t[]){0, 2, 3, 1, 7, 6, 4, 5}, 8, 0},
    .syscall_number_word = 11,
    .syscall_number_is_exact = true,
    .syscall_arguments = {3, 1, 2, 6, 7, 5},
    .syscall_result = 0,
    .syscall_opcodes = {{INT_80, 2}, {SYSCALL, 2}},
    .tls_regset = NT_386_TLS,
    .thread_pointer = i386_thread_pointer,
    .trampolines = i386_trampolines,
    .trampoline_count = COUNT_OF(i386_trampolines),
    .core_regsets = i386_core_regsets,
    .core_regset_count = COUNT_OF(i386_core_regsets),
    .instruction_alignment = 1,
    .longest_call = 7,
    .decode = i386_decode,
    .plt_slot = i386_plt_slot,
    .starts_thread = starts_thread,
};
