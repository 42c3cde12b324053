/* Finds an ARM or Thumb instruction's effect on control flow and the stack frame. */
#include "arch/arch.h"

enum { THUMB_FP = 7, ARM_FP = 11, SP = 13, LR = 14, PC = 15, ALWAYS = 14 };

static uint32_t rotate_right(uint32_t value, uint32_t by)
{
    return by ? value >> by | value << (32 - by) : value;
}

uint32_t arm_immediate(uint32_t word)
{
    return rotate_right(bit_field(word, 7, 0), bit_field(word, 11, 8) * 2);
}

/* Loading the program counter counts as restoring the link register and returning. */
static void transfer(struct instruction *out, bool loads, unsigned number, int64_t offset)
{
    if (loads && number == PC) {
        out->kind = INSTRUCTION_RETURN;
        number = LR;
    }
    instruction_transfer(out, loads, number, offset);
}

static void push_or_pop(struct instruction *out, bool pops, uint32_t list)
{
    const int64_t size = 4 * (int64_t)__builtin_popcount(list);
    instruction_move_sp(out, pops ? size : -size);
    for (unsigned number = 0; number < 16; number++)
        if (list >> number & 1)
            transfer(out, pops, number, pops ? -size : 0);
}

/* Describes a load or store at sp + offset, or at sp if the offset is added afterwards. */
static void access_stack(struct instruction *out, bool loads, unsigned number, int64_t offset,
                         bool before, bool writes_back)
{
    if (writes_back)
        instruction_move_sp(out, offset);
    transfer(out, loads, number, !writes_back ? offset : before ? 0 : -offset);
}

/* Describes "destination = source + change". */
static void assign(struct instruction *out, unsigned fp, unsigned destination, unsigned source,
                   int64_t change)
{
    if (instruction_assign(out, SP, fp, destination, source, change))
        return;
    if (destination == fp) {
        out->fp = source == fp ? POINTER_ADDED : POINTER_LOST;
        out->fp_change = (int32_t)change;
    } else if (destination == PC) {
        instruction_go_indirect(out, source == LR ? INSTRUCTION_RETURN : INSTRUCTION_JUMP);
    }
}

static int64_t with_sign(uint32_t value, bool positive)
{
    return positive ? (int64_t)value : -(int64_t)value;
}

/* Describes VPUSH or VPOP, and returns false for anything else. ARM and 32-bit Thumb encode them
 * alike but for the top four bits. */
static bool describe_vector_push_or_pop(uint32_t word, struct instruction *out)
{
    const bool pops = (word & 0x0fbf0e00) == 0x0cbd0a00;
    if (!pops && (word & 0x0fbf0e00) != 0x0d2d0a00)
        return false;
    instruction_move_sp(out, with_sign(bit_field(word, 7, 0) * 4, pops));
    return true;
}

static void describe_arm(uint32_t word, uint64_t address, struct instruction *out)
{
    const uint32_t condition = word >> 28, base = bit_field(word, 19, 16),
                   data = bit_field(word, 15, 12);
    const uint64_t target = address + 8 + (uint64_t)(sign_extend(bit_field(word, 23, 0), 24) * 4);
    const bool loads = bit_field(word, 20, 20), up = bit_field(word, 23, 23),
               before = bit_field(word, 24, 24);
    out->conditional = condition < ALWAYS;
    if (condition > ALWAYS) {
        if (bit_field(word, 27, 25) == 5)
            instruction_go(out, INSTRUCTION_CALL, (target + (before ? 2 : 0)) | 1);
    } else if (bit_field(word, 27, 25) == 5) {
        instruction_go(out, before ? INSTRUCTION_CALL : INSTRUCTION_JUMP, target);
    } else if ((word & 0x0ffffff0) == 0x012fff30) {
        instruction_go_indirect(out, INSTRUCTION_CALL);
    } else if ((word & 0x0ffffff0) == 0x012fff10) {
        assign(out, ARM_FP, PC, word & 15, 0);
    } else if ((word & 0x0fff0000) == 0x092d0000 || (word & 0x0fff0000) == 0x08bd0000) {
        push_or_pop(out, loads, word & 0xffff);
    } else if ((word & 0x0e400000) == 0x04000000 && base == SP) {
        access_stack(out, loads, data, with_sign(word & 0xfff, up), before,
                     !before || bit_field(word, 21, 21));
    } else if ((word & 0x0e5000d0) == 0x004000d0 && base == SP) { /* LDRD, STRD */
        const bool loads_pair = !bit_field(word, 5, 5);
        access_stack(out, loads_pair, data,
                     with_sign(bit_field(word, 11, 8) << 4 | (word & 15), up), before,
                     !before || bit_field(word, 21, 21));
        transfer(out, loads_pair, data + 1, 0);
    } else if ((word & 0x0fe00000) == 0x02800000 || (word & 0x0fe00000) == 0x02400000) {
        assign(out, ARM_FP, data, base, with_sign(arm_immediate(word), up));
    } else if ((word & 0x0fef0ff0) == 0x01a00000) {
        assign(out, ARM_FP, data, word & 15, 0);
    } else if ((word & 0x0ff000f0) == 0x07f000f0) {
        out->kind = INSTRUCTION_TRAP;
    } else if (!describe_vector_push_or_pop(word, out) && (data == SP || data == PC)) {
        const bool computes = bit_field(word, 27, 26) == 0 && bit_field(word, 24, 23) != 2 &&
                              (word & 0x02000090) != 0x90;
        if (computes ||
            (bit_field(word, 27, 26) == 1 && loads && (word & 0x02000010) != 0x02000010))
            assign(out, ARM_FP, data, 0, 0);
    }
}

