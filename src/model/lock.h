/* The lock that a thread or a task waits for, as some runtime has identified and labelled it.
 *
 * It is a plain value that owns nothing. Its labels come from workers and from files, so they are
 * untrusted text. */
#ifndef USTACK_MODEL_LOCK_H
#define USTACK_MODEL_LOCK_H

#include "base/table.h"
#include "model/place.h"

/* Snapshots store the values of both enums, so new ones go at the end. */

/* What threads use the object for. */
enum lock_use {
    LOCK_UNEXAMINED,
    LOCK_WORD,      /* a futex that no runtime knows */
    LOCK_HELD,      /* some thread holds it, whether or not that is recorded */
    LOCK_SIGNAL,    /* threads signal each other through it, and nobody holds it */
    LOCK_AMBIGUOUS, /* programs use it in either of those ways */
    LOCK_JOIN,      /* the wait is for a thread or a task to end, which counts as its holder */
    LOCK_FUTURE,    /* the wait is for a result, and whoever works it out counts as its holder */
    LOCK_USE_COUNT,
};

struct lock_kind {
    enum lock_use use;
    bool records_holder; /* always, so a holder that makes no sense was merely changing */
    bool is_global;      /* all of an interpreter's threads need it, and its address says nothing */
    bool is_internal;    /* the C library takes it, so a signal handler must not take it again */
    bool spans_words;    /* the futex is one of several words inside the object */
    char keyword[LABEL_SIZE];  /* for JSON, which leaves out an empty one */
    char name[3 * LABEL_SIZE]; /* for sentences */
};

static inline bool lock_has_holder(const struct lock_kind *kind)
{
    return kind->use == LOCK_HELD;
}

/* Tells whether some runtime knows the lock. */
static inline bool lock_is_known(const struct lock_kind *kind)
{
    return kind->use != LOCK_UNEXAMINED && kind->use != LOCK_WORD;
}

/* What is known of the holder. */
enum lock_holder {
    HOLDER_NOT_RECORDED,
    HOLDER_THREAD, /* the lock records it */
    HOLDER_READERS,
    HOLDER_CHANGING, /* the lock records its owner, but was caught between two of them */
    HOLDER_TASK,     /* as HOLDER_THREAD, for a task of the same process */
    HOLDER_POOL,     /* the work is queued, and any thread of a pool may yet take it */
    HOLDER_COUNT,
};

/* The memory that a fact was taken from. Reading it again shows whether the fact still holds. */
struct lock_evidence {
    uint64_t address, value;
    uint8_t size; /* 0 if there is none */
};

enum { LONGEST_EVIDENCE = 64 };

/* Returns the `value` for these bytes: themselves if they fit, and otherwise their hash. */
static inline uint64_t evidence_value(struct span bytes)
{
    return bytes.size <= sizeof(uint64_t) ? span_integer(bytes, 0, bytes.size)
                                          : hash_bytes(0, bytes);
}

/* The threads that take work from one queue. Each has the `id` as its `runtime.pool`. */
struct lock_pool {
    uint64_t id;
    uint32_t size; /* as the runtime counts them, so that none can be overlooked */
    bool may_grow; /* more work would start another thread */
};

/* A thread's claim on a lock that several processes share, which only the analysis can match. */
struct shared_claim {
    uint64_t key; /* the `shared_key` of the lock */
    int32_t tid;  /* in the target's own PID namespace */
};

struct lock {
    struct lock_kind kind;
    /* The lock records no holder. The one that is named has a release pending, so it is likely. */
    bool claimed;
    bool owner_is_ahead; /* the one that is named does not hold it yet, but will be served first */
    /* A server holds it for a client, as a database does. That session is the cause even while it
     * awaits its client, and the server breaks cycles by itself. */
    bool is_for_session;
    /* The `waited_ms` of its waiters and its holder may be too long, so only a watch counts. */
    bool overstates_times;
    uint32_t other_holders; /* who keep the waiter out too, besides the one that is named */
    /* What all processes of a host know a shared lock by, whatever its address in each; or 0. */
    uint64_t shared_key;
    /* If this has a use, `kind` holds only when the owner is another thread of the same process.
     * Otherwise the lock is of this kind, and has no owner. */
    struct lock_kind otherwise;
    uint64_t address;
    /* The program's name for what it guards, such as a class, or empty. It stands for the address.
     */
    char subject[6 * LABEL_SIZE];
    enum lock_holder holder;
    struct lock_pool pool; /* with HOLDER_POOL */
    int32_t owner;         /* a thread's id in the target's own PID namespace */
    uint64_t owner_task;   /* with HOLDER_TASK, its `id` */
    bool guessed;          /* the kind rests on a frame that was found by a search */
    /* Only registers that a peek lacks could identify the lock. This is never stored. */
    bool needs_registers;
    bool shared; /* other processes may take it too */
    /* The runtime wakes the waiter now and then to try again. So the futex's timeout does not end
     * the wait, and the thread's time asleep does not measure it. */
    bool wakes_often;
    bool timed;                    /* the program will give up waiting at some time */
    struct lock_evidence evidence; /* of the owner */
    struct lock_evidence waiting;  /* of a task's still waiting, or a thread's with `wakes_often` */
};

#endif
