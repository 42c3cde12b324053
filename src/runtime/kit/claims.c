#include "runtime/kit/claims.h"

struct claimed_lock {
    struct claim named;
    uint32_t claimants;
    bool has_writer;
};

void claims_deinit(struct claims *claims)
{
    free(claims->locks);
    table_deinit(&claims->by_address);
    table_deinit(&claims->seen);
    *claims = (struct claims){0};
}

void claims_file(struct claims *claims, struct claim claim)
{
    const uint64_t claimant = hash_integer(hash_integer(0, (uint32_t)claim.tid), claim.task);
    if ((!claim.tid && !claim.task) ||
        !table_add_new(&claims->seen, hash_integer(claimant, claim.lock)))
        return;
    size_t index = table_find(&claims->by_address, claim.lock);
    if (index == NOT_FOUND) {
        index = claims->count;
        table_add(&claims->by_address, claim.lock, index);
        *PUSH(claims->locks, claims->count) = (struct claimed_lock){.named = claim};
    }
    struct claimed_lock *lock = &claims->locks[index];
    if (claim.rank > lock->named.rank)
        lock->named = claim;
    lock->claimants++;
    lock->has_writer |= !claim.reads;
}

bool claims_match(const struct claims *claims, struct lock *lock, bool waiter_reads)
{
    const size_t index = table_find(&claims->by_address, lock->address);
    const struct claimed_lock *found = index == NOT_FOUND ? NULL : &claims->locks[index];
    if (!found || (found->has_writer ? found->claimants > 1 : waiter_reads))
        return false;
    if (found->named.tid)
        lock_set_holder(lock, found->named.tid, found->named.evidence);
    else
        lock_set_holding_task(lock, found->named.task, found->named.evidence);
    lock->claimed = true;
    lock->other_holders = found->claimants - 1;
    return true;
}
