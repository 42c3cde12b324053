#include "runtime/go/threads.h"

#include "runtime/gather.h"
#include "runtime/go/unwind.h"

enum { STACK_EXTENSION = 64 << 10, LARGEST_COMPARISON = 1 << 20 };

/* Supplies memory as it is now, for a thread whose sleep its user checks before and after. */
struct present_memory {
    struct page_supply supply;
    struct page_supply *source;
};

static size_t read_present(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size)
{
    struct page_supply *source = CONTAINER_OF(supply, struct present_memory, supply)->source;
    return source->read(source, address, out, size);
}

static bool extend_from_present(struct page_supply *supply, struct thread *thread, uint64_t address)
{
    AUTO_FREE uint8_t *bytes = reallocate(NULL, STACK_EXTENSION, 1);
    const uint64_t start = address - address % SMALLEST_PAGE;
    memory_add(&thread->stack_copy, start,
               (struct span){bytes, read_present(supply, start, bytes, STACK_EXTENSION)});
    return memory_at(&thread->stack_copy, address).size;
}

static bool assume_still(struct page_supply *supply, const struct thread *thread)
{
    (void)supply, (void)thread;
    return true;
}

/* Tells whether the frames on the stack that the thread was captured on are still there. */
static bool has_same_frames(struct page_supply *supply, const struct thread *thread)
{
    const struct stack *stack = &thread->stack;
    const struct span then = memory_at(&thread->stack_copy, stack->frames->sp);
    struct range range = {stack->frames->sp, stack->frames->sp};
    for (size_t i = 1; i < stack->count &&
                       stack->frames[i].sp - range.start <= min_size(then.size, LARGEST_COMPARISON);
         i++)
        range.end = stack->frames[i].sp;
    struct gathered now = gather(supply, &range, 1);
    const bool same = now.pieces->size && now.pieces->size == range_size(range) &&
                      memcmp(now.pieces->data, then.data, now.pieces->size) == 0;
    gathered_deinit(&now);
    return same;
}

static struct thread *find_thread(struct go_census *census, uint64_t inner_tid)
{
    struct process *process = census->inspection->process;
    for (size_t i = census->thread_index.count; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        table_add(&census->thread_index,
                  (uint32_t)(thread->inner_tid ? thread->inner_tid : thread->tid), i);
    }
    const size_t index = table_find(&census->thread_index, inner_tid);
    return index == NOT_FOUND ? NULL : &process->threads[index];
}

static uint64_t field_of(struct go_census *census, uint64_t address, enum go_field field)
{
    return go_read_field(&census->image, &census->layout, address, field);
}

static struct stack walk_with_state(struct go_census *census, uint64_t address, uint64_t machine,
                                    struct thread *thread)
{
    const struct inspection *inspection = census->inspection;
    heap_forget(&census->image.heap);
    struct go_thread_state state = {
        field_of(census, address, G_SP),
        field_of(census, field_of(census, machine, M_SYSTEM_GOROUTINE), G_SP)};
    struct present_memory present = {
        {.extend_stack = extend_from_present, .read = read_present, .is_still = assume_still},
        inspection->supply};
    struct walk_request request = {
        .process = inspection->process, .thread = thread, .supply = &present.supply};
    census->image.binary->thread = &state;
    const struct stack stack = unwind_thread(inspection->unwinder, &request);
    census->image.binary->thread = NULL;
    return stack;
}

/* The runtime's record fits the captured frames only if the thread sleeps in them throughout. */
static void walk_again(struct go_census *census, uint64_t address, uint64_t machine,
                       struct thread *thread)
{
    struct page_supply *supply = census->inspection->supply;
    const uint64_t sleep = supply->sleep_number(supply, thread);
    if (!sleep || !has_same_frames(supply, thread))
        return;
    struct stack again = walk_with_state(census, address, machine, thread);
    if (supply->sleep_number(supply, thread) == sleep && stack_is_better(&again, &thread->stack))
        SWAP(again, thread->stack);
    stack_deinit(&again);
}

void go_join_thread(struct go_census *census, uint64_t address, struct goroutine *goroutine)
{
    struct page_supply *supply = census->inspection->supply;
    const uint64_t machine = goroutine->fields[G_THREAD];
    struct thread *thread = machine ? find_thread(census, field_of(census, machine, M_TID)) : NULL;
    if (!thread)
        return;
    goroutine->tid = thread->tid;
    if (thread->stack.count && !stack_is_perfect(&thread->stack) && !thread->stack.place_count)
        walk_again(census, address, machine, thread);
    if (goroutine->fields[G_STATUS] != GO_RUNNING)
        return;
    /* The thread was captured earlier, when this stack may have been another goroutine's. */
    goroutine_copy_frames(goroutine, &thread->stack);
    goroutine->unconfirmed = !supply->is_still(supply, thread);
}
