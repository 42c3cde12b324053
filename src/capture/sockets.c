#include "capture/sockets.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include "base/pool.h"

enum {
    TABLE_LIMIT = 32 << 20,
    UNIX_INODE = 6,
    UNIX_PATH = 7,
    INET_LOCAL = 1,
    INET_REMOTE = 2,
    INET_INODE = 9
};

struct socket_table {
    uint64_t namespace;
    const char *name;
    struct buffer text;
    struct table line_by_inode;
};

void socket_tables_deinit(struct socket_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        buffer_deinit(&tables->tables[i].text);
        table_deinit(&tables->tables[i].line_by_inode);
    }
    free(tables->tables);
    *tables = (struct socket_tables){0};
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

static const char *find_line(struct socket_tables *tables, const struct remote *remote,
                             const struct thread *thread, const char *name)
{
    struct stat namespace = {0};
    proc_stat_target(proc_path(remote->task, thread->tid, "ns/net"), &namespace);
    size_t index = 0;
    while (index < tables->count && (tables->tables[index].namespace != namespace.st_ino ||
                                     tables->tables[index].name != name))
        index++;
    if (index == tables->count) {
        struct socket_table table = {.namespace = namespace.st_ino, .name = name};
        proc_read_all(proc_path(remote->task, thread->tid, name), &table.text, TABLE_LIMIT);
        char *rest = buffer_text(&table.text);
        const size_t inode_column = strcmp(name, "net/unix") == 0 ? UNIX_INODE : INET_INODE;
        for (const char *line; (line = strsep(&rest, "\n"));)
            table_add(&table.line_by_inode, strtoull(column(line, inode_column), NULL, 10),
                      (size_t)(line - (const char *)table.text.data));
        *PUSH(tables->tables, tables->count) = table;
    }
    const struct socket_table *table = &tables->tables[index];
    const size_t offset = table_find(&table->line_by_inode, thread->wait.channel.inode);
    return offset == NOT_FOUND ? NULL : (const char *)table->text.data + offset;
}

/* "0100007F:1F90": the address as native 32-bit words, then the port. False for port 0. */
static bool add_inet_address(struct buffer *out, const char *text)
{
    uint32_t words[4] = {0};
    size_t digits = 0;
    for (; digits < 32 && hex_digit_value(text[digits]) >= 0; digits++)
        words[digits / 8] = words[digits / 8] << 4 | (uint32_t)hex_digit_value(text[digits]);
    const unsigned long port = text[digits] == ':' ? strtoul(text + digits + 1, NULL, 16) : 0;
    char address[INET6_ADDRSTRLEN] = "";
    inet_ntop(digits == 8 ? AF_INET : AF_INET6, words, address, sizeof address);
    buffer_format(out, digits == 8 ? "%s:%lu" : "[%s]:%lu", address, port);
    return port != 0;
}

static char *describe_inet(const char *protocol, const char *line)
{
    struct buffer text = {0};
    buffer_format(&text, "%c%c%c ", tolower(protocol[0]), tolower(protocol[1]),
                  tolower(protocol[2]));
    add_inet_address(&text, column(line, INET_LOCAL));
    const size_t unconnected = text.size;
    buffer_add_text(&text, " -> ");
    if (!add_inet_address(&text, column(line, INET_REMOTE)))
        text.size = unconnected;
    return buffer_take_text(&text);
}

/* Only sock_diag knows a peer or a name that is the peer's, and only in our network namespace. */
static uint64_t ask_unix_socket(uint64_t inode, char **name)
{
    AUTO_CLOSE const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_NAME,
         .udiag_cookie = {~0U, ~0U}},
    };
    uint8_t bytes[512];
    pool_call_begin();
    const ssize_t size = send(kernel, &request, sizeof request, 0) < 0
                             ? -1
                             : recv(kernel, bytes, sizeof bytes, MSG_DONTWAIT);
    pool_call_end();
    struct span reply = {bytes, size < 0 ? 0 : (size_t)size};
    if (span_integer(reply, offsetof(struct nlmsghdr, nlmsg_type), 2) != SOCK_DIAG_BY_FAMILY)
        return 0;
    uint64_t peer = 0;
    reply = span_from(reply, sizeof(struct nlmsghdr) + sizeof(struct unix_diag_msg));
    for (uint64_t length; (length = span_integer(reply, 0, 2)) > 4;
         reply = span_from(reply, align_up(length, 4))) {
        const struct span value = span_part(reply, 4, length - 4);
        if (span_integer(reply, 2, 2) == UNIX_DIAG_PEER)
            peer = span_integer(value, 0, 4);
        if (span_integer(reply, 2, 2) == UNIX_DIAG_NAME && value.size && !*name)
            *name = text_format("%c%.*s", value.data[0] ? value.data[0] : '@', (int)value.size - 1,
                                (const char *)value.data + 1);
    }
    return peer;
}

static char *describe_unix(struct socket_tables *tables, const struct remote *remote,
                           struct thread *thread)
{
    struct wait *wait = &thread->wait;
    AUTO_FREE char *name = NULL;
    wait->peer_inode = ask_unix_socket(wait->channel.inode, &name);
    if (wait->peer_inode && !name)
        ask_unix_socket(wait->peer_inode, &name);
    const char *line =
        wait->peer_inode || name ? NULL : find_line(tables, remote, thread, "net/unix");
    const char *path = line ? column(line, UNIX_PATH) : name;
    return path && *path ? text_format("unix socket %s", path)
                         : text_format("unix %s", wait->object);
}

void socket_describe(struct socket_tables *tables, const struct remote *remote,
                     struct thread *thread)
{
    static const char *const inet[][2] = {
        {"TCP", "net/tcp"}, {"TCPv6", "net/tcp6"}, {"UDP", "net/udp"}, {"UDPv6", "net/udp6"}};
    struct wait *wait = &thread->wait;
    if (!wait->object || !text_starts_with(wait->object, "socket:"))
        return;
    AUTO_FREE char *link = text_format("/proc/%d/fd/%d", thread->tid, (int32_t)wait->arguments[0]);
    char protocol[32] = "";
    pool_call_begin();
    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    pool_call_end();
    if (text_starts_with(protocol, "UNIX"))
        text_replace(&wait->object, describe_unix(tables, remote, thread));
    for (size_t i = 0; i < COUNT_OF(inet); i++) {
        const char *line = strcmp(protocol, inet[i][0]) == 0
                               ? find_line(tables, remote, thread, inet[i][1])
                               : NULL;
        if (line)
            text_replace(&wait->object, describe_inet(protocol, line));
    }
}
