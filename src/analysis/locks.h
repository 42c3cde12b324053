/* Finds the owner of a lock among the threads of the snapshot. */
#ifndef USTACK_ANALYSIS_LOCKS_H
#define USTACK_ANALYSIS_LOCKS_H

#include "analysis/snapshot_index.h"

void lock_want_symbol(struct snapshot *snapshot, const struct process *process,
                      const struct lock *lock);
/* Fills the diagnosis of a thread that is in futex(2). */
void lock_diagnose(const struct snapshot_index *known, struct thread_ref ref);

#endif
