#include "capture/polled.h"

#include <poll.h>

#include "base/pool.h"
#include "proc/channels.h"

/* The kernel locks an epoll set while it lists it, which a busy server would feel if it is large.
 */
enum { MOST_SLOTS_OF_BUSY_PROCESS = 4096, FDINFO_LIMIT = 32 << 20 };

static struct endpoint *add_polled(struct wait *wait, int32_t descriptor, uint64_t events)
{
    if (descriptor < 0 || wait->polled_count++ >= LIMIT_ENDPOINTS)
        return NULL;
    struct endpoint *endpoint = PUSH(wait->endpoints, wait->endpoint_count);
    *endpoint = (struct endpoint){.descriptor = descriptor,
                                  .reads = events & (POLLIN | POLLRDNORM),
                                  .channel.writes = events & (POLLOUT | POLLWRNORM)};
    return endpoint;
}

static void read_poll_list(struct remote *remote, struct wait *wait)
{
    enum { ENTRY = 8 };
    const uint32_t count = (uint32_t)wait->arguments[1];
    const struct span list = {pool_scratch(),
                              remote_read(remote, wait->arguments[0], pool_scratch(),
                                          min_size((uint64_t)count * ENTRY, POOL_SCRATCH_SIZE))};
    for (size_t at = 0; at + ENTRY <= list.size; at += ENTRY)
        add_polled(wait, (int32_t)span_integer(list, at, 4), span_integer(list, at + 4, 2));
    wait->polled_count += count - (uint32_t)(list.size / ENTRY);
}

static void read_select_sets(struct remote *remote, struct wait *wait)
{
    enum { SETS = 3, LARGEST_SET = POOL_SCRATCH_SIZE / SETS };
    static const uint8_t events[SETS] = {POLLIN, POLLOUT, POLLPRI};
    const size_t count = min_size((uint32_t)wait->arguments[0], (size_t)LARGEST_SET * 8),
                 size = (count + 7) / 8;
    uint8_t *sets = memset(pool_scratch(), 0, SETS * size);
    for (size_t set = 0; set < SETS; set++)
        if (wait->arguments[1 + set] &&
            remote_read(remote, wait->arguments[1 + set], sets + set * size, size) != size)
            return;
    for (size_t descriptor = 0; descriptor < count; descriptor++) {
        unsigned wanted = 0;
        for (size_t set = 0; set < SETS; set++)
            wanted |= sets[set * size + descriptor / 8] >> descriptor % 8 & 1 ? events[set] : 0U;
        if (wanted)
            add_polled(wait, (int32_t)descriptor, wanted);
    }
}

void polled_from_arguments(struct remote *remote, struct wait *wait)
{
    if (wait_kind(wait) != CALL_RESTARTS)
        return;
    const char *name = wait->call->name;
    /* The old select of i386 has its arguments in a block, and no C library still uses it. */
    if (strstr(name, "poll"))
        read_poll_list(remote, wait);
    else if (strstr(name, "select") &&
             (remote->process->arch != &arch_i386 || strcmp(name, "select") != 0))
        read_select_sets(remote, wait);
}

/* "tfd: 5 events: 19 data: 5 pos:0 ino:1a2b sdev:8" */
static void read_epoll_set(struct remote *remote, struct thread *thread)
{
    struct wait *wait = &thread->wait;
    struct proc_status status;
    AUTO_BUFFER struct buffer info = {0};
    if ((thread->asleep_ms < LONG_WAIT_MS &&
         (!proc_read_status(remote->folder, thread->tid, &status) ||
          status.descriptor_slots > MOST_SLOTS_OF_BUSY_PROCESS)) ||
        !proc_read_all(proc_descriptor_path(remote->folder, thread->tid, "fdinfo",
                                            (int32_t)wait->arguments[0]),
                       &info, FDINFO_LIMIT))
        return;
    char *rest = buffer_text(&info);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct endpoint *endpoint = text_starts_with(line, "tfd:")
                                        ? add_polled(wait, (int32_t)proc_field(line, "tfd:", 10),
                                                     proc_field(line, "events:", 16))
                                        : NULL;
        if (endpoint)
            endpoint->channel.inode = proc_field(line, " ino:", 16);
    }
}

static void identify(struct remote *remote, struct endpoint *endpoint)
{
    struct channel channel =
        channel_of_descriptor(remote->folder, remote->tid, endpoint->descriptor);
    /* epoll goes on polling a file whose descriptor has been closed and used again. */
    if (endpoint->channel.inode && endpoint->channel.inode != channel.inode)
        return;
    channel.writes = endpoint->channel.writes;
    /* Only the direction tells which end of a pipe this is. */
    if (channel.kind == CHANNEL_PIPE && endpoint->reads == channel.writes)
        channel.kind = CHANNEL_NONE;
    endpoint->channel = channel;
    text_replace(&endpoint->object, proc_read_link(proc_descriptor_path(
                                        remote->folder, remote->tid, "fd", endpoint->descriptor)));
}

void polled_identify_listed(struct remote *remote, struct wait *wait)
{
    for (size_t i = 0; wait->polled_count && i < wait->endpoint_count; i++)
        identify(remote, &wait->endpoints[i]);
}

void polled_identify(struct remote *remote, struct thread *thread)
{
    if (wait_is_epoll(&thread->wait) && !thread->wait.polled_count)
        read_epoll_set(remote, thread);
    polled_identify_listed(remote, &thread->wait);
}
