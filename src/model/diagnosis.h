/* What the analysis makes of a thread's or a task's wait. It is data: the printers make the
 * sentences. A diagnosis owns its text and its two arrays. */
#ifndef USTACK_MODEL_DIAGNOSIS_H
#define USTACK_MODEL_DIAGNOSIS_H

#include <stddef.h>

#include "model/lock.h"

struct thread_ref {
    uint32_t process, thread;
};

#define NO_PROCESS UINT32_MAX
#define NO_THREAD UINT32_MAX

/* A thread or a task, as one who waits or is waited for. It only points into a snapshot, and holds
 * while that keeps its processes, threads and tasks where they are. */
struct actor {
    struct thread_ref ref; /* a task has NO_THREAD, even if it runs on one */
    const struct process *process;
    const struct thread *thread;    /* NULL for a task */
    const struct task_group *group; /* NULL for a thread, like `task` */
    const struct task_member *task;
    const struct wait *wait;
    struct diagnosis *diagnosis;
};

enum owner_status {
    OWNER_NOT_JUDGED, /* the wait is from an earlier sample */
    OWNER_NOT_RECORDED,
    OWNER_CHANGING,
    OWNER_READERS,
    OWNER_POOL,
    /* From here on, the lock names its owner. */
    OWNER_FOUND,
    OWNER_BEFORE_FORK, /* it was found, but in the process that this one was forked from */
    OWNER_EXITED,
    OWNER_NOT_DUMPED,
    OWNER_MAY_HAVE_FORKED, /* it is from before a fork, and may live on as the main thread */
};

struct diagnosis {
    struct lock_kind lock; /* an ambiguous one is LOCK_HELD if it is seen to be used so */
    bool owner_is_claimed;
    char *lock_symbol;
    enum owner_status owner_status;
    int32_t owner_tid; /* as recorded, even if it has exited; for a task, that of its thread or 0 */
    struct actor owner; /* for OWNER_FOUND and OWNER_BEFORE_FORK */
    uint32_t *peers;    /* indexes of the processes that could end the wait */
    size_t peer_count;
    uint32_t *endpoint_peers; /* for each of the wait's endpoints, one of them or NO_PROCESS */
    int32_t lock_taker;       /* of a file lock, if that process was not dumped */
    bool leads_outside;       /* to a process of this machine that was not dumped */
    bool parent_is_bystander; /* it is among the peers, but only its death would end the wait */
    bool deadlocked, behind_deadlock;
    bool is_cause, is_waiter; /* in any finding */
};

/* Frees what it owns, and zeroes it. */
void diagnosis_clear(struct diagnosis *diagnosis);

static inline bool actor_equal(const struct actor *a, const struct actor *b)
{
    return a->thread == b->thread && a->task == b->task;
}

#endif
