#include "model/wait.h"

#include <linux/futex.h>
#include <sys/wait.h>

bool wait_has_descriptor(const struct wait *wait)
{
    const enum call_kind kind = wait_kind(wait);
    return kind >= CALL_FLOCK && kind <= CALL_DESCRIPTOR;
}

bool wait_is_fragile(const struct wait *wait)
{
    static const char *const all_or_nothing[] = {"anon_inode:[eventfd]", "anon_inode:[timerfd]",
                                                 "anon_inode:[signalfd]", "anon_inode:inotify",
                                                 NULL};
    if (!wait->in_call)
        return false;
    switch (wait_kind(wait)) {
    case CALL_RESTARTS:
    case CALL_FUTEX:
    case CALL_WAIT_PID:
    case CALL_WAIT_ID:
    case CALL_FLOCK:
    case CALL_FCNTL:
        return false;
    case CALL_READ:
        return wait->channel.kind != CHANNEL_PIPE && !text_among(wait->object, all_or_nothing);
    default:
        return true;
    }
}

bool wait_resumes_by_restart_syscall(const struct wait *wait)
{
    static const char *const timed[] = {"nanosleep", "clock_nanosleep", "clock_nanosleep_time64",
                                        "poll", NULL};
    if (wait_kind(wait) == CALL_FUTEX)
        return wait_futex_is_timed(wait);
    return wait_kind(wait) == CALL_RESTARTS && text_among(wait->call->name, timed);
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

bool wait_futex_is_timed(const struct wait *wait)
{
    return wait->arguments[3] != 0;
}

int32_t wait_futex_owner(const struct wait *wait, const struct arch *arch,
                         enum futex_reading reading)
{
    enum { MUTEX_OWNER = 2, MUTEX_ROBUST = 16, LOCK_PI_WITH_CLOCK = 13 };
    if (wait_kind(wait) != CALL_FUTEX || !wait->has_futex_words || !arch)
        return 0;
    const uint32_t *words = wait->futex_words;
    const uint32_t operation = (uint32_t)wait->arguments[1],
                   expected = (uint32_t)wait->arguments[2];
    const uint32_t command = operation & (uint32_t)FUTEX_CMD_MASK;
    const bool wide = arch->word_size == 8;
    const bool inherits_priority = command == FUTEX_LOCK_PI || command == LOCK_PI_WITH_CLOCK;
    const bool robust = (expected & FUTEX_WAITERS) && (words[wide ? 4 : 3] & MUTEX_ROBUST) &&
                        (words[0] & FUTEX_TID_MASK) == words[MUTEX_OWNER];
    uint32_t owner = 0;
    if (reading == READ_OWNER_WORD && (inherits_priority || robust))
        owner = words[0] & FUTEX_TID_MASK;
    else if (reading == READ_MUTEX && expected == 2 && (words[0] == 1 || words[0] == 2))
        owner = words[MUTEX_OWNER];
    else if (reading == READ_RWLOCK_PHASE && expected == 3 && words[0] == 3)
        owner = words[wide ? 4 : 5];
    else if (reading == READ_RWLOCK_WRITERS && expected == 3 && words[0] == 3)
        owner = words[wide ? 3 : 4];
    else if (reading == READ_JOIN && !(operation & FUTEX_PRIVATE_FLAG) && words[0] == expected)
        owner = expected;
    return owner <= FUTEX_TID_MASK ? (int32_t)owner : 0;
}
