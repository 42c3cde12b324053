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

/* An event loop keeps its idle connections in the same set as those that owe it something. */
bool wait_finds_notable(const struct wait *wait, const struct endpoint *endpoint)
{
    const bool is_sole = wait->polled_count <= 1;
    return endpoint->connecting || endpoint->queued || endpoint_is_unanswered(endpoint) ||
           endpoint_awaits_room(endpoint) || endpoint_awaits_reply(endpoint) ||
           (is_sole && endpoint->is_dns) ||
           (is_sole && wait->in_call && endpoint->is_client &&
            endpoint->last_sender != SENDER_OTHER_END);
}

bool wait_is_notable(const struct wait *wait)
{
    bool notable = wait->reason != REASON_NONE || wait_is_for_file_lock(wait);
    for (size_t i = 0; !notable && i < wait->endpoint_count; i++)
        notable = wait_finds_notable(wait, &wait->endpoints[i]);
    return notable;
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
    return first == P_PID ? (int32_t)wait->arguments[1] : first == P_ALL ? -1 : wait->child;
}

bool wait_lock_is_timed(const struct wait *wait)
{
    return wait->lock.timed || (!wait->lock.wakes_often && wait_futex_is_timed(wait));
}

bool wait_futex_is_timed(const struct wait *wait)
{
    return wait_kind(wait) == CALL_FUTEX && wait->arguments[3] != 0;
}
