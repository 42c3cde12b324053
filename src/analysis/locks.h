/* Reads a futex wait as a glibc lock, where the stack confirms the kind, and finds its owner. */
#ifndef USTACK_ANALYSIS_LOCKS_H
#define USTACK_ANALYSIS_LOCKS_H

#include "analysis/snapshot_index.h"

void lock_want_symbols(struct snapshot *snapshot, const struct process *process,
                       const struct wait *wait);
/* Fills the diagnosis of a thread that is in futex(2). Its one holder is the owner, if that thread
 * can release the lock. */
void lock_diagnose(const struct snapshot_index *known, struct thread_ref ref);

#endif
