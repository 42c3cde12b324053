/* Times and deadlines. Every time and duration is in nanoseconds, and on the monotonic clock
 * unless it says otherwise. Nothing here fails. */
#ifndef USTACK_BASE_CLOCK_H
#define USTACK_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* A zeroed deadline has passed. For none, use NO_DEADLINE. */
struct deadline {
    int64_t at;
};

#define NO_DEADLINE ((struct deadline){INT64_MAX})

int64_t clock_now(void);
/* Returns wall-clock time, in nanoseconds since the epoch. */
int64_t clock_wall(void);
/* The sleep ends early if a signal handler runs. */
void clock_sleep(int64_t duration);

struct deadline deadline_after(int64_t duration);
struct deadline deadline_earlier(struct deadline a, struct deadline b);
/* Returns the moment when `percent` of the time that is left will have gone. A stage takes a
 * share in this way, so that later stages get time too. A share of NO_DEADLINE is NO_DEADLINE. */
struct deadline deadline_share(struct deadline deadline, int percent);
bool deadline_passed(struct deadline deadline);
/* Returns the time left, rounded up, as a timeout for poll. It is never negative: NO_DEADLINE
 * gives INT_MAX. */
int deadline_milliseconds(struct deadline deadline);

#endif
