#include "relations/sockets.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "base/pool.h"
#include "relations/socket_query.h"

enum { MOST_TABLES = 512, DNS_PORT = 53 };

void socket_tables_deinit(struct socket_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        socket_table_deinit(tables->tables[i]);
        free(tables->tables[i]);
    }
    free(tables->tables);
    free(tables->neighbours.ids);
    *tables = (struct socket_tables){0};
}

static const struct socket_table *table_for(struct socket_tables *tables, int folder, int32_t tid,
                                            enum socket_family family)
{
    struct stat namespace = {0};
    if (!proc_stat_target(proc_path(folder, tid, "ns/net"), &namespace))
        return NULL;
    for (size_t i = 0; i < tables->count; i++)
        if (tables->tables[i]->namespace == namespace.st_ino && tables->tables[i]->family == family)
            return tables->tables[i];
    struct socket_table *table = ALLOCATE(struct socket_table, 1);
    *table = (struct socket_table){.namespace = namespace.st_ino, .family = family};
    /* A read that gets stuck is tried again, and must not leave an empty table behind. */
    socket_query(table, folder, tid);
    if (!table->count)
        socket_table_read_files(table, folder, tid);
    *PUSH(tables->tables, tables->count) = table;
    return table;
}

static void read_neighbours(struct socket_tables *tables, enum socket_family family)
{
    for (size_t i = 0; !tables->has_read_neighbours[family] && i < tables->neighbours.count &&
                       tables->count < MOST_TABLES;
         i++) {
        AUTO_CLOSE const int folder = proc_open_threads(tables->neighbours.ids[i]);
        table_for(tables, folder, tables->neighbours.ids[i], family);
    }
    tables->has_read_neighbours[family] = true;
}

static bool is_ipv4(const struct inet_address *address)
{
    return !address->words[0] && !address->words[1] && address->words[2] == htonl(0xffff);
}

static bool is_loopback(const struct inet_address *address)
{
    return is_ipv4(address) ? ntohl(address->words[3]) >> 24 == 127
                            : !address->words[0] && ntohl(address->words[3]) == 1;
}

/* An IPv6 socket may talk IPv4, as all of Java's do. Its peer knows the address in that form. */
static void add_address(struct buffer *out, const struct inet_address *address)
{
    const bool is_ipv6 = !is_ipv4(address);
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, address->words + (is_ipv6 ? 0 : 3), text, sizeof text);
    buffer_format(out, is_ipv6 ? "[%s]:%u" : "%s:%u", text, address->port);
}

static const struct socket_entry *find_listener(const struct socket_table *table,
                                                const struct inet_address *at)
{
    const struct inet_address choices[] = {
        *at, {{0, 0, is_ipv4(at) ? htonl(0xffff) : 0}, at->port}, {{0}, at->port}};
    const struct socket_entry *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(choices); i++)
        found = socket_table_match(table, &choices[i], &(struct inet_address){0});
    return found;
}

/* Returns the table that has the other end. Namespaces may use the same addresses, so a match in
 * another one counts only if it is the only one, for both ends. */
static const struct socket_table *find_tcp_peer(struct socket_tables *tables,
                                                const struct socket_table *own,
                                                const struct socket_entry *entry)
{
    if (socket_table_match(own, &entry->remote, &entry->local))
        return own;
    if (is_loopback(&entry->remote))
        return NULL;
    read_neighbours(tables, SOCKETS_TCP);
    const struct socket_table *found = NULL;
    for (size_t i = 0; i < tables->count; i++) {
        const struct socket_table *table = tables->tables[i];
        const bool matches = socket_table_match(table, &entry->remote, &entry->local);
        if (table != own &&
            ((matches && found) || socket_table_match(table, &entry->local, &entry->remote)))
            return NULL;
        found = matches ? table : found;
    }
    return found;
}

/* A socket, as its own namespace lists it. */
struct found_socket {
    const struct socket_table *table;     /* NULL for a family that is not known here */
    const struct socket_table *multipath; /* NULL unless it uses MPTCP */
    const struct socket_entry *entry;     /* NULL if the table lacks it */
};

