#include "relations/sockets.h"

#include <arpa/inet.h>
#include <sys/xattr.h>

#include "base/pool.h"

enum { MOST_TABLES = 512 };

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
    socket_table_read(table, folder, tid);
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

static void add_address(struct buffer *out, const struct inet_address *address, bool is_ipv6)
{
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

static void describe_inet(struct socket_tables *tables, const struct socket_table *table,
                          struct endpoint *endpoint)
{
    const struct socket_entry *entry = socket_table_find(table, endpoint->channel.inode);
    if (!entry)
        return;
    struct buffer text = {0};
    buffer_add_text(&text, table->family == SOCKETS_TCP ? "tcp " : "udp ");
    add_address(&text, &entry->local, entry->is_ipv6);
    if (entry->remote.port) {
        buffer_add_text(&text, " -> ");
        add_address(&text, &entry->remote, entry->is_ipv6);
    }
    text_replace(&endpoint->object, buffer_take_text(&text));
    endpoint->listens = entry->listens;
    endpoint->is_tcp = table->family == SOCKETS_TCP && entry->remote.port;
    endpoint->has_unsent = endpoint->is_tcp && entry->unsent;
    const struct socket_table *other =
        endpoint->is_tcp ? find_tcp_peer(tables, table, entry) : NULL;
    const struct socket_entry *peer =
        other ? socket_table_match(other, &entry->remote, &entry->local) : NULL;
    if (!peer)
        return;
    endpoint->unread = peer->unread;
    endpoint->unaccepted = !peer->inode;
    peer = peer->inode ? peer : find_listener(other, &entry->remote);
    endpoint->peer_inode = peer ? peer->inode : 0;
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
    if (!entry || entry->listens)
        return NULL;
    return entry->peer ? find_unix(tables, likely, socket_table_find, entry->peer)
                       : find_unix(tables, likely, socket_table_find_listener, entry->inode);
}

static void describe_unix(struct socket_tables *tables, const struct socket_table *table,
                          struct endpoint *endpoint)
{
    const struct socket_entry *entry =
        find_unix(tables, table, socket_table_find, endpoint->channel.inode);
    const struct socket_entry *peer = find_unix_peer(tables, table, entry);
    endpoint->listens = entry && entry->listens;
    endpoint->unaccepted = peer && peer->listens;
    endpoint->peer_inode = peer ? peer->inode : entry ? entry->peer : 0;
    endpoint->unread = peer && !peer->listens ? peer->unread : 0;
    const char *name = entry && entry->name ? entry->name : peer ? peer->name : NULL;
    text_replace(&endpoint->object, name ? text_format("unix socket %s", name)
                                         : text_format("unix %s", endpoint->object));
}

static void describe(struct socket_tables *tables, const struct remote *remote,
                     struct endpoint *endpoint)
{
    AUTO_FREE char *link = text_format("/proc/%d/fd/%d", remote->tid, endpoint->descriptor);
    char protocol[32] = "";
    pool_call_begin();
    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    pool_call_end();
    const bool is_unix = text_starts_with(protocol, "UNIX"),
               is_tcp = text_starts_with(protocol, "TCP");
    const struct socket_table *table = is_unix || is_tcp || text_starts_with(protocol, "UDP")
                                           ? table_for(tables, remote->folder, remote->tid,
                                                       is_unix  ? SOCKETS_UNIX
                                                       : is_tcp ? SOCKETS_TCP
                                                                : SOCKETS_UDP)
                                           : NULL;
    if (table)
        (is_unix ? describe_unix : describe_inet)(tables, table, endpoint);
}

void sockets_describe(struct socket_tables *tables, const struct remote *remote, struct wait *wait)
{
    for (size_t i = 0; i < wait->endpoint_count; i++)
        if (text_starts_with(wait->endpoints[i].object, "socket:"))
            describe(tables, remote, &wait->endpoints[i]);
    if (wait->endpoint_count && !wait->polled_count)
        text_replace(&wait->object, text_copy(wait->endpoints->object));
}
