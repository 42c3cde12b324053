#include "unwind/exidx.h"

enum { CANNOT_UNWIND = 1, FINISH = 0xb0, SP = 13, LR = 14, PC = 15 };
#define IS_COMPACT UINT32_C(0x80000000)

static uint64_t relative_address(uint64_t base, uint64_t word)
{
    return (uint32_t)(base + (uint64_t)sign_extend(word, 31));
}

static void add_bytes(struct exidx_program *program, uint32_t word, unsigned count)
{
    while (count-- > 0)
        program->code[program->size++] = (uint8_t)(word >> (8 * count));
}

static bool read_program(struct span words, struct exidx_program *program)
{
    /* A personality routine's address may come first; gcc's keep the compact encoding after it. */
    const bool compact = span_integer(words, 0, 4) & IS_COMPACT;
    words = span_from(words, compact ? 0 : 4);
    const uint32_t first = (uint32_t)span_integer(words, 0, 4), model = bit_field(first, 30, 24);
    const uint32_t more = !compact ? first >> 24 : model == 0 ? 0 : bit_field(first, 23, 16);
    if ((compact && model > 2) || 3 + 4 * more > sizeof program->code ||
        words.size < 4 * ((size_t)more + 1))
        return false;
    add_bytes(program, first, compact && model ? 2 : 3);
    for (uint64_t i = 1; i <= more; i++)
        add_bytes(program, (uint32_t)span_integer(words, 4 * i, 4), 4);
    return true;
}

static uint64_t function_at(const struct exidx_image *image, size_t entry)
{
    const uint64_t word = span_integer(image->index, entry * 8, 4);
    return relative_address(image->index_address + entry * 8, word) & ~UINT64_C(1);
}

bool exidx_find(const struct exidx_image *image, uint64_t address, struct exidx_program *program)
{
    *program = (struct exidx_program){0};
    const size_t count = COUNT_LEADING(i, image->index.size / 8, function_at(image, i) <= address);
    if (count == 0)
        return false;
    const uint64_t at = count * 8 - 4, word = span_integer(image->index, at, 4);
    if (word == CANNOT_UNWIND)
        return false;
    return read_program(
        word & IS_COMPACT
            ? span_part(image->index, at, 4)
            : span_from(image->segment,
                        relative_address(image->index_address + at, word) - image->segment_address),
        program);
}

static enum step_status pop(struct walk *walk, struct registers *registers, uint32_t mask)
{
    uint64_t next = registers->value[SP];
    for (unsigned number = 0; number <= PC; number++) {
        uint64_t value;
        if (!(mask >> number & 1))
            continue;
        if (!walk_read(walk, next, 4, &value))
            return STEP_NEEDS_MEMORY;
        register_set(registers, number, value);
        next += 4;
    }
    if (!(mask >> SP & 1))
        registers->value[SP] = next;
    return mask ? STEP_OK : STEP_NO_RULE;
}

/* Gives how far an instruction that restores no core register moves the stack pointer. Returns
 * false for an unknown one. */
static bool stack_change(uint32_t code, struct reader *program, uint64_t *change)
{
    const uint64_t doubles = 8 * ((uint64_t)(code & 7) + 1);
    if (code < 0x80)
        *change = (4 * (uint64_t)(code & 0x3f) + 4) * (code & 0x40 ? UINT64_MAX : 1);
    else if (code == 0xb2)
        *change = 0x204 + (reader_varint(program) << 2);
    else if (code == 0xb3 || code == 0xc8 || code == 0xc9)
        *change = 8 * ((reader_integer(program, 1) & 15) + 1) + (code == 0xb3 ? 4 : 0);
    else if ((code & 0xf8) == 0xb8 || (code & 0xf8) == 0xd0)
        *change = doubles + (code < 0xd0 ? 4 : 0);
    else
        return false;
    return true;
}

static enum step_status execute(struct walk *walk, uint32_t code, struct reader *program,
                                struct registers *registers)
{
    uint64_t change;
    if (code >> 4 == 0x8)
        return pop(walk, registers, (code & 15) << 12 | (uint32_t)reader_integer(program, 1) << 4);
    if (code >> 4 == 0xa)
        return pop(walk, registers, ((2U << (code & 7)) - 1) << 4 | (code & 8 ? 1U << LR : 0));
    if (code == 0xb1)
        return pop(walk, registers, (uint32_t)reader_integer(program, 1) & 15);
    if (code >> 4 == 0x9) {
        registers->value[SP] = registers->value[code & 15];
        return register_known(registers, code & 15) ? STEP_OK : STEP_NEEDS_REGISTER;
    }
    if (!stack_change(code, program, &change))
        return STEP_NO_RULE;
    registers->value[SP] = (uint32_t)(registers->value[SP] + change);
    return STEP_OK;
}

enum step_status exidx_step(struct walk *walk, const struct cursor *from,
                            const struct exidx_program *program, struct cursor *to)
{
    struct cursor caller = *from;
    struct reader reader = {{program->code, program->size}, false};
    while (reader.rest.size) {
        const uint32_t code = (uint32_t)reader_integer(&reader, 1);
        if (code == FINISH)
            break;
        const enum step_status status = execute(walk, code, &reader, &caller.registers);
        if (status != STEP_OK || reader.failed)
            return reader.failed ? STEP_NO_RULE : status;
    }
    const unsigned source = register_known(&caller.registers, PC) ? PC : LR;
    if (!register_known(&caller.registers, source))
        return from->exact ? STEP_NEEDS_REGISTER : STEP_NO_RULE;
    *to = cursor_for_caller(walk, &caller, METHOD_EXIDX);
    cursor_set_return_address(walk, to, caller.registers.value[source]);
    register_set(&to->registers, SP, caller.registers.value[SP]);
    return STEP_OK;
}
