/* Copies the pages that a thread's heap plan names, while a peek or a stop knows it to be still.
 *
 * All three calls do nothing for a thread without a plan. Pages that are unreadable, or for which
 * there is no room, are left out; the worker that reads the copy notices that.
 *
 * A plan comes from a worker, which is not trusted. Its pages are read by remote_read(), as the
 * page server's are, and both the number of reads and their time are bounded. */
#ifndef USTACK_CAPTURE_HEAP_COPY_H
#define USTACK_CAPTURE_HEAP_COPY_H

#include "base/clock.h"
#include "capture/remote.h"

struct heap_copy {
    const struct heap_plan *plan;
    uint64_t *addresses;
    uint8_t *pages;
    size_t count, room;
    size_t reads; /* failed ones use up room too */
    struct deadline deadline;
};

#define AUTO_HEAP_COPY __attribute__((cleanup(heap_copy_deinit)))

/* Call this before the thread is stopped, since it takes the page faults. */
struct heap_copy heap_copy_prepare(const struct process *process, const struct thread *thread);
/* Allocates nothing. */
void heap_copy_fill(struct heap_copy *copy, struct remote *remote);
/* Gives the pages to the thread. Call it after thread_set_captured(). */
void heap_copy_keep(const struct heap_copy *copy, struct thread *thread);
void heap_copy_deinit(struct heap_copy *copy);

#endif
