/* A call between Go and C, a signal, or work on the system stack spreads a thread's frames over two
 * stacks, and a capture copies only the one that sp is in. A thread that has moved since is
 * captured again, with the other one. */
#include "runtime/go/goroutine.h"

#include <signal.h>

#include "unwind/walk.h"

/* These are the pages that are planned for each part, and that a plan keeps of the last copy. */
enum { NEAR_PAGES = 2, GOROUTINE_PAGES = 8, C_PAGES = 12, MORE_PAGES = 64, KEPT_PAGES = 160 };

/* Returns GO_PLAIN unless the walk has ended for want of the other stack, in this runtime's code.
 */
static enum go_site_kind open_crossing(struct go_census *census, const struct stack *stack)
{
    if (stack->end != END_OTHER_STACK || !stack->count || stack->place_count)
        return GO_PLAIN;
    const struct frame *last = &stack->frames[stack->count - 1];
    const struct go_location location = go_locate(census, last->pc, last->exact);
    if (location.binary != census->image.binary)
        return GO_PLAIN;
    return last->exact ? GO_SWITCHES : location.site.kind;
}

/* The walk is given no supply, so that it can read nothing of another moment. */
static void walk_with_copy(const struct inspection *inspection, struct thread *thread)
{
    memory_merge(&thread->capture.stack_copy, &thread->capture.heap_copy);
    struct walk_request request = {.process = inspection->process, .thread = thread};
    struct stack again = unwind_thread(inspection->unwinder, &request);
    if (again.end == END_MEMORY_MISSING)
        again.end = END_OTHER_STACK;
    if (again.count >= thread->stack.count)
        SWAP(again, thread->stack);
    stack_deinit(&again);
}

void go_cross_stacks(struct go_census *census)
{
    const struct process *process = census->inspection->process;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        if (!open_crossing(census, &thread->stack))
            continue;
        *PUSH(census->crossings, census->crossing_count) = (struct go_crossing){.thread = thread};
        if (thread->capture.heap_copy.count)
            walk_with_copy(census->inspection, thread);
        inspection_beat(census->inspection);
    }
}

static void plan_pages(struct heap_plan *plan, uint64_t start, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        heap_plan_add(plan, start + i * SMALLEST_PAGE);
}

static void plan_goroutine(struct go_census *census, struct heap_plan *plan, uint64_t goroutine)
{
    if (!goroutine || go_field(census, goroutine, G_SELF) != goroutine)
        return;
    const uint64_t high = go_field(census, goroutine, G_STACK_HIGH),
                   size = min_u64(high - go_field(census, goroutine, G_STACK_LOW),
                                  GOROUTINE_PAGES * SMALLEST_PAGE);
    heap_plan_add(plan, goroutine);
    plan_pages(plan, high - size, align_up(size, SMALLEST_PAGE) / SMALLEST_PAGE);
}

/* The thread may be running another goroutine by then. The trail leads from the thread's record to
 * that one, and on to where it has left its stack. What it finds past that does no harm. */
static void plan_trail(struct go_census *census, struct heap_plan *plan, uint64_t machine)
{
    const struct heap_field *fields = census->layout.fields;
    plan->trail = (struct heap_trail){.start = machine + fields[M_GOROUTINE].offset,
                                      .first_link = (uint16_t)fields[G_SP].offset,
                                      .size = SMALLEST_PAGE};
    plan_goroutine(census, plan, go_field(census, machine, M_GOROUTINE));
}

/* Go preempts goroutines with SIGURG, which it chose because a stray one does no harm. It sends a
 * thread no second one before the first has arrived, so losing one would end that for good. */
static struct tolerated_signal preemption_signal(const struct go_census *census, uint64_t machine)
{
    const struct heap_field pending = census->layout.fields[M_SIGNAL_PENDING];
    return machine && pending.size == sizeof(uint32_t)
               ? (struct tolerated_signal){SIGURG, machine + pending.offset}
               : (struct tolerated_signal){0};
}

static struct heap_plan *make_plan(struct go_census *census, const struct go_crossing *crossing)
{
    const struct stack *stack = &crossing->thread->stack;
    const struct memory *copy = &crossing->thread->capture.heap_copy;
    const enum go_site_kind kind = open_crossing(census, stack);
    struct heap_plan *plan = ALLOCATE(struct heap_plan, 1);
    /* The next capture may find the thread on the other side, and must then bring this one. */
    plan_pages(plan, stack->frames[stack->count - 1].sp - SMALLEST_PAGE, 1 + NEAR_PAGES);
    plan_pages(plan, stack->end_address,
               kind == GO_SWITCHES_TO_C ? NEAR_PAGES
               : kind == GO_PLAIN       ? MORE_PAGES
                                        : C_PAGES);
    /* The first word that a step back from C misses is the goroutine's second. */
    if (kind == GO_SWITCHES_TO_C)
        plan_goroutine(census, plan, stack->end_address - census->image.binary->word_size);
    if (crossing->machine)
        plan_trail(census, plan, crossing->machine);
    plan->signal = preemption_signal(census, crossing->machine);
    for (size_t i = 0; i < copy->count && plan->count < KEPT_PAGES; i++)
        plan_pages(plan, copy->segments[i].address, copy->segments[i].size / SMALLEST_PAGE);
    return plan;
}

void go_plan_crossings(struct go_census *census)
{
    for (size_t i = 0; i < census->crossing_count; i++) {
        struct thread *thread = census->crossings[i].thread;
        if (thread->stack.end == END_OTHER_STACK && thread->heap_offer && !thread->heap_plan)
            thread->heap_plan = make_plan(census, &census->crossings[i]);
    }
}