/* MPTCP moves data on from the subflow at once, and then tells only how much memory that takes. */
static uint32_t count_unread(const struct found_socket *socket, const struct socket_entry *entry,
                             bool *is_rough)
{
    const struct socket_entry *whole =
        socket->multipath ? socket_table_match(socket->multipath, &entry->local, &entry->remote)
                          : NULL;
    if (!whole || !whole->unread)
        return entry->unread;
    *is_rough = true;
    return (uint32_t)min_u64((uint64_t)whole->unread + entry->unread, entry->bytes_received);
}

static void describe_own_end(const struct found_socket *socket, struct endpoint *endpoint)
{
    const struct socket_entry *entry = socket->entry;
    endpoint->listens = entry->state == SOCKET_LISTENS;
    endpoint->connecting = entry->state == SOCKET_CONNECTING;
    endpoint->closed_by_peer = entry->state == SOCKET_CLOSED_BY_PEER;
    endpoint->is_rough = socket->table->family == SOCKETS_UDP;
    endpoint->queued = endpoint->listens ? entry->unread : 0;
    endpoint->received = endpoint->listens ? 0 : count_unread(socket, entry, &endpoint->is_rough);
    endpoint->backlog = entry->backlog;
    endpoint->quiet_ms = entry->quiet_ms;
    endpoint->last_sender = entry->last_sender;
    endpoint->is_tcp = socket->table->family == SOCKETS_TCP && entry->remote.port;
    endpoint->is_client =
        entry->remote.port && (endpoint->connecting || table_find(&socket->table->listening_ports,
                                                                  entry->local.port) == NOT_FOUND);
}

static void note_listener(struct endpoint *client, const struct socket_entry *listener)
{
    client->unaccepted = client->is_client = true;
    client->peer_inode = listener ? listener->inode : 0;
    client->queue_mark = listener ? listener->peer : 0;
    client->queued = listener ? listener->unread : 0;
    client->backlog = listener ? listener->backlog : 0;
}

/* TCP does not list a listener's queue in order, so those that have been quiet for about as long
 * or longer stand for the ones ahead. Without `own`, all do. Newcomers must not count as movement.
 */
static uint64_t mark_queue(const struct socket_table *table, uint16_t port,
                           const struct socket_entry *own)
{
    enum { MARGIN_MS = 50 };
    uint64_t mark = 0;
    for (size_t i = 0; i < table->unaccepted.count; i++) {
        const struct socket_entry *other = &table->entries[table->unaccepted.ids[i]];
        if (other->local.port == port &&
            (!own || (uint64_t)other->quiet_ms + MARGIN_MS >= own->quiet_ms))
            mark += hash_integer(0, other->remote.port);
    }
    return mark;
}

static bool is_full(const struct socket_entry *listener)
{
    return listener && listener->backlog && listener->unread > listener->backlog;
}

static void describe_tcp_peer(struct socket_tables *tables, const struct found_socket *socket,
                              struct endpoint *endpoint)
{
    const struct socket_entry *entry = socket->entry;
    const struct socket_table *other = find_tcp_peer(tables, socket->table, entry);
    const struct socket_entry *peer =
        other ? socket_table_match(other, &entry->remote, &entry->local) : NULL;
    if (peer) {
        endpoint->unread = count_unread(socket, peer, &endpoint->is_rough);
        endpoint->peer_inode = peer->inode;
        if (!peer->inode) {
            note_listener(endpoint, find_listener(other, &entry->remote));
            endpoint->queue_mark = mark_queue(other, entry->remote.port, peer);
        }
        return;
    }
    /* A full listener drops the packets that would have made the other end. */
    const bool is_local =
        is_loopback(&entry->remote) ||
        memcmp(entry->local.words, entry->remote.words, sizeof entry->local.words) == 0;
    const struct socket_entry *listener = find_listener(socket->table, &entry->remote);
    if (is_local && is_full(listener) &&
        (endpoint->connecting || entry->state == SOCKET_CONNECTED)) {
        note_listener(endpoint, listener);
        endpoint->queue_mark = mark_queue(socket->table, entry->remote.port, NULL);
    }
}

