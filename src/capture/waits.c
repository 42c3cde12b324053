#include "capture/waits.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>

#include "capture/polled.h"
#include "proc/channels.h"
#include "target/call.h"

/* These commands of fcntl have the same numbers on every ABI. */
enum { SET_LOCK_WAIT = 7, SET_LOCK_WAIT_64 = 14, SET_OFD_LOCK_WAIT = 38 };

/* This is P_PIDFD, which older C libraries lack. */
enum { WAIT_BY_PIDFD = 3 };

/* What a record lock's range counts from. lockf(3) always takes the file's position. */
static bool find_origin(const struct remote *remote, int32_t descriptor, uint64_t whence,
                        uint64_t *origin)
{
    char info[64];
    struct stat status;
    if (whence == SEEK_SET)
        *origin = 0;
    else if (whence == SEEK_CUR &&
             proc_read(proc_descriptor_path(remote->folder, remote->tid, "fdinfo", descriptor),
                       info, sizeof info) &&
             text_starts_with(info, "pos:"))
        *origin = strtoull(info + strlen("pos:"), NULL, 10);
    else if (whence == SEEK_END &&
             proc_stat_target(proc_descriptor_path(remote->folder, remote->tid, "fd", descriptor),
                              &status))
        *origin = (uint64_t)status.st_size;
    else
        return false;
    return true;
}

static bool opening_has_locks(const struct remote *remote, int32_t descriptor)
{
    char info[1024];
    return !proc_read(proc_descriptor_path(remote->folder, remote->tid, "fdinfo", descriptor), info,
                      sizeof info) ||
           strstr(info, "OFDLCK");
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
    wait->channel.of_opening = command == SET_OFD_LOCK_WAIT;
    wait->channel.upgrades =
        wait->channel.of_opening && opening_has_locks(remote, (int32_t)wait->arguments[0]);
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
        proc_read_link(proc_descriptor_path(remote->folder, remote->tid, "fd", descriptor));
    wait->channel = channel_of_descriptor(remote->folder, remote->tid, descriptor);
    wait->channel.writes = kind == CALL_WRITE || kind == CALL_WRITE_MANY;
    if (kind == CALL_FLOCK) {
        wait->channel.kind = CHANNEL_FLOCK;
        wait->channel.writes = wait->arguments[1] & LOCK_EX;
    } else if (kind == CALL_FCNTL) {
        read_record_lock(remote, wait);
    }
    wait_add_own_endpoint(wait);
}

/* A pidfd lists the child's ids from our PID namespace down to its own, or -1 once it has gone. */
static int32_t read_pidfd(const struct remote *remote, int32_t descriptor)
{
    char info[512];
    if (!proc_read(proc_descriptor_path(remote->folder, remote->tid, "fdinfo", descriptor), info,
                   sizeof info))
        return 0;
    int32_t pid = (int32_t)proc_field(info, "\nPid:", 10);
    char *ids = remote->process->inner_pid ? strstr(info, "\nNSpid:") : NULL;
    for (ids = ids ? strchr(ids, '\t') : NULL; ids && *ids == '\t';)
        pid = (int32_t)strtol(ids + 1, &ids, 10);
    return pid > 0 ? pid : 0;
}

/* After any tool's stop a timed wait shows as restart_syscall, with its arguments still in place.
 * Returns the call that it resumes, or NULL. */
static const char *resumed_call(const struct remote *remote, const struct syscall_line *line)
{
    char wchan[128];
    if (!proc_read(proc_path(remote->folder, remote->tid, "wchan"), wchan, sizeof wchan))
        return NULL;
    if (strstr(wchan, "futex"))
        return "futex";
    if (strstr(wchan, "poll"))
        return "poll";
    if (strstr(wchan, "cpu_n") || strstr(wchan, "alarm"))
        return "clock_nanosleep";
    /* wchan skips the scheduler's own functions, which leaves none of a resumed sleep. */
    if (!strstr(wchan, "nanosleep") && !strstr(wchan, "syscall"))
        return NULL;
    /* The first argument is a clock's number for one, and an address for the other. */
    return line->arguments[0] < SMALLEST_PAGE ? "clock_nanosleep" : "nanosleep";
}

/* An event loop that passes a signal mask expects signals to end its waits. */
static bool passes_signal_mask(struct remote *remote, const struct wait *wait)
{
    const char *name = wait->call ? wait->call->name : "";
    const size_t word = remote->process->arch->word_size;
    uint8_t mask[8];
    if (text_starts_with(name, "pselect"))
        return wait->arguments[5] && remote_read(remote, wait->arguments[5], mask, word) == word &&
               load_integer(mask, word);
    return (text_starts_with(name, "ppoll") && wait->arguments[3]) ||
           (text_starts_with(name, "epoll_pwait") && wait->arguments[4]);
}

struct wait wait_from_line(struct remote *remote, const struct syscall_line *line)
{
    const struct arch *arch = remote->process->arch;
    const bool in_call = line->number >= 0 && line->sp;
    if (!in_call || !arch)
        return (struct wait){.in_call = in_call, .number = line->number};

    const struct clock_offsets *clocks = &remote->process->clocks;
    struct wait wait = call_decode(&remote->reader, arch, clocks, line->number, line->arguments);
    const char *resumed = wait.call && strcmp(wait.call->name, "restart_syscall") == 0
                              ? resumed_call(remote, line)
                              : NULL;
    const int64_t number = resumed ? syscall_by_name(resumed)->number[arch->id - ARCH_X86_64] : -1;
    if (number >= 0)
        wait = call_decode(&remote->reader, arch, clocks, number, line->arguments);
    if (wait_has_descriptor(&wait))
        read_descriptor(remote, &wait);
    if (wait_kind(&wait) == CALL_WAIT_ID && (uint32_t)wait.arguments[0] == WAIT_BY_PIDFD)
        wait.child = read_pidfd(remote, (int32_t)wait.arguments[1]);
    polled_from_arguments(remote, &wait);
    wait.awaits_signals = passes_signal_mask(remote, &wait);
    return wait;
}
