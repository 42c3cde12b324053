#include "base/clock.h"

#include <limits.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

void clock_sleep(int64_t duration)
{
    const struct timespec time = {(time_t)(duration / SECOND), (long)(duration % SECOND)};
    if (duration > 0)
        nanosleep(&time, NULL);
}

struct deadline deadline_after(int64_t duration)
{
    return (struct deadline){clock_now() + duration};
}

struct deadline deadline_earlier(struct deadline a, struct deadline b)
{
    return a.at < b.at ? a : b;
}

struct deadline deadline_share(struct deadline deadline, int percent)
{
    if (deadline.at == INT64_MAX)
        return deadline;
    const int64_t now = clock_now();
    return (struct deadline){now + (deadline.at - now) / 100 * percent};
}

bool deadline_passed(struct deadline deadline)
{
    return deadline.at != INT64_MAX && clock_now() >= deadline.at;
}

int deadline_milliseconds(struct deadline deadline)
{
    const int64_t left = deadline.at - clock_now();
    if (left <= 0)
        return 0;
    return left / MILLISECOND >= INT_MAX ? INT_MAX : (int)((left + MILLISECOND - 1) / MILLISECOND);
}
