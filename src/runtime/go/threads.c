#include "runtime/go/threads.h"

#include "runtime/go/unwind.h"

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

/* The runtime's record is true of the thread's stack copy only if the thread has not run since. */
static void walk_again(struct go_census *census, uint64_t address, uint64_t machine,
                       struct thread *thread)
{
    const struct inspection *inspection = census->inspection;
    struct go_thread_state state = {
        field_of(census, address, G_SP),
        field_of(census, field_of(census, machine, M_SYSTEM_GOROUTINE), G_SP)};
    if (!inspection->supply->is_still(inspection->supply, thread))
        return;
    struct walk_request request = {
        .process = inspection->process, .thread = thread, .supply = inspection->supply};
    census->image.binary->thread = &state;
    struct stack again = unwind_thread(inspection->unwinder, &request);
    census->image.binary->thread = NULL;
    if (stack_is_better(&again, &thread->stack))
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
