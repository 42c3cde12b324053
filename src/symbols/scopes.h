/* Finds the DWARF functions around an address. libdw's own lookups miss units that have no
 * .debug_aranges and functions inside namespaces, and walk a whole unit for each address. */
#ifndef USTACK_SYMBOLS_SCOPES_H
#define USTACK_SYMBOLS_SCOPES_H

#include "object/object.h"

/* Indexes of one object's DWARF, built unit by unit as they are needed. */
struct dwarf_index;

struct scope_chain {
    Dwarf_Die unit; /* the one with the line table */
    int language;
    Dwarf_Die functions[LIMIT_INLINE_DEPTH]; /* the real function, then those inlined into it */
    size_t count;
};

struct symbolizer {
    struct objects *objects;
    struct dwarf_index **by_file;
    size_t file_count;
};

/* NULL if the object has no DWARF. */
struct dwarf_index *dwarf_index_get(struct symbolizer *symbolizer, struct object *object);
/* False if no unit covers the address. A unit may still have no function there. */
bool scopes_find(struct dwarf_index *index, uint64_t address, struct scope_chain *chain);
/* Returns the function's name with its namespaces and classes, as gdb shows it, or NULL if it has
 * none. The caller frees it. */
char *scope_function_name(struct dwarf_index *index, Dwarf_Die *function, int language);

/* Whether a symbol that is not mangled spells a function's name as the source does. */
bool language_has_plain_symbols(int language);

/* These follow abstract origins and specifications. */
const char *die_linkage_name(Dwarf_Die *die);
const char *die_text(Dwarf_Die *die, unsigned attribute);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
/* Reads an attribute of the DIE itself, following no reference. Returns 0 if it is absent. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);

#endif
