#include "relations/socket_query.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/own_filter.h"
#include "base/pool.h"

#define FIELD_OF(bytes, type, member)                                                              \
    span_integer(bytes, offsetof(type, member), sizeof((type *)0)->member)

static atomic_bool diagnosis_stuck;

/* Takes the first attribute off `rest`. Returns false if there is none. */
static bool next_attribute(struct span *rest, uint64_t *type, struct span *value)
{
    const uint64_t length = FIELD_OF(*rest, struct nlattr, nla_len);
    if (length < sizeof(struct nlattr))
        return false;
    *type = FIELD_OF(*rest, struct nlattr, nla_type);
    *value = span_part(*rest, sizeof(struct nlattr), length - sizeof(struct nlattr));
    *rest = span_from(*rest, align_up(length, 4));
    return true;
}

static void add_unix_message(struct socket_table *table, struct span message)
{
    enum { BOTH_DIRECTIONS = 3 };
    struct socket_entry entry = {
        .inode = FIELD_OF(message, struct unix_diag_msg, udiag_ino),
        .state = (uint8_t)FIELD_OF(message, struct unix_diag_msg, udiag_state),
        .has_datagrams = FIELD_OF(message, struct unix_diag_msg, udiag_type) == SOCK_DGRAM};
    struct span rest = span_from(message, sizeof(struct unix_diag_msg)), value;
    bool is_shut = false;
    for (uint64_t type; next_attribute(&rest, &type, &value);) {
        if (type == UNIX_DIAG_PEER || type == UNIX_DIAG_ICONS)
            entry.peer = span_integer(value, 0, 4);
        if (type == UNIX_DIAG_RQLEN) {
            entry.unread = (uint32_t)span_integer(value, 0, 4);
            entry.backlog = entry.state == SOCKET_LISTENS ? (uint32_t)span_integer(value, 4, 4) : 0;
        }
        if (type == UNIX_DIAG_SHUTDOWN)
            is_shut = span_integer(value, 0, 1) == BOTH_DIRECTIONS;
        if (type == UNIX_DIAG_NAME && value.size && !entry.name)
            entry.name = text_format("%c%.*s", value.data[0] ? value.data[0] : '@',
                                     (int)value.size - 1, (const char *)value.data + 1);
        for (size_t at = 0; type == UNIX_DIAG_ICONS && at < value.size; at += 4)
            table_add(&table->listener_by_client, span_integer(value, at, 4), table->count);
    }
    if (entry.state == SOCKET_CONNECTED && is_shut && !entry.peer)
        entry.state = SOCKET_CLOSED_BY_PEER;
    socket_table_add(table, entry);
}

/* The times count back from now in clock ticks, so a quick exchange leaves them equal. Then a bare
 * acknowledgement soon afterwards shows that the request came last, since a reply would have
 * carried it. A later one may be for a keepalive. */
static void take_tcp_info(struct socket_entry *entry, struct span info)
{
    enum { LONGEST_ACK_DELAY_MS = 500 };
    const uint64_t sent = FIELD_OF(info, struct tcp_info, tcpi_last_data_sent),
                   heard = FIELD_OF(info, struct tcp_info, tcpi_last_data_recv),
                   acknowledged = FIELD_OF(info, struct tcp_info, tcpi_last_ack_recv);
    const bool has_sent = FIELD_OF(info, struct tcp_info, tcpi_data_segs_out),
               has_heard = FIELD_OF(info, struct tcp_info, tcpi_data_segs_in);
    entry->quiet_ms = (uint32_t)min_u64(sent, heard);
    entry->bytes_received = FIELD_OF(info, struct tcp_info, tcpi_bytes_received);
    if (has_heard && (!has_sent || heard < sent))
        entry->last_sender = SENDER_OTHER_END;
    else if (has_sent && (!has_heard || sent < heard ||
                          (acknowledged < heard && heard - acknowledged <= LONGEST_ACK_DELAY_MS)))
        entry->last_sender = SENDER_THIS_END;
}

static struct inet_address take_address(const uint32_t words[4], uint16_t port, bool is_ipv6)
{
    struct inet_address address = {{0, 0, htonl(0xffff), words[0]}, ntohs(port)};
    if (is_ipv6)
        memcpy(address.words, words, sizeof address.words);
    return address;
}

