/* Reads a unit of DWARF while the rest of .debug_info is still being inflated. A dump needs a
 * handful of units, and inflating all of libc's would take longer than everything else. */
#ifndef USTACK_OBJECT_EARLY_UNIT_H
#define USTACK_OBJECT_EARLY_UNIT_H

#include "object/object.h"

/* Waits for the unit that covers `address`. False if that unit needs others, or many have been
 * read this way: call object_await_dwarf() then, before anything else is read. */
bool object_early_unit(struct object *object, uint64_t address, Dwarf_Die *unit);

#endif
