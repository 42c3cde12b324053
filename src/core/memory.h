/* The memory that a core holds. The spans point into the core's bytes, and the reader owns the
 * list. */
#ifndef USTACK_CORE_MEMORY_H
#define USTACK_CORE_MEMORY_H

#include "model/memory.h"

/* A PT_LOAD. */
struct core_load {
    struct range range;
    uint32_t flags;
    struct span bytes; /* the saved bytes, from the start of the range; often not all of it */
};

struct core_memory {
    struct core_load *loads; /* sorted, without overlaps */
    size_t load_count;
};

/* Returns NULL outside every segment. */
const struct core_load *core_load_at(const struct core_memory *memory, uint64_t address);
/* The saved bytes from `address` to the end of their segment; empty if none were saved. */
struct span core_bytes_at(const struct core_memory *memory, uint64_t address);

#endif
