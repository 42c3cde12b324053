#include "symbols/perf_map.h"

static bool take_hex(struct span *line, uint64_t *value)
{
    size_t at = span_integer(*line, 0, 2) == ('x' << 8 | '0') ? 2 : 0;
    const size_t first = at;
    *value = 0;
    for (int digit; at < line->size && (digit = hex_digit_value((char)line->data[at])) >= 0; at++)
        *value = *value << 4 | (unsigned)digit;
    const size_t end = at;
    while (at < line->size && (line->data[at] == ' ' || line->data[at] == '\t'))
        at++;
    *line = span_from(*line, at);
    return end > first && at > end;
}

/* Applies one line of the map, which has the form "START SIZE NAME". */
static void apply_line(struct span line, struct jit_symbol *symbols, size_t count)
{
    uint64_t start, size;
    if (!take_hex(&line, &start) || !take_hex(&line, &size))
        return;
    line.size -= line.size && line.data[line.size - 1] == '\r';
    size_t low = COUNT_LEADING(i, count, symbols[i].address < start);
    for (; line.size && low < count && symbols[low].address - start < size; low++)
        text_replace(&symbols[low].place.function,
                     text_copy_part((const char *)line.data, min_size(line.size, LIMIT_TEXT - 1)));
}

void perf_map_resolve(struct span map, struct jit_symbol *symbols, size_t count)
{
    while (map.size) {
        const uint8_t *end = memchr(map.data, '\n', map.size);
        const size_t length = end ? (size_t)(end - map.data) : map.size;
        apply_line(span_part(map, 0, length), symbols, count);
        map = span_from(map, length + 1);
    }
}
