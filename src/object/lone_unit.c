#include "object/lone_unit.h"

#include <dwarf.h>

enum { MANY_UNITS_SIZE = 2 << 20, MOST_LONE_UNITS = 32 };

/* Looks through one set of .debug_aranges, which is given without its 32-bit length. */
static bool set_covers(struct span set, uint64_t address)
{
    enum { WORD_SIZE_AT = 6, FIRST_RANGE_AT = 12 };
    const size_t word = (size_t)span_integer(set, WORD_SIZE_AT, 1);
    if (word != 4 && word != 8)
        return false;
    for (size_t at = FIRST_RANGE_AT; at + 2 * word <= set.size; at += 2 * word)
        if (address - span_integer(set, at, word) < span_integer(set, at + word, word))
            return true;
    return false;
}

/* libdw's own lookup would read every unit's header first. */
static bool find_unit_offset(struct span ranges, uint64_t address, uint64_t *offset)
{
    enum { LENGTH_SIZE = 4, UNIT_OFFSET_AT = 2 };
    for (struct span set;
         (set = span_part(ranges, LENGTH_SIZE, span_integer(ranges, 0, LENGTH_SIZE))).size;
         ranges = span_from(ranges, LENGTH_SIZE + set.size)) {
        *offset = span_integer(set, UNIT_OFFSET_AT, 4);
        if (set_covers(set, address))
            return true;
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
