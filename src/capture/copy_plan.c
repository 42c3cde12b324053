#include "capture/copy_plan.h"

#include "base/budget.h"
#include "target/stack_window.h"

/* A top that is further away than this is the end of a heap, on which fibers have their stacks. */
enum { USUAL_STACK = 8 << 20 };

static void add_range(struct copy_plan *plan, struct range range)
{
    *PUSH(plan->ranges, plan->count) = range;
    plan->size += range_size(range);
}

struct copy_plan copy_plan_for(const struct process *process, const struct thread *thread)
{
    struct copy_plan plan = {0};
    const struct memory *copy = &thread->capture.stack_copy;
    for (size_t i = 0; i < copy->count; i++)
        add_range(&plan, (struct range){copy->segments[i].address,
                                        copy->segments[i].address + copy->segments[i].size});
    if (!(thread->request.gives & GIVES_DEEP_STACK))
        return plan;

    const uint64_t address = thread->request.address;
    struct range window = stack_next_window(process, thread, address);
    /* One longer copy disturbs the thread less than several captures do. */
    if (window.end && thread->capture.stack_top - address <= USUAL_STACK &&
        plan.size + USUAL_STACK < LIMIT_STACK_BYTES && budget_allows(USUAL_STACK) == USUAL_STACK)
        window.end = thread->capture.stack_top;
    /* The page below may be a guard page in the middle of a mapping, so it is read apart. */
    const uint64_t page = address - address % SMALLEST_PAGE;
    if (window.start < page && page < window.end) {
        add_range(&plan, (struct range){window.start, page});
        window.start = page;
    }
    add_range(&plan, window);
    return plan;
}

struct range copy_plan_rest(struct range planned, struct range window)
{
    if (planned.start >= window.start && planned.start < window.end)
        planned.start = min_u64(window.end, planned.end);
    else if (planned.end > window.start && planned.end <= window.end)
        planned.end = window.start;
    return planned;
}
