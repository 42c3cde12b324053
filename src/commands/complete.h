/* The one loop that completes stacks, for live processes, cores and snapshots alike. It may stop
 * live threads again, as --stop allows. Nothing fails as a whole: each stack says why it ends,
 * and the run notes a deadline that cut the work short. */
#ifndef USTACK_COMMANDS_COMPLETE_H
#define USTACK_COMMANDS_COMPLETE_H

#include "commands/run.h"

/* Walks every stack that has registers. Where a walk ends for want of a register or of memory, and
 * the process's source can capture the thread again, has it do so and walks again. Then adds the
 * frames of language runtimes, for which a moving thread may be captured and walked once more. */
void complete_stacks(struct run *run);

#endif
