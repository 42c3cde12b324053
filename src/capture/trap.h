/* Stops a thread in its own code, and never in a system call.
 *
 * PTRACE_INTERRUPT lands wherever the thread is, and a running thread may be in a call that it then
 * cuts short. A trap is a perf timer that fires only in user code, and then sends the thread a
 * signal, for which a traced thread stops. The signal is one that the thread neither catches nor
 * blocks and that is ignored by default, so it has no effect, even if we are killed.
 *
 * Failing that, it is one that the thread's heap plan says its runtime tolerates. That signal is
 * taken back, so the handler runs for it only if we are killed or the trap springs as it is unset.
 */
#ifndef USTACK_CAPTURE_TRAP_H
#define USTACK_CAPTURE_TRAP_H

#include "capture/hold.h"
#include "capture/remote.h"

/* Tells whether some signal suits the thread, so that a trap is possible if perf is. */
bool trap_has_signal(const struct remote *remote, int32_t tid);
/* Returns the descriptor of a trap that is not set yet, or -1 if perf is refused or no signal
 * suits. Closing it removes the trap. */
int trap_open(const struct remote *remote, int32_t tid);
/* The thread must be seized by now, since the trap springs only once. */
void trap_set(int trap);
/* Call this before the tracer ends, for a thread that has not stopped. */
void trap_unset(int trap);
/* Unsets the trap of a stopped thread, and keeps the release from delivering the trap's signal. Any
 * other signal stays. */
void trap_take_back(int trap, struct remote *remote, struct hold *hold);
/* Returns how much CPU time the thread has used since the trap was set. */
int64_t trap_cpu_time(int trap);

#endif
