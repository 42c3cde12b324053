#include "proc/channels.h"

#include <errno.h>
#include <fcntl.h>

struct channel channel_of_file(const struct stat *status)
{
    return (struct channel){
        .kind = S_ISFIFO(status->st_mode)   ? CHANNEL_PIPE
                : S_ISSOCK(status->st_mode) ? CHANNEL_SOCKET
                                            : CHANNEL_NONE,
        .device = status->st_dev,
        .inode = status->st_ino,
        .last = UINT64_MAX,
        .maker = status->st_uid,
    };
}

struct channel channel_of_descriptor(int folder, int32_t tid, int32_t descriptor)
{
    struct stat status;
    return proc_stat_target(proc_descriptor_path(folder, tid, "fd", descriptor), &status)
               ? channel_of_file(&status)
               : (struct channel){0};
}

static void add_inode(struct table *inodes, uint64_t inode)
{
    if (inode)
        table_add_new(inodes, inode);
}

void channels_add_wanted(struct table *inodes, const struct wait *wait)
{
    if (wait_is_for_file_lock(wait))
        add_inode(inodes, wait->channel.inode);
    for (size_t i = 0; i < wait->endpoint_count; i++)
        add_inode(inodes, endpoint_other_end(&wait->endpoints[i]).inode);
}

void channels_add_wanted_by_tasks(struct table *inodes, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->process_count; i++) {
        struct task_cursor cursor = {0};
        for (const struct wait *wait;
             (wait = tasks_next_descriptor_wait(&snapshot->processes[i].tasks, &cursor));)
            channels_add_wanted(inodes, wait);
    }
}

bool channel_matters_to(const struct channel *held, const struct wait *wait)
{
    bool matters = wait_is_for_file_lock(wait) && file_locks_conflict(held, &wait->channel);
    for (size_t i = 0; !matters && i < wait->endpoint_count; i++) {
        const struct channel other = endpoint_other_end(&wait->endpoints[i]);
        matters = other.kind == held->kind && other.inode == held->inode &&
                  other.device == held->device && other.writes == held->writes;
    }
    return matters;
}

static void add_channel(struct process *holder, struct channel channel, bool writes)
{
    channel.writes = writes;
    *PUSH(holder->channels, holder->channel_count) = channel;
}

/* "lock:\t1: POSIX  ADVISORY  WRITE 812 08:01:1234 0 EOF" */
static void add_lock(struct process *holder, struct channel channel, char *line)
{
    enum { CLASS = 2, MODE = 4, TAKER = 5, FIRST = 7, LAST = 8, WORDS };
    const char *words[WORDS];
    char *rest = NULL;
    for (size_t i = 0; i < WORDS; i++)
        if (!(words[i] = strtok_r(i ? NULL : line, " \t", &rest)))
            return;
    if (!text_among(words[CLASS], (const char *const[]){"FLOCK", "POSIX", "OFDLCK", NULL}))
        return;
    channel.kind = strcmp(words[CLASS], "FLOCK") == 0 ? CHANNEL_FLOCK : CHANNEL_RECORD_LOCK;
    channel.of_opening = strcmp(words[CLASS], "OFDLCK") == 0;
    channel.first = strtoull(words[FIRST], NULL, 10);
    channel.last = strcmp(words[LAST], "EOF") == 0 ? UINT64_MAX : strtoull(words[LAST], NULL, 10);
    /* A taker that has exited has left the lock to those who inherited it. */
    const int32_t taker = (int32_t)strtol(words[TAKER], NULL, 10);
    AUTO_CLOSE const int folder = taker > 0 && taker != holder->pid ? proc_open_threads(taker) : -1;
    channel.inherited_from = folder >= 0 ? taker : 0;
    add_channel(holder, channel, strcmp(words[MODE], "WRITE") == 0);
}

static void list_descriptor(struct process *holder, struct channel channel, struct proc_path path)
{
    AUTO_BUFFER struct buffer info = {0};
    if (channel.kind == CHANNEL_SOCKET)
        add_channel(holder, channel, false);
    else
        proc_read_all(path, &info, LIMIT_TEXT);
    char *rest = buffer_text(&info);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (text_starts_with(line, "lock:")) {
            add_lock(holder, channel, line);
        } else if (channel.kind == CHANNEL_PIPE && text_starts_with(line, "flags:")) {
            const unsigned long mode = strtoul(line + strlen("flags:"), NULL, 8) & O_ACCMODE;
            if (mode != O_WRONLY)
                add_channel(holder, channel, false);
            if (mode != O_RDONLY)
                add_channel(holder, channel, true);
        }
    }
}

struct channel channel_strongest_lock(int32_t pid, int folder, int32_t tid, int32_t descriptor,
                                      struct channel file)
{
    struct process holder = {.pid = pid};
    list_descriptor(&holder, file, proc_descriptor_path(folder, tid, "fdinfo", descriptor));
    for (size_t i = 0; i < holder.channel_count && !file.writes; i++)
        file = holder.channels[i];
    free(holder.channels);
    return file;
}

void channels_list(struct process *holder, int folder, int32_t tid, const struct table *inodes,
                   size_t limit)
{
    struct id_list descriptors = {0};
    holder->channels_cut = true;
    const bool whole = proc_list(proc_path(folder, tid, "fd"), limit, &descriptors)
                           ? descriptors.count < limit
                           : errno == ENOENT || errno == ESRCH;
    for (size_t i = 0; i < descriptors.count; i++) {
        const struct channel channel = channel_of_descriptor(folder, tid, descriptors.ids[i]);
        if (table_find(inodes, channel.inode) != NOT_FOUND)
            list_descriptor(holder, channel,
                            proc_descriptor_path(folder, tid, "fdinfo", descriptors.ids[i]));
    }
    free(descriptors.ids);
    holder->channels_cut = !whole;
}
