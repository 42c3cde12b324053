/* Says what each thread and task waits for, and finds what is wrong. It reads only the snapshot,
 * never fails, and takes time in proportion to the waits and the descriptors. */
#ifndef USTACK_ANALYSIS_ANALYSIS_H
#define USTACK_ANALYSIS_ANALYSIS_H

#include "model/suspect.h"

/* Before names are looked up: asks, with SYMBOL_IS_DATA, for those of the locks that are waited on.
 * The answer is one place, whose `function` is "name" or "name+OFFSET". */
void analysis_want_symbols(struct snapshot *snapshot);
/* Fills every diagnosis, and the snapshot's findings, worst first. The snapshot owns them. They
 * point at its processes, threads and tasks, so call snapshot_clear_analysis() before any of those
 * moves, and before a second run. */
void analysis_run(struct snapshot *snapshot);
/* Tells whether there is a deadlock that a process outside the dump might yet end. This leaves the
 * snapshot without an analysis. */
bool analysis_suspects_descriptors(struct snapshot *snapshot);
/* Lists the waits that must be watched before they can be findings. It leaves no analysis behind.
 * The caller frees the list. */
struct suspects analysis_list_suspects(struct snapshot *snapshot);

#endif
