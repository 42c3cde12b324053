/* How workers come to be. ustack forks one starter before it reads anything, and the starter makes
 * every worker and opener as a copy of itself. So none of them inherits a stack or an input file,
 * however late it starts. They are ustack's own children all the same, which it kills and reaps.
 *
 * be_starter() is the only call from parent/ into child/, which defines it. */
#ifndef USTACK_WORKER_PROTOCOL_ENTRY_H
#define USTACK_WORKER_PROTOCOL_ENTRY_H

#include <sys/types.h>

#include "unwind/walk.h"

/* Holds a thread of the process, walks its stack and releases it. */
typedef void walk_held_function(struct unwinder_state *unwinder, struct process *process,
                                struct thread *thread);

struct worker_settings {
    struct lookup_settings lookup;
    struct unwind_settings unwind;
    /* Names will be wanted, so their files may be read before the request comes. */
    bool works_ahead;
    /* If this is set, the workers have to trace. They then keep the caller's rights, read nothing
     * but unwind tables, and work on the copy of `snapshot` that their starter was forked with. */
    walk_held_function *walk_held;
    struct snapshot *snapshot;
};

enum { MOST_WORKERS = 16 };

/* The parent sends a slot's number, with these descriptors, and gets a `struct started` back. */
enum { SOCKET_FOR_JOBS, SOCKET_FOR_GRANTS, SOCKETS_PER_WORKER };

struct started {
    uint32_t slot;
    pid_t worker, opener; /* -1 for one that could not be started */
};

/* Each slot has a page of shared memory for its progress. A child unmaps all but its own. */
struct progress_pages {
    uint8_t *start;
    size_t page_size;
};

static inline struct progress *progress_of_slot(struct progress_pages pages, size_t slot)
{
    return (struct progress *)(pages.start + slot * pages.page_size);
}

/* Closes every other descriptor, and starts workers until the socket is closed. */
_Noreturn void be_starter(const struct worker_settings *settings, struct progress_pages pages,
                          int socket, pid_t parent);

#endif
