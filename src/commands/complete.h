/* The one loop that completes stacks, for live processes, cores and snapshots alike. */
#ifndef USTACK_COMMANDS_COMPLETE_H
#define USTACK_COMMANDS_COMPLETE_H

#include "commands/run.h"

/* Walks every stack that has registers. Where a walk ends for want of a register or of memory, and
 * the process's source can capture the thread again, has it do so and walks again. Then adds the
 * frames of language runtimes. */
void complete_stacks(struct run *run);

#endif
