/* What sampling records. A thread's entries, one for each distinct stack, are adjacent.
 * A thread without sightings is of a dump with one sample, and counts as current. */
#ifndef USTACK_ANALYSIS_HISTORY_H
#define USTACK_ANALYSIS_HISTORY_H

#include "model/snapshot.h"

/* One thread over all samples. */
struct history {
    size_t number; /* as gdb counts threads, hidden ones included */
    uint64_t samples;
    uint64_t cpu_ns; /* used between its first sample and its last */
    bool never_moved;
};

/* For each of the process's entries, the history of its thread. The caller frees the array. */
struct history *history_list(const struct process *process);
/* Notes that one more sample saw the entry. Unless it `keeps_all`, the entry keeps only its first
 * sighting, its last and a tally. */
void history_add_sighting(struct thread *entry, struct sighting next, bool keeps_all);
/* The entry's sighting that covers `sample`, or NULL. One that went into the tally is not found. */
const struct sighting *history_sighting(const struct thread *thread, size_t sample);
/* Whether the entry shows the thread in its host's latest sample, the one that is analysed. */
bool history_is_current(const struct snapshot *snapshot, const struct process *process,
                        const struct thread *thread);

/* Tells whether samples show that the thread has only just come to this stack, or has left it and
 * come back. */
bool history_ran_lately(const struct snapshot *snapshot, const struct process *process,
                        const struct thread *thread);
/* Returns how long the thread is known to have slept, by the kernel's record or by the samples. */
uint64_t history_asleep_ms(const struct snapshot *snapshot, struct thread_ref ref);

#endif