static uint64_t thumb_target(uint64_t address, uint32_t halfwords, unsigned bits)
{
    return (address + 4 + (uint64_t)(sign_extend(halfwords, bits) * 2)) | 1;
}

static bool is_wide(uint64_t first_halfword)
{
    return first_halfword >= 0xe800;
}

/* Thumb's IT instruction makes up to four following ones conditional. It counts as a conditional
 * branch over them, and they count as unconditional. */
static void describe_if_then(struct span code, uint64_t address, struct instruction *out)
{
    uint64_t end = 2;
    for (int left = 4 - __builtin_ctz(code.data[0] & 15U); left > 0; left--)
        end += is_wide(span_integer(code, end, 2)) ? 4 : 2;
    instruction_go(out, INSTRUCTION_JUMP, (address + end) | 1);
    out->conditional = true;
}

static void describe_narrow(struct span code, uint64_t address, struct instruction *out)
{
    const uint32_t half = (uint32_t)span_integer(code, 0, 2), byte = half & 0xff,
                   high = bit_field(half, 10, 8);
    const uint32_t destination = bit_field(half, 7, 7) << 3 | (half & 7),
                   source = bit_field(half, 6, 3);
    if ((half & 0xf600) == 0xb400) {
        const bool pops = half & 0x800;
        push_or_pop(out, pops, byte | bit_field(half, 8, 8) << (pops ? PC : LR));
    } else if (half >> 8 == 0xb0) {
        instruction_move_sp(out, with_sign((half & 0x7f) * 4, !(half & 0x80)));
    } else if (half >> 11 == 0x15) {
        assign(out, THUMB_FP, high, SP, (int64_t)byte * 4);
    } else if (half >> 12 == 3) {
        assign(out, THUMB_FP, high, high, with_sign(byte, !(half & 0x800)));
    } else if (half >> 12 == 9) {
        transfer(out, half & 0x800, high, (int64_t)byte * 4);
    } else if (half >> 8 == 0x46 || half >> 8 == 0x44) {
        assign(out, THUMB_FP, destination, half >> 8 == 0x46 ? source : 0, 0);
    } else if (half >> 7 == 0x8f) {
        instruction_go_indirect(out, INSTRUCTION_CALL);
        if (half & 7)
            out->kind = INSTRUCTION_TRAP;
    } else if (half == 0x4778) { /* bx pc */
        instruction_go(out, INSTRUCTION_JUMP, (address + 4) & ~UINT64_C(3));
    } else if (half >> 7 == 0x8e) {
        assign(out, THUMB_FP, PC, source, 0);
    } else if (half >> 8 == 0xde || half >> 8 == 0xbe || !code.size) {
        out->kind = INSTRUCTION_TRAP;
    } else if (half >> 12 == 0xd && half >> 8 != 0xdf) {
        instruction_go(out, INSTRUCTION_JUMP, thumb_target(address, byte, 8));
        out->conditional = true;
    } else if (half >> 11 == 0x1c) {
        instruction_go(out, INSTRUCTION_JUMP, thumb_target(address, half & 0x7ff, 11));
    } else if ((half & 0xf500) == 0xb100) { /* CBZ, CBNZ */
        instruction_go(
            out, INSTRUCTION_JUMP,
            thumb_target(address, bit_field(half, 9, 9) << 5 | bit_field(half, 7, 3), 7));
        out->conditional = true;
    } else if (half >> 8 == 0xbf && (half & 15)) {
        describe_if_then(code, address, out);
    }
}

