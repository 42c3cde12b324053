/* A process's memory: the bytes that were saved, and where more can be had. The process owns
 * `saved`, `semaphores` and `readable`.
 *
 * Stacks are not among those bytes. Threads are captured at different moments, and a stack is
 * true only beside the registers of its own moment, so each thread keeps its `stack_copy`. */
#ifndef USTACK_MODEL_ADDRESS_SPACE_H
#define USTACK_MODEL_ADDRESS_SPACE_H

#include "model/memory.h"

struct source;
struct thread;

/* A small mapping of shared memory, as sem_open() makes. */
struct named_semaphore {
    uint64_t address;
    uint64_t key; /* the same in every process that maps it */
};

struct address_space {
    struct memory saved; /* what was read later and is worth keeping, such as arguments' strings */

    /* A live process has these, and so has a worker that inspects it. */
    struct named_semaphore *semaphores;
    size_t semaphore_count;

    /* The rest is known only while there is a source, and never in a worker. */
    struct source *source;  /* the live process or the core, which the process does not own */
    struct range *readable; /* sorted */
    size_t readable_count;
    uint64_t first_frame; /* the main thread's sp at its first instruction; 0 if unknown */
};

/* Where a running thread was at one moment. Both are 0 if it could not be seen. */
struct whereabouts {
    uint64_t pc, sp;
};

/* How code that runs in a worker gets memory that it was not given. Each call may wait for the
 * parent, and fails once the limits in model/limits.h are reached. */
struct page_supply {
    /* Adds the memory around `address` to the thread's stack copy. Fails if the thread has run
     * since it was captured. */
    bool (*extend_stack)(struct page_supply *supply, struct thread *thread, uint64_t address);
    /* Reads memory as it is now. Returns how many bytes at the start of the range were readable. */
    size_t (*read)(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size);
    /* Tells whether the thread has not run since it was captured. */
    bool (*is_still)(struct page_supply *supply, const struct thread *thread);
    /* Returns 0 for a thread that is running, or that has left the call in which it was captured
     * for another. Otherwise it returns a number that changes whenever the thread runs. */
    uint64_t (*sleep_number)(struct page_supply *supply, const struct thread *thread);
    /* Samples the thread anew. The result is all zeros unless it runs within moments. */
    struct whereabouts (*sample)(struct page_supply *supply, const struct thread *thread);
    /* As read(), for several ranges in one request. Their bytes lie end to end in `out`, and each
     * range is then cut down to its readable start. */
    void (*read_ranges)(struct page_supply *supply, struct range *ranges, size_t count,
                        uint8_t *out);
};

#endif
