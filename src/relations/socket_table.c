#include "relations/socket_table.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/own_filter.h"
#include "base/pool.h"

enum { TABLE_LIMIT = 64 << 20, STATE_ESTABLISHED = 1, STATE_CLOSE_WAIT = 8, STATE_LISTEN = 10 };

static atomic_bool diagnosis_stuck;

void socket_table_deinit(struct socket_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->entries[i].name);
    free(table->entries);
    table_deinit(&table->by_inode);
    table_deinit(&table->by_addresses);
    table_deinit(&table->listener_by_client);
}

static uint64_t hash_addresses(const struct inet_address *local, const struct inet_address *remote)
{
    const uint64_t ports = hash_integer(0, (uint64_t)local->port << 16 | remote->port);
    return hash_bytes(
        hash_bytes(ports, (struct span){(const uint8_t *)local->words, sizeof local->words}),
        (struct span){(const uint8_t *)remote->words, sizeof remote->words});
}

static void add_entry(struct socket_table *table, struct socket_entry entry)
{
    if (entry.inode)
        table_add(&table->by_inode, entry.inode, table->count);
    if (table->family == SOCKETS_TCP)
        table_add(
            &table->by_addresses,
            hash_addresses(&entry.local, entry.listens ? &(struct inet_address){0} : &entry.remote),
            table->count);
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
const struct socket_entry *socket_table_match(const struct socket_table *table,
                                              const struct inet_address *local,
                                              const struct inet_address *remote)
{
    size_t cursor = 0;
    const uint64_t key = hash_addresses(local, remote);
    const size_t index = table_next(&table->by_addresses, key, &cursor);
    return index == NOT_FOUND || table_next(&table->by_addresses, key, &cursor) != NOT_FOUND
               ? NULL
               : &table->entries[index];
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
        const unsigned long state = strtoul(column(line, STATE), NULL, 16);
        struct socket_entry entry = {.inode = strtoull(column(line, INODE), NULL, 10),
                                     .listens = state == STATE_LISTEN,
                                     .is_ipv6 = is_ipv6,
                                     .local = parse_address(column(line, LOCAL), is_ipv6),
                                     .remote = parse_address(column(line, REMOTE), is_ipv6)};
        entry.unsent = (uint32_t)strtoul(column(line, QUEUES), &after, 16);
        entry.unread = *after == ':' ? (uint32_t)strtoul(after + 1, NULL, 16) : 0;
        /* In any other state, a socket without an inode has been closed by its process. */
        if (entry.inode || state == STATE_ESTABLISHED || state == STATE_CLOSE_WAIT)
            add_entry(table, entry);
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
        add_entry(table, (struct socket_entry){
                             .inode = strtoull(column(line, INODE), NULL, 10),
                             .listens = strtoul(column(line, FLAGS), NULL, 16) & ACCEPTS,
                             .name = *column(line, PATH) ? text_copy(column(line, PATH)) : NULL});
}

static void add_unix_message(struct socket_table *table, struct span message)
{
    struct socket_entry entry = {
        .inode = span_integer(message, offsetof(struct unix_diag_msg, udiag_ino), 4),
        .listens =
            span_integer(message, offsetof(struct unix_diag_msg, udiag_state), 1) == STATE_LISTEN};
    struct span rest = span_from(message, sizeof(struct unix_diag_msg));
    for (uint64_t length; (length = span_integer(rest, 0, 2)) >= 4;
         rest = span_from(rest, align_up(length, 4))) {
        const struct span value = span_part(rest, 4, length - 4);
        const uint64_t type = span_integer(rest, 2, 2);
        if (type == UNIX_DIAG_PEER)
            entry.peer = span_integer(value, 0, 4);
        if (type == UNIX_DIAG_RQLEN)
            entry.unread = (uint32_t)span_integer(value, 0, 4);
        if (type == UNIX_DIAG_NAME && value.size && !entry.name)
            entry.name = text_format("%c%.*s", value.data[0] ? value.data[0] : '@',
                                     (int)value.size - 1, (const char *)value.data + 1);
        for (size_t at = 0; type == UNIX_DIAG_ICONS && at < value.size; at += 4)
            table_add(&table->listener_by_client, span_integer(value, at, 4), table->count);
    }
    add_entry(table, entry);
}

/* A netlink socket answers for the namespace in which it was made. */
static int open_diagnosis(const struct socket_table *table, int folder, int32_t tid)
{
    const struct proc_path own = {AT_FDCWD, "/proc/thread-self/ns/net"};
    struct stat status;
    if (diagnosis_stuck || !own_filter_allows(RISK_SOCKET))
        return -1;
    if (!proc_stat_target(own, &status) || status.st_ino == table->namespace)
        return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    AUTO_CLOSE const int ours = proc_open(own);
    AUTO_CLOSE const int theirs = proc_open(proc_path(folder, tid, "ns/net"));
    if (!own_filter_allows(RISK_SETNS) || setns(ours, CLONE_NEWNET) != 0 ||
        setns(theirs, CLONE_NEWNET) != 0)
        return -1;
    const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    setns(ours, CLONE_NEWNET);
    return kernel;
}

/* One lookup by inode costs the kernel a scan of all sockets, so they are asked for together. */
static void ask_for_unix_sockets(struct socket_table *table, int kernel)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = AF_UNIX,
         .udiag_states = ~0U,
         .udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN | UDIAG_SHOW_ICONS},
    };
    /* The first query may make the kernel run modprobe, which never ends on a disk that hangs. */
    atomic_bool *const blamed = pool_blame(&diagnosis_stuck);
    pool_call_begin();
    bool more = send(kernel, &request, sizeof request, 0) > 0;
    pool_call_end();
    pool_blame(blamed);
    while (more) {
        pool_call_begin();
        const ssize_t size = recv(kernel, pool_scratch(), POOL_SCRATCH_SIZE, MSG_DONTWAIT);
        pool_call_end();
        more = size > 0;
        struct span rest = {pool_scratch(), more ? (size_t)size : 0};
        for (uint64_t length; more && (length = span_integer(rest, 0, 4)) >= sizeof request.header;
             rest = span_from(rest, align_up(length, 4))) {
            more =
                span_integer(rest, offsetof(struct nlmsghdr, nlmsg_type), 2) == SOCK_DIAG_BY_FAMILY;
            if (more)
                add_unix_message(
                    table, span_part(rest, sizeof request.header, length - sizeof request.header));
        }
    }
}

void socket_table_read(struct socket_table *table, int folder, int32_t tid)
{
    if (table->family != SOCKETS_UNIX) {
        const bool tcp = table->family == SOCKETS_TCP;
        read_inet_file(table, proc_path(folder, tid, tcp ? "net/tcp" : "net/udp"), false);
        read_inet_file(table, proc_path(folder, tid, tcp ? "net/tcp6" : "net/udp6"), true);
        return;
    }
    AUTO_CLOSE const int kernel = open_diagnosis(table, folder, tid);
    if (kernel >= 0)
        ask_for_unix_sockets(table, kernel);
    if (!table->count)
        read_unix_file(table, proc_path(folder, tid, "net/unix"));
}