static void describe_wide_branch(uint32_t word, uint64_t address, struct instruction *out)
{
    const uint32_t sign = bit_field(word, 26, 26), j1 = bit_field(word, 13, 13),
                   j2 = bit_field(word, 11, 11);
    const bool links = bit_field(word, 14, 14), stays_thumb = bit_field(word, 12, 12);
    if (links || stays_thumb) {
        const uint32_t halfwords = sign << 23 | (1 ^ j1 ^ sign) << 22 | (1 ^ j2 ^ sign) << 21 |
                                   bit_field(word, 25, 16) << 11 | bit_field(word, 10, 0);
        const uint64_t target = thumb_target(address, halfwords, 24);
        instruction_go(out, links ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                       stays_thumb ? target : target & ~UINT64_C(3));
    } else if (bit_field(word, 25, 22) < ALWAYS) {
        const uint32_t halfwords = sign << 19 | j2 << 18 | j1 << 17 |
                                   bit_field(word, 21, 16) << 11 | bit_field(word, 10, 0);
        instruction_go(out, INSTRUCTION_JUMP, thumb_target(address, halfwords, 20));
        out->conditional = true;
    } else if ((word & 0xfff0f000) == 0xf7f0a000) {
        out->kind = INSTRUCTION_TRAP;
    }
}

static void describe_wide_immediate(uint32_t word, struct instruction *out)
{
    const uint32_t destination = bit_field(word, 11, 8), source = bit_field(word, 19, 16);
    const uint32_t plain =
        bit_field(word, 26, 26) << 11 | bit_field(word, 14, 12) << 8 | (word & 0xff);
    const uint32_t rotated =
        plain < 0x400 ? plain & 0xff : rotate_right(0x80 | (plain & 0x7f), plain >> 7);
    const uint32_t operation = bit_field(word, 25, 21);
    if (destination == PC) /* a comparison */
        return;
    if (operation == 0x08 || operation == 0x0d)
        assign(out, THUMB_FP, destination, source, with_sign(rotated, operation == 0x08));
    else if (operation == 0x10 || operation == 0x15)
        assign(out, THUMB_FP, destination, source, with_sign(plain, operation == 0x10));
    else
        assign(out, THUMB_FP, destination, 0, 0);
}

static void describe_wide(uint32_t word, uint64_t address, struct instruction *out)
{
    const uint32_t first = word >> 16, data = bit_field(word, 15, 12);
    const bool loads = first & 0x10;
    if ((word & 0xf8008000) == 0xf0008000) {
        describe_wide_branch(word, address, out);
    } else if ((word & 0xf8008000) == 0xf0000000) {
        describe_wide_immediate(word, out);
    } else if (first == 0xe92d || first == 0xe8bd) {
        push_or_pop(out, loads, word & 0xffff);
    } else if ((first & 0xffef) == 0xf84d && (word & 0x800)) {
        access_stack(out, loads, data, with_sign(word & 0xff, word & 0x200), word & 0x400,
                     word & 0x100);
    } else if ((first & 0xffef) == 0xf8cd) {
        transfer(out, loads, data, word & 0xfff);
    } else if ((word & 0xfff0ffe0) == 0xe8d0f000 || ((first & 0xff70) == 0xf850 && data == PC)) {
        instruction_go_indirect(out, INSTRUCTION_JUMP);         /* TBB, TBH, LDR PC */
    } else if ((first & 0xfe4f) == 0xe84d && (first & 0x120)) { /* LDRD, STRD */
        access_stack(out, loads, data, with_sign((word & 0xff) * 4, first & 0x80), first & 0x100,
                     first & 0x20);
        transfer(out, loads, bit_field(word, 11, 8), 0);
    } else if ((first & 0xfe00) == 0xea00 && bit_field(word, 11, 8) == SP) {
        out->sp = POINTER_LOST;
    } else if (first >> 12 == 0xe) {
        describe_vector_push_or_pop(word, out);
    }
}

void arm_decode(struct span code, uint64_t address, struct instruction *out)
{
    const uint64_t first = span_integer(code, 0, 2);
    *out = (struct instruction){.size = (address & 1) && !is_wide(first) ? 2 : 4};
    if (code.size < out->size || (address & 3) == 2)
        out->kind = INSTRUCTION_TRAP;
    else if (!(address & 1))
        describe_arm((uint32_t)span_integer(code, 0, 4), address, out);
    else if (out->size == 2)
        describe_narrow(code, address - 1, out);
    else
        describe_wide((uint32_t)(first << 16 | span_integer(code, 2, 2)), address - 1, out);
    out->target = (uint32_t)out->target;
    /* Assembly leaves a function by pairs such as "popcc {r8}; bcc done". */
    out->next_shares_condition = !(address & 1) && out->conditional && out->sp == POINTER_ADDED &&
                                 code.size >= 8 && code.data[3] >> 4 == code.data[7] >> 4;
}
