/* A set of the pages of a core file, which several threads may change at once. Ranges are in bytes
 * from the first segment's start, and hold whole pages. */
#ifndef USTACK_CORE_WRITE_PAGE_SET_H
#define USTACK_CORE_WRITE_PAGE_SET_H

#include <stdatomic.h>

#include "model/memory.h"

struct page_set {
    atomic_uint *words;
    size_t word_count;
    uint64_t page;
};

void page_set_deinit(struct page_set *set);
/* Makes room for the pages below `size`. No other thread may use the set meanwhile. */
void page_set_grow(struct page_set *set, uint64_t size);
void page_set_put(struct page_set *set, struct range range, bool member);
/* Like page_set_put(), for only those pages whose membership of `other` is `in_other`. */
void page_set_put_where(struct page_set *set, struct range range, bool member,
                        const struct page_set *other, bool in_other);
/* Returns the first run in `within` of members or, without `member`, of other pages. If there is
 * none, the result is empty and lies at the end. */
struct range page_set_find(const struct page_set *set, struct range within, bool member);
bool page_set_has(const struct page_set *set, uint64_t offset);

#endif
