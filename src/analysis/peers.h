/* Finds the processes behind a wait for a pipe, a socket, a file lock or a child. */
#ifndef USTACK_ANALYSIS_PEERS_H
#define USTACK_ANALYSIS_PEERS_H

#include "analysis/snapshot_index.h"

struct peers {
    uint32_t *processes; /* indexes; any of them could end the wait */
    size_t count;
    bool open_ended; /* something else could end it too */
};

/* Fills the thread's diagnosis. The caller frees `processes`. */
struct peers peers_diagnose(const struct snapshot_index *known, struct thread_ref ref);

#endif
