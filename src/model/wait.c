#include "model/wait.h"

#include <sys/wait.h>

void wait_clear(struct wait *wait)
{
    free(wait->object);
    *wait = (struct wait){0};
}

/* In a core from ARM, an error code may have taken the descriptor's place. */
bool wait_has_descriptor(const struct wait *wait)
{
    const enum call_kind kind = wait_kind(wait);
    return kind >= CALL_FLOCK && kind <= CALL_DESCRIPTOR && (int32_t)wait->arguments[0] >= 0;
}

int32_t wait_awaited_child(const struct wait *wait)
{
    const int32_t first = (int32_t)wait->arguments[0];
    if (wait_kind(wait) == CALL_WAIT_PID)
        return first < -1 ? 0 : first;
    if (wait_kind(wait) != CALL_WAIT_ID)
        return 0;
    return first == P_PID ? (int32_t)wait->arguments[1] : first == P_ALL ? -1 : 0;
}

bool wait_lock_is_timed(const struct wait *wait)
{
    return wait->lock.timed || (!wait->lock.wakes_often && wait_futex_is_timed(wait));
}

bool wait_futex_is_timed(const struct wait *wait)
{
    return wait->arguments[3] != 0;
}
