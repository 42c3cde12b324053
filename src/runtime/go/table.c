#include "runtime/go/table.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

/* The words of the table's header, after its first eight bytes. */
enum header_word { FUNCTION_COUNT, FILE_COUNT, TEXT_START, NAMES, UNITS, FILES, VALUES, FUNCTIONS };
/* Offsets within a function's record. */
enum { NAME_AT = 4, FILE_VALUES_AT = 20, LINE_VALUES_AT = 24, UNIT_AT = 32 };

static uint64_t header(struct span table, enum header_word which)
{
    const size_t word = table.data[7] == 4 ? 4 : 8;
    return span_integer(table, 8 + which * word, word);
}

/* Looks a value up in a list of pairs, each a change in the value and the length of code that it
 * holds for. The result is negative if the value is unknown. */
static int64_t value_at(struct span table, uint64_t offset, uint64_t distance)
{
    struct reader pairs = {span_from(span_from(table, header(table, VALUES)), offset), offset == 0};
    uint32_t value = UINT32_MAX;
    for (uint64_t covered = 0; !pairs.failed;) {
        const uint32_t change = (uint32_t)reader_varint(&pairs);
        if (change == 0 && covered)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        covered += reader_varint(&pairs) * table.data[6];
        if (distance < covered)
            return (int32_t)value;
    }
    return -1;
}

bool go_table_find(struct span table, uint64_t text, uint64_t address, struct go_function *function)
{
    const uint64_t magic = span_integer(table, 0, 4);
    if (table.size < 8 || (magic != MAGIC_1_18 && magic != MAGIC_1_20))
        return false;
    if (header(table, TEXT_START))
        text = header(table, TEXT_START);
    const struct span functions = span_from(table, header(table, FUNCTIONS));
    const uint64_t offset = address - text;
    uint64_t low = 0, high = min_u64(header(table, FUNCTION_COUNT), functions.size / 8);
    while (low + 1 < high) {
        const uint64_t middle = low + (high - low) / 2;
        if (span_integer(functions, middle * 8, 4) <= offset)
            low = middle;
        else
            high = middle;
    }
    const uint64_t start = span_integer(functions, low * 8, 4),
                   end = span_integer(functions, low * 8 + 8, 4);
    const struct span record = span_from(functions, span_integer(functions, low * 8 + 4, 4));
    *function = (struct go_function){
        span_text(span_from(table, header(table, NAMES)), span_integer(record, NAME_AT, 4)),
        text + start, text + end, NULL, 0};
    if (offset < start || offset >= end || !function->name)
        return false;
    const int64_t file = value_at(table, span_integer(record, FILE_VALUES_AT, 4), offset - start);
    const int64_t line = value_at(table, span_integer(record, LINE_VALUES_AT, 4), offset - start);
    if (file >= 0 && line > 0) {
        const uint64_t name =
            span_integer(span_from(table, header(table, UNITS)),
                         (span_integer(record, UNIT_AT, 4) + (uint64_t)file) * 4, 4);
        function->source = span_text(span_from(table, header(table, FILES)), name);
        function->line = (uint32_t)line;
    }
    return true;
}
