/* Measures how long each thread has been asleep.
 *
 * The kernel notes when a thread last ran, on the clock of the CPU that it ran on. Those clocks
 * leave out stolen time and drift apart, so each is read by running on its CPU for a moment. ustack
 * stays on the CPUs that it was given, and watches the sleepers of any other instead. It also
 * watches those whose time reads 0, as it does from Linux 6.12 if they were moved to another CPU
 * just as they fell asleep. */
#ifndef USTACK_RELATIONS_SLEEP_TIMES_H
#define USTACK_RELATIONS_SLEEP_TIMES_H

#include "capture/remote.h"

/* Fills `asleep_ms`. Call this from an item of the pool. */
void sleep_times_measure(struct snapshot *snapshot);
/* Tells whether a finding hangs on this sleep, which is not yet known to be long. */
bool sleep_is_suspicious(const struct process *process, const struct thread *thread);
/* Watches the thread until it runs or its sleep is long. */
void sleep_watch(struct remote *remote, struct thread *thread);

#endif
