#include "proc/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/system_calls.h"

struct proc_path proc_path(int folder, int32_t tid, const char *name)
{
    struct proc_path path = {.folder = folder};
    snprintf(path.text, sizeof path.text, "%d/%s", tid, name);
    return path;
}

struct proc_path proc_descriptor_path(int folder, int32_t tid, const char *name, int32_t descriptor)
{
    struct proc_path path = {.folder = folder};
    snprintf(path.text, sizeof path.text, "%d/%s/%d", tid, name, descriptor);
    return path;
}

static atomic_int shortage;

static int open_guarded(int folder, const char *name, int flags)
{
    pool_call_begin();
    const int fd = openat(folder, name, flags | O_CLOEXEC);
    pool_call_end();
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        shortage = errno;
    return fd;
}

const char *proc_shortage(void)
{
    return shortage == EMFILE ? "ustack ran out of file descriptors; raise its limit with ulimit -n"
           : shortage == ENFILE ? "the machine ran out of file descriptors (fs.file-max)"
           : shortage           ? "the kernel had no memory left to open its /proc files"
                                : NULL;
}

int proc_open_threads(int32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return open_guarded(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

uint64_t proc_inode(int folder)
{
    struct stat status;
    return fstat(folder, &status) == 0 ? status.st_ino : 0;
}

/* Another process with the same pid would get a new inode. So may the same process, when the kernel
 * has dropped the old one from its cache, and then the start time decides. */
int proc_reopen_threads(const struct process *process, uint64_t known_inode)
{
    const int folder = proc_open_threads(process->pid);
    struct proc_stat stat;
    if (folder < 0 || (known_inode && proc_inode(folder) == known_inode) ||
        (proc_read_stat(folder, process->pid, &stat) && stat.start_time == process->start_time))
        return folder;
    close(folder);
    errno = ESRCH;
    return -1;
}

int proc_open(struct proc_path path)
{
    return open_guarded(path.folder, path.text, O_RDONLY);
}

bool proc_read_open(int fd, char *text, size_t size)
{
    pool_call_begin();
    const ssize_t length = pread(fd, text, size - 1, 0);
    pool_call_end();
    text[length > 0 ? length : 0] = '\0';
    return length >= 0;
}

bool proc_read(struct proc_path path, char *text, size_t size)
{
    AUTO_CLOSE const int fd = proc_open(path);
    return fd >= 0 && proc_read_open(fd, text, size);
}

bool proc_read_all(struct proc_path path, struct buffer *out, size_t limit)
{
    AUTO_CLOSE const int fd = proc_open(path);
    uint8_t chunk[4096];
    while (fd >= 0) {
        pool_call_begin();
        const ssize_t length = read(fd, chunk, min_size(sizeof chunk, limit));
        pool_call_end();
        if (length <= 0)
            return length == 0;
        buffer_add(out, chunk, (size_t)length);
        limit -= (size_t)length;
    }
    return false;
}

uint64_t proc_field(const char *text, const char *key, int base)
{
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, base) : 0;
}

char *proc_read_link(struct proc_path path)
{
    char target[PATH_MAX];
    pool_call_begin();
    const ssize_t length = readlinkat(path.folder, path.text, target, sizeof target);
    pool_call_end();
    return length < 0 ? NULL : text_copy_part(target, (size_t)length);
}

bool proc_stat_target(struct proc_path path, struct stat *status)
{
    pool_call_begin();
    const bool found = system_stat_cached(path.folder, path.text, status);
    pool_call_end();
    return found;
}

bool proc_same_namespace(struct proc_path one, struct proc_path other)
{
    struct stat first, second;
    return proc_stat_target(one, &first) && proc_stat_target(other, &second) &&
           first.st_ino == second.st_ino;
}

bool proc_read_maps(int folder, int32_t tid, const char *name, struct maps *maps)
{
    maps_deinit(maps);
    if (!proc_read_all(proc_path(folder, tid, name), &maps->text, LIMIT_STREAM))
        return false;
    maps_parse(maps);
    return true;
}

bool proc_list(struct proc_path path, size_t limit, struct id_list *list)
{
    AUTO_CLOSE const int fd = open_guarded(path.folder, path.text, O_RDONLY | O_DIRECTORY);
    _Alignas(8) char entries[16384];
    while (fd >= 0) {
        pool_call_begin();
        const ssize_t size = system_read_folder(fd, entries, sizeof entries);
        pool_call_end();
        if (size <= 0 || list->count >= limit)
            return size >= 0;
        for (ssize_t at = 0; at < size && list->count < limit;) {
            const char *entry_name = entries + at + FOLDER_ENTRY_NAME_AT;
            if (*entry_name >= '0' && *entry_name <= '9')
                *PUSH(list->ids, list->count) = (int32_t)strtol(entry_name, NULL, 10);
            at += (ssize_t)load_integer((const uint8_t *)entries + at + FOLDER_ENTRY_SIZE_AT, 2);
        }
    }
    return false;
}

uint32_t proc_helper_flags(const char *release)
{
    enum { PF_IO_WORKER = 0x10, PF_USER_WORKER = 0x4000 };
    /* Older kernels use the first bit for a thread that runs a guest, and the second one too for
     * something else. */
    return (strverscmp(release, "5.12") >= 0 ? PF_IO_WORKER : 0U) |
           (strverscmp(release, "6.4") >= 0 ? PF_USER_WORKER : 0U);
}

static bool marks_kernel_helper(uint64_t flags)
{
    struct utsname system;
    return (flags & proc_helper_flags("999")) && uname(&system) == 0 &&
           (flags & proc_helper_flags(system.release));
}

bool proc_stat_parse(const char *text, struct proc_stat *stat)
{
    /* The fields are numbered as in proc(5). */
    enum {
        STATE = 3,
        PARENT = 4,
        GROUP = 5,
        FLAGS = 9,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        USER_TIME = 14,
        SYSTEM_TIME = 15,
        START_TIME = 22,
        START_CODE = 26,
        START_STACK = 28,
        PROCESSOR = 39
    };
    enum { PF_EXITING = 0x4, PF_KTHREAD = 0x200000 };
    /* The name may hold anything, parentheses too. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    uint64_t fields[PROCESSOR + 1] = {0};
    const char *next = close + 3;
    for (size_t i = STATE + 1; i <= PROCESSOR && *next == ' '; i++)
        for (next++; *next > ' '; next++)
            fields[i] = fields[i] * 10 + (uint64_t)(*next - '0');
    *stat = (struct proc_stat){
        .state = close[2],
        .parent = (int32_t)fields[PARENT],
        .group = (int32_t)fields[GROUP],
        .cpu = (int32_t)fields[PROCESSOR],
        .is_kernel_thread = fields[FLAGS] & PF_KTHREAD,
        .is_kernel_helper = marks_kernel_helper(fields[FLAGS]),
        .faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS],
        .is_exiting = fields[FLAGS] & PF_EXITING,
        .user_ticks = fields[USER_TIME],
        .system_ticks = fields[SYSTEM_TIME],
        .start_time = fields[START_TIME],
        .start_code = fields[START_CODE],
        .start_stack = fields[START_STACK],
    };
    name_set(stat->name, open + 1, (size_t)(close - open - 1));
    return true;
}

bool proc_read_stat(int folder, int32_t tid, struct proc_stat *stat)
{
    char text[1024];
    return proc_read(proc_path(folder, tid, "stat"), text, sizeof text) &&
           proc_stat_parse(text, stat);
}

bool proc_read_process_stat(int folder, struct proc_stat *stat)
{
    char text[1024];
    return proc_read((struct proc_path){folder, "../stat"}, text, sizeof text) &&
           proc_stat_parse(text, stat);
}

bool proc_shows_start_stack(void)
{
    AUTO_CLOSE const int folder = proc_open_threads(getpid());
    struct proc_stat own;
    return !proc_read_stat(folder, getpid(), &own) || own.start_stack;
}

bool proc_sleeps_in(int folder, int32_t tid, const char *const *prefixes)
{
    char wchan[128];
    return proc_read(proc_path(folder, tid, "wchan"), wchan, sizeof wchan) &&
           text_starts_with_any(wchan, prefixes);
}

void proc_list_children(int folder, int32_t tid, struct id_list *list)
{
    AUTO_BUFFER struct buffer text = {0};
    proc_read_all(proc_path(folder, tid, "children"), &text, LIMIT_RECORD);
    char *rest = buffer_text(&text);
    for (int32_t pid; (pid = (int32_t)strtol(rest, &rest, 10)) > 0;)
        *PUSH(list->ids, list->count) = pid;
}

/* The numbers after `key`. Returns how many there are; any past `most` overwrite the last. */
static size_t status_numbers(const char *text, const char *key, int base, uint64_t *values,
                             size_t most)
{
    const char *next = strstr(text, key);
    size_t count = 0;
    memset(values, 0, most * sizeof *values);
    for (next = next ? next + strlen(key) : ""; *next == '\t'; count++) {
        char *end;
        values[min_size(count, most - 1)] = strtoull(next, &end, base);
        next = end == next ? "" : end;
    }
    return count;
}

bool proc_read_status(int folder, int32_t tid, struct proc_status *status)
{
    AUTO_BUFFER struct buffer buffer = {0};
    if (!proc_read_all(proc_path(folder, tid, "status"), &buffer, 1 << 20))
        return false;
    const char *text = buffer_text(&buffer);
    uint64_t uids[4], gids[4], innermost;
    *status = (struct proc_status){
        .pid = (int32_t)proc_field(text, "\nTgid:", 10),
        .parent = (int32_t)proc_field(text, "\nPPid:", 10),
        .has_seccomp = proc_field(text, "\nSeccomp:", 10),
        .seccomp_filters = (uint32_t)proc_field(text, "\nSeccomp_filters:", 10),
        .tracer = (int32_t)proc_field(text, "\nTracerPid:", 10),
        .caught_signals = proc_field(text, "\nSigCgt:", 16),
        .blocked_signals = proc_field(text, "\nSigBlk:", 16),
        .code_kib = proc_field(text, "\nVmExe:", 10) + proc_field(text, "\nVmLib:", 10),
        .stack_kib = proc_field(text, "\nVmStk:", 10),
        .pinned_kib = proc_field(text, "\nVmPin:", 10),
        .descriptor_slots = proc_field(text, "\nFDSize:", 10),
        .permitted_capabilities = proc_field(text, "\nCapPrm:", 16),
        .voluntary_switches = proc_field(text, "\nvoluntary_ctxt_switches:", 10),
    };
    status->switches =
        status->voluntary_switches + proc_field(text, "\nnonvoluntary_ctxt_switches:", 10);
    if (status_numbers(text, "\nNSpid:", 10, &innermost, 1) > 1)
        status->inner_id = (int32_t)innermost;
    status_numbers(text, "\nUid:", 10, uids, COUNT_OF(uids));
    status_numbers(text, "\nGid:", 10, gids, COUNT_OF(gids));
    for (size_t i = 0; i < COUNT_OF(status->uids); i++) {
        status->uids[i] = (uint32_t)uids[i];
        status->gids[i] = (uint32_t)gids[i];
    }
    return status->pid != 0;
}

bool proc_read_own_status(struct proc_status *status)
{
    AUTO_CLOSE const int folder = proc_open_threads(getpid());
    return proc_read_status(folder, system_thread_id(), status);
}
