/* Reads a runtime's heap through a cache of pages, since following pointers one request at a time
 * would be slow.
 *
 * Whatever is read is untrusted, and may be changing. No read stops its caller: one that fails
 * gives zeros and sets `failed`, so that a reader can follow many pointers and check once. The
 * cache never expires by itself, and its pages are of different moments. */
#ifndef USTACK_RUNTIME_KIT_HEAP_H
#define USTACK_RUNTIME_KIT_HEAP_H

#include "base/table.h"
#include "model/snapshot.h"
#include "object/object.h"

/* These bounds hold for every runtime. docs/runtimes.md lists them. */
enum {
    HEAP_MOST_FRAMES = 1 << 16, /* kept of one thread or task */
    HEAP_LONGEST_NAME = 4096,
    HEAP_BUDGET = 256 << 20,
};

struct heap {
    struct page_supply *supply;
    uint8_t word_size;
    /* If this is set, it supplies its own read-only pages, which a core leaves out. */
    struct object *object;
    uint64_t bias;
    /* Some read fell short, or what was read made no sense. The reader may clear this. */
    bool failed;
    /* The bytes of names, tables and frames that may yet be kept. It bounds every walk. */
    int64_t budget;
    bool exceeds_limits;
    /* While this is set, reads come from that capture's copies of the stack and the heap. One that
     * they cannot serve gets later memory, and sets `left_moment`. */
    const struct thread_capture *moment;
    bool left_moment;
    /* While this is set, it gets every page that is read. */
    struct heap_plan *plan;
    uint8_t **pages; /* NULL for one that is not readable */
    size_t page_count;
    struct table page_by_number;
    /* Most reads are of the same page as the one before. */
    uint64_t last_number;
    const uint8_t *last_page;
};

/* Where a member lies in its structure. The size is 0 if this version lacks the member. */
struct heap_field {
    uint64_t offset;
    uint8_t size;
};

void heap_init(struct heap *heap, struct page_supply *supply, uint8_t word_size);
/* Drops the cache, so that later reads see memory as it is then. It also frees the heap. */
void heap_forget(struct heap *heap);
/* Drops the cache and clears `failed`. */
void heap_restart(struct heap *heap);
/* Brings up to 256 KiB into the cache with one request, for a reader that will need much of it. It
 * stops at an unreadable page, and never fails. */
void heap_prefetch(struct heap *heap, uint64_t address, uint64_t size);
/* Replaces the cache by the plan's pages, read in as few requests as can be. It never fails. */
void heap_fetch_together(struct heap *heap, const struct heap_plan *plan);
/* Returns false, with `out` zeroed, unless every byte is readable. */
bool heap_read(struct heap *heap, uint64_t address, uint8_t *out, size_t size);
uint64_t heap_integer(struct heap *heap, uint64_t address, size_t size);
uint64_t heap_word(struct heap *heap, uint64_t address);
uint64_t heap_member(struct heap *heap, uint64_t structure, struct heap_field field);
/* Sets `failed` unless `holds`, and tells whether the reading is still good. */
bool heap_require(struct heap *heap, bool holds);
/* Takes `bytes` from the budget, and requires that it lasts. */
bool heap_spend(struct heap *heap, uint64_t bytes);

/* Appends a character as UTF-8. A zero, or a number beyond Unicode, becomes U+FFFD. */
void add_utf8(struct buffer *text, uint32_t code);

#endif
