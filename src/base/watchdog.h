/* Notices that a thread or a process has stopped making progress. Whatever is watched raises a
 * counter, its heartbeat, and the watcher looks at that counter from time to time. */
#ifndef USTACK_BASE_WATCHDOG_H
#define USTACK_BASE_WATCHDOG_H

#include "base/clock.h"

struct watchdog {
    unsigned heartbeat;
    int64_t last_change;
};

/* Records a sign of life that the heartbeat does not show, such as a message. */
void watchdog_reset(struct watchdog *watchdog);
/* Returns for how long the heartbeat has had this value. */
int64_t watchdog_silence(struct watchdog *watchdog, unsigned heartbeat);

#endif
