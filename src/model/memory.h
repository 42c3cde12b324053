/* Bytes saved from a target's address space, by address. A zeroed `struct memory` is empty. It
 * owns its bytes, and counts them in base/budget.h, but enforces no limit: ask budget_allows()
 * before adding much. */
#ifndef USTACK_MODEL_MEMORY_H
#define USTACK_MODEL_MEMORY_H

#include "base/bytes.h"

enum {
    SMALLEST_PAGE = 4096,
    RED_ZONE = 128, /* the bytes below sp that a function may use without moving sp */
};

/* The kernel gives this name to the main thread's stack, and we give it to the others too. */
#define STACK_MAPPING_NAME "[stack]"

/* `end` is the first address past the range. */
struct range {
    uint64_t start, end;
};

static inline size_t range_size(struct range range)
{
    return (size_t)(range.end - range.start);
}

struct segment {
    uint64_t address;
    size_t size;
    uint8_t *data;
};

/* The segments are sorted, and no two of them touch. */
struct memory {
    struct segment *segments;
    size_t count;
};

void memory_deinit(struct memory *memory);
/* Copies the bytes in. Where they overlap older ones, the older ones stay. Bytes that would wrap
 * around the address space are dropped. Segments that they touch are copied into one. */
void memory_add(struct memory *memory, uint64_t address, struct span bytes);
/* Adds a copy of each segment of `more`. */
void memory_merge(struct memory *memory, const struct memory *more);
/* Returns the saved bytes from `address` to the next gap, or none. They are valid until the next
 * addition. */
struct span memory_at(const struct memory *memory, uint64_t address);
/* Returns false, and leaves `*value` alone, unless all `size` bytes were saved. */
bool memory_read_word(const struct memory *memory, uint64_t address, size_t size, uint64_t *value);
size_t memory_size(const struct memory *memory);

#endif
