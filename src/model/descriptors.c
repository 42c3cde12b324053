#include "model/descriptors.h"

#include "base/alloc.h"

void descriptors_deinit(struct descriptors *descriptors)
{
    for (size_t i = 0; i < descriptors->socket_count; i++)
        free(descriptors->sockets[i].object);
    for (size_t i = 0; i < descriptors->file_count; i++)
        free(descriptors->files[i].path);
    free(descriptors->sockets);
    free(descriptors->files);
    *descriptors = (struct descriptors){0};
}

/* A process at its limit keeps closing a few descriptors and opening them again. */
bool descriptors_are_used_up(const struct descriptors *descriptors)
{
    return descriptors->limit && descriptors->count >= descriptors->limit - descriptors->limit / 50;
}

/* A healthy pool has a few of them, which it notices only when it next needs them. */
bool descriptors_are_neglected(const struct descriptors *descriptors)
{
    enum { MANY_CLOSED = 32 };
    return descriptors->closed_by_peer >= MANY_CLOSED;
}

bool descriptors_are_notable(const struct descriptors *descriptors)
{
    bool notable = descriptors_are_used_up(descriptors) || descriptors_are_neglected(descriptors);
    for (size_t i = 0; i < descriptors->socket_count; i++)
        notable |= endpoint_has_queue(&descriptors->sockets[i]);
    for (size_t i = 0; i < descriptors->file_count; i++)
        notable |= descriptors->files[i].rival != 0;
    return notable;
}

bool endpoint_has_queue(const struct endpoint *endpoint)
{
    return endpoint->listens ? endpoint->queued : endpoint->received;
}

/* A program also waits for a socket to be writable to learn that it has connected. */
bool endpoint_awaits_room(const struct endpoint *endpoint)
{
    return endpoint->channel.writes && !endpoint->reads && endpoint->channel.kind != CHANNEL_NONE &&
           !endpoint->connecting && (!endpoint->is_tcp || endpoint->has_unsent);
}

bool endpoint_awaits_reply(const struct endpoint *endpoint)
{
    return endpoint->is_client && endpoint->reads && !endpoint->connecting &&
           !endpoint->closed_by_peer && endpoint->last_sender == SENDER_THIS_END;
}

bool endpoint_is_unanswered(const struct endpoint *endpoint)
{
    return endpoint->is_client && (endpoint->unaccepted || endpoint->unread);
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

bool path_is_terminal(const char *path)
{
    static const char *const terminals[] = {"/dev/tty", "/dev/pts/", "/dev/console", NULL};
    return path && text_starts_with_any(path, terminals) && !text_equal(path, "/dev/pts/ptmx");
}
