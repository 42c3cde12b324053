#include "relations/socket_table.h"

#include <arpa/inet.h>

enum { TABLE_LIMIT = 64 << 20 };

void socket_table_deinit(struct socket_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->entries[i].name);
    free(table->entries);
    free(table->unaccepted.ids);
    table_deinit(&table->by_inode);
    table_deinit(&table->by_addresses);
    table_deinit(&table->listener_by_client);
    table_deinit(&table->listening_ports);
}

static uint64_t hash_addresses(const struct inet_address *local, const struct inet_address *remote)
{
    const uint64_t ports = hash_integer(0, (uint64_t)local->port << 16 | remote->port);
    return hash_bytes(
        hash_bytes(ports, (struct span){(const uint8_t *)local->words, sizeof local->words}),
        (struct span){(const uint8_t *)remote->words, sizeof remote->words});
}

/* TCP numbers the packets that open and close a connection as if each carried a byte. */
static void discount_flags(struct socket_entry *entry)
{
    enum { CLOSED_HERE = 4, LAST_ACKNOWLEDGEMENT = 9, CLOSED_BY_BOTH = 11 };
    const bool both = entry->state == LAST_ACKNOWLEDGEMENT || entry->state == CLOSED_BY_BOTH;
    entry->unread -= entry->unread && (both || entry->state == SOCKET_CLOSED_BY_PEER);
    entry->unsent -=
        entry->unsent && (both || entry->state == SOCKET_CONNECTING || entry->state == CLOSED_HERE);
}

void socket_table_add(struct socket_table *table, struct socket_entry entry)
{
    const bool listens = entry.state == SOCKET_LISTENS;
    if (entry.inode)
        table_add(&table->by_inode, entry.inode, table->count);
    if (table->family == SOCKETS_TCP)
        discount_flags(&entry);
    if (table->family == SOCKETS_TCP && listens)
        table_add_new(&table->listening_ports, entry.local.port);
    /* In any other state, a socket without an inode has been closed by its process. */
    if ((table->family == SOCKETS_TCP || table->family == SOCKETS_MPTCP) &&
        (entry.inode || entry.state == SOCKET_CONNECTED || entry.state == SOCKET_CLOSED_BY_PEER))
        table_add(&table->by_addresses,
                  hash_addresses(&entry.local, listens ? &(struct inet_address){0} : &entry.remote),
                  table->count);
    if (table->family == SOCKETS_TCP && !entry.inode &&
        (entry.state == SOCKET_CONNECTED || entry.state == SOCKET_CLOSED_BY_PEER))
        *PUSH(table->unaccepted.ids, table->unaccepted.count) = (int32_t)table->count;
    if (listens && entry.name)
        table_add(&table->by_addresses, hash_text(0, entry.name), table->count);
    *PUSH(table->entries, table->count) = entry;
}

const struct socket_entry *socket_table_find(const struct socket_table *table, uint64_t inode)
{
    const size_t index = table_find(&table->by_inode, inode);
    return index == NOT_FOUND ? NULL : &table->entries[index];
}

const struct socket_entry *socket_table_find_listener(const struct socket_table *table,
                                                      uint64_t client)
{
    const size_t index = table_find(&table->listener_by_client, client);
    return index == NOT_FOUND ? NULL : &table->entries[index];
}

/* Listeners may share an address, and then nothing tells which of them has a connection. */
static const struct socket_entry *find_sole(const struct socket_table *table, uint64_t key)
{
    size_t cursor = 0;
    const size_t index = table_next(&table->by_addresses, key, &cursor);
    return index == NOT_FOUND || table_next(&table->by_addresses, key, &cursor) != NOT_FOUND
               ? NULL
               : &table->entries[index];
}

const struct socket_entry *socket_table_find_name(const struct socket_table *table,
                                                  const char *name)
{
    return find_sole(table, hash_text(0, name));
}

const struct socket_entry *socket_table_match(const struct socket_table *table,
                                              const struct inet_address *local,
                                              const struct inet_address *remote)
{
    return find_sole(table, hash_addresses(local, remote));
}

static const char *column(const char *line, size_t index)
{
    line += strspn(line, " ");
    for (; index > 0; index--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line;
}

/* "0100007F:1F90": the address as native 32-bit words, then the port. */
static struct inet_address parse_address(const char *text, bool is_ipv6)
{
    struct inet_address address = {.words[2] = is_ipv6 ? 0 : htonl(0xffff)};
    for (size_t digit = is_ipv6 ? 0 : 24; digit < 32 && hex_digit_value(*text) >= 0; digit++)
        address.words[digit / 8] =
            address.words[digit / 8] << 4 | (uint32_t)hex_digit_value(*text++);
    address.port = *text == ':' ? (uint16_t)strtoul(text + 1, NULL, 16) : 0;
    return address;
}

static void read_inet_file(struct socket_table *table, struct proc_path path, bool is_ipv6)
{
    enum { LOCAL = 1, REMOTE = 2, STATE = 3, QUEUES = 4, INODE = 9 };
    AUTO_BUFFER struct buffer text = {0};
    proc_read_all(path, &text, TABLE_LIMIT);
    char *rest = buffer_text(&text), *after;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct socket_entry entry = {.inode = strtoull(column(line, INODE), NULL, 10),
                                     .state = (uint8_t)strtoul(column(line, STATE), NULL, 16),
                                     .local = parse_address(column(line, LOCAL), is_ipv6),
                                     .remote = parse_address(column(line, REMOTE), is_ipv6)};
        entry.unsent = (uint32_t)strtoul(column(line, QUEUES), &after, 16);
        entry.unread = *after == ':' ? (uint32_t)strtoul(after + 1, NULL, 16) : 0;
        socket_table_add(table, entry);
    }
}

/* This file has no peers, but it can be read from outside the namespace. */
static void read_unix_file(struct socket_table *table, struct proc_path path)
{
    enum { FLAGS = 3, INODE = 6, PATH = 7, ACCEPTS = 1 << 16 };
    AUTO_BUFFER struct buffer text = {0};
    proc_read_all(path, &text, TABLE_LIMIT);
    char *rest = buffer_text(&text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        socket_table_add(
            table,
            (struct socket_entry){
                .inode = strtoull(column(line, INODE), NULL, 10),
                .state = strtoul(column(line, FLAGS), NULL, 16) & ACCEPTS ? SOCKET_LISTENS : 0,
                .name = *column(line, PATH) ? text_copy(column(line, PATH)) : NULL});
}

void socket_table_read_files(struct socket_table *table, int folder, int32_t tid)
{
    const bool tcp = table->family == SOCKETS_TCP;
    if (table->family == SOCKETS_UNIX) {
        read_unix_file(table, proc_path(folder, tid, "net/unix"));
    } else if (table->family != SOCKETS_MPTCP) {
        read_inet_file(table, proc_path(folder, tid, tcp ? "net/tcp" : "net/udp"), false);
        read_inet_file(table, proc_path(folder, tid, tcp ? "net/tcp6" : "net/udp6"), true);
    }
}
