/* Reads memory afresh, past any cache: many small pieces in few requests, or one large piece.
 *
 * Whatever is read is untrusted. An unreadable piece comes back short, and that is no error. */
#ifndef USTACK_RUNTIME_KIT_GATHER_H
#define USTACK_RUNTIME_KIT_GATHER_H

#include "model/address_space.h"

struct gathered {
    uint8_t *storage;
    struct span *pieces; /* for each range, the bytes at its start that were readable */
};

/* The caller frees the result. Ranges in rising order take the fewest system calls. */
struct gathered gather(struct page_supply *supply, const struct range *ranges, size_t count);
void gathered_deinit(struct gathered *gathered);
/* Appends the readable start of the range, and tells whether that was all of it. */
bool gather_range(struct page_supply *supply, struct range range, struct buffer *out);

#endif
