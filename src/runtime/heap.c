#include "runtime/heap.h"

#include "model/limits.h"

/* A full cache is dropped, which bounds the worker's memory however much it reads. */
enum { MOST_CACHED_PAGES = (16 << 20) / SMALLEST_PAGE };

void heap_init(struct heap *heap, struct page_supply *supply, uint8_t word_size)
{
    *heap = (struct heap){.supply = supply, .word_size = word_size, .pages_at_once = 1};
}

void heap_forget(struct heap *heap)
{
    for (size_t i = 0; i < heap->page_count; i++)
        free(heap->pages[i]);
    free(heap->pages);
    heap->pages = NULL;
    heap->page_count = 0;
    table_deinit(&heap->page_by_number);
}

static void remember(struct heap *heap, uint64_t number, struct span bytes)
{
    if (table_find(&heap->page_by_number, number) != NOT_FOUND)
        return;
    table_add(&heap->page_by_number, number, heap->page_count);
    *PUSH(heap->pages, heap->page_count) =
        bytes.size ? memcpy(reallocate(NULL, bytes.size, 1), bytes.data, bytes.size) : NULL;
}

static const uint8_t *page_at(struct heap *heap, uint64_t number)
{
    if (table_find(&heap->page_by_number, number) == NOT_FOUND) {
        if (heap->page_count >= MOST_CACHED_PAGES)
            heap_forget(heap);
        const size_t size = min_size(heap->pages_at_once * SMALLEST_PAGE, LIMIT_PAGE_REQUEST_SIZE);
        AUTO_FREE uint8_t *bytes = reallocate(NULL, size, 1);
        const struct span got = {
            bytes, heap->supply->read(heap->supply, number * SMALLEST_PAGE, bytes, size)};
        for (size_t i = 0; i == 0 || i < got.size / SMALLEST_PAGE; i++)
            remember(heap, number + i, span_part(got, i * SMALLEST_PAGE, SMALLEST_PAGE));
    }
    return heap->pages[table_find(&heap->page_by_number, number)];
}

bool heap_read(struct heap *heap, uint64_t address, uint8_t *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        const uint64_t at = address + done;
        const size_t length = min_size(SMALLEST_PAGE - at % SMALLEST_PAGE, size - done);
        const uint8_t *page = at < SMALLEST_PAGE ? NULL : page_at(heap, at / SMALLEST_PAGE);
        if (!page) {
            memset(out, 0, size);
            heap->failed = true;
            return false;
        }
        memcpy(out + done, page + at % SMALLEST_PAGE, length);
        done += length;
    }
    return true;
}

uint64_t heap_integer(struct heap *heap, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    size = min_size(size, sizeof bytes);
    heap_read(heap, address, bytes, size);
    return load_integer(bytes, size);
}

uint64_t heap_word(struct heap *heap, uint64_t address)
{
    return heap_integer(heap, address, heap->word_size);
}
