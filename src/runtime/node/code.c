#include "runtime/node/code.h"

enum { CODE_ALIGNMENT = 32, LARGEST_CODE = 2 << 20, INSTRUCTIONS_CODE = 8, KIND_MASK = 15 };

static enum code_kind kind_of(const struct v8 *v8, uint64_t code)
{
    const uint64_t kind = v8_integer(v8, code, v8->of[CODE_FLAGS], 4) & KIND_MASK;
    const uint64_t baseline = v8->of[KIND_BASELINE], regexp = v8->version < 1402 ? 3 : 4;
    if (kind < baseline)
        return kind == regexp ? CODE_REGEXP : CODE_BUILTIN;
    return kind == baseline ? CODE_BASELINE : kind == baseline + 1 ? CODE_MAGLEV : CODE_TURBOFAN;
}

/* Nothing lists the code objects, but each has its header just before its first instruction. */
struct code code_at(const struct v8 *v8, uint64_t address, uint64_t lowest)
{
    const uint64_t header = v8->of[INSTRUCTIONS_START];
    v8->heap->failed = false;
    for (uint64_t start = address - address % CODE_ALIGNMENT;
         start >= lowest + header && address - start < LARGEST_CODE &&
         heap_spend(v8->heap, V8_WORD);
         start -= CODE_ALIGNMENT) {
        uint64_t object = start - header + 1;
        const bool is_header = v8_is(v8, object, TYPE_INSTRUCTIONS);
        v8->heap->failed = false;
        inspection_beat(v8->inspection);
        if (!is_header)
            continue;
        if (v8->of[TYPE_INSTRUCTIONS] != v8->of[TYPE_CODE])
            object = v8_field(v8, object, INSTRUCTIONS_CODE);
        const uint32_t size = (uint32_t)v8_integer(v8, object, v8->of[CODE_SIZE], 4);
        if (v8_is(v8, object, TYPE_CODE) && address - start < size)
            return (struct code){kind_of(v8, object), object, start, size};
        break;
    }
    return (struct code){0};
}

uint64_t code_data(const struct v8 *v8, const struct code *code)
{
    return v8_field(v8, code->object, code_data_offset(v8));
}

uint64_t code_table(const struct v8 *v8, const struct code *code)
{
    return v8_field(v8, code->object, code_data_offset(v8) + V8_WORD);
}

/* The function comes just before the inlinings, and some builds keep it in a wrapper. */
uint64_t code_origin(const struct v8 *v8, const struct code *code)
{
    const bool is_baseline = code->kind == CODE_BASELINE;
    const enum v8_constant type = is_baseline ? TYPE_BYTECODE : TYPE_SHARED;
    if (!is_baseline && !code_is_optimised(code))
        return 0;
    uint64_t origin = code_data(v8, code);
    if (!is_baseline)
        origin = v8_element(v8, origin, v8->of[DEOPT_INLINED] - 1);
    if (!v8_is(v8, origin, type))
        origin = v8_field(v8, origin, V8_WORD);
    return v8_is(v8, origin, type) ? origin : 0;
}

bool code_leaves_frame(const uint8_t instructions[LEAVE_SIZE])
{
    static const uint8_t leave[LEAVE_SIZE] = {0x48, 0x8b, 0xe5, 0x5d};
    return memcmp(instructions, leave, LEAVE_SIZE) == 0;
}

/* Code that takes over an interpreter's frame in the middle of a loop has no prologue. */
bool code_has_frame(const struct v8 *v8, const struct code *code, uint64_t pc)
{
    enum { LONGEST_PROLOGUE = 160, LONGEST_EPILOGUE = 28, RET = 0xc3 };
    static const uint8_t enter[] = {0x55, 0x48, 0x89, 0xe5};
    AUTO_BUFFER struct buffer first = {0}, before = {0};
    const uint64_t offset = pc - code->start, reach = min_u64(offset, LONGEST_EPILOGUE);
    if (offset < LONGEST_PROLOGUE &&
        v8_read(v8, code->start, min_u64(code->size, LONGEST_PROLOGUE), &first)) {
        const uint8_t *found = memmem(first.data, first.size, enter, sizeof enter);
        if (found && offset < (uint64_t)(found - first.data) + sizeof enter)
            return false;
    }
    v8_read(v8, pc - reach, reach, &before);
    for (size_t end = before.size; end >= LEAVE_SIZE && before.data[end - 1] != RET; end--)
        if (code_leaves_frame(before.data + end - LEAVE_SIZE))
            return false;
    return true;
}
