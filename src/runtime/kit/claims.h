/* Finds the likely holders of locks that record none.
 *
 * A claim is a pending release that a runtime has found in the frames of a thread or a task. The
 * runtime files all claims of a process, and then has each waiter's lock matched with them. It must
 * leave out what it knows to be void: the claim of one who waits on the lock's condition, or who
 * has only just asked for the lock.
 *
 * A zeroed `struct claims` is empty, and owns its entries. Nothing fails. */
#ifndef USTACK_RUNTIME_KIT_CLAIMS_H
#define USTACK_RUNTIME_KIT_CLAIMS_H

#include "runtime/kit/locks.h"

struct claim {
    uint64_t lock; /* the `address` that its waiters' locks have */
    int32_t tid;   /* in the target's own PID namespace; 0 if the claimant is a task */
    uint64_t task; /* its `id` */
    bool reads;    /* others may hold the lock in this way at the same time */
    /* Of several readers, the one with the highest rank is named. Give that to one who waits for a
     * lock itself, since a cycle is found only through the holder that is named. */
    uint64_t rank;
    /* Such as the slot that has the pending release. A thread's wait closes no cycle without it,
     * and a watch takes any change in it for the lock's changing hands. */
    struct lock_evidence evidence;
};

struct claims {
    struct claimed_lock *locks;
    size_t count;
    struct table by_address, seen;
};

void claims_deinit(struct claims *claims);
/* One claimant's further claims on a lock count for nothing. */
void claims_file(struct claims *claims, struct claim claim);
/* Gives the lock its claimant as a holder that is `claimed`, and tells whether it did. Nobody is
 * named if the claims contradict each other, or if the waiter and the claimants all only read. */
bool claims_match(const struct claims *claims, struct lock *lock, bool waiter_reads);

#endif
