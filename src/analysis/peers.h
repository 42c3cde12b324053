/* Finds the processes behind a wait for a pipe, a socket, a file lock or a child. */
#ifndef USTACK_ANALYSIS_PEERS_H
#define USTACK_ANALYSIS_PEERS_H

#include "analysis/snapshot_index.h"

/* Lists them in the thread's diagnosis. Returns false if something else could end the wait too. */
bool peers_diagnose(const struct snapshot_index *known, struct thread_ref ref);

#endif
