/* Runs a job's items on all cores, and outlives the ones that get stuck in the kernel.
 *
 * Any system call on a sick target may block for ever. A job brackets each such call with
 * pool_call_begin() and pool_call_end(). Meanwhile it holds no lock, and gives the kernel only
 * memory that belongs to its own thread. A thread that stays in one call for too long is abandoned.
 *
 * BEWARE: pool_call_begin(), pool_call_end(), pool_beat() and pool_run_apart() may not return. In a
 * thread that was abandoned or cancelled they longjmp out of the item, past every cleanup,
 * AUTO_FREE and AUTO_CLOSE included. What the item had allocated or opened then leaks, on purpose:
 * the caller of pool_run() has moved on, so the thread must touch nothing more. Every function that
 * reads /proc or a target's memory makes such calls. */
#ifndef USTACK_BASE_POOL_H
#define USTACK_BASE_POOL_H

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

#include "base/clock.h"

struct pool_job {
    void (*run)(struct pool_job *job, size_t index);
    size_t most_threads; /* 0 for one per CPU */
    /* If this is not 0, an item is timed all along, and not only in calls. It is abandoned for
     * good when it has made no call and no pool_beat() for this long. */
    int64_t patience;
    /* If set, the calling thread runs this every few milliseconds while it waits. */
    void (*tick)(struct pool_job *job);
    bool abandoned; /* set by the pool if it gave up on some thread */
};

size_t cpu_count(void);
/* Returns false if the deadline or pool_cancel() cut the job short. An item may call this too. */
bool pool_run(struct pool_job *job, size_t count, struct deadline deadline);
/* Ends every job, now and later, at its next call. Safe in a signal handler. */
void pool_cancel(void);
/* Tells whether any item was ever left by a longjmp or abandoned, so that memory has leaked. */
bool pool_lost_threads(void);
/* Waits for the abandoned threads to wake and end. Returns false if some are still stuck. */
bool pool_await_abandoned(struct deadline deadline);

/* The next five functions are for items. On any other thread they do nothing. */
void pool_call_begin(void);
void pool_call_end(void);
/* Lets the next item start now, since this one will mostly sleep until it ends. */
void pool_expect_long_wait(void);
/* Reports progress in a job that has a `patience`. */
void pool_beat(void);
/* Names the flag that is set if this item gets stuck from now on. The item is then run again, and
 * can avoid what the flag stands for. Returns the flag that was in force. */
atomic_bool *pool_blame(atomic_bool *stuck);

/* Runs item 0 in a helper that has ended by the time this returns, or not at all if none can be
 * started. A killable helper is a process that shares our memory, and is killed if it gets
 * stuck; it must start no threads, and what it opens is its own. Any other helper is a thread. */
void pool_run_apart(struct pool_job *job, bool killable);
/* Makes every such helper a thread. Yama lets a process trace its own descendants, but does not
 * extend that right to the process's children. */
void pool_stay_in_process(void);

/* While this is on, a call that takes long is sent the signal POOL_NUDGE again and again. */
void pool_nudge_when_slow(bool wanted);
#define POOL_NUDGE SIGRTMIN

/* Returns a page-aligned buffer that belongs to the calling thread. */
enum { POOL_SCRATCH_SIZE = 260 << 10 };
uint8_t *pool_scratch(void);

#endif
