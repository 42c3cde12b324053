/* The one rule for torn reads. No other file asks whether a thread has run.
 *
 * Native stacks were copied earlier, and no thread is held while a worker reads a heap. So what a
 * runtime has read of a thread is sure only if one of these proofs holds, and is otherwise marked
 * `(?)`:
 *
 * - The thread has not run from its capture to the end of the reading: sure_since_capture().
 * - Every byte was copied along with the thread's stack. interpreter.c has a thread that moves
 *   captured again in that way (model/heap_plan.h).
 * - It rested throughout the reading (`struct rest`), in the calls in which it was captured
 *   (sure_count_returned(), or sure_same_stack() where the contents of those frames matter).
 * - Reading again gives the same: sure_compare(), and interpreter.c for the callers of a thread
 *   that keeps running in the native calls in which it was captured (sure_is_within()).
 *
 * A proof that cannot be made, as for a thread that has ended, simply does not hold. */
#ifndef USTACK_RUNTIME_KIT_SURE_H
#define USTACK_RUNTIME_KIT_SURE_H

#include "runtime/kit/gather.h"
#include "runtime/kit/inspection.h"

/* A runtime with a global lock can show that a thread ran none of the program's code, even though
 * it woke. `count` returns 0 if the thread may be running such code, and otherwise a number that
 * changes whenever it has. */
struct turns {
    uint64_t (*count)(struct turns *turns, const struct known_thread *known);
    /* Tells whether the thread was captured while it waited for that lock. */
    bool (*are_awaited)(struct turns *turns, const struct known_thread *known);
};

struct rest {
    struct inspection *inspection;
    const struct known_thread *known;
    struct turns *turns;
    uint64_t sleep, turn;
};

/* Ask this after the reading. */
bool sure_since_capture(struct page_supply *supply, const struct thread *thread);

/* Tells whether the thread rests now. If it does, or if there are `turns`, which may be NULL, the
 * heap is restarted so that no older page is taken for part of the reading. */
bool rest_begin(struct rest *rest, struct inspection *inspection, const struct known_thread *known,
                struct turns *turns);
/* Tells whether the thread has rested since rest_begin(). It keeps the heap's `failed`. */
bool rest_is_unbroken(const struct rest *rest);
/* Walks the native stack again, with all memory as it is now, and keeps the result if it is better
 * and the rest is unbroken. */
void rest_walk_again(const struct rest *rest);

/* Counts the innermost native frames whose return addresses are no longer on the stack. */
size_t sure_count_returned(struct inspection *inspection, const struct thread *thread);
/* Tells whether the thread is now at least as deep as it was in the frame `index`. No return
 * address tells what the innermost frame is, so there the function must be known and agree. */
bool sure_is_within(const struct inspection *inspection, const struct thread *thread, size_t index,
                    struct whereabouts now);
/* Tells whether every byte of the frames on the stack that sp was in is still as it was. */
bool sure_same_stack(const struct inspection *inspection, const struct thread *thread);
/* Does the same for the frames from index `first` outwards. */
bool sure_same_frames(const struct inspection *inspection, const struct thread *thread,
                      size_t first);
/* Reads the ranges again, and sets `changed` for each that differs from its piece in `before`. */
void sure_compare(const struct inspection *inspection, const struct range *ranges, size_t count,
                  const struct span *before, bool *changed);

#endif
