/* What differs between CPUs, as one table each. All are compiled in, whatever the host, so a
 * snapshot from any of them can be read anywhere. The tables are constants: compare them by
 * address. docs/internals.md has the checklist for a new one. */
#ifndef USTACK_ARCH_ARCH_H
#define USTACK_ARCH_ARCH_H

#include "arch/instruction.h"

/* These values are stored in snapshots, so new ones must go after the existing CPUs. */
enum arch_id { ARCH_UNKNOWN, ARCH_X86_64, ARCH_I386, ARCH_AARCH64, ARCH_ARM, ARCH_COUNT };

/* Registers go by their DWARF numbers. */
enum { REGISTER_COUNT = 32, NO_REGISTER = 0xff, MAX_REGSET_SIZE = 272, SYSCALL_ARGUMENTS = 6 };

struct registers {
    uint64_t pc; /* on ARM, bit 0 says Thumb */
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* a bit for each value; the others may hold anything */
};

/* Where a block of memory keeps the registers, in words from its start. */
struct register_layout {
    const uint8_t *word_of; /* for each register below `arch.register_count` */
    uint8_t pc_word;
    uint8_t status_word; /* ARM's CPSR, for the Thumb bit */
};

/* Code that returns from a signal handler, and where it finds the interrupted registers. */
struct trampoline {
    uint8_t code[12];
    uint8_t size;
    uint8_t second_instruction; /* the offsets of these instructions in `code` */
    uint8_t last_instruction;
    uint8_t first_pops;      /* bytes that the first instruction takes off the stack */
    uint16_t context_offset; /* from the stack pointer */
    const struct register_layout *layout;
};

/* A register set beyond the general one that belongs in a core. */
struct core_regset {
    uint32_t note_type;
    const char *note_owner;
};

struct opcode {
    uint32_t bits;
    uint8_t size;
};

struct arch {
    enum arch_id id;
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;

    uint8_t register_count;
    uint8_t sp;
    uint8_t fp, thumb_fp;
    uint8_t return_register; /* the link register, or the column that CFI uses in its place */
    bool has_link_register;
    uint8_t pushed_by_call; /* bytes: the return address, where there is no link register */
    bool has_thumb;
    uint32_t callee_saved;

    /* NT_PRSTATUS, as ptrace and cores give it. */
    uint16_t regset_size;
    struct register_layout regset;
    uint8_t syscall_number_word;
    bool syscall_number_is_exact; /* the number is -1 outside a call, not left over from the last */
    uint8_t syscall_arguments[SYSCALL_ARGUMENTS];
    uint8_t syscall_result;
    /* The usual instruction for a system call, and a second if there is one: Thumb's on ARM, and
     * the other ABI's on x86. */
    struct opcode syscall_opcodes[2];

    /* A perf sample has the registers of this mask, in the order of its bits. */
    uint64_t perf_registers;
    struct register_layout perf_layout;

    uint32_t tls_regset; /* the register set that holds the thread pointer; 0 for the general one */
    uint64_t (*thread_pointer)(struct span general, struct span tls);

    const struct trampoline *trampolines;
    size_t trampoline_count;
    const struct core_regset *core_regsets;
    size_t core_regset_count;

    uint8_t instruction_alignment, longest_call;
    /* Decodes the instruction at the start of `code`. */
    void (*decode)(struct span code, uint64_t address, struct instruction *out);
    /* If `code` is a PLT stub, the address of the slot that it jumps through; else 0. */
    uint64_t (*plt_slot)(struct span code, uint64_t address, uint64_t got);
    /* Whether the bytes around a return address mark the first frame of a thread. May be NULL. */
    bool (*starts_thread)(struct span before, struct span after);
};

extern const struct arch arch_x86_64, arch_i386, arch_aarch64, arch_arm;

/* Each gives NULL for a CPU that is not supported. */
const struct arch *arch_by_id(enum arch_id id);
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf(uint16_t machine, uint8_t word_size);
/* Returns the CPU that this build runs on. */
const struct arch *arch_host(void);

/* Marks every register as known. A word that lies outside `block` reads as zero, so check its
 * size against register_layout_size() first. */
void registers_from_block(struct registers *registers, const struct arch *arch,
                          const struct register_layout *layout, struct span block);
/* Fills an NT_PRSTATUS register set of `arch->regset_size` bytes. What is unknown becomes zero. */
void registers_to_regset(const struct registers *registers, const struct arch *arch,
                         uint8_t *regset);
/* Returns how many bytes a block needs to hold every word that `layout` names. */
size_t register_layout_size(const struct arch *arch, const struct register_layout *layout);

static inline bool register_known(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

/* Unlike register_known(), this and register_forget() need a number below REGISTER_COUNT. */
static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT32_C(1) << number;
}

static inline void register_forget(struct registers *registers, unsigned number)
{
    registers->known &= ~(UINT32_C(1) << number);
}

/* Cuts a value down to the CPU's word, as its own arithmetic would. */
static inline uint64_t arch_wrap(const struct arch *arch, uint64_t value)
{
    return arch->word_size == 4 ? (uint32_t)value : value;
}

/* Returns the address of the instruction that a program counter stands for. */
static inline uint64_t arch_code_address(const struct arch *arch, uint64_t pc)
{
    return arch->has_thumb ? pc & ~UINT64_C(1) : pc;
}

/* Returns the number of the frame pointer, which in Thumb code is another register. */
static inline unsigned arch_frame_pointer(const struct arch *arch, uint64_t pc)
{
    return arch->has_thumb && (pc & 1) ? arch->thumb_fp : arch->fp;
}

#endif
