/* Finds the DWARF functions around an address, and reads their attributes. libdw's own lookups
 * miss units that have no .debug_aranges and functions inside namespaces, and walk a whole unit
 * for each address.
 *
 * Each unit is indexed when it is first needed, and the object keeps that index until the worker
 * exits. DIEs and their texts are libdw's, and last as long. Damaged DWARF gives no result, and
 * may leave a note on the object. */
#ifndef USTACK_SYMBOLS_SCOPES_H
#define USTACK_SYMBOLS_SCOPES_H

#include "object/object.h"

struct scope_chain {
    Dwarf_Die unit; /* the one with the line table */
    int language;
    Dwarf_Die functions[LIMIT_INLINE_DEPTH]; /* the real function, then those inlined into it */
    size_t count;
};

/* Returns false if the object has no DWARF, or no unit covers the address, which is the file's own.
 * A unit may still have no function there, and `chain->count` is then 0. */
bool scopes_find(struct object *object, uint64_t address, struct scope_chain *chain);
/* Returns the name of a function that scopes_find() gave, with its namespaces and classes, as
 * gdb shows it, or NULL if it has none. The caller frees it. */
char *scope_function_name(struct object *object, Dwarf_Die *function, int language);

/* Whether a symbol that is not mangled spells a function's name as the source does. */
bool language_has_plain_symbols(int language);

/* These follow abstract origins and specifications, and give NULL or false if none has the
 * attribute. */
const char *die_text(Dwarf_Die *die, unsigned attribute);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
/* These read an attribute of the DIE itself, and give 0 or false if it is absent. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
uint64_t die_address(Dwarf_Die *die, unsigned attribute);
bool die_flag(Dwarf_Die *die, unsigned attribute);

/* Tells whether the DIE describes a call, in DWARF 5's form or in GNU's earlier one. */
bool die_is_call_site(Dwarf_Die *die);
/* Returns the address just past that call, or 0. */
uint64_t call_site_return_address(Dwarf_Die *site);

/* Runs a statement for each child of a DIE. `child` is a Dwarf_Die variable of the caller's. Damage
 * ends the loop as the last child does, and a NULL parent has no children. */
#define FOR_EACH_CHILD(child, parent)                                                              \
    for (int status = dwarf_child(parent, &(child)); status == 0;                                  \
         status = dwarf_siblingof(&(child), &(child)))

#endif
