#include "symbols/resolve.h"

#include <dwarf.h>
#include <inttypes.h>

#include "object/dynamic.h"
#include "object/function.h"
#include "symbols/ada_names.h"
#include "symbols/branches.h"
#include "symbols/demangle.h"

char *symbol_describe_address(struct object *object, uint64_t address)
{
    struct symbol_match match;
    if (!symbol_table_variable(object, address, &match) &&
        !symbol_table_function(object, address, &match))
        return NULL;
    char *name = demangle(match.name);
    if (address - match.start > match.is_thumb)
        text_replace(&name, text_format("%s+%" PRIu64, name, address - match.start));
    return name;
}

static char *name_plt_stub(struct object *object, uint64_t address)
{
    enum { LONGEST_STUB = 16 };
    struct elf_section section;
    if (!plt_section_at(object, address, &section))
        return NULL;
    const uint64_t size = section.header.sh_entsize == 8 ? 8 : LONGEST_STUB;
    const uint64_t slot =
        dynamic_stub_slot(object, address - (address - section.header.sh_addr) % size);
    const char *target =
        slot && object->file.arch != &arch_arm ? dynamic_slot_name(object, slot) : NULL;
    AUTO_FREE char *name = target ? demangle(target) : NULL;
    return name ? text_format("%s@plt", name) : NULL;
}

/* Returns the decoded name if the symbol is Ada's, and otherwise NULL. Finding out whether the
 * file has Ada code takes a while, so the symbol must look like Ada's first. */
static char *name_in_ada(struct object *object, const char *symbol)
{
    AUTO_FREE char *name =
        strstr(symbol, "__") || text_starts_with(symbol, "_ada_") ? ada_decode(symbol) : NULL;
    return name && symbol_table_has_ada(object) ? text_copy(name) : NULL;
}

static char *name_from_symbols(struct object *object, uint64_t address)
{
    struct symbol_match match;
    if (!object_function(object, address, &match))
        return name_plt_stub(object, address);
    char *in_ada = name_in_ada(object, match.name);
    return in_ada ? in_ada : demangle(match.name);
}

/* Returns a source file's name as it was given to the compiler, which is how gdb shows it. */
static char *source_name(Dwarf_Die *unit, const char *path)
{
    const char *folder = die_text(unit, DW_AT_comp_dir), *unit_name = die_text(unit, DW_AT_name);
    if (path && folder && *folder && (!unit_name || unit_name[0] != '/') &&
        text_starts_with(path, folder) && path[strlen(folder)] == '/')
        path += strlen(folder) + 1;
    return text_copy(path);
}

static void set_line(struct place *place, Dwarf_Die *unit, const char *path, uint64_t line)
{
    if (path && line && line <= UINT32_MAX) {
        place->source = source_name(unit, path);
        place->line = (uint32_t)line;
    }
}

/* Whether the function has a public name to show instead of its DWARF name. For example, a C
 * library defines "___pthread_mutex_lock" and exports it as "pthread_mutex_lock". */
static bool has_public_alias(struct object *object, uint64_t address,
                             const struct scope_chain *chain, const char *name)
{
    struct symbol_match match;
    if (!language_has_plain_symbols(chain->language) ||
        !symbol_table_function(object, address, &match) || match.is_indirect)
        return false;
    const bool is_plain = !text_starts_with(match.name, "_Z") &&
                          !text_starts_with(match.name, "_R") &&
                          match.name[strcspn(match.name, ".@")] != '.';
    return is_plain && (match.is_global || strspn(match.name, "_") < strspn(name, "_"));
}

static bool resolve_in_dwarf(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct scope_chain chain;
    if (!scopes_find(object, address, &chain))
        return false;
    symbol->place_count = chain.count ? chain.count : 1;
    struct place *places = symbol->places = ALLOCATE(struct place, symbol->place_count);
    Dwarf_Line *line = dwarf_getsrc_die(&chain.unit, address);
    int number = 0;
    if (line && dwarf_lineno(line, &number) == 0 && number > 0)
        set_line(&places[0], &chain.unit, dwarf_linesrc(line, NULL, NULL), (unsigned)number);
    Dwarf_Files *files = NULL;
    if (dwarf_getsrcfiles(&chain.unit, &files, NULL) != 0)
        object_note(object, "its line tables are damaged or in a form that libdw cannot read");
    for (size_t i = 0; i < chain.count; i++) {
        Dwarf_Die *function = &chain.functions[chain.count - 1 - i];
        places[i].function = scope_function_name(object, function, chain.language);
        /* The caller's file and line are recorded in the DIE of the function inlined into it. */
        if (i + 1 < chain.count && files)
            set_line(
                &places[i + 1], &chain.unit,
                dwarf_filesrc(files, (size_t)die_number(function, DW_AT_call_file), NULL, NULL),
                die_number(function, DW_AT_call_line));
    }
    char **outermost = &places[symbol->place_count - 1].function;
    if (!*outermost || has_public_alias(object, address, &chain, *outermost))
        text_replace(outermost, name_from_symbols(object, address));
    return true;
}

static void find_places(struct object *object, uint64_t address, bool with_lines,
                        struct symbol *symbol)
{
    const bool is_data = symbol->key & SYMBOL_IS_DATA;
    if (with_lines && !is_data &&
        (object->objects->naming->find_places(object, address, symbol) ||
         resolve_in_dwarf(object, address, symbol)))
        return;
    struct place place = {.function = is_data ? symbol_describe_address(object, address)
                                              : name_from_symbols(object, address)};
    if (place.function)
        *PUSH(symbol->places, symbol->place_count) = place;
}

void symbol_resolve(struct object *object, bool with_lines, struct symbol *symbol)
{
    const uint64_t address = (symbol->key & ~SYMBOL_IS_DATA) + object->file.link_address;
    find_places(object, address, with_lines, symbol);
    if (with_lines && !object->objects->settings->untranslated)
        object->objects->naming->translate_places(object, address, symbol);
}
