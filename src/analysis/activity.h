/* Tells the threads and tasks that have nothing to do, and those that a runtime keeps for itself,
 * from those that work or wait for something in particular.
 *
 * It goes by the wait and by the labels of the frames, and in doubt says no. This is a reading of
 * one stack and no proof: a pool whose work never comes looks idle too. `backtrace` must be the
 * actor's, with no frame omitted. For a group of tasks, the actor needs only `process` and `group`.
 */
#ifndef USTACK_ANALYSIS_ACTIVITY_H
#define USTACK_ANALYSIS_ACTIVITY_H

#include "analysis/backtrace.h"

/* Tells whether it waits for work: a pool's worker at its queue, an event loop that polls, a server
 * that accepts, or a thread that waits for a signal or for another's end. A sleep, a read and a
 * wait for a child or a lock in the program's own code are not idling. */
bool actor_is_idle(const struct actor *actor, const struct backtrace *backtrace);
/* Tells whether it is a runtime's own, as a collector or a compiler is. It may still be running. */
bool actor_is_internal(const struct actor *actor, const struct backtrace *backtrace);

#endif
