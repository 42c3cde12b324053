#include "capture/waits.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>

#include "target/call.h"

/* These commands of fcntl have the same numbers on every ABI. */
enum { SET_LOCK_WAIT = 7, SET_LOCK_WAIT_64 = 14, SET_OFD_LOCK_WAIT = 38 };

struct channel channel_of_descriptor(const struct remote *remote, int32_t descriptor)
{
    struct stat status;
    if (!proc_stat_target(proc_descriptor_path(remote->task, remote->tid, "fd", descriptor),
                          &status))
        return (struct channel){0};
    return (struct channel){
        .kind = S_ISFIFO(status.st_mode)   ? CHANNEL_PIPE
                : S_ISSOCK(status.st_mode) ? CHANNEL_SOCKET
                                           : CHANNEL_NONE,
        .device = status.st_dev,
        .inode = status.st_ino,
        .last = UINT64_MAX,
    };
}

/* What a record lock's range counts from. lockf(3) always takes the file's position. */
static bool find_origin(const struct remote *remote, int32_t descriptor, uint64_t whence,
                        uint64_t *origin)
{
    char info[64];
    struct stat status;
    if (whence == SEEK_SET)
        *origin = 0;
    else if (whence == SEEK_CUR &&
             proc_read(proc_descriptor_path(remote->task, remote->tid, "fdinfo", descriptor), info,
                       sizeof info) &&
             text_starts_with(info, "pos:"))
        *origin = strtoull(info + strlen("pos:"), NULL, 10);
    else if (whence == SEEK_END &&
             proc_stat_target(proc_descriptor_path(remote->task, remote->tid, "fd", descriptor),
                              &status))
        *origin = (uint64_t)status.st_size;
    else
        return false;
    return true;
}

static void read_record_lock(struct remote *remote, struct wait *wait)
{
    const struct arch *arch = remote->process->arch;
    const uint32_t command = (uint32_t)wait->arguments[1];
    if (command != SET_LOCK_WAIT && command != SET_LOCK_WAIT_64 && command != SET_OFD_LOCK_WAIT)
        return;
    const size_t width = command == SET_LOCK_WAIT ? arch->word_size : 8;
    const size_t start_at = arch == &arch_i386 ? 4 : width;
    uint8_t bytes[24];
    const struct span request = {
        bytes, remote_read(remote, wait->arguments[2], bytes, start_at + 2 * width)};
    const int64_t length =
        sign_extend(span_integer(request, start_at + width, width), (unsigned)width * 8);
    uint64_t start;
    if (!request.size ||
        !find_origin(remote, (int32_t)wait->arguments[0], span_integer(request, 2, 2), &start))
        return;
    start += (uint64_t)sign_extend(span_integer(request, start_at, width), (unsigned)width * 8);
    wait->channel.kind = CHANNEL_RECORD_LOCK;
    wait->channel.writes = span_integer(request, 0, 2) == F_WRLCK;
    /* A negative length counts backwards, and none reaches past any end. */
    wait->channel.first = length < 0 ? start + (uint64_t)length : start;
    wait->channel.last = length < 0 ? start - 1
                         : length   ? start + (uint64_t)length - 1
                                    : UINT64_MAX;
}

static void read_descriptor(struct remote *remote, struct wait *wait)
{
    const int32_t descriptor = (int32_t)wait->arguments[0];
    const enum call_kind kind = wait_kind(wait);
    wait->object =
        proc_read_link(proc_descriptor_path(remote->task, remote->tid, "fd", descriptor));
    wait->channel = channel_of_descriptor(remote, descriptor);
    wait->channel.writes = kind == CALL_WRITE || kind == CALL_WRITE_MANY;
    if (kind == CALL_FLOCK) {
        wait->channel.kind = CHANNEL_FLOCK;
        wait->channel.writes = wait->arguments[1] & LOCK_EX;
    } else if (kind == CALL_FCNTL) {
        read_record_lock(remote, wait);
    }
}

/* After any tool's stop a timed wait shows as restart_syscall, with its arguments still in place.
 * Returns the call that it resumes, or NULL. */
