/* Bytes saved from a target's address space. */
#ifndef USTACK_MODEL_MEMORY_H
#define USTACK_MODEL_MEMORY_H

#include "base/bytes.h"

struct segment {
    uint64_t address;
    size_t size;
    uint8_t *data;
};

/* Sorted, and no two segments touch. */
struct memory {
    struct segment *segments;
    size_t count;
};

/* Where more bytes come from: a live process or a core. */
struct memory_source {
    /* Returns how many bytes at the start of the range could be read. */
    size_t (*read)(struct memory_source *source, uint64_t address, uint8_t *out, size_t size);
};

void memory_deinit(struct memory *memory);
/* Copies the bytes in. Where they overlap older ones, the older ones stay. */
void memory_add(struct memory *memory, uint64_t address, struct span bytes);
/* The saved bytes from `address` on; empty if there are none. */
struct span memory_at(const struct memory *memory, uint64_t address);
bool memory_read_word(const struct memory *memory, uint64_t address, size_t size, uint64_t *value);
size_t memory_size(const struct memory *memory);

#endif
