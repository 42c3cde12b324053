/* Holds the threads of one process together, for a core or a dump: each one that can be stopped
 * without harm, or by force each one that can be stopped. Call these from an item of the pool.
 *
 * Without force, a thread that sleeps in a fragile call is left alone, and is not even seized: a
 * traced thread is woken by signals that it ignores. Once it wakes, it is held in its own code
 * (trap.h) or in its next safe sleep. Without a trap, a running thread is stopped wherever it is,
 * unless it is known to stream calls that would return short. With perf but no trap, it must not
 * have been seen in any call that a stop might break.
 *
 * The kernel offers a process's signals first to its main thread, and a child's to the parent
 * thread. If that thread is traced, even ignored signals are kept, and go to one that is not held,
 * whose call they break. So those threads are left alone too while there is such a one. */
#ifndef USTACK_CAPTURE_HOLDING_H
#define USTACK_CAPTURE_HOLDING_H

#include "base/pool.h"
#include "capture/hold.h"
#include "capture/remote.h"

/* What a thread had used when it was last seen to sleep or to work in the kernel. */
struct kernel_visit {
    uint64_t sleeps, user_ticks, system_ticks;
};

struct thread_hold {
    struct hold hold;
    bool is_barred;      /* it cannot be stopped at all, or its sandbox forbids that */
    bool is_interrupted; /* it will stop before it runs any code of its own */
    bool is_examined;    /* its registers have been searched for harm */
    bool streams;        /* calls that would return short */
    bool sleeps_deeply;  /* in state D, which an interrupt does not end */
    bool makes_calls;    /* that a stop might break */
    bool lacks_trap;
    bool expects_trap;     /* at the next look, though it lacked one at the last */
    bool is_exposed;       /* it may stay unheld, and a signal could reach it and harm it */
    bool takes_signals;    /* for a thread that is exposed */
    int trap;              /* -1 unless one is set */
    uint64_t sleep_number; /* of the fragile sleep that it was last seen in, or 0 */
    struct kernel_visit visit;
};

struct holding {
    /* The caller sets these. */
    struct remote *remote;
    const struct thread *only; /* if set, no other thread is held */
    bool forces, has_perf;
    bool killable; /* see pool_run_apart() */
    /* Tells whether the thread may be stopped at all, and if so has read its stat. */
    bool (*admits)(const struct holding *holding, struct thread *thread, struct proc_stat *stat);
    /* This runs in the tracer, while the threads are held. */
    bool (*action)(struct holding *holding);

    struct pool_job tracer;
    struct thread_hold *threads; /* parallel to the process's threads */
    size_t count;
    bool succeeded;    /* the action has run, and returned true */
    uint32_t pause_us; /* the longest of any thread */
};

/* Holds the threads, new ones too, runs the action, and releases them. */
void holding_run(struct holding *holding);
void holding_deinit(struct holding *holding);

/* These four are for the action. */

/* Tries the threads that are not held once more, without waiting for them. */
void holding_watch(struct holding *holding);
/* Does the same, and waits a moment for those that are about to stop. */
void holding_catch(struct holding *holding);
/* Does the same, and adds new threads. */
void holding_settle(struct holding *holding);
/* Tells whether some thread is not held, but may come to be. */
bool holding_is_open(const struct holding *holding);

/* These also serve a tracer that holds one thread at a time. */

bool holding_has_children(const struct remote *remote, int32_t tid);
/* Returns false if that is refused, and leaves the reason in the thread. */
bool holding_seize(struct remote *remote, struct thread *thread, struct thread_hold *own);
/* Sleeps a moment. False once the threads that have not stopped are no longer worth waiting for. */
bool holding_await_stragglers(const struct remote *remote, const struct thread_hold *holds,
                              size_t count, int64_t since);
/* Reads a stopped thread's registers as hold_read_registers() does, and notes in the thread whether
 * the stop has cut its call short. */
bool holding_examine(struct remote *remote, struct thread *thread, struct thread_hold *own,
                     struct held_registers *held);

#endif
