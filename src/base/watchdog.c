#include "base/watchdog.h"

void watchdog_reset(struct watchdog *watchdog)
{
    watchdog->last_change = clock_now();
}

int64_t watchdog_silence(struct watchdog *watchdog, unsigned heartbeat)
{
    if (heartbeat == watchdog->heartbeat && watchdog->last_change)
        return clock_now() - watchdog->last_change;
    watchdog->heartbeat = heartbeat;
    watchdog_reset(watchdog);
    return 0;
}
