/* The table and the instruction decoder for AArch64. */
#include <elf.h>

#include "arch/arch.h"

enum { FP = 29, LR = 30, SP = 31 };
#define BTI_C UINT32_C(0xd503245f)

static uint64_t relative(uint64_t address, uint32_t word, unsigned high, unsigned low)
{
    return address + (uint64_t)(sign_extend(bit_field(word, high, low), high - low + 1) * 4);
}

static bool describe_branch(uint32_t word, uint64_t address, struct instruction *out)
{
    if ((word & 0x7c000000) == 0x14000000) {
        instruction_go(out, word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                       relative(address, word, 25, 0));
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        const bool tests_bit = (word & 0x7e000000) == 0x36000000;
        instruction_go(out, INSTRUCTION_JUMP, relative(address, word, tests_bit ? 18 : 23, 5));
        out->conditional = true;
    } else if ((word & 0xfe9f0000) == 0xd61f0000) { /* BR, BLR and RET, signed or not */
        const uint32_t operation = bit_field(word, 22, 21);
        instruction_go_indirect(out, operation == 0   ? INSTRUCTION_JUMP
                                     : operation == 1 ? INSTRUCTION_CALL
                                                      : INSTRUCTION_RETURN);
    } else if ((word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0) { /* BRK, UDF */
        out->kind = INSTRUCTION_TRAP;
    } else {
        return false;
    }
    return true;
}

static void describe_add_immediate(uint32_t word, struct instruction *out)
{
    const uint32_t destination = bit_field(word, 4, 0), source = bit_field(word, 9, 5);
    const int64_t amount = (int64_t)bit_field(word, 21, 10) << (12 * bit_field(word, 22, 22));
    const int64_t change = bit_field(word, 30, 30) ? -amount : amount;
    instruction_assign(out, SP, FP, destination, source, change);
}

enum indexing { INDEX_AFTER = 1, INDEX_BEFORE = 3 };

/* Applies any write-back, and returns where the data lies from the new stack pointer. */
static int64_t index_stack(uint32_t indexing, int64_t offset, struct instruction *out)
{
    if (indexing != INDEX_AFTER && indexing != INDEX_BEFORE)
        return offset;
    instruction_move_sp(out, offset);
    return indexing == INDEX_AFTER ? -offset : 0;
}

static void describe_stack_access(uint32_t word, struct instruction *out)
{
    const bool loads = bit_field(word, 22, 22), vector = bit_field(word, 26, 26);
    const uint32_t size = word >> 30, first = bit_field(word, 4, 0);
    if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        const int64_t scale = 4 << (vector ? size : size >> 1);
        const int64_t at = index_stack(bit_field(word, 24, 23),
                                       sign_extend(bit_field(word, 21, 15), 7) * scale, out);
        if (!vector && size == 2) {
            instruction_transfer(out, loads, first, at);
            instruction_transfer(out, loads, bit_field(word, 14, 10), at + 8);
        }
    } else if ((word & 0x3b200000) == 0x38000000) {
        const int64_t at =
            index_stack(bit_field(word, 11, 10), sign_extend(bit_field(word, 20, 12), 9), out);
        if (!vector && size == 3)
            instruction_transfer(out, loads, first, at);
    } else if ((word & 0xff800000) == 0xf9000000) {
        instruction_transfer(out, loads, first, (int64_t)bit_field(word, 21, 10) * 8);
    }
}

void aarch64_decode(struct span code, uint64_t address, struct instruction *out)
{
    const uint32_t word = (uint32_t)span_integer(code, 0, 4);
    *out = (struct instruction){.size = 4};
    if (describe_branch(word, address, out))
        return;
    if ((word & 0xbf800000) == 0x91000000)
        describe_add_immediate(word, out);
    else if ((word & 0xbfe0001f) == 0x8b20001f || (word & 0xff80001f) == 0x9200001f)
        out->sp = POINTER_LOST; /* ADD or SUB of a register, or AND */
    else if (bit_field(word, 9, 5) == SP)
        describe_stack_access(word, out);
}

bool aarch64_find_branch(struct span code, uint64_t start, uint64_t target, uint64_t *at)
{
    for (; *at - start + 4 <= code.size; *at += 4) {
        const uint32_t word = (uint32_t)load_integer(code.data + (*at - start), 4);
        const bool in_branch_group = bit_field(word, 28, 26) == 5;
        if (!in_branch_group)
            continue;
        struct instruction branch = {0};
        if (describe_branch(word, *at, &branch) && !branch.indirect && branch.target == target)
            return true;
    }
    return false;
}

/* A PLT stub starts with "adrp x16, page; ldr x17, [x16, offset]". */
static uint64_t plt_slot(struct span code, uint64_t address, uint64_t got)
{
    (void)got;
    const uint64_t skipped = span_integer(code, 0, 4) == BTI_C ? 4 : 0;
    const uint32_t page = (uint32_t)span_integer(code, skipped, 4);
    const uint32_t load = (uint32_t)span_integer(code, skipped + 4, 4);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    const int64_t pages = sign_extend(bit_field(page, 23, 5) << 2 | bit_field(page, 30, 29), 21);
    return ((address + skipped) & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096) +
           (uint64_t)bit_field(load, 21, 10) * 8;
}

static const uint8_t in_order[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                   16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

static const struct trampoline trampolines[] = {
    /* The registers follow the siginfo, the ucontext up to its sigcontext, and the fault
     * address. */
    {{0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4}, 8, 4, 4, 0, 128 + 176 + 8, &arch_aarch64.regset},
};

static const struct core_regset core_regsets[] = {
    {NT_FPREGSET, "CORE"},
    {NT_ARM_TLS, "LINUX"},
    {NT_ARM_SVE, "LINUX"},
    {NT_ARM_PAC_MASK, "LINUX"},
};

static uint64_t thread_pointer(struct span general, struct span tls)
{
    (void)general;
    return span_integer(tls, 0, 8);
}

const struct arch arch_aarch64 = {
    .id = ARCH_AARCH64,
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .register_count = 32,
    .sp = SP,
    .fp = FP,
    .return_register = LR,
    .has_link_register = true,
    .callee_saved = 0x7ffU << 19,
    .regset_size = 272,
    .regset = {in_order, 32, 0},
    .perf_registers = (UINT64_C(1) << 33) - 1,
    .perf_layout = {in_order, 32, 0},
    .syscall_number_word = 8,
    .syscall_arguments = {0, 1, 2, 3, 4, 5},
    .syscall_result = 0,
    .syscall_opcodes = {{0xd4000001, 4}},
    .tls_regset = NT_ARM_TLS,
    .thread_pointer = thread_pointer,
    .trampolines = trampolines,
    .trampoline_count = COUNT_OF(trampolines),
    .core_regsets = core_regsets,
    .core_regset_count = COUNT_OF(core_regsets),
    .instruction_alignment = 4,
    .longest_call = 4,
    .decode = aarch64_decode,
    .plt_slot = plt_slot,
};
