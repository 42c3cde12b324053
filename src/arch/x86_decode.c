/* Finds an x86 instruction's length, and its effect on control flow and the stack frame. */
#include "arch/arch.h"

/* What follows each opcode, sixteen to a row:
 *   .  nothing         m  ModRM               x  invalid       a  an address
 *   b  one byte        B  ModRM and a byte    w  two bytes     e  three bytes
 *   z  2 or 4 bytes    Z  ModRM and 2 or 4    v  2, 4 or 8     t  ModRM, and an operand for TEST */
static const char one_byte_operands[] = "mmmmbz..mmmmbz.x"
                                        "mmmmbz..mmmmbz.."
                                        "mmmmbzx.mmmmbzx."
                                        "mmmmbzx.mmmmbzx."
                                        "................"
                                        "................"
                                        "..mmxxxxzZbB...."
                                        "bbbbbbbbbbbbbbbb"
                                        "BZBBmmmmmmmmmmmm"
                                        "..........x....."
                                        "aaaa....bz......"
                                        "bbbbbbbbvvvvvvvv"
                                        "BBw.mmBZe.w..b.."
                                        "mmmmbbx.mmmmmmmm"
                                        "bbbbbbbbzzxb...."
                                        "x.xx..tt......mm";
static const char two_byte_operands[] = "mmmmx.....x.xm.B"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmxxxxmmmmmmmm"
                                        "......x.xxxxxxxx"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "BBBBmmm.mmxxmmmm"
                                        "zzzzzzzzzzzzzzzz"
                                        "mmmmmmmmmmmmmmmm"
                                        "...mBmxx...mBmmm"
                                        "mmmmmmmmmmBmmmmm"
                                        "mmBmBBBm........"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { STACK_POINTER = 4, FRAME_POINTER = 5, NO_BASE = 16, LONGEST_INSTRUCTION = 15 };
