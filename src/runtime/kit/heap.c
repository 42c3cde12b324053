#include "runtime/kit/heap.h"

#include "model/limits.h"
#include "runtime/kit/gather.h"

/* A full cache is dropped, which bounds the worker's memory however much it reads. */
enum { MOST_CACHED_PAGES = (16 << 20) / SMALLEST_PAGE };
enum { MOST_PAGES_AHEAD = 16, MOST_PAGES_PREFETCHED = 64 };

void heap_init(struct heap *heap, struct page_supply *supply, uint8_t word_size)
{
    *heap = (struct heap){.supply = supply, .word_size = word_size, .budget = HEAP_BUDGET};
}

void heap_forget(struct heap *heap)
{
    for (size_t i = 0; i < heap->page_count; i++)
        free(heap->pages[i]);
    free(heap->pages);
    heap->pages = NULL;
    heap->page_count = 0;
    heap->last_number = 0;
    heap->last_page = NULL;
    table_deinit(&heap->page_by_number);
}

void heap_restart(struct heap *heap)
{
    heap_forget(heap);
    heap->failed = false;
}

static bool is_cached(const struct heap *heap, uint64_t number)
{
    return table_find(&heap->page_by_number, number) != NOT_FOUND;
}

static void remember(struct heap *heap, uint64_t number, struct span bytes)
{
    if (is_cached(heap, number))
        return;
    table_add(&heap->page_by_number, number, heap->page_count);
    *PUSH(heap->pages, heap->page_count) =
        bytes.size ? memcpy(reallocate(NULL, bytes.size, 1), bytes.data, bytes.size) : NULL;
}

/* A reader that has used the pages just before this one is likely to go on for as many again. */
static size_t pages_to_fetch(const struct heap *heap, uint64_t number)
{
    size_t before = 0;
    while (before < MOST_PAGES_AHEAD && is_cached(heap, number - before - 1))
        before++;
    return before ? before : 1;
}

static size_t read_constants(const struct heap *heap, uint64_t address, uint8_t *page)
{
    const struct span bytes =
        heap->object ? object_constants(heap->object, address - heap->bias) : (struct span){0};
    if (!bytes.size)
        return 0;
    memset(page, 0, SMALLEST_PAGE);
    memcpy(page, bytes.data, min_size(bytes.size, SMALLEST_PAGE));
    return SMALLEST_PAGE;
}

static void fetch(struct heap *heap, uint64_t number, size_t count)
{
    if (heap->page_count >= MOST_CACHED_PAGES)
        heap_forget(heap);
    const size_t size = count * SMALLEST_PAGE;
    AUTO_FREE uint8_t *bytes = reallocate(NULL, size, 1);
    struct span got = {bytes,
                       heap->supply->read(heap->supply, number * SMALLEST_PAGE, bytes, size)};
    if (!got.size)
        got.size = read_constants(heap, number * SMALLEST_PAGE, bytes);
    for (size_t i = 0; i == 0 || i < got.size / SMALLEST_PAGE; i++)
        remember(heap, number + i, span_part(got, i * SMALLEST_PAGE, SMALLEST_PAGE));
}

void heap_prefetch(struct heap *heap, uint64_t address, uint64_t size)
{
    const uint64_t count = (address % SMALLEST_PAGE + size + SMALLEST_PAGE - 1) / SMALLEST_PAGE;
    if (address >= SMALLEST_PAGE && count)
        fetch(heap, address / SMALLEST_PAGE, (size_t)min_u64(count, MOST_PAGES_PREFETCHED));
}

void heap_fetch_together(struct heap *heap, const struct heap_plan *plan)
{
    AUTO_FREE struct range *ranges = ALLOCATE(struct range, plan->count);
    for (size_t i = 0; i < plan->count; i++)
        ranges[i] = (struct range){plan->pages[i], plan->pages[i] + SMALLEST_PAGE};
    struct gathered pages = gather(heap->supply, ranges, plan->count);
    heap_forget(heap);
    for (size_t i = 0; i < plan->count; i++)
        if (pages.pieces[i].size == SMALLEST_PAGE)
            remember(heap, plan->pages[i] / SMALLEST_PAGE, pages.pieces[i]);
    gathered_deinit(&pages);
}

/* Returns NULL for a page that is not readable, as page 0 never is. */
static const uint8_t *page_at(struct heap *heap, uint64_t number)
{
    if (number == heap->last_number)
        return heap->last_page;
    if (!number)
        return NULL;
    size_t index;
    while ((index = table_find(&heap->page_by_number, number)) == NOT_FOUND)
        fetch(heap, number, pages_to_fetch(heap, number));
    heap->last_number = number;
    return heap->last_page = heap->pages[index];
}

static bool read_at_moment(struct heap *heap, uint64_t address, uint8_t *out, size_t size)
{
    struct span bytes = memory_at(&heap->moment->stack_copy, address);
    if (bytes.size < size)
        bytes = memory_at(&heap->moment->heap_copy, address);
    if (bytes.size < size) {
        heap->left_moment = true;
        return false;
    }
    memcpy(out, bytes.data, size);
    return true;
}

bool heap_read(struct heap *heap, uint64_t address, uint8_t *out, size_t size)
{
    if (size && heap->plan && heap_plan_add(heap->plan, address))
        heap_plan_add(heap->plan, address + size - 1);
    if (size && heap->moment && read_at_moment(heap, address, out, size))
        return true;
    for (size_t done = 0; done < size;) {
        const uint64_t at = address + done;
        const size_t length = min_size(SMALLEST_PAGE - at % SMALLEST_PAGE, size - done);
        const uint8_t *page = page_at(heap, at / SMALLEST_PAGE);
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
    const uint8_t *page =
        size && !heap->moment && !heap->plan ? page_at(heap, address / SMALLEST_PAGE) : NULL;
    if (page && address % SMALLEST_PAGE + size <= SMALLEST_PAGE)
        return load_integer(page + address % SMALLEST_PAGE, size);
    heap_read(heap, address, bytes, size);
    return load_integer(bytes, size);
}

uint64_t heap_word(struct heap *heap, uint64_t address)
{
    return heap_integer(heap, address, heap->word_size);
}

uint64_t heap_member(struct heap *heap, uint64_t structure, struct heap_field field)
{
    return heap_integer(heap, structure + field.offset, field.size);
}

bool heap_require(struct heap *heap, bool holds)
{
    heap->failed |= !holds;
    return !heap->failed;
}

bool heap_spend(struct heap *heap, uint64_t bytes)
{
    heap->budget -= (int64_t)min_u64(bytes, HEAP_BUDGET);
    heap->exceeds_limits |= heap->budget < 0;
    return heap_require(heap, heap->budget >= 0);
}

void add_utf8(struct buffer *text, uint32_t code)
{
    enum { REPLACEMENT = 0xfffd, LAST_CHARACTER = 0x10ffff };
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (!code || code > LAST_CHARACTER)
        code = REPLACEMENT;
    unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    buffer_add_integer(text, leads[more] | code >> (6 * more), 1);
    while (more--)
        buffer_add_integer(text, 0x80 | (code >> (6 * more) & 0x3f), 1);
}
