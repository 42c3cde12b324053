/* Runs a job's items on all cores, and outlives the ones that get stuck in the kernel.
 *
 * Any call on a sick target may never return. A job brackets each such call with
 * pool_call_begin() and pool_call_end(), holding no lock and giving the kernel only memory of the
 * thread's own. A thread that stays inside for a second is abandoned: it never returns from
 * pool_call_end(), so what it stored before is safe to use. */
#ifndef USTACK_BASE_POOL_H
#define USTACK_BASE_POOL_H

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/clock.h"

struct pool_job {
    void (*run)(struct pool_job *job, size_t index);
    size_t most_threads; /* 0 for one per CPU */
};

size_t cpu_count(void);

/* False if the deadline or pool_cancel() cut it short. */
bool pool_run(struct pool_job *job, size_t count, struct deadline deadline);
/* Ends the running job at its next call. Safe in a signal handler. */
void pool_cancel(void);
/* Whether a thread was ever left behind or cut short, so that its memory is lost. */
bool pool_lost_threads(void);

/* For jobs; elsewhere the first three do nothing. */
void pool_call_begin(void);
void pool_call_end(void);
/* If this item gets stuck from now on, `*stuck` is set and the item is run again. Returns the flag
 * that was in force. */
atomic_bool *pool_blame(atomic_bool *stuck);
/* Runs item 0 in a task that has ended by the time this returns, or not at all if none can be had.
 * A killable one is a process that shares our memory, and is killed if it gets stuck; it must start
 * no threads, and what it opens is its own. Any other is a thread. */
void pool_run_apart(struct pool_job *job, bool killable);
/* Makes every such task a thread, for Yama lets only an ancestor itself trace its descendants. */
void pool_stay_in_process(void);
/* While this is on, a call that takes long is sent POOL_NUDGE again and again. */
void pool_nudge_when_slow(bool wanted);
#define POOL_NUDGE SIGRTMIN

/* A page-aligned buffer of this thread's own. */
enum { POOL_SCRATCH_SIZE = 260 << 10 };
uint8_t *pool_scratch(void);

#endif
