/* Reads a runtime's heap through a cache of pages, since following pointers one request at a time
 * would be slow. Whatever is read is untrusted. */
#ifndef USTACK_RUNTIME_HEAP_H
#define USTACK_RUNTIME_HEAP_H

#include "base/table.h"
#include "model/address_space.h"
#include "object/object.h"

struct heap {
    struct page_supply *supply;
    uint8_t word_size;
    /* If this is set, it supplies its own read-only pages, which a core leaves out. */
    const struct object *object;
    uint64_t bias;
    /* The fewest pages to ask for at once. More than one suits a large table. */
    size_t pages_at_once;
    /* This is set by any read that falls short, so that a caller can check once for many. */
    bool failed;
    uint8_t **pages; /* NULL for one that is not readable */
    size_t page_count;
    struct table page_by_number;
    /* Most reads are of the same page as the one before. */
    uint64_t last_number;
    const uint8_t *last_page;
};

void heap_init(struct heap *heap, struct page_supply *supply, uint8_t word_size);
/* Drops the cache, so that later reads see memory as it is then. It also frees the heap. */
void heap_forget(struct heap *heap);
/* Returns false, with `out` zeroed, unless every byte is readable. */
bool heap_read(struct heap *heap, uint64_t address, uint8_t *out, size_t size);
/* Both return 0 if the memory is not readable. */
uint64_t heap_integer(struct heap *heap, uint64_t address, size_t size);
uint64_t heap_word(struct heap *heap, uint64_t address);

#endif
