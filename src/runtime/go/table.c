#include "runtime/go/table.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

/* The words of the table's header, after its first eight bytes. */
enum header_word { FUNCTION_COUNT, NAMES = 3, UNITS, FILES, VALUES, FUNCTIONS };
/* Offsets within a function's record. */
enum { NAME_AT = 4, SIZES_AT = 16, FILES_AT = 20, LINES_AT = 24, LIST_COUNT_AT = 28, UNIT_AT = 32 };
/* The four bytes that end the record's fixed part. Its lists, and then its data, follow them. */
enum { KIND_BYTE, FLAGS_BYTE, DATA_COUNT_BYTE = 3, TAIL_SIZE };
enum { INLINE_INDEX_LIST = 2 };

struct inline_layout {
    uint8_t size, kind_at, name_at, caller_at;
};

static uint64_t u32_at(struct span bytes, uint64_t offset)
{
    return span_integer(bytes, offset, 4);
}

static struct span header_part(struct span bytes, uint8_t word_size, enum header_word which)
{
    return span_from(bytes, span_integer(bytes, 8 + (uint64_t)which * word_size, word_size));
}

bool go_table_init(struct go_table *table, struct span bytes, uint8_t word_size)
{
    const uint64_t magic = span_integer(bytes, 0, 6), unit = span_integer(bytes, 6, 1);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || (unit != 1 && unit != 4) ||
        span_integer(bytes, 7, 1) != word_size)
        return false;
    *table = (struct go_table){
        .names = header_part(bytes, word_size, NAMES),
        .units = header_part(bytes, word_size, UNITS),
        .files = header_part(bytes, word_size, FILES),
        .values = header_part(bytes, word_size, VALUES),
        .functions = header_part(bytes, word_size, FUNCTIONS),
        .function_count = span_integer(bytes, 8, word_size),
        .instruction_unit = (uint8_t)unit,
        .since_1_20 = magic == MAGIC_1_20,
    };
    return table->function_count && table->function_count < table->functions.size / 8;
}

uint64_t go_table_end(const struct go_table *table)
{
    return u32_at(table->functions, table->function_count * 8);
}

/* Looks a value up in a list of pairs, each a change in the value and the length of code that it
 * holds for. */
static bool value_at(const struct go_table *table, uint64_t list, uint64_t distance, int32_t *found)
{
    struct reader pairs = {span_from(table->values, list), list == 0};
    uint32_t value = UINT32_MAX;
    for (uint64_t covered = 0;;) {
        const uint32_t change = (uint32_t)reader_varint(&pairs);
        const uint64_t length = (uint32_t)reader_varint(&pairs);
        if (pairs.failed || (change == 0 && covered))
            return false;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        covered += length * table->instruction_unit;
        *found = (int32_t)value;
        if (distance < covered)
            return true;
        if (!covered && !change)
            return false;
    }
}

static struct span record_tail(const struct go_table *table, struct span record)
{
    return span_from(record, table->since_1_20 ? 40 : 36);
}

static uint64_t index_of(const struct go_table *table, uint64_t offset)
{
    const size_t begun = COUNT_LEADING(i, min_size(table->function_count, SIZE_MAX),
                                       u32_at(table->functions, (uint64_t)i * 8) <= offset);
    return begun ? begun - 1 : 0;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    const uint64_t offset = address - table->text;
    const struct span entry = span_from(table->functions, index_of(table, offset) * 8);
    const uint64_t start = u32_at(entry, 0), end = u32_at(entry, 8);
    if (!table->function_count || offset < start || offset >= end)
        return false;
    const struct span record = span_from(table->functions, u32_at(entry, 4));
    *function = (struct go_function){
        .name = span_text(table->names, u32_at(record, NAME_AT)),
        .start = table->text + start,
        .end = table->text + end,
        .flags = (uint8_t)span_integer(record_tail(table, record), FLAGS_BYTE, 1),
        .record = record,
    };
    /* C code can lie between Go's functions. Only Go's own instructions have a frame size. */
    return function->name && u32_at(record, 0) == start &&
           value_at(table, u32_at(record, SIZES_AT), offset - start, &function->frame_size);
}

static void find_line(const struct go_table *table, struct span record, uint64_t distance,
                      struct go_place *place)
{
    int32_t file, line;
    if (!value_at(table, u32_at(record, FILES_AT), distance, &file) ||
        !value_at(table, u32_at(record, LINES_AT), distance, &line) || file < 0 || line <= 0)
        return;
    const uint64_t name = u32_at(table->units, (u32_at(record, UNIT_AT) + (uint64_t)file) * 4);
    place->source = span_text(table->files, name);
    place->line = place->source ? (uint32_t)line : 0;
}

/* Returns a negative number for code that is the function's own. */
static int32_t inline_index(const struct go_table *table, struct span record, uint64_t distance)
{
    const uint64_t list = u32_at(record_tail(table, record), TAIL_SIZE + 4 * INLINE_INDEX_LIST);
    int32_t index;
    return u32_at(record, LIST_COUNT_AT) > INLINE_INDEX_LIST &&
                   value_at(table, list, distance, &index)
               ? index
               : -1;
}

static struct span data_of(const struct go_table *table, struct span record, enum go_data which)
{
    const struct span tail = record_tail(table, record);
    const uint64_t at = TAIL_SIZE + 4 * (u32_at(record, LIST_COUNT_AT) + which);
    return span_integer(tail, DATA_COUNT_BYTE, 1) > which
               ? span_from(table->function_data, u32_at(tail, at))
               : (struct span){0};
}

struct span go_table_data(const struct go_table *table, const struct go_function *function,
                          enum go_data which)
{
    return data_of(table, function->record, which);
}

/* Names an inlined function, and moves `distance` to an instruction at the line of its call. */
static bool leave_inlined(const struct go_table *table, struct span record, int32_t index,
                          struct go_place *place, uint64_t *distance)
{
    const struct inline_layout layout = table->since_1_20 ? (struct inline_layout){16, 0, 4, 8}
                                                          : (struct inline_layout){20, 2, 12, 16};
    const struct span call = span_part(data_of(table, record, GO_DATA_INLINE_TREE),
                                       (uint64_t)index * layout.size, layout.size);
    const uint64_t name = u32_at(call, layout.name_at);
    place->function = span_text(table->names, name);
    place->is_special = span_integer(call, layout.kind_at, 1);
    *distance = u32_at(call, layout.caller_at);
    const bool starts_a_name = name == 0 || span_integer(table->names, name - 1, 1) == 0;
    return call.size && place->function && starts_a_name &&
           inline_index(table, record, *distance) < index;
}

size_t go_table_places(const struct go_table *table, const struct go_function *function,
                       uint64_t address, struct go_place *places, size_t most)
{
    const struct span record = function->record;
    const struct go_place own = {.function = function->name,
                                 .is_special =
                                     span_integer(record_tail(table, record), KIND_BYTE, 1)};
    uint64_t distance = address - function->start;
    for (size_t count = 0; count < most && distance < function->end - function->start; count++) {
        places[count] = own;
        find_line(table, record, distance, &places[count]);
        const int32_t index = inline_index(table, record, distance);
        if (index < 0)
            return count + 1;
        if (!leave_inlined(table, record, index, &places[count], &distance))
            break;
    }
    /* The line is that of an inlined function whose name is unknown, so it is left out. */
    places[0] = own;
    return 1;
}
