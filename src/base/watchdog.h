/* Notices that a thread or a process has stopped making progress. That one raises a counter, its
 * heartbeat, and its supervisor passes the counter in from time to time. A watchdog only
 * measures: it has no thread or timer, and the supervisor decides how long is too long. A zeroed
 * one is ready, and belongs to one thread. */
#ifndef USTACK_BASE_WATCHDOG_H
#define USTACK_BASE_WATCHDOG_H

#include "base/clock.h"

struct watchdog {
    unsigned heartbeat;
    int64_t last_change;
};

/* Records a sign of life that the heartbeat does not show, such as a message. */
void watchdog_reset(struct watchdog *watchdog);
/* Returns for how long the heartbeat has had this value, counted from the first call that saw
 * it. */
int64_t watchdog_silence(struct watchdog *watchdog, unsigned heartbeat);

#endif
