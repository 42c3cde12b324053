/* The lock that a thread waits for, as some runtime has identified it. */
#ifndef USTACK_MODEL_LOCK_H
#define USTACK_MODEL_LOCK_H

#include <stdbool.h>
#include <stdint.h>

/* Snapshots store the values of both enums, so new ones go at the end. */
enum lock_kind {
    LOCK_UNEXAMINED,
    LOCK_WORD, /* a futex that no runtime knows */
    LOCK_MUTEX,
    LOCK_RWLOCK,
    LOCK_JOIN,
    LOCK_CONDITION,
    LOCK_SEMAPHORE,
    LOCK_BARRIER,
    LOCK_ONCE,
    LOCK_LIBC,
    LOCK_GIL,
    LOCK_PYTHON_LOCK,
    LOCK_PYTHON_RLOCK,
    LOCK_JAVA_MONITOR,
    LOCK_JAVA_LOCK,
    LOCK_STDIO,
    LOCK_STATIC_GUARD,
    LOCK_KIND_COUNT,
};

/* Tells a lock that some thread holds from an object that threads use to signal each other. */
static inline bool lock_has_holder(enum lock_kind kind)
{
    return kind == LOCK_MUTEX || kind == LOCK_RWLOCK ||
           (kind >= LOCK_ONCE && kind != LOCK_PYTHON_LOCK);
}

enum lock_holder {
    HOLDER_NOT_RECORDED,
    HOLDER_THREAD,
    HOLDER_READERS,
    HOLDER_CHANGING, /* the lock records its owner, but was caught between two of them */
    HOLDER_COUNT,
};

/* A word in memory that a fact was taken from. Reading it again shows whether the fact still holds.
 */
struct lock_evidence {
    uint64_t address, value;
    uint8_t size; /* 0 if there is none */
};

struct lock {
    enum lock_kind kind;
    /* If this is set, `kind` holds only when the owner is another thread of the same process.
     * Otherwise the lock is of this kind, and has no owner. */
    enum lock_kind otherwise;
    uint64_t address;
    enum lock_holder holder;
    int32_t owner; /* a thread's id in the target's own PID namespace */
    bool guessed;  /* the kind rests on a frame that was found by a search */
    bool shared;   /* other processes may take it too */
    /* The runtime wakes the waiter now and then to try again. So the futex's timeout does not end
     * the wait, and the thread's time asleep does not measure it. */
    bool wakes_often;
    bool timed;                    /* the program will give up waiting at some time */
    struct lock_evidence evidence; /* of the owner */
    struct lock_evidence waiting;  /* with `wakes_often`, of the waiter's still waiting */
};

#endif
