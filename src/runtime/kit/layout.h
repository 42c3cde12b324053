/* Picks the offsets that suit a runtime's version, from a table that the runtime keeps.
 *
 * A runtime that describes its own structures needs no table, and fills in `struct heap_field`s. */
#ifndef USTACK_RUNTIME_KIT_LAYOUT_H
#define USTACK_RUNTIME_KIT_LAYOUT_H

#include "runtime/kit/inspection.h"

enum { LAYOUT_MOST_FIELDS = 96 };
/* An offset with this bit says where the target publishes the real one, as 64 bits. */
enum { LAYOUT_PUBLISHED = 0x40000000 };

#define LAYOUT_ON(arch) (1U << ARCH_##arch)

struct layout {
    uint32_t version;
    uint8_t variant;                 /* a way of building that moves fields; 0 for the usual one */
    unsigned arches;                 /* LAYOUT_ON() for each CPU */
    uint32_t of[LAYOUT_MOST_FIELDS]; /* by the runtime's own enum of fields */
};

/* Completes `layout`, whose version and variant the caller has set. Published offsets are counted
 * from `publisher`. Returns false if no row fits, or, with a failed heap, if those are damaged. */
bool layout_load(struct inspection *inspection, const struct layout *rows, size_t count,
                 uint64_t publisher, struct layout *layout);

#endif
