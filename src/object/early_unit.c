#include "object/early_unit.h"

#include <dwarf.h>

#include "object/inflate.h"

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

/* libdw would set up every unit before the wanted one, so it is shown that one alone. */
static bool open_alone(struct object *object, struct range range, size_t header_size,
                       Dwarf_Die *unit)
{
    struct elf_file view;
    Dwarf *dwarf = inflation_view_unit(object->inflation, range, &view) && view.elf
                       ? dwarf_begin_elf(view.elf, DWARF_C_READ, NULL)
                       : NULL;
    if (dwarf && object->shared_dwarf)
        dwarf_setalt(dwarf, object->shared_dwarf);
    if (!dwarf || !dwarf_offdie(dwarf, header_size, unit))
        return false;
    *PUSH(object->early_units, object->early_unit_count) = *unit;
    return true;
}

bool object_early_unit(struct object *object, uint64_t address, Dwarf_Die *unit)
{
    for (size_t i = 0; i < object->early_unit_count; i++) {
        *unit = object->early_units[i];
        if (dwarf_haspc(unit, address) > 0)
            return true;
    }
    struct inflation *inflation = object->inflation;
    uint64_t offset;
    Dwarf_Off end, abbreviations;
    size_t header_size;
    enum { LONGEST_HEADER = 64 };
    return inflation && inflation_await_units(inflation, 0) &&
           find_unit_offset(inflation_section(inflation, ".debug_aranges"), address, &offset) &&
           inflation_await_units(inflation, offset + LONGEST_HEADER) &&
           dwarf_nextcu(object->dwarf, offset, &end, &header_size, &abbreviations, NULL, NULL) ==
               0 &&
           !may_refer_to_other_units(
               span_from(inflation_section(inflation, ".debug_abbrev"), abbreviations)) &&
           inflation_await_units(inflation, end) &&
           open_alone(object, (struct range){offset, end}, header_size, unit) &&
           dwarf_haspc(unit, address) > 0;
}
