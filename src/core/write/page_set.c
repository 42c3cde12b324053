#include "core/write/page_set.h"

#include <limits.h>

enum { WORD_BITS = sizeof(unsigned) * CHAR_BIT };

void page_set_deinit(struct page_set *set)
{
    free(set->words);
}

void page_set_grow(struct page_set *set, uint64_t size)
{
    const size_t count = (size_t)(size / set->page / WORD_BITS) + 1;
    if (count <= set->word_count)
        return;
    set->words = reallocate(set->words, count, sizeof *set->words);
    while (set->word_count < count)
        atomic_init(&set->words[set->word_count++], 0);
}

static unsigned word_of(const struct page_set *set, uint64_t index, bool member)
{
    const unsigned word = set->words[index / WORD_BITS];
    return member ? word : ~word;
}

void page_set_put_where(struct page_set *set, struct range range, bool member,
                        const struct page_set *other, bool in_other)
{
    const uint64_t end = range.end / set->page;
    for (uint64_t index = range.start / set->page, count; index < end; index += count) {
        count = min_u64(WORD_BITS - index % WORD_BITS, end - index);
        const unsigned mask = (UINT_MAX >> (WORD_BITS - count) << index % WORD_BITS) &
                              (other ? word_of(other, index, in_other) : UINT_MAX);
        if (!(mask & word_of(set, index, !member)))
            continue;
        if (member)
            atomic_fetch_or(&set->words[index / WORD_BITS], mask);
        else
            atomic_fetch_and(&set->words[index / WORD_BITS], ~mask);
    }
}

void page_set_put(struct page_set *set, struct range range, bool member)
{
    page_set_put_where(set, range, member, NULL, false);
}

static uint64_t find_first(const struct page_set *set, struct range within, bool member)
{
    const uint64_t end = within.end / set->page;
    for (uint64_t index = within.start / set->page; index < end;
         index += WORD_BITS - index % WORD_BITS) {
        const unsigned rest = word_of(set, index, member) >> index % WORD_BITS;
        if (rest)
            return min_u64(index + (unsigned)__builtin_ctz(rest), end) * set->page;
    }
    return within.end;
}

struct range page_set_find(const struct page_set *set, struct range within, bool member)
{
    const uint64_t start = find_first(set, within, member);
    return (struct range){start, find_first(set, (struct range){start, within.end}, !member)};
}

bool page_set_has(const struct page_set *set, uint64_t offset)
{
    const uint64_t index = offset / set->page;
    return word_of(set, index, true) >> index % WORD_BITS & 1;
}
