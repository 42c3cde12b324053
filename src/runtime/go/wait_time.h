/* Turns the times at which goroutines began to wait into how long they have waited.
 *
 * Where the target's clock cannot be read, as in a core, the latest recorded time stands for now,
 * so the results are too short. */
#ifndef USTACK_RUNTIME_GO_WAIT_TIME_H
#define USTACK_RUNTIME_GO_WAIT_TIME_H

#include "model/snapshot.h"

/* Each goroutine's `waited_ms` must hold the time on the target's monotonic clock, or 0. */
void go_count_wait_times(const struct process *process, struct tasks *tasks, bool is_live);

#endif
