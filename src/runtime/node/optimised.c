#include "runtime/node/optimised.h"

#include "runtime/node/positions.h"

/* What V8 records of a call, so that it can turn the frame back into the interpreter's frames. */
struct safepoint {
    uint64_t pc;    /* to which the call first returned; 0 if there is no such safepoint */
    uint64_t entry; /* the number of its translation plus 1, or 0 */
};

/* A translation describes each of those frames, outermost first, and then its values. The first two
 * opcodes start an interpreter's frame, and the last one repeats a run of an earlier translation.
 * Each release has other opcodes. These are the ones with Maglev, whose table of positions is empty
 * or lacks its slow paths. */
static const struct dialect {
    uint32_t version;
    const char *operand_counts; /* one digit for each opcode */
} dialects[] = {
    {1204, "5333213432103311111111111111111101111121"},
    {1306, "643321343331003311101111111111111111101111121"},
    {1401, "643321343331003311101111111111111111101111121"},
    {1406, "643321343331003311101111111111111111101111121"},
};

enum { INTERPRETED_OPCODES = 2, JAVASCRIPT_OPCODES = 4, MOST_OPERANDS = 6 };

struct operation {
    uint64_t opcode, operands[MOST_OPERANDS];
};

/* When V8 gives up some code, it points the return addresses into it at exits that lie at its end.
 * This finds a call by either address. The table follows the instructions, and starts with its
 * length and the widths of its fields. */
static struct safepoint safepoint_at(const struct v8 *v8, const struct code *code, uint64_t pc)
{
    const bool is_maglev = code->kind == CODE_MAGLEV;
    const uint64_t table = code->start + code->size, slot_count_size = v8->version < 1300 ? 0 : 4;
    const uint64_t count = heap_integer(v8->heap, table + slot_count_size, 4);
    const uint64_t widths = heap_integer(v8->heap, table + slot_count_size + 4, 4);
    const bool has_entries = widths & 1;
    const size_t pc_size = widths >> 4 & 7, entry_size = has_entries ? widths >> 7 & 7 : 0;
    const size_t exit_size = has_entries ? pc_size : 0, rest_size = (widths >> 1 & 7) + is_maglev;
    AUTO_BUFFER struct buffer bytes = {0};
    if (pc_size && count <= code->size)
        v8_read(v8, table + (is_maglev ? 16 : slot_count_size + 8),
                count * (pc_size + entry_size + exit_size + rest_size), &bytes);
    for (struct reader in = {.rest = buffer_span(&bytes)}; in.rest.size;) {
        const uint64_t call = code->start + reader_integer(&in, pc_size);
        const uint64_t entry = reader_integer(&in, entry_size);
        const uint64_t exit = code->start + reader_integer(&in, exit_size) - 1;
        reader_bytes(&in, rest_size);
        if (pc == call || pc == exit)
            return (struct safepoint){call, entry};
    }
    return (struct safepoint){0};
}

/* A byte beyond the opcodes is short for the last one with an operand. */
static struct operation take_operation(const char *operand_counts, struct reader *in)
{
    const size_t opcodes = strlen(operand_counts);
    struct operation taken = {.opcode = reader_integer(in, 1)};
    if (taken.opcode >= opcodes)
        return (struct operation){opcodes - 1, {taken.opcode - opcodes}};
    for (int i = 0; i < operand_counts[taken.opcode] - '0'; i++)
        taken.operands[i] = reader_varint(in);
    return taken;
}

static int64_t signed_operand(uint64_t bits)
{
    return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
}

static void add_caller(const struct v8 *v8, uint64_t literals, const struct operation *frame,
                       struct calls *calls)
{
    const uint64_t shared = v8_element(v8, literals, (uint64_t)signed_operand(frame->operands[1]));
    memmove(calls->items + 1, calls->items, calls->count++ * sizeof *calls->items);
    calls->items[0] =
        (struct call){shared, position_in_bytecode(v8, function_bytecode(v8, shared),
                                                   signed_operand(frame->operands[0]))};
}

/* A translation starts with its distance from the earlier one, and its counts of frames. */
static bool translate(const struct v8 *v8, const char *operand_counts, struct span all,
                      uint64_t start, uint64_t literals, struct calls *calls)
{
    struct reader in = {.rest = span_from(all, start)};
    const struct operation begin = take_operation(operand_counts, &in);
    struct reader earlier = {.rest = span_from(all, start - begin.operands[0])};
    take_operation(operand_counts, &earlier);
    int64_t frames = signed_operand(begin.operands[2]);
    for (uint64_t repeats = 0; frames > 0 && frames <= MOST_INLINED && !in.failed;) {
        const struct operation before = take_operation(operand_counts, &earlier);
        struct operation next = repeats ? before : take_operation(operand_counts, &in);
        if (!repeats && !operand_counts[next.opcode + 1]) {
            repeats = next.operands[0];
            next = before;
        }
        if (repeats && earlier.failed)
            return false;
        repeats -= repeats > 0;
        frames -= next.opcode < JAVASCRIPT_OPCODES;
        if (next.opcode < INTERPRETED_OPCODES)
            add_caller(v8, literals, &next, calls);
    }
    return !frames && !in.failed;
}