static void describe_inet(struct socket_tables *tables, const struct found_socket *socket,
                          struct endpoint *endpoint)
{
    const struct socket_entry *entry = socket->entry;
    struct buffer text = {0};
    buffer_add_text(&text, socket->table->family == SOCKETS_TCP ? "tcp " : "udp ");
    add_address(&text, &entry->local);
    if (entry->remote.port) {
        buffer_add_text(&text, " -> ");
        add_address(&text, &entry->remote);
    }
    text_replace(&endpoint->object, buffer_take_text(&text));
    endpoint->is_dns = entry->remote.port == DNS_PORT;
    if (!endpoint->is_tcp)
        return;
    describe_tcp_peer(tables, socket, endpoint);
    endpoint->unsent = entry->unsent;
    /* MPTCP keeps from its subflow what the other end has no room for. */
    endpoint->has_unsent = entry->unsent || (socket->multipath && !endpoint->connecting);
}

typedef const struct socket_entry *socket_lookup(const struct socket_table *table, uint64_t inode);

/* A socket stays in the namespace in which it was made, whoever holds it. Both ends of a connection
 * are made in the client's, and the listener may be in another. */
static const struct socket_entry *find_unix(struct socket_tables *tables,
                                            const struct socket_table *likely,
                                            socket_lookup *lookup, uint64_t inode)
{
    const struct socket_entry *entry = lookup(likely, inode);
    if (entry)
        return entry;
    read_neighbours(tables, SOCKETS_UNIX);
    for (size_t i = 0; !entry && i < tables->count; i++)
        entry = lookup(tables->tables[i], inode);
    return entry;
}

/* Returns the other end, or the listener that has yet to accept the connection. */
static const struct socket_entry *find_unix_peer(struct socket_tables *tables,
                                                 const struct socket_table *likely,
                                                 const struct socket_entry *entry)
{
    if (entry->state == SOCKET_LISTENS)
        return NULL;
    return entry->peer ? find_unix(tables, likely, socket_table_find, entry->peer)
                       : find_unix(tables, likely, socket_table_find_listener, entry->inode);
}

static void name_unix(struct endpoint *endpoint, const char *name)
{
    text_replace(&endpoint->object,
                 name ? text_format("unix socket %s", name)
                      : text_format("unix socket:[%" PRIu64 "]", endpoint->channel.inode));
    endpoint->is_dns = endpoint->is_client && name && strstr(name, "/io.systemd.Resolve");
}

/* The server's end of a connection has the name of its listener, and the client's end has none. */
static void describe_unix(struct socket_tables *tables, const struct found_socket *socket,
                          struct endpoint *endpoint)
{
    const struct socket_entry *entry = socket->entry;
    const struct socket_entry *peer = find_unix_peer(tables, socket->table, entry);
    endpoint->peer_inode = endpoint->listens ? 0 : entry->peer;
    endpoint->is_client = !entry->name && peer && peer->name && !entry->has_datagrams;
    if (peer && peer->state == SOCKET_LISTENS)
        note_listener(endpoint, peer);
    else if (peer)
        endpoint->unread = peer->unread;
    name_unix(endpoint, entry->name ? entry->name : peer ? peer->name : NULL);
}

/* A unix socket waits in connect only while the listener is full, and has no peer until then. */
static void describe_unix_connect(const struct socket_table *table, struct remote *remote,
                                  struct wait *wait)
{
    enum { PATH_AT = offsetof(struct sockaddr_un, sun_path) };
    char address[sizeof(struct sockaddr_un) + 1] = "", *name = address + PATH_AT;
    if (remote_read(remote, wait->arguments[1], (uint8_t *)address,
                    min_size((uint32_t)wait->arguments[2], sizeof address - 1)) <= PATH_AT)
        return;
    if (!*name)
        *name = '@';
    const struct socket_entry *listener = socket_table_find_name(table, name);
    wait->endpoints->connecting = wait->endpoints->is_client = true;
    if (is_full(listener))
        note_listener(wait->endpoints, listener);
    name_unix(wait->endpoints, name);
}

