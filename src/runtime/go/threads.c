#include "runtime/go/goroutine.h"

#include "runtime/go/unwind.h"

/* The runtime's record fits the captured frames only if the thread sleeps in them throughout. */
static void walk_again(struct go_census *census, uint64_t address, uint64_t machine,
                       const struct known_thread *known)
{
    struct rest rest;
    if (!rest_begin(&rest, census->inspection, known, NULL) ||
        !sure_same_stack(census->inspection, known->thread))
        return;
    struct go_thread_state state = {
        go_field(census, address, G_SP),
        go_field(census, go_field(census, machine, M_SYSTEM_GOROUTINE), G_SP)};
    census->image.binary->thread = &state;
    rest_walk_again(&rest);
    census->image.binary->thread = NULL;
}

void go_join_thread(struct go_census *census, uint64_t address, struct goroutine *goroutine)
{
    const struct inspection *inspection = census->inspection;
    const uint64_t machine = goroutine->fields[G_THREAD];
    const struct known_thread *known =
        machine ? roster_find(&inspection->roster, BY_TID, go_field(census, machine, M_TID)) : NULL;
    if (!known)
        return;
    const struct thread *thread = known->thread;
    goroutine->tid = thread->tid;
    if (thread->stack.count && !stack_is_perfect(&thread->stack) && !thread->stack.place_count)
        walk_again(census, address, machine, known);
    if (goroutine->fields[G_STATUS] != GO_RUNNING)
        return;
    /* The thread was captured earlier, when this stack may have been another goroutine's. */
    goroutine_copy_frames(goroutine, &thread->stack);
    goroutine->unconfirmed = !sure_since_capture(inspection->supply, thread);
}
