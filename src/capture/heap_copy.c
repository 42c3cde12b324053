#include "capture/heap_copy.h"

#include "base/budget.h"

/* A plan may name pages that must come from a slow disk. No read is begun after this long. */
#define LONGEST_FILL (10 * MILLISECOND)

/* A trail may lead to this many pages that the plan lacks. Most need only a few. */
enum { SPARE_PAGES = 48, USUAL_SPARE_PAGES = 4 };
enum { LONGEST_TRAIL = 4096 };

struct heap_copy heap_copy_prepare(const struct process *process, const struct thread *thread)
{
    struct heap_copy copy = {.plan = live_thread(process, thread)->past.heap_plan};
    if (!copy.plan)
        return copy;
    copy.room = copy.plan->count + SPARE_PAGES;
    if (budget_allows(copy.room * SMALLEST_PAGE) < copy.room * SMALLEST_PAGE)
        return (struct heap_copy){0};
    copy.addresses = ALLOCATE(uint64_t, copy.room);
    copy.pages = reallocate(NULL, copy.room, SMALLEST_PAGE);
    explicit_bzero(copy.pages, (copy.plan->count + USUAL_SPARE_PAGES) * SMALLEST_PAGE);
    return copy;
}

/* Returns the bytes from `address` to the end of its page, which is read unless it has been. */
static struct span take_page(struct heap_copy *copy, struct remote *remote, uint64_t address)
{
    const uint64_t start = address - address % SMALLEST_PAGE;
    size_t index = 0;
    while (index < copy->count && copy->addresses[index] != start)
        index++;
    uint8_t *page = copy->pages + index * SMALLEST_PAGE;
    if (index == copy->count) {
        if (copy->reads == copy->room || deadline_passed(copy->deadline))
            return (struct span){0};
        copy->reads++;
        if (remote_read(remote, start, page, SMALLEST_PAGE) != SMALLEST_PAGE)
            return (struct span){0};
        copy->addresses[copy->count++] = start;
    }
    return span_from((struct span){page, SMALLEST_PAGE}, address - start);
}

static uint64_t take_word(struct heap_copy *copy, struct remote *remote, uint64_t address)
{
    return span_integer(take_page(copy, remote, address), 0, remote->process->arch->word_size);
}

static void follow_trail(struct heap_copy *copy, struct remote *remote)
{
    const struct heap_trail *trail = &copy->plan->trail;
    uint64_t record = trail->start ? take_word(copy, remote, trail->start) : 0;
    for (size_t step = 0; record && step < LONGEST_TRAIL; step++) {
        if (copy->reads == copy->room || deadline_passed(copy->deadline))
            return;
        take_page(copy, remote, record);
        take_page(copy, remote, record + trail->size);
        record = take_word(copy, remote, record + (step ? trail->link : trail->first_link));
    }
}

void heap_copy_fill(struct heap_copy *copy, struct remote *remote)
{
    if (!copy->plan)
        return;
    copy->deadline = deadline_after(LONGEST_FILL);
    for (size_t i = 0; i < copy->plan->count; i++)
        take_page(copy, remote, copy->plan->pages[i]);
    follow_trail(copy, remote);
}

void heap_copy_keep(const struct heap_copy *copy, struct thread *thread)
{
    for (size_t i = 0; i < copy->count; i++)
        memory_add(&thread->capture.heap_copy, copy->addresses[i],
                   (struct span){copy->pages + i * SMALLEST_PAGE, SMALLEST_PAGE});
}

void heap_copy_deinit(struct heap_copy *copy)
{
    free(copy->addresses);
    free(copy->pages);
}
