/* Opens one unit of a large .debug_info by itself. Asked for any address, libdw first sets up every
 * unit in the file, and for libc's two thousand that takes longer than all lookups of a dump. */
#ifndef USTACK_OBJECT_LONE_UNIT_H
#define USTACK_OBJECT_LONE_UNIT_H

#include "object/object.h"

/* Gives the unit that covers `address`. It belongs to a Dwarf of its own, which the object keeps.
 * Call object_dwarf() first. False means only that the caller has to ask libdw: the file is small,
 * the unit refers to others, or many have been opened this way already. */
bool object_lone_unit(struct object *object, uint64_t address, Dwarf_Die *unit);

#endif
