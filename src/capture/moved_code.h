/* Finds the frames whose code was loaded or unloaded during the dump.
 *
 * Mappings are read before stacks. A program that reloads plugins may put another file at the same
 * address in between, and the frames there would then get the names of the wrong one. */
#ifndef USTACK_CAPTURE_MOVED_CODE_H
#define USTACK_CAPTURE_MOVED_CODE_H

#include "base/clock.h"
#include "capture/live.h"

/* Call this once the stacks are walked. Such frames, and those beyond them, become guesses.
 * Returns false if the deadline cut it short. */
bool mark_moved_code(struct snapshot *snapshot, struct deadline deadline);

#endif
