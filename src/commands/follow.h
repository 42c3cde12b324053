/* --follow: adds to the selection whoever the selected processes wait for, and whoever those
 * wait for in turn. It only peeks, so it stops no thread. At its limits it warns, and keeps what
 * it has found. */
#ifndef USTACK_COMMANDS_FOLLOW_H
#define USTACK_COMMANDS_FOLLOW_H

#include "commands/run.h"

/* The snapshot's processes must have been selected, and not yet captured. The caller frees the
 * pids, which may serve for several samples. */
struct id_list follow_waits(struct run *run);
/* Adds the pids from number `first` on to the snapshot, unless it has them. */
void follow_add(struct snapshot *snapshot, const struct id_list *pids, size_t first);

#endif
