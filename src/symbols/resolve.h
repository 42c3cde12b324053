/* Turns an address into names and lines. */
#ifndef USTACK_SYMBOLS_RESOLVE_H
#define USTACK_SYMBOLS_RESOLVE_H

#include "symbols/scopes.h"

/* Fills `symbol->places` for `symbol->key`; leaves none if nothing is known. */
void symbol_resolve(struct symbolizer *symbolizer, struct object *object, bool with_lines,
                    struct symbol *symbol);
/* "name" or "name+OFFSET" for the variable or function at an address, or NULL. */
char *symbol_describe_address(struct object *object, uint64_t address);

#endif