enum opcode_map { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

/* Registers go by their numbers in the encoding here. */
struct parts {
    struct reader bytes;
    bool long_mode, short_operand, other_address_size;
    unsigned rex, map, opcode;
    unsigned reg, base; /* of the ModRM byte */
    bool is_register;   /* `base` is the operand itself, not its address */
    bool indexed, pc_relative;
    int64_t displacement, immediate;
};

static unsigned next_byte(struct parts *parts)
{
    return (unsigned)reader_integer(&parts->bytes, 1);
}

static int64_t next_signed(struct parts *parts, unsigned size)
{
    return size ? sign_extend(reader_integer(&parts->bytes, size), size * 8) : 0;
}

static void read_prefixes(struct parts *parts)
{
    for (;;) {
        const unsigned byte = parts->opcode = next_byte(parts);
        if (parts->long_mode && (byte & 0xf0) == 0x40) {
            parts->rex = byte;
            continue;
        }
        if (!byte || !strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", (int)byte))
            return;
        parts->short_operand |= byte == 0x66;
        parts->other_address_size |= byte == 0x67;
    }
}

static void read_opcode(struct parts *parts)
{
    read_prefixes(parts);
    const unsigned first = parts->opcode;
    /* In 32-bit code the vector prefixes double as LES, LDS and BOUND. */
    const bool vector = (first == 0xc4 || first == 0xc5 || first == 0x62) &&
                        (parts->long_mode || span_integer(parts->bytes.rest, 0, 1) >= 0xc0);
    if (vector) {
        const unsigned selector = next_byte(parts);
        parts->map = first == 0xc5 ? MAP_0F : selector & 7;
        reader_bytes(&parts->bytes, first == 0xc5 ? 0 : first == 0xc4 ? 1 : 2);
        parts->opcode = next_byte(parts);
    } else if (first == 0x0f) {
        parts->opcode = next_byte(parts);
        parts->map = parts->opcode == 0x38 ? MAP_0F38 : parts->opcode == 0x3a ? MAP_0F3A : MAP_0F;
        if (parts->map != MAP_0F)
            parts->opcode = next_byte(parts);
    }
}

static void read_modrm(struct parts *parts)
{
    const unsigned modrm = next_byte(parts), mode = modrm >> 6;
    unsigned base = modrm & 7;
    parts->reg = (modrm >> 3 & 7) | (parts->rex & REX_R ? 8 : 0);
    parts->is_register = mode == 3;
    const bool has_sib = mode != 3 && base == STACK_POINTER;
    if (has_sib) {
        const unsigned sib = next_byte(parts);
        parts->indexed = (sib >> 3 & 7) != STACK_POINTER || (parts->rex & REX_X);
        base = sib & 7;
    }
    const bool no_base = mode == 0 && base == FRAME_POINTER;
    parts->pc_relative = no_base && !has_sib && parts->long_mode;
    parts->base = no_base ? NO_BASE : base | (parts->rex & REX_B ? 8 : 0);
    parts->displacement = next_signed(parts, mode == 1 ? 1 : mode == 2 || no_base ? 4 : 0);
}

static bool read_operands(struct parts *parts)
{
    const int form = parts->map == MAP_ONE_BYTE ? one_byte_operands[parts->opcode]
                     : parts->map == MAP_0F     ? two_byte_operands[parts->opcode]
                     : parts->map == MAP_0F3A   ? 'B'
                                                : 'm';
    const unsigned full = parts->short_operand && !(parts->rex & REX_W) ? 2 : 4;
    unsigned size = 0;
    if (strchr("mBZt", form))
        read_modrm(parts);
    if (form == 'b' || form == 'B')
        size = 1;
    else if (form == 'w' || form == 'e')
        size = form == 'w' ? 2 : 3;
    else if (form == 'z' || form == 'Z' || form == 'v')
        size = form == 'v' && (parts->rex & REX_W) ? 8 : full;
    else if (form == 'a')
        size = (parts->long_mode ? 8U : 4U) >> parts->other_address_size;
    else if (form == 't' && (parts->reg & 7) < 2)
        size = parts->opcode == 0xf6 ? 1 : full;
    parts->immediate = next_signed(parts, size);
    return form != 'x' && !parts->bytes.failed;
}

static unsigned dwarf_number(const struct parts *parts, unsigned number)
{
    static const uint8_t long_mode_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return parts->long_mode && number < 8 ? long_mode_numbers[number] : number;
}

static void overwrite(struct instruction *out, unsigned number)
{
    if (number == STACK_POINTER)
        out->sp = POINTER_LOST;
    else if (number == FRAME_POINTER)
        out->fp = POINTER_LOST;
}

/* Describes "destination = source + change". */
static void assign(struct instruction *out, unsigned destination, unsigned source, int64_t change)
{
    if (!instruction_assign(out, STACK_POINTER, FRAME_POINTER, destination, source, change))
        overwrite(out, destination);
}

static void describe_move(const struct parts *parts, int word, struct instruction *out)
{
    const bool loads = parts->opcode == 0x8b;
    const bool whole = word == 4 || (parts->rex & REX_W);
    if (parts->is_register)
        assign(out, loads ? parts->reg : parts->base,
               !whole  ? NO_BASE
               : loads ? parts->base
                       : parts->reg,
               0);
    else if (whole && parts->base == STACK_POINTER && !parts->indexed &&
             parts->reg != STACK_POINTER)
        instruction_transfer(out, loads, dwarf_number(parts, parts->reg), parts->displacement);
    else if (loads)
        overwrite(out, parts->reg);
}

static void describe_arithmetic(const struct parts *parts, struct instruction *out)
{
    enum { ADD = 0, SUBTRACT = 5, COMPARE = 7 };
    const unsigned operation = parts->reg & 7;
    if (!parts->is_register || operation == COMPARE)
        return;
    if (operation == ADD || operation == SUBTRACT)
        assign(out, parts->base, parts->base,
               operation == ADD ? parts->immediate : -parts->immediate);
    else
        overwrite(out, parts->base);
}

static void describe_group_5(const struct parts *parts, uint64_t next, int word,
                             struct instruction *out)
{
    enum { CALL = 2, JUMP = 4, PUSH_OPERAND = 6 };
    const unsigned operation = parts->reg & 7;
    if (operation == PUSH_OPERAND)
        instruction_move_sp(out, -word);
    if (operation != CALL && operation != JUMP)
        return;
    instruction_go_indirect(out, operation == CALL ? INSTRUCTION_CALL : INSTRUCTION_JUMP);
    if (parts->pc_relative)
        out->slot = next + (uint64_t)parts->displacement;
    else if (parts->base == NO_BASE && !parts->indexed)
        out->slot = (uint32_t)parts->displacement;
}

static void describe_push_or_pop(const struct parts *parts, int word, struct instruction *out)
{
    const bool pops = parts->opcode & 8;
    const unsigned number = (parts->opcode & 7) | (parts->rex & REX_B ? 8 : 0);
    instruction_move_sp(out, pops ? word : -word);
    instruction_transfer(out, pops, dwarf_number(parts, number), pops ? -word : 0);
    if (pops && number == STACK_POINTER)
        out->sp = POINTER_LOST;
}

/* These instructions seldom touch the stack pointer, but gcc does align it by clearing its low
 * byte. Without a REX prefix, that byte's number means ah. */
static bool writes_sp_oddly(const struct parts *parts)
{
    enum { COMPARE = 7 };
    const bool to_operand = parts->is_register && parts->base == STACK_POINTER;
    const bool in_opcode = (parts->opcode & 7) == STACK_POINTER && !(parts->rex & REX_B);
    switch (parts->opcode) {
    case 0xb0 ... 0xb7:
        return in_opcode && parts->rex;
    case 0x90 ... 0x97:
    case 0xb8 ... 0xbf:
        return in_opcode;
    case 0x80:
        return to_operand && parts->rex && (parts->reg & 7) != COMPARE;
    case 0x20:
    case 0x30:
    case 0x88:
    case 0xc6:
        return to_operand && parts->rex;
    case 0x87:
        return to_operand || parts->reg == STACK_POINTER;
    case 0xc1:
    case 0xc7:
    case 0xd1:
    case 0xd3:
        return to_operand;
    default:
        return false;
    }
}

static void describe_one_byte(const struct parts *parts, uint64_t next, struct instruction *out)
{
    if (writes_sp_oddly(parts))
        out->sp = POINTER_LOST;
    const int word = parts->long_mode ? 8 : 4;
    const uint64_t target = next + (uint64_t)parts->immediate;
    switch (parts->opcode) {
    case 0x01:
    case 0x09:
    case 0x21:
    case 0x29:
    case 0x31:
        if (parts->is_register)
            overwrite(out, parts->base);
        break;
    case 0x03:
    case 0x0b:
    case 0x23:
    case 0x2b:
    case 0x33:
    case 0x63:
        overwrite(out, parts->reg);
        break;
    case 0x50 ... 0x5f:
        describe_push_or_pop(parts, word, out);
        break;
    case 0x68:
    case 0x6a:
    case 0x9c:
        instruction_move_sp(out, -word);
        break;
    case 0x8f:
    case 0x9d:
        instruction_move_sp(out, word);
        break;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        out->conditional = true;
        instruction_go(out, INSTRUCTION_JUMP, target);
        break;
    case 0x81:
    case 0x83:
        describe_arithmetic(parts, out);
        break;
    case 0x89:
    case 0x8b:
        describe_move(parts, word, out);
        break;
    case 0x8d:
        assign(out, parts->reg, parts->indexed ? NO_BASE : parts->base, parts->displacement);
        break;
    case 0xc2:
    case 0xc3:
        out->kind = INSTRUCTION_RETURN;
        break;
    case 0xc9:
        assign(out, STACK_POINTER, FRAME_POINTER, word);
        instruction_transfer(out, true, dwarf_number(parts, FRAME_POINTER), -word);
        break;
    case 0xc8:
    case 0xca:
    case 0xcb:
    case 0xcc:
    case 0xcf:
    case 0xf4:
        out->kind = INSTRUCTION_TRAP;
        break;
    case 0xe8:
        /* A call of the next instruction only fetches the program counter. */
        if (parts->immediate == 0 && !parts->long_mode)
            instruction_move_sp(out, -word);
        else
            instruction_go(out, INSTRUCTION_CALL, target);
        break;
    case 0xe9:
    case 0xeb:
        instruction_go(out, INSTRUCTION_JUMP, target);
        break;
    case 0xff:
        describe_group_5(parts, next, word, out);
        break;
    default:
        break;
    }
}

static void decode(struct span code, uint64_t address, bool long_mode, struct instruction *out)
{
    code.size = min_size(LONGEST_INSTRUCTION, code.size);
    struct parts parts = {.bytes.rest = code, .long_mode = long_mode};
    *out = (struct instruction){0};
    read_opcode(&parts);
    if (!read_operands(&parts)) {
        out->kind = INSTRUCTION_TRAP;
        return;
    }
    out->size = (uint8_t)(code.size - parts.bytes.rest.size);
    if (parts.map == MAP_ONE_BYTE) {
        describe_one_byte(&parts, address + out->size, out);
    } else if (parts.map == MAP_0F && (parts.opcode & 0xf0) == 0x80) {
        out->conditional = true;
        instruction_go(out, INSTRUCTION_JUMP, address + out->size + (uint64_t)parts.immediate);
    } else if (parts.map == MAP_0F && parts.opcode == 0x0b) {
        out->kind = INSTRUCTION_TRAP;
    }
}

void x86_64_decode(struct span code, uint64_t address, struct instruction *out)
{
    decode(code, address, true, out);
}

void i386_decode(struct span code, uint64_t address, struct instruction *out)
{
    decode(code, address, false, out);
    out->target = (uint32_t)out->target;
}
