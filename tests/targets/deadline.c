/* Each thread waits until a moment ten minutes away, on the clock that it is named after. */
#include "target.h"

#include <stdint.h>
#include <time.h>

static FRAME void *sleep_on(void *argument)
{
    const clockid_t clock = (clockid_t)(intptr_t)argument;
    name_thread(clock == CLOCK_BOOTTIME ? "boot" : clock == CLOCK_MONOTONIC ? "monotonic" : "wall");
    struct timespec moment;
    CHECK(clock_gettime(clock, &moment) == 0);
    moment.tv_sec += 600;
    CALL(clock_nanosleep(clock, TIMER_ABSTIME, &moment, NULL));
    return NULL;
}

int main(void)
{
    start_thread_with(sleep_on, (void *)CLOCK_BOOTTIME);
    start_thread_with(sleep_on, (void *)CLOCK_MONOTONIC);
    ready();
    sleep_on((void *)CLOCK_REALTIME);
}