static struct found_socket find_socket(struct socket_tables *tables, const struct remote *remote,
                                       const struct endpoint *endpoint)
{
    AUTO_FREE char *link = text_format("/proc/%d/fd/%d", remote->tid, endpoint->descriptor);
    char protocol[32] = "";
    pool_call_begin();
    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    pool_call_end();
    const bool is_unix = text_starts_with(protocol, "UNIX"), is_tcp = strstr(protocol, "TCP");
    struct found_socket socket = {0};
    if (is_unix || is_tcp || text_starts_with(protocol, "UDP"))
        socket.table = table_for(tables, remote->folder, remote->tid,
                                 is_unix  ? SOCKETS_UNIX
                                 : is_tcp ? SOCKETS_TCP
                                          : SOCKETS_UDP);
    if (!socket.table)
        return socket;
    const uint64_t inode = endpoint->channel.inode;
    socket.entry = is_unix ? find_unix(tables, socket.table, socket_table_find, inode)
                           : socket_table_find(socket.table, inode);
    if (socket.entry && socket.entry->remote.port && text_starts_with(protocol, "MPTCP"))
        socket.multipath = table_for(tables, remote->folder, remote->tid, SOCKETS_MPTCP);
    return socket;
}

static void describe(struct socket_tables *tables, const struct found_socket *socket,
                     struct endpoint *endpoint)
{
    describe_own_end(socket, endpoint);
    (socket->table->family == SOCKETS_UNIX ? describe_unix : describe_inet)(tables, socket,
                                                                            endpoint);
}

void sockets_describe(struct socket_tables *tables, struct remote *remote, struct wait *wait)
{
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        struct endpoint *endpoint = &wait->endpoints[i];
        if (!text_starts_with(endpoint->object, "socket:"))
            continue;
        const struct found_socket socket = find_socket(tables, remote, endpoint);
        if (socket.entry)
            describe(tables, &socket, endpoint);
        if (!socket.table || socket.table->family != SOCKETS_UNIX)
            continue;
        if (!socket.entry)
            name_unix(endpoint, NULL);
        if (wait->call && text_equal(wait->call->name, "connect") && !endpoint->peer_inode)
            describe_unix_connect(socket.table, remote, wait);
    }
    if (wait->endpoint_count && !wait->polled_count)
        text_replace(&wait->object, text_copy(wait->endpoints->object));
}

/* Every busy server has bytes that have only just come, and only TCP tells their age. */
static bool is_left_unread(const struct endpoint *endpoint)
{
    return endpoint->received && !endpoint->is_client && endpoint->quiet_ms >= LONG_WAIT_MS;
}

void sockets_describe_process(struct socket_tables *tables, struct remote *remote)
{
    struct task_cursor cursor = {0};
    for (struct wait *wait; (wait = tasks_next_descriptor_wait(&remote->process->tasks, &cursor));)
        sockets_describe(tables, remote, wait);
    struct descriptors *all = &remote->process->descriptors;
    uint32_t accepted = 0, closed = 0;
    for (size_t i = 0; i < all->socket_count; i++) {
        struct endpoint *endpoint = &all->sockets[i];
        const struct found_socket socket = find_socket(tables, remote, endpoint);
        if (!socket.entry)
            continue;
        describe_own_end(&socket, endpoint);
        closed += endpoint->closed_by_peer;
        accepted += endpoint->is_tcp
                        ? !endpoint->is_client
                        : socket.entry->name && !endpoint->listens && !socket.entry->has_datagrams;
        if (endpoint->listens || is_left_unread(endpoint))
            describe(tables, &socket, endpoint);
    }
    all->accepted = accepted;
    all->closed_by_peer = closed;
}
