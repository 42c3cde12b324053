#include "output/words.h"

#include <inttypes.h>

enum { POLLED_NAMED = 3 };
enum interest { STALLED, CONNECTED, PIPED, LISTENING, OTHER, INTEREST_COUNT };

void queue_in_words(struct buffer *out, const struct endpoint *endpoint)
{
    if (endpoint->unaccepted)
        buffer_add_text(out, ", not yet accepted");
    if (endpoint->unread)
        buffer_format(out, ", %" PRIu32 " %s unread at the other end", endpoint->unread,
                      endpoint->unread == 1 ? "byte" : "bytes");
}

static enum interest interest_of(const struct endpoint *endpoint, bool is_own)
{
    if (is_own || endpoint->channel.kind == CHANNEL_NONE)
        return OTHER;
    if (endpoint->unread || endpoint->unaccepted)
        return STALLED;
    return endpoint->is_tcp ? CONNECTED : endpoint->listens ? LISTENING : PIPED;
}

static void add_endpoint(struct buffer *out, const struct endpoint *endpoint,
                         const struct process *peer)
{
    buffer_add_text(out, endpoint->channel.writes && !endpoint->reads ? "room in " : "");
    if (endpoint->object)
        buffer_format(out, "%s (fd %" PRId32 "%s)", endpoint->object, endpoint->descriptor,
                      endpoint->listens ? ", listening" : "");
    else
        buffer_format(out, "fd %" PRId32, endpoint->descriptor);
    if (peer)
        buffer_format(out, ", other end held by process %" PRId32 " \"%s\"", peer->pid, peer->name);
    queue_in_words(out, endpoint);
}

void polled_in_words(struct buffer *out, const struct snapshot *snapshot, const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    size_t named = 0;
    for (enum interest interest = STALLED; interest < INTEREST_COUNT; interest++) {
        for (size_t i = 0; i < wait->endpoint_count && named < POLLED_NAMED; i++) {
            const uint32_t peer =
                actor->diagnosis->endpoint_peers ? actor->diagnosis->endpoint_peers[i] : NO_PROCESS;
            if (interest_of(&wait->endpoints[i], peer == actor->ref.process) != interest)
                continue;
            buffer_add_text(out, named++ ? "; " : "");
            add_endpoint(out, &wait->endpoints[i],
                         peer == NO_PROCESS || peer == actor->ref.process
                             ? NULL
                             : &snapshot->processes[peer]);
        }
    }
    if (wait->polled_count > named)
        buffer_format(out, named ? "; and %zu more" : "%zu descriptors",
                      wait->polled_count - named);
}
