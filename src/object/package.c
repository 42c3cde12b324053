#include "object/package.h"

#include "object/elf_builder.h"

enum { INDEX_HEADER_SIZE = 16, MOST_COLUMNS = 16, COLUMN_STRING_OFFSETS = 6 };

/* One unit's row in .debug_cu_index. Each table has 32-bit entries, one for each column. */
struct row {
    uint64_t version;
    struct span columns, offsets, sizes;
};

/* Returns the unit's row number, which starts at 1, or else 0. */
static uint64_t find_row_number(struct span ids, struct span numbers, uint64_t unit_id)
{
    const uint64_t slots = ids.size / 8, step = unit_id >> 32 | 1;
    for (uint64_t i = 0; i < slots; i++) {
        const uint64_t slot = (unit_id + i * step) & (slots - 1);
        const uint64_t number = span_integer(numbers, slot * 4, 4);
        if (!number || span_integer(ids, slot * 8, 8) == unit_id)
            return number;
    }
    return 0;
}

static bool find_row(const struct elf_file *package, uint64_t unit_id, struct row *row)
{
    const struct span index = elf_file_section(package, ".debug_cu_index");
    const uint64_t width = 4 * span_integer(index, 4, 4), units = span_integer(index, 8, 4),
                   slots = span_integer(index, 12, 4);
    if (width > UINT64_C(4) * MOST_COLUMNS)
        return false;
    struct reader in = {.rest = span_from(index, INDEX_HEADER_SIZE)};
    const struct span ids = reader_bytes(&in, slots * 8), numbers = reader_bytes(&in, slots * 4);
    const uint64_t number = find_row_number(ids, numbers, unit_id);
    row->version = span_integer(index, 0, 2);
    row->columns = reader_bytes(&in, width);
    row->offsets = span_part(reader_bytes(&in, units * width), (number - 1) * width, width);
    row->sizes = span_part(reader_bytes(&in, units * width), (number - 1) * width, width);
    return !in.failed && number && number <= units && (row->version == 2 || row->version == 5);
}

bool package_has_unit(const struct elf_file *package, uint64_t unit_id)
{
    struct row row;
    return find_row(package, unit_id, &row);
}

/* Returns NULL for a section that backtraces do not need. */
static const char *section_of_column(uint64_t version, uint64_t column)
{
    const char *const names[] = {[1] = ".debug_info.dwo",
                                 [3] = ".debug_abbrev.dwo",
                                 [4] = ".debug_line.dwo",
                                 [5] = version == 5 ? ".debug_loclists.dwo" : ".debug_loc.dwo",
                                 [COLUMN_STRING_OFFSETS] = ".debug_str_offsets.dwo",
                                 [8] = version == 5 ? ".debug_rnglists.dwo" : NULL};
    return column < COUNT_OF(names) ? names[column] : NULL;
}

/* All units share one string table, which may be huge, so only this unit's strings are copied. */
static void add_strings(struct elf_builder *builder, const struct row *row, struct span offsets,
                        struct span all_strings)
{
    const size_t size = row->version == 5 && span_integer(offsets, 0, 4) == UINT32_MAX ? 8 : 4;
    const size_t header_size = min_size(row->version == 5 ? 2 * size : 0, offsets.size);
    AUTO_BUFFER struct buffer strings = {0};
    buffer_add_zeros(&strings, 1);
    buffer_add(&builder->bytes, offsets.data, header_size);
    for (size_t at = header_size; at < offsets.size; at += size) {
        const char *text = strings.size <= 2 * all_strings.size
                               ? span_text(all_strings, span_integer(offsets, at, size))
                               : NULL;
        buffer_add_integer(&builder->bytes, text ? strings.size : 0, size);
        buffer_add_chars(&strings, text, text ? strlen(text) + 1 : 0);
    }
    elf_builder_end_section(builder, ".debug_str_offsets.dwo");
    buffer_add(&builder->bytes, strings.data, strings.size);
    elf_builder_end_section(builder, ".debug_str.dwo");
}

static void add_column(struct elf_builder *builder, const struct elf_file *package,
                       const struct row *row, size_t at)
{
    const uint64_t column = span_integer(row->columns, at, 4);
    const char *name = section_of_column(row->version, column);
    if (!name)
        return;
    const struct span part =
        span_part(elf_file_section(package, name), span_integer(row->offsets, at, 4),
                  span_integer(row->sizes, at, 4));
    if (column == COLUMN_STRING_OFFSETS) {
        add_strings(builder, row, part, elf_file_section(package, ".debug_str.dwo"));
    } else {
        buffer_add(&builder->bytes, part.data, part.size);
        elf_builder_end_section(builder, name);
    }
}

int package_open_unit(const struct elf_file *package, uint64_t unit_id)
{
    struct row row;
    if (!find_row(package, unit_id, &row))
        return -1;
    struct elf_builder builder = {0};
    for (size_t at = 0; at < row.columns.size; at += 4)
        add_column(&builder, package, &row, at);
    return elf_builder_open(&builder, package);
}
