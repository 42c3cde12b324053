#include "output/words.h"

#include <inttypes.h>

enum { POLLED_NAMED = 3, SOCKETS_NAMED = 4, FILES_NAMED = 4 };
enum interest { STALLED, AWAITED, CONNECTED, PIPED, LISTENING, OTHER, INTEREST_COUNT };

static const char ARROW[] = " -> ";

static void add_bytes(struct buffer *out, uint32_t count, bool is_rough, const char *what)
{
    if (count)
        buffer_format(out, ", %s%" PRIu32 " %s %s", is_rough ? "up to " : "", count,
                      count == 1 ? "byte" : "bytes", what);
}

static void add_backlog(struct buffer *out, const struct endpoint *listener)
{
    if (listener->queued)
        buffer_format(out, ", %" PRIu32 " %s not yet accepted", listener->queued,
                      listener->queued == 1 ? "connection" : "connections");
    if (listener->queued && listener->backlog)
        buffer_format(out, " (backlog %" PRIu32 "%s)", listener->backlog,
                      listener->queued > listener->backlog ? ", full" : "");
}

static void add_state(struct buffer *out, const struct endpoint *endpoint)
{
    if (endpoint->unaccepted)
        buffer_add_text(out,
                        endpoint->connecting ? ", whose backlog is full" : ", not yet accepted");
    if (endpoint->closed_by_peer)
        buffer_add_text(out, ", closed by the peer");
    if (endpoint->listens)
        add_backlog(out, endpoint);
}

void queue_in_words(struct buffer *out, const struct endpoint *endpoint)
{
    add_state(out, endpoint);
    add_bytes(out, endpoint->unread, endpoint->is_rough, "unread at the other end");
    add_bytes(out, endpoint->received, endpoint->is_rough, "unread");
    add_bytes(out, endpoint->unsent, false, "unsent");
    if (endpoint_awaits_reply(endpoint) && endpoint->quiet_ms >= LONG_WAIT_MS) {
        buffer_add_text(out, ", no reply for ");
        duration_in_words(out, (uint64_t)endpoint->quiet_ms / 1000 * 1000);
    }
}

const char *endpoint_purpose(const struct endpoint *endpoint)
{
    return endpoint->connecting ? "connecting " : endpoint->is_dns ? "DNS lookup over " : "";
}

static uint32_t peer_index(const struct actor *actor, size_t endpoint)
{
    const uint32_t *peers = actor->diagnosis->endpoint_peers;
    return peers ? peers[endpoint] : NO_PROCESS;
}

/* Returns the process at the other end, unless that is the waiter's own. */
static const struct process *peer_of(const struct snapshot *snapshot, const struct actor *actor,
                                     size_t endpoint)
{
    const uint32_t peer = peer_index(actor, endpoint);
    return peer == NO_PROCESS || peer == actor->ref.process ? NULL : &snapshot->processes[peer];
}

static enum interest interest_of(const struct snapshot *snapshot, const struct actor *actor,
                                 size_t index)
{
    const struct endpoint *endpoint = &actor->wait->endpoints[index];
    if (endpoint->channel.kind == CHANNEL_NONE ||
        peer_is_bystander(snapshot, actor, peer_index(actor, index)) ||
        (peer_index(actor, index) == actor->ref.process && !endpoint->is_client))
        return OTHER;
    if (endpoint->unread || endpoint->unaccepted || endpoint->connecting || endpoint->queued)
        return STALLED;
    if (wait_finds_notable(actor->wait, endpoint))
        return AWAITED;
    return endpoint->is_tcp ? CONNECTED : endpoint->listens ? LISTENING : PIPED;
}

static void add_endpoint(struct buffer *out, const struct endpoint *endpoint,
                         const struct process *peer)
{
    buffer_add_text(out, endpoint_awaits_room(endpoint) ? "room in " : endpoint_purpose(endpoint));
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
            if (interest_of(snapshot, actor, i) != interest)
                continue;
            buffer_add_text(out, named++ ? "; " : "");
            add_endpoint(out, &wait->endpoints[i], peer_of(snapshot, actor, i));
        }
    }
    if (wait->polled_count > named)
        buffer_format(out, named ? "; and %zu more" : "%zu descriptors",
                      wait->polled_count - named);
}

void server_address_in_words(struct buffer *out, const struct endpoint *endpoint)
{
    const char *object = endpoint->object ? endpoint->object : "a descriptor";
    const char *arrow = endpoint->channel.kind == CHANNEL_SOCKET ? strstr(object, ARROW) : NULL;
    if (!arrow)
        buffer_add_text(out, object);
    else if (endpoint->is_client)
        buffer_format(out, "%.*s %s", (int)strcspn(object, " "), object, arrow + strlen(ARROW));
    else
        buffer_format(out, "%.*s", (int)(arrow - object), object);
}

