#include "runtime/python/lines.h"

/* Each pair has the distance to the next line's first instruction, and the change of line. */
static int64_t line_before_3_10(struct span table, int64_t line, uint64_t offset)
{
    uint64_t start = 0;
    for (size_t at = 0; at + 1 < table.size && (start += table.data[at]) <= offset; at += 2)
        line += sign_extend(table.data[at + 1], 8);
    return line;
}

/* Each pair has the size of a run of instructions, and the change of line before that run. */
static int64_t line_in_3_10(struct span table, int64_t line, uint64_t offset)
{
    enum { NO_LINE = -128 };
    uint64_t end = 0;
    for (size_t at = 0; at + 1 < table.size; at += 2) {
        const int64_t change = sign_extend(table.data[at + 1], 8);
        line += change == NO_LINE ? 0 : change;
        end += table.data[at];
        if (end > offset)
            return change == NO_LINE ? 0 : line;
    }
    return 0;
}

/* Each byte has six bits of the number, and one that says whether more follow. The sign is last. */
static int64_t signed_number_at(struct span table, size_t at)
{
    enum { BITS = 6, MORE = 1 << BITS };
    uint64_t value = 0, byte = MORE;
    for (unsigned shift = 0; (byte & MORE) && shift < 32; shift += BITS) {
        byte = span_integer(table, at++, 1);
        value |= (byte & (MORE - 1)) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. That byte holds the entry's form, and how
 * many instructions of two bytes it covers. */
static int64_t line_since_3_11(struct span table, int64_t line, uint64_t offset)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_LINE = 15 };
    uint64_t end = 0;
    for (size_t at = 0; at < table.size; at++) {
        if (table.data[at] < 0x80)
            continue;
        const int form = table.data[at] >> 3 & 0xf;
        if (form >= SAME_LINE && form != NO_LINE)
            line += form >= NO_COLUMNS ? signed_number_at(table, at + 1) : form - SAME_LINE;
        end += 2 * ((uint64_t)(table.data[at] & 7) + 1);
        if (end > offset)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(unsigned minor, struct span table, uint32_t first_line, uint64_t offset)
{
    const int64_t line = minor < 10    ? line_before_3_10(table, first_line, offset)
                         : minor == 10 ? line_in_3_10(table, first_line, offset)
                                       : line_since_3_11(table, first_line, offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
