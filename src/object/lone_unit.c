#include "object/lone_unit.h"

#include <dwarf.h>

enum { MANY_UNITS_SIZE = 2 << 20, MOST_LONE_UNITS = 32 };

/* Each set in .debug_aranges is a header, and then pairs of a start and a size. */
enum { LENGTH_SIZE = 4, UNIT_OFFSET_AT = 6, WORD_SIZE_AT = 10, FIRST_RANGE_AT = 16 };

static bool set_covers(const uint8_t *set, size_t size, uint64_t address)
{
    const size_t word = set[WORD_SIZE_AT];
    for (size_t at = FIRST_RANGE_AT; (word == 4 || word == 8) && at + 2 * word <= size;
         at += 2 * word)
        if (address - load_integer(set + at, word) < load_integer(set + at + word, word))
            return true;
    return false;
}

/* libdw's own lookup would read every unit's header first. This scans thousands of sets for each
 * unit while the dump waits, so it checks the bounds once for each set. */
static bool find_unit_offset(struct span ranges, uint64_t address, uint64_t *offset)
{
    for (size_t at = 0; ranges.size - at >= FIRST_RANGE_AT;) {
        const uint8_t *set = ranges.data + at;
        const uint64_t size = LENGTH_SIZE + load_integer(set, LENGTH_SIZE);
        if (size == LENGTH_SIZE || size > ranges.size - at)
            return false;
        if (set_covers(set, (size_t)size, address)) {
            *offset = load_integer(set + UNIT_OFFSET_AT, 4);
            return true;
        }
        at += (size_t)size;
    }
    return false;
}

static bool may_refer_to_other_units(struct span abbreviations)
{
    struct reader in = {.rest = abbreviations};
    while (reader_varint(&in)) {
        reader_varint(&in);
        reader_bytes(&in, 1);
        for (uint64_t name = 1, form; name && !in.failed;) {
            name = reader_varint(&in);
            form = reader_varint(&in);
            if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect)
                return true;
            if (form == DW_FORM_implicit_const)
                reader_varint(&in);
        }
    }
    return in.failed;
}

/* Opens the file once more, with its .debug_info narrowed to the unit. */
static Dwarf *open_narrowed(const struct object *object, struct span unit)
{
    struct elf_file view;
    struct elf_section info;
    Elf_Data *data = elf_file_init(&view, object->dwarf_file.bytes) &&
                             elf_file_find_section(&view, ".debug_info", &info)
                         ? elf_getdata(info.handle, NULL)
                         : NULL;
    if (!data || !unit.size)
        return NULL;
    data->d_buf = (uint8_t *)unit.data;
    data->d_size = unit.size;
    Dwarf *dwarf = dwarf_begin_elf(view.elf, DWARF_C_READ, NULL);
    if (dwarf && object->shared_dwarf)
        dwarf_setalt(dwarf, object->shared_dwarf);
    return dwarf;
}

static bool open_alone(struct object *object, uint64_t address, Dwarf_Die *unit)
{
    const struct elf_file *file = &object->dwarf_file;
    const struct span info = elf_file_section(file, ".debug_info");
    uint64_t offset;
    Dwarf_Off end, abbreviations;
    size_t header_size;
    if (info.size < MANY_UNITS_SIZE ||
        !find_unit_offset(elf_file_section(file, ".debug_aranges"), address, &offset) ||
        dwarf_nextcu(object->dwarf, offset, &end, &header_size, &abbreviations, NULL, NULL) != 0 ||
        may_refer_to_other_units(span_from(elf_file_section(file, ".debug_abbrev"), abbreviations)))
        return false;
    Dwarf *alone = open_narrowed(object, span_part(info, offset, end - offset));
    if (!alone || !dwarf_offdie(alone, header_size, unit))
        return false;
    *PUSH(object->lone_units, object->lone_unit_count) = *unit;
    return dwarf_haspc(unit, address) > 0;
}

bool object_lone_unit(struct object *object, uint64_t address, Dwarf_Die *unit)
{
    for (size_t i = 0; i < object->lone_unit_count; i++) {
        *unit = object->lone_units[i];
        if (dwarf_haspc(unit, address) > 0)
            return true;
    }
    /* The location of a variable can name an entry in any unit. After one failure libdw sets up
     * all units anyway, so there is nothing more to gain. */
    object->needs_all_units = object->needs_all_units || object->objects->settings->arguments ||
                              object->lone_unit_count == MOST_LONE_UNITS ||
                              !open_alone(object, address, unit);
    return !object->needs_all_units;
}