static void add_inet_message(struct socket_table *table, struct span message)
{
    struct inet_diag_msg head;
    if (message.size < sizeof head)
        return;
    memcpy(&head, message.data, sizeof head);
    const bool is_ipv6 = head.idiag_family == AF_INET6,
               listens = head.idiag_state == SOCKET_LISTENS;
    struct socket_entry entry = {
        .inode = head.idiag_inode,
        .state = head.idiag_state,
        .local = take_address(head.id.idiag_src, head.id.idiag_sport, is_ipv6),
        .remote = take_address(head.id.idiag_dst, head.id.idiag_dport, is_ipv6),
        .unread = head.idiag_rqueue,
        .unsent = listens ? 0 : head.idiag_wqueue,
        .backlog = listens ? head.idiag_wqueue : 0};
    struct span rest = span_from(message, sizeof head), value;
    for (uint64_t type; next_attribute(&rest, &type, &value);)
        if (type == INET_DIAG_INFO && !listens && entry.state != SOCKET_CONNECTING)
            take_tcp_info(&entry, value);
    socket_table_add(table, entry);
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

static void read_answers(struct socket_table *table, int kernel)
{
    enum { HEADER = sizeof(struct nlmsghdr) };
    for (bool more = true; more;) {
        pool_call_begin();
        const ssize_t size = recv(kernel, pool_scratch(), POOL_SCRATCH_SIZE, MSG_DONTWAIT);
        pool_call_end();
        more = size > 0;
        struct span rest = {pool_scratch(), more ? (size_t)size : 0};
        for (uint64_t length;
             more && (length = FIELD_OF(rest, struct nlmsghdr, nlmsg_len)) >= HEADER;
             rest = span_from(rest, align_up(length, 4))) {
            more = FIELD_OF(rest, struct nlmsghdr, nlmsg_type) == SOCK_DIAG_BY_FAMILY;
            if (more)
                (table->family == SOCKETS_UNIX ? add_unix_message : add_inet_message)(
                    table, span_part(rest, HEADER, length - HEADER));
        }
    }
}

/* One lookup by inode costs the kernel a scan of all sockets, so they are asked for together. */
static void ask_for_all(struct socket_table *table, int kernel, struct span body)
{
    const struct nlmsghdr header = {.nlmsg_len = (uint32_t)(sizeof header + body.size),
                                    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                                    .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
    uint8_t *request = memcpy(pool_scratch(), &header, sizeof header);
    memcpy(request + sizeof header, body.data, body.size);
    /* The first query may make the kernel run modprobe, which never ends on a disk that hangs. */
    atomic_bool *const blamed = pool_blame(&diagnosis_stuck);
    pool_call_begin();
    const bool sent = send(kernel, request, header.nlmsg_len, 0) > 0;
    pool_call_end();
    pool_blame(blamed);
    if (sent)
        read_answers(table, kernel);
}

static void ask_for_inet(struct socket_table *table, int kernel, uint8_t address_family)
{
    /* The number of MPTCP does not fit the request's byte, so an attribute has to give it. */
    enum { MPTCP = 262, PROTOCOL_ATTRIBUTE = 3 };
    /* These are all states but SYN_RECV and TIME_WAIT, in which no process holds the socket. */
    enum { HELD_STATES = 0xfb6 };
    const bool is_mptcp = table->family == SOCKETS_MPTCP;
    const struct {
        struct inet_diag_req_v2 query;
        struct nlattr attribute;
        uint32_t protocol;
    } body = {{.sdiag_family = address_family,
               .sdiag_protocol = is_mptcp                       ? 0
                                 : table->family == SOCKETS_TCP ? IPPROTO_TCP
                                                                : IPPROTO_UDP,
               .idiag_ext = table->family == SOCKETS_TCP ? 1 << (INET_DIAG_INFO - 1) : 0,
               .idiag_states = HELD_STATES},
              {sizeof body.attribute + sizeof body.protocol, PROTOCOL_ATTRIBUTE},
              MPTCP};
    ask_for_all(table, kernel,
                (struct span){(const uint8_t *)&body, is_mptcp ? sizeof body : sizeof body.query});
}

void socket_query(struct socket_table *table, int folder, int32_t tid)
{
    static const struct unix_diag_req all_unix = {
        .sdiag_family = AF_UNIX,
        .udiag_states = ~0U,
        .udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN | UDIAG_SHOW_ICONS};
    AUTO_CLOSE const int kernel = open_diagnosis(table, folder, tid);
    if (kernel < 0)
        return;
    if (table->family == SOCKETS_UNIX) {
        ask_for_all(table, kernel, (struct span){(const uint8_t *)&all_unix, sizeof all_unix});
    } else {
        ask_for_inet(table, kernel, AF_INET);
        ask_for_inet(table, kernel, AF_INET6);
    }
}
