/* --unwinder libunwind-ptrace: holds each thread while libunwind walks its stack where it lies. It
 * is the only mode in which a process with the caller's rights reads a target's unwind tables. */
#ifndef USTACK_COMMANDS_HELD_WALK_H
#define USTACK_COMMANDS_HELD_WALK_H

#include "commands/run.h"

/* Walks every thread that may be stopped. Returns false if the deadline cut that short. */
bool walk_while_held(struct run *run, struct deadline deadline);

#endif
