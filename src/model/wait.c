#include "model/wait.h"

#include <sys/wait.h>

#include "base/alloc.h"

void wait_clear_endpoints(struct wait *wait)
{
    for (size_t i = 0; i < wait->endpoint_count; i++)
        free(wait->endpoints[i].object);
    free(wait->endpoints);
    wait->endpoints = NULL;
    wait->endpoint_count = wait->polled_count = 0;
}

void wait_add_own_endpoint(struct wait *wait)
{
    const enum call_kind kind = wait_kind(wait);
    const bool transfers = kind == CALL_READ || kind == CALL_WRITE || kind == CALL_WRITE_MANY;
    if (wait->channel.kind == CHANNEL_SOCKET || (wait->channel.kind == CHANNEL_PIPE && transfers))
        *PUSH(wait->endpoints, wait->endpoint_count) =
            (struct endpoint){.descriptor = (int32_t)wait->arguments[0],
                              .channel = wait->channel,
                              .object = text_copy(wait->object),
                              .reads = !wait->channel.writes};
}

struct channel endpoint_other_end(const struct endpoint *endpoint)
{
    struct channel other = endpoint->channel;
    other.writes = other.kind == CHANNEL_PIPE && !other.writes;
    other.inode = other.kind == CHANNEL_PIPE     ? other.inode
                  : other.kind == CHANNEL_SOCKET ? endpoint->peer_inode
                                                 : 0;
    return other;
}

bool file_locks_conflict(const struct channel *a, const struct channel *b)
{
    return a->kind == b->kind && a->device == b->device && a->inode == b->inode &&
           (a->writes || b->writes) && a->first <= b->last && b->first <= a->last;
}

bool wait_is_epoll(const struct wait *wait)
{
    return wait_kind(wait) == CALL_DESCRIPTOR && text_starts_with(wait->call->name, "epoll_");
}

bool wait_is_for_file_lock(const struct wait *wait)
{
    return wait->channel.kind == CHANNEL_FLOCK || wait->channel.kind == CHANNEL_RECORD_LOCK;
}

bool wait_is_for_child(const struct wait *wait)
{
    return wait_kind(wait) == CALL_WAIT_PID || wait_kind(wait) == CALL_WAIT_ID;
}

bool wait_is_for_process(const struct wait *wait)
{
    return wait->endpoint_count || wait_is_for_file_lock(wait) || wait_is_for_child(wait);
}

void wait_clear(struct wait *wait)
{
    wait_clear_endpoints(wait);
    free(wait->object);
    *wait = (struct wait){0};
}

/* In a core from ARM, an error code may have replaced the descriptor. */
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
    return wait_kind(wait) == CALL_FUTEX && wait->arguments[3] != 0;
}
