/* Finds the function at an address without using DWARF. */
#ifndef USTACK_OBJECT_FUNCTION_H
#define USTACK_OBJECT_FUNCTION_H

#include "object/go_table.h"
#include "object/symbol_table.h"

bool object_is_go(const struct object *object);
bool object_go_function(const struct object *object, uint64_t address,
                        struct go_function *function);
bool object_function(struct object *object, uint64_t address, struct symbol_match *match);

#endif
