/* Adds to the selection whoever the selected processes wait for. */
#ifndef USTACK_COMMANDS_FOLLOW_H
#define USTACK_COMMANDS_FOLLOW_H

#include "commands/run.h"

/* The snapshot's processes must have been selected, and not yet captured. */
void follow_waits(struct run *run);
/* Adds the processes that were found before, without looking for them. */
void follow_again(struct snapshot *snapshot, const struct id_list *pids);

#endif
