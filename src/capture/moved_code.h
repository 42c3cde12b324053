/* Marks the frames that may have been named after the wrong library.
 *
 * A process has one list of modules, but its stacks are of different moments. A thread that is tied
 * to a view (code_views.h) is judged by that. For any other the process is watched, to see whether
 * the libraries on its stack come and go. */
#ifndef USTACK_CAPTURE_MOVED_CODE_H
#define USTACK_CAPTURE_MOVED_CODE_H

#include "base/clock.h"
#include "capture/live.h"

/* Call this once the stacks are walked. Such frames, and those beyond them, become guesses.
 * Returns false if the deadline cut it short. */
bool mark_moved_code(struct snapshot *snapshot, struct deadline deadline);

#endif
