/* Reads many small pieces of a heap afresh, in few requests. Whatever is read is untrusted. */
#ifndef USTACK_RUNTIME_GATHER_H
#define USTACK_RUNTIME_GATHER_H

#include "model/address_space.h"

struct gathered {
    uint8_t *storage;
    struct span *pieces; /* for each range, the bytes at its start that were readable */
};

struct gathered gather(struct page_supply *supply, const struct range *ranges, size_t count);
void gathered_deinit(struct gathered *gathered);

#endif