static const char *brief_lead(const struct endpoint *endpoint)
{
    const bool serves = endpoint->is_tcp && !endpoint->is_client;
    if (endpoint->listens)
        return "listening on ";
    if (endpoint->connecting)
        return "connecting to ";
    if (endpoint->is_dns)
        return "DNS lookup: waiting for ";
    if (endpoint_awaits_room(endpoint))
        return serves ? "waiting for room to write to a client of " : "waiting for room in ";
    if (endpoint_awaits_reply(endpoint))
        return "waiting for a reply from ";
    return serves ? "reading from a client of " : "reading from ";
}

void endpoints_in_brief(struct buffer *out, const struct snapshot *snapshot,
                        const struct actor *actor)
{
    size_t best = 0;
    for (size_t i = 1; i < actor->wait->endpoint_count; i++)
        best = interest_of(snapshot, actor, i) < interest_of(snapshot, actor, best) ? i : best;
    const struct endpoint *endpoint = &actor->wait->endpoints[best];
    if (actor->wait->polled_count > 1 && interest_of(snapshot, actor, best) == OTHER) {
        buffer_add_text(out, "waiting for events");
        return;
    }
    buffer_add_text(out, brief_lead(endpoint));
    server_address_in_words(out, endpoint);
    const struct process *peer = peer_of(snapshot, actor, best);
    if (peer)
        buffer_format(out, " (process %" PRId32 " \"%s\")", peer->pid, peer->name);
    add_state(out, endpoint);
    if (endpoint->unread && endpoint->is_client && endpoint->reads && !endpoint->unaccepted)
        buffer_add_text(out, ", which has not read the request");
}

static void add_socket_notes(struct buffer *out, const struct descriptors *all, bool only_notable)
{
    size_t listeners = 0, unread = 0;
    const struct endpoint *first_unread = NULL;
    for (size_t i = 0; i < all->socket_count; i++) {
        const struct endpoint *socket = &all->sockets[i];
        if (!socket->listens) {
            first_unread = unread++ ? first_unread : socket;
        } else if (socket->queued || (!only_notable && listeners++ < SOCKETS_NAMED)) {
            buffer_add_text(out, "listens on ");
            server_address_in_words(out, socket);
            add_backlog(out, socket);
            if (!socket->queued && socket->backlog)
                buffer_format(out, " (backlog %" PRIu32 ")", socket->backlog);
            buffer_add_zeros(out, 1);
        }
    }
    if (listeners > SOCKETS_NAMED) {
        buffer_format(out, "listens on %zu more", listeners - SOCKETS_NAMED);
        buffer_add_zeros(out, 1);
    }
    if (!first_unread)
        return;
    buffer_add_text(out, "has not read what came in on ");
    server_address_in_words(out, first_unread);
    add_bytes(out, first_unread->received, first_unread->is_rough, "so far");
    if (unread > 1)
        buffer_format(out, ", nor on %zu more %s", unread - 1, unread == 2 ? "socket" : "sockets");
    buffer_add_zeros(out, 1);
}

static void add_rival(struct buffer *out, const struct snapshot *snapshot,
                      const struct process *process, int32_t pid)
{
    buffer_format(out, "process %" PRId32, pid);
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const struct process *rival = &snapshot->processes[i];
        if (rival->pid == pid && rival->host == process->host) {
            buffer_format(out, " \"%s\"", rival->name);
            return;
        }
    }
}

static void add_file_note(struct buffer *out, const struct snapshot *snapshot,
                          const struct process *process, const struct locked_file *file)
{
    const char *path = file->path ? file->path : "a file";
    if (file->lock.kind)
        buffer_format(out, "holds %s lock on %s%s", file->lock.writes ? "an exclusive" : "a shared",
                      path, file->rival ? ", wanted by " : "");
    else
        buffer_format(out, "naps with %s open, which is locked by ", path);
    if (file->rival)
        add_rival(out, snapshot, process, file->rival);
    buffer_add_zeros(out, 1);
}

void descriptor_notes(struct buffer *out, const struct snapshot *snapshot,
                      const struct process *process, bool only_notable)
{
    const struct descriptors *all = &process->descriptors;
    if (descriptors_are_used_up(all)) {
        buffer_format(
            out, "has used %s descriptors: %" PRIu32 " are open, and its limit is %" PRIu32,
            all->count >= all->limit ? "up its" : "nearly all its", all->count, all->limit);
        buffer_add_zeros(out, 1);
    }
    add_socket_notes(out, all, only_notable);
    if (only_notable ? descriptors_are_neglected(all) : all->closed_by_peer) {
        buffer_format(out, "keeps %" PRIu32 " %s open that the peer has closed",
                      all->closed_by_peer, all->closed_by_peer == 1 ? "connection" : "connections");
        buffer_add_zeros(out, 1);
    }
    size_t unwanted = 0;
    for (size_t i = 0; i < all->file_count; i++)
        if (all->files[i].rival || (!only_notable && unwanted++ < FILES_NAMED))
            add_file_note(out, snapshot, process, &all->files[i]);
    if (unwanted > FILES_NAMED) {
        buffer_format(out, "holds locks on %zu more", unwanted - FILES_NAMED);
        buffer_add_zeros(out, 1);
    }
}
