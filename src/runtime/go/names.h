/* Names Go's code from its own table. The first two are its naming_hooks.
 *
 * They return false for an address that the table does not cover. A match borrows its name from the
 * file. */
#ifndef USTACK_RUNTIME_GO_NAMES_H
#define USTACK_RUNTIME_GO_NAMES_H

#include "object/function.h"
#include "runtime/go/table.h"

#define GO_KEYWORD "go"

bool go_find_function(struct object *object, uint64_t address, struct symbol_match *match);
bool go_find_places(struct object *object, uint64_t address, struct symbol *symbol);

/* The caller owns the result. */
struct place go_place_copy(const struct go_place *place);

#endif
