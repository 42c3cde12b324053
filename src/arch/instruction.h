/* An instruction, reduced to what it does to control flow and to the stack frame, and the
 * decoders that make one. Call a decoder through `arch.decode`.
 *
 * A decoder takes any bytes and never fails: what it cannot read is a trap, whose `size` is 0 on
 * x86. It is no disassembler. An instruction that it does not know, but whose length it can
 * tell, counts as plain. */
#ifndef USTACK_ARCH_INSTRUCTION_H
#define USTACK_ARCH_INSTRUCTION_H

#include "base/bytes.h"

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP, /* or undecodable: nothing follows it */
};

enum pointer_effect {
    POINTER_KEPT,
    POINTER_ADDED,      /* pointer += change */
    POINTER_FROM_OTHER, /* sp = fp + change, or fp = sp + change */
    POINTER_LOST,
};

struct instruction {
    enum instruction_kind kind;
    uint8_t size;
    bool conditional;           /* it may also do nothing */
    bool next_shares_condition; /* the two run together or not at all */
    bool indirect;              /* a call or jump that has no `target` */
    uint64_t target;            /* on ARM, bit 0 says Thumb */
    uint64_t slot; /* where an indirect call or jump reads its target, if that is fixed */

    enum pointer_effect sp, fp;
    int32_t sp_change, fp_change;

    /* Registers stored to or loaded from consecutive words of the stack. The first word lies at
     * `transfer_offset` from the stack pointer as the instruction leaves it. */
    bool loads;
    uint8_t transfer_count;
    uint8_t transfer[16];
    int32_t transfer_offset;
};

static inline void instruction_move_sp(struct instruction *instruction, int64_t change)
{
    instruction->sp = POINTER_ADDED;
    instruction->sp_change = (int32_t)change;
}

/* Records "destination = source + change" if that sets sp, or sets fp from sp, and tells whether it
 * did. All four registers go by one numbering, whichever the decoder likes. */
static inline bool instruction_assign(struct instruction *instruction, unsigned sp, unsigned fp,
                                      unsigned destination, unsigned source, int64_t change)
{
    if (destination == sp && (source == sp || source == fp)) {
        instruction->sp = source == sp ? POINTER_ADDED : POINTER_FROM_OTHER;
        instruction->sp_change = (int32_t)change;
    } else if (destination == sp) {
        instruction->sp = POINTER_LOST;
    } else if (destination == fp && source == sp) {
        instruction->fp = POINTER_FROM_OTHER;
        instruction->fp_change = (int32_t)change;
    }
    return destination == sp || (destination == fp && source == sp);
}

static inline void instruction_transfer(struct instruction *instruction, bool loads,
                                        unsigned number, int64_t offset)
{
    if (instruction->transfer_count == 0)
        instruction->transfer_offset = (int32_t)offset;
    instruction->loads = loads;
    instruction->transfer[instruction->transfer_count++] = (uint8_t)number;
}

static inline void instruction_go(struct instruction *instruction, enum instruction_kind kind,
                                  uint64_t target)
{
    instruction->kind = kind;
    instruction->target = target;
}

static inline void instruction_go_indirect(struct instruction *instruction,
                                           enum instruction_kind kind)
{
    instruction->kind = kind;
    instruction->indirect = true;
}

/* Returns bits `high` down to `low`, both included. */
static inline uint32_t bit_field(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((UINT32_C(2) << (high - low)) - 1);
}

void x86_64_decode(struct span code, uint64_t address, struct instruction *out);
void i386_decode(struct span code, uint64_t address, struct instruction *out);
void aarch64_decode(struct span code, uint64_t address, struct instruction *out);
/* Moves `*at` on to the next direct call or jump to `target` in `code`, which lies at `start`.
 * Returns false if there is none. */
bool aarch64_find_branch(struct span code, uint64_t start, uint64_t target, uint64_t *at);
void arm_decode(struct span code, uint64_t address, struct instruction *out);
/* Returns the value of an ARM-mode data-processing instruction's immediate operand. */
uint32_t arm_immediate(uint32_t word);

#endif
