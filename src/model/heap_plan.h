/* What to copy of a runtime's heap along with a thread's stack, so that both are of one moment.
 *
 * Only a worker can tell which pages hold a thread's frames, and only the parent can capture a
 * thread. So the worker makes a plan, and the parent captures the thread again by it. A plan is
 * untrusted: any address in it may be unreadable, and its trail may run in a circle. */
#ifndef USTACK_MODEL_HEAP_PLAN_H
#define USTACK_MODEL_HEAP_PLAN_H

#include "model/memory.h"

enum { HEAP_PLAN_MOST_PAGES = 256 };

/* A linked list that the capture follows by itself, for frames that lie at new addresses each time.
 */
struct heap_trail {
    uint64_t start;      /* the word that points to the first record; 0 if there is no trail */
    uint16_t first_link; /* where the first record points to the second */
    uint16_t link;       /* the same in the later records */
    uint16_t size;       /* how much of each record is needed */
};

/* A signal that the runtime catches, and expects to get for no reason. A trap may use it. */
struct tolerated_signal {
    uint8_t number; /* 0 if there is none */
    /* A 32-bit word that is not 0 while the runtime itself has sent the thread that signal. The
     * kernel merges it with ours, which must then be delivered in its place. */
    uint64_t in_flight;
};

struct heap_plan {
    struct heap_trail trail;
    struct tolerated_signal signal;
    uint64_t pages[HEAP_PLAN_MOST_PAGES]; /* their addresses */
    size_t count;
};

/* Whether a worker may answer with a plan for a thread. */
enum heap_offer {
    OFFER_NONE,
    OFFER_IF_NEEDED,
    /* A profile that captured only its unsteady samples again would favour the steady ones. */
    OFFER_UNLESS_STILL,
};

/* Adds the page that holds `address`. Returns false if there is no room for it. */
static inline bool heap_plan_add(struct heap_plan *plan, uint64_t address)
{
    const uint64_t page = address - address % SMALLEST_PAGE;
    for (size_t i = plan->count; i-- > 0;)
        if (plan->pages[i] == page)
            return true;
    if (plan->count == HEAP_PLAN_MOST_PAGES)
        return false;
    plan->pages[plan->count++] = page;
    return true;
}

#endif
