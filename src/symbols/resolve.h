/* Turns an address in a file into names and lines. It tries a runtime's own table, then DWARF,
 * then the symbol tables. The first lookup in a file may take long, since it loads those. Names
 * are the file's own, and not yet escaped. */
#ifndef USTACK_SYMBOLS_RESOLVE_H
#define USTACK_SYMBOLS_RESOLVE_H

#include "symbols/scopes.h"

/* Fills `symbol->places`, which must be empty, for `symbol->key`, and leaves none if nothing is
 * known. Without `with_lines` it reads no DWARF, and so finds no inlined functions. */
void symbol_resolve(struct object *object, bool with_lines, struct symbol *symbol);
/* Returns "name" or "name+OFFSET" for the variable or function at an address of the file, or
 * NULL. The caller frees it. */
char *symbol_describe_address(struct object *object, uint64_t address);

#endif
