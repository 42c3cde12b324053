/* Holds every thread of the target that can be stopped without harm, or under --stop all every one
 * that can be stopped.
 *
 * A thread that sleeps in a fragile call is left alone, and is not even seized: a traced thread is
 * woken by signals that it ignores. Once it wakes, it is held in its own code (trap.h) or in its
 * next safe sleep. Without a trap, a running thread is stopped wherever it is, unless it is known
 * to stream calls that would return short. */
#ifndef USTACK_CORE_WRITE_HOLDING_H
#define USTACK_CORE_WRITE_HOLDING_H

#include "capture/hold.h"
#include "core/write/job.h"

/* What a thread had used when it was last seen to sleep or to work in the kernel. */
struct kernel_visit {
    uint64_t sleeps, user_ticks, system_ticks;
};

struct thread_hold {
    struct hold hold;
    bool is_barred;      /* it cannot be stopped at all, or its sandbox forbids that */
    bool is_interrupted; /* it will stop before it runs any code of its own */
    bool is_examined;    /* the caller has taken its registers, and so has looked for harm */
    bool streams;        /* calls that would return short */
    bool lacks_trap;
    int trap;              /* -1 unless one is set */
    uint64_t sleep_number; /* of the fragile sleep that it was last seen in, or 0 */
    int64_t patience;      /* how long to wait for it once it is interrupted, if it is asleep */
    struct kernel_visit visit;
};

struct holding {
    struct core_job *job;
    struct remote *remote;       /* the tracer's own */
    struct thread_hold *threads; /* parallel to the process's threads */
    size_t count;
};

/* Gets perf ready, which the first time takes the kernel many milliseconds. A step. */
void holding_prepare(struct core_job *job);
/* Holds the threads, runs the action, and releases them. The action runs on the tracer's thread, so
 * it must leave whatever can block to steps. Returns what the action returns, and otherwise false
 * with the job failed. Adds the pause to the job's. */
bool holding_run(struct core_job *job, bool (*action)(struct holding *holding));

/* The rest is for the action. */

/* Tries the threads that are not held once more, without waiting for them. */
void holding_watch(struct holding *holding);
/* Does the same, adds new threads, and waits a moment for those that are about to stop. */
void holding_settle(struct holding *holding);
/* Tells whether some thread is not held, but may come to be. */
bool holding_is_open(const struct holding *holding);

#endif
