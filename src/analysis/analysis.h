/* Says what each thread waits for, and finds what is wrong. */
#ifndef USTACK_ANALYSIS_ANALYSIS_H
#define USTACK_ANALYSIS_ANALYSIS_H

#include "model/snapshot.h"

/* Before names are looked up: asks, with SYMBOL_IS_DATA, for those of the locks that are waited on.
 * The answer is one place, whose `function` is "name" or "name+OFFSET". */
void analysis_want_symbols(struct snapshot *snapshot);
/* Fills every thread's diagnosis, and the snapshot's findings. */
void analysis_run(struct snapshot *snapshot);
/* Tells whether there is a deadlock that a process outside the dump might yet end. This leaves the
 * snapshot without an analysis. */
bool analysis_suspects_descriptors(struct snapshot *snapshot);

#endif
