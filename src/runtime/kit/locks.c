#include "runtime/kit/locks.h"

#include "runtime/kit/gather.h"

const struct lock_kind lock_word = {.use = LOCK_WORD, .name = "word"};
const struct lock_kind lock_join = {
    .use = LOCK_JOIN, .keyword = "join", .name = "the end of a thread"};
const struct lock_kind lock_condition = {
    .use = LOCK_SIGNAL, .name = "condition variable", .spans_words = true};
const struct lock_kind lock_semaphore = {.use = LOCK_SIGNAL, .name = "semaphore"};

struct lock_evidence heap_evidence(struct heap *heap, uint64_t address, uint8_t size)
{
    uint8_t bytes[LONGEST_EVIDENCE];
    heap_read(heap, address, bytes, size);
    return (struct lock_evidence){address, evidence_value((struct span){bytes, size}), size};
}

void lock_set_subject(struct lock *lock, const char *name)
{
    static const char cut[] = "...";
    const size_t length = name ? strlen(name) : 0, room = sizeof lock->subject - 1;
    const size_t kept = min_size(length, room);
    memcpy(lock->subject, name ? name + length - kept : "", kept + 1);
    if (kept < length)
        memcpy(lock->subject, cut, strlen(cut));
}

static void check_evidence(const struct inspection *inspection, struct wait *const *waits,
                           size_t count, bool of_waiter)
{
    enum { AT_ONCE = 4096 };
    AUTO_FREE struct range *ranges = ALLOCATE(struct range, AT_ONCE);
    for (size_t part; (part = min_size(count, AT_ONCE)); waits += part, count -= part) {
        inspection_beat(inspection);
        for (size_t i = 0; i < part; i++) {
            const struct lock *lock = &waits[i]->lock;
            const struct lock_evidence *then = of_waiter ? &lock->waiting : &lock->evidence;
            ranges[i] = (struct range){then->address, then->address + then->size};
        }
        struct gathered now = gather(inspection->supply, ranges, part);
        for (size_t i = 0; i < part; i++) {
            const struct lock *lock = &waits[i]->lock;
            const struct lock_evidence *then = of_waiter ? &lock->waiting : &lock->evidence;
            waits[i]->confirmed &= then->size && now.pieces[i].size == then->size &&
                                   evidence_value(now.pieces[i]) == then->value;
        }
        gathered_deinit(&now);
    }
}

/* A cycle is real only if its owners were read while all of its tasks waited. So the owners are
 * read between two readings of all waiters. */
void locks_confirm(const struct inspection *inspection, struct wait *const *waits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        waits[i]->confirmed = true;
    check_evidence(inspection, waits, count, true);
    check_evidence(inspection, waits, count, false);
    check_evidence(inspection, waits, count, true);
}