static const char *resumed_call(const struct remote *remote, const struct syscall_line *line)
{
    char place[128];
    if (!proc_read(proc_path(remote->task, remote->tid, "wchan"), place, sizeof place))
        return NULL;
    if (strstr(place, "futex"))
        return "futex";
    if (strstr(place, "poll"))
        return "poll";
    if (strstr(place, "cpu_n") || strstr(place, "alarm"))
        return "clock_nanosleep";
    /* wchan skips the scheduler's own functions, which leaves none of a resumed sleep. */
    if (!strstr(place, "nanosleep") && !strstr(place, "syscall"))
        return NULL;
    /* The first argument is a clock's number for one, and an address for the other. */
    return line->arguments[0] < SMALLEST_PAGE ? "clock_nanosleep" : "nanosleep";
}

struct wait wait_from_line(struct remote *remote, const struct syscall_line *line)
{
    const struct arch *arch = remote->process->arch;
    const bool in_call = line->number >= 0 && line->sp;
    if (!in_call || !arch)
        return (struct wait){.in_call = in_call, .number = line->number};

    struct wait wait = call_decode(&remote->reader, arch, line->number, line->arguments);
    const char *resumed = wait.call && strcmp(wait.call->name, "restart_syscall") == 0
                              ? resumed_call(remote, line)
                              : NULL;
    const int64_t number = resumed ? syscall_by_name(resumed)->number[arch->id - ARCH_X86_64] : -1;
    if (number >= 0)
        wait = call_decode(&remote->reader, arch, number, line->arguments);
    if (wait_has_descriptor(&wait))
        read_descriptor(remote, &wait);
    return wait;
}

static void add_channel(struct process *process, struct channel channel, bool writes)
{
    channel.writes = writes;
    *PUSH(process->channels, process->channel_count) = channel;
}

/* "lock:\t1: POSIX  ADVISORY  WRITE 812 08:01:1234 0 EOF" */
static void add_lock(struct process *process, struct channel channel, char *line)
{
    enum { CLASS = 2, MODE = 4, FIRST = 7, LAST = 8, WORDS };
    const char *words[WORDS];
    char *rest = NULL;
    for (size_t i = 0; i < WORDS; i++)
        if (!(words[i] = strtok_r(i ? NULL : line, " \t", &rest)))
            return;
    if (!text_among(words[CLASS], (const char *const[]){"FLOCK", "POSIX", "OFDLCK", NULL}))
        return;
    channel.kind = strcmp(words[CLASS], "FLOCK") == 0 ? CHANNEL_FLOCK : CHANNEL_RECORD_LOCK;
    channel.first = strtoull(words[FIRST], NULL, 10);
    channel.last = strcmp(words[LAST], "EOF") == 0 ? UINT64_MAX : strtoull(words[LAST], NULL, 10);
    add_channel(process, channel, strcmp(words[MODE], "WRITE") == 0);
}

static void list_descriptor(struct remote *remote, int32_t descriptor, unsigned kinds)
{
    const struct channel channel = channel_of_descriptor(remote, descriptor);
    const bool wanted = kinds >> channel.kind & 1;
    const bool may_be_locked =
        channel.kind == CHANNEL_NONE && (kinds & (1U << CHANNEL_FLOCK | 1U << CHANNEL_RECORD_LOCK));
    if (wanted && channel.kind == CHANNEL_SOCKET) {
        add_channel(remote->process, channel, false);
        return;
    }
    AUTO_BUFFER struct buffer info = {0};
    if ((!wanted && !may_be_locked) ||
        !proc_read_all(proc_descriptor_path(remote->task, remote->tid, "fdinfo", descriptor), &info,
                       LIMIT_TEXT))
        return;
    char *rest = buffer_text(&info);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (text_starts_with(line, "lock:")) {
            add_lock(remote->process, channel, line);
        } else if (channel.kind == CHANNEL_PIPE && text_starts_with(line, "flags:")) {
            const unsigned long mode = strtoul(line + strlen("flags:"), NULL, 8) & O_ACCMODE;
            if (mode != O_WRONLY)
                add_channel(remote->process, channel, false);
            if (mode != O_RDONLY)
                add_channel(remote->process, channel, true);
        }
    }
}

void channels_list(struct remote *remote, unsigned kinds)
{
    struct id_list descriptors = {0};
    const struct proc_path folder = proc_path(remote->task, remote->tid, "fd");
    proc_list(folder.task, folder.text, LIMIT_DESCRIPTORS, &descriptors);
    for (size_t i = 0; i < descriptors.count; i++)
        list_descriptor(remote, descriptors.ids[i], kinds);
    free(descriptors.ids);
}