static bool calls_at_safepoint(const struct v8 *v8, const struct code *code,
                               const struct safepoint *safepoint, struct calls *calls)
{
    enum { ENTRIES_AFTER_INLINED = 4, ENTRY_WORDS = 3, TRANSLATION_IN_ENTRY = 1 };
    const struct dialect *dialect = NULL;
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        dialect = dialects[i].version == v8->version ? &dialects[i] : dialect;
    const uint64_t data = code_data(v8, code);
    AUTO_BUFFER struct buffer all = {0};
    if (!dialect || !safepoint->entry || !v8_read_array(v8, v8_element(v8, data, 0), &all))
        return false;
    const uint64_t start =
        v8_element(v8, data,
                   v8->of[DEOPT_INLINED] + ENTRIES_AFTER_INLINED +
                       (safepoint->entry - 1) * ENTRY_WORDS + TRANSLATION_IN_ENTRY);
    bool is_whole =
        translate(v8, dialect->operand_counts, buffer_span(&all), (uint32_t)v8_small(start),
                  v8_element(v8, data, v8->of[DEOPT_LITERALS]), calls);
    for (size_t i = 0; i < calls->count; i++)
        is_whole &= v8_is(v8, calls->items[i].shared, TYPE_SHARED);
    return is_whole && calls->count &&
           calls->items[calls->count - 1].shared == code_origin(v8, code);
}

/* Each inlining has the position of its call, and the index of the callee among the literals. */
static bool follow_inlinings(const struct v8 *v8, const struct code *code, uint64_t position,
                             struct calls *calls)
{
    enum { INLINING_SIZE = 16, OUTERMOST = -1 };
    const uint64_t data = code_data(v8, code), outermost = code_origin(v8, code);
    const uint64_t inlinings = v8_element(v8, data, v8->of[DEOPT_INLINED]);
    const uint64_t literals = v8_element(v8, data, v8->of[DEOPT_LITERALS]);
    while (calls->count < MOST_INLINED && position_index(position) >= 0) {
        struct call *call = &calls->items[calls->count++];
        const uint64_t number = position_inlining(position);
        *call = (struct call){outermost, position_index(position)};
        if (!number)
            return true;
        const uint64_t entry = V8_ELEMENTS + (number - 1) * INLINING_SIZE;
        const int32_t literal = (int32_t)v8_integer(v8, inlinings, entry + V8_WORD, 4);
        if (literal != OUTERMOST)
            call->shared = v8_element(v8, literals, (uint32_t)literal);
        if (number * INLINING_SIZE > v8_length(v8, inlinings) ||
            !v8_is(v8, call->shared, TYPE_SHARED))
            break;
        position = v8_field(v8, inlinings, entry);
    }
    return false;
}

/* A slow path, such as the collector's write barrier, ends with a jump back to where it began.
 * Returns the offset of that place, or -1. */
static int64_t start_of_slow_path(const struct v8 *v8, const struct code *code, uint64_t pc)
{
    enum { LONGEST_PATH = 64, JUMP = 0xe9, JUMP_SIZE = 5 };
    const uint64_t offset = pc - code->start;
    AUTO_BUFFER struct buffer bytes = {0};
    v8_read(v8, pc, min_u64(code->size - offset, LONGEST_PATH), &bytes);
    for (size_t i = 0; i + JUMP_SIZE <= bytes.size && !code_leaves_frame(bytes.data + i); i++) {
        const int64_t target = (int64_t)(offset + i + JUMP_SIZE) +
                               sign_extend(load_integer(bytes.data + i + 1, 4), 32);
        if (bytes.data[i] == JUMP && target > 0 && target < (int64_t)offset)
            return target - 1;
    }
    return -1;
}

/* Slow paths come last and have no positions, so they would get that of the code before them. */
static uint64_t position_at(const struct v8 *v8, const struct code *code,
                            const struct safepoint *safepoint, uint64_t pc, bool exact)
{
    const uint64_t table = code_table(v8, code);
    bool is_last;
    uint64_t position = position_look_up(v8, table, (int64_t)(pc - code->start) - !exact, &is_last);
    if (!is_last || (safepoint->entry && code->kind == CODE_TURBOFAN))
        return position;
    const int64_t start = start_of_slow_path(v8, code, pc);
    position = position_look_up(v8, table, start, &is_last);
    return start < 0 || is_last ? 0 : position;
}

void calls_in_optimised(const struct v8 *v8, const struct code *code, uint64_t pc, bool exact,
                        struct calls *calls)
{
    const struct safepoint safepoint = exact ? (struct safepoint){0} : safepoint_at(v8, code, pc);
    calls->is_at_call = safepoint.pc;
    calls->is_certain = safepoint.entry;
    if (calls_at_safepoint(v8, code, &safepoint, calls))
        return;
    calls->count = 0;
    pc = safepoint.pc ? safepoint.pc : pc;
    if (follow_inlinings(v8, code, position_at(v8, code, &safepoint, pc, exact), calls))
        return;
    calls->items[0] = (struct call){code_origin(v8, code), NO_POSITION};
    calls->count = calls->items[0].shared != 0;
    calls->is_partial = true;
}
