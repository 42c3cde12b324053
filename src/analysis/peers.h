/* Finds the processes behind a wait for descriptors, a file lock or a child. */
#ifndef USTACK_ANALYSIS_PEERS_H
#define USTACK_ANALYSIS_PEERS_H

#include "analysis/snapshot_index.h"

struct peers {
    uint32_t *processes; /* all that could end the wait; the caller frees them */
    size_t count;
    bool open_ended; /* something else could end it too */
    uint32_t sole;   /* the one other process that the thread is waiting for, or NO_PROCESS */
};

/* Also puts into the thread's diagnosis those that are worth naming. */
struct peers peers_diagnose(const struct snapshot_index *known, struct thread_ref ref);

#endif
