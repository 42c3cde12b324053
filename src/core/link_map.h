/* Finds the loaded files of a core that has no NT_FILE note, through the auxiliary vector and the
 * dynamic loader's list. That list is untrusted, so the walk is bounded, and damage only shortens
 * the result. The caller deinits the maps. */
#ifndef USTACK_CORE_LINK_MAP_H
#define USTACK_CORE_LINK_MAP_H

#include "core/memory.h"
#include "target/maps.h"

/* Lists the files' mappings as NT_FILE would have, sorted and without overlaps. */
void core_list_linked_files(const struct core_memory *memory, const struct arch *arch,
                            struct span auxv, struct maps *files);

#endif
