#include "runtime/go/goroutine.h"

#include "runtime/go/unwind.h"

/* The runtime's record fits the captured frames only if the thread has slept in them ever since. */
static void walk_again(struct go_census *census, uint64_t address, uint64_t machine,
                       const struct known_thread *known, bool is_parked)
{
    struct rest rest;
    if (!rest_begin(&rest, census->inspection, known, NULL) ||
        !sure_since_capture(census->inspection->supply, known->thread))
        return;
    struct go_thread_state state = {
        go_field(census, address, G_SP),
        go_field(census, go_field(census, machine, M_SYSTEM_GOROUTINE), G_SP),
        is_parked ? go_field(census, address, G_PC) : 0};
    census->image.binary->thread = &state;
    rest_walk_again(&rest);
    census->image.binary->thread = NULL;
}

/* Such a goroutine keeps its thread while it waits, since the frames of C are on that thread. */
static bool is_parked_in_call_from_c(struct go_census *census, const struct goroutine *goroutine)
{
    if (goroutine->fields[G_THREAD] || !goroutine->fields[G_LOCKED_THREAD])
        return false;
    for (size_t i = 0; i < goroutine->stack.count; i++) {
        const struct frame *frame = &goroutine->stack.frames[i];
        if (go_locate(census, frame->pc, frame->exact).site.kind == GO_SWITCHES_FROM_C)
            return true;
    }
    return false;
}

static bool copy_has_same(const struct go_census *census, const struct memory *copy,
                          uint64_t address, const struct goroutine *goroutine, enum go_field which)
{
    const struct heap_field field = census->layout.fields[which];
    uint64_t value;
    return memory_read_word(copy, address + field.offset, field.size, &value) &&
           value == goroutine->fields[which];
}

/* Only one goroutine ever runs runtime.main, so frames that begin there are that one's. */
static bool has_frames_of_main(struct go_census *census, const struct goroutine *goroutine)
{
    const struct stack *stack = &goroutine->stack;
    if (stack->count < 2)
        return false;
    const struct frame *first = &stack->frames[stack->count - 2];
    const struct go_location location = go_locate(census, first->pc, first->exact);
    return location.binary && text_equal(location.site.function.name, "runtime.main") &&
           location.site.function.start + location.bias == goroutine->fields[G_START_PC];
}

/* The thread was captured earlier, when this stack may have been another goroutine's. */
static bool owned_stack_at_capture(struct go_census *census, uint64_t address,
                                   const struct goroutine *goroutine, const struct thread *thread)
{
    static const enum go_field proof[] = {G_ID, G_STACK_LOW, G_STACK_HIGH};
    bool is_in_copy = true;
    for (size_t i = 0; i < COUNT_OF(proof); i++)
        is_in_copy &=
            copy_has_same(census, &thread->capture.stack_copy, address, goroutine, proof[i]) ||
            copy_has_same(census, &thread->capture.heap_copy, address, goroutine, proof[i]);
    return (is_in_copy && goroutine->stack.count) || has_frames_of_main(census, goroutine) ||
           sure_since_capture(census->inspection->supply, thread);
}

void go_join_thread(struct go_census *census, uint64_t address, struct goroutine *goroutine)
{
    const struct inspection *inspection = census->inspection;
    const bool is_parked = is_parked_in_call_from_c(census, goroutine);
    const uint64_t machine = goroutine->fields[is_parked ? G_LOCKED_THREAD : G_THREAD];
    const struct known_thread *known =
        machine ? roster_find(&inspection->roster, BY_TID, go_field(census, machine, M_TID)) : NULL;
    if (!known)
        return;
    const struct thread *thread = known->thread;
    goroutine->tid = thread->tid;
    for (size_t i = 0; thread->stack.end == END_OTHER_STACK && i < census->crossing_count; i++)
        if (census->crossings[i].thread == thread)
            census->crossings[i].machine = machine;
    if (thread->stack.count && (is_parked || !stack_is_perfect(&thread->stack)) &&
        !thread->stack.place_count)
        walk_again(census, address, machine, known, is_parked);
    if (goroutine->fields[G_STATUS] != GO_RUNNING)
        return;
    goroutine_copy_frames(goroutine, &thread->stack);
    goroutine->unconfirmed = !owned_stack_at_capture(census, address, goroutine, thread);
}
