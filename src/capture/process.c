#include "capture/process.h"

#include <errno.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/privilege.h"
#include "capture/code_views.h"
#include "model/cgroup.h"
#include "proc/clocks.h"
#include "proc/devices.h"
#include "proc/refusal.h"

#define EXEC_TIME (50 * MILLISECOND)

static void refuse(struct process *process, enum process_status status, char *reason)
{
    process->status = status;
    text_replace(&process->problem, reason);
}

static void mark_exited(struct process *process)
{
    const char *reason = process->name[0] ? "it exited during the dump" : "no such process";
    if (access("/proc/self", F_OK) != 0)
        reason = "/proc is not mounted, or is that of another PID namespace";
    if (proc_shortage())
        refuse(process, PROCESS_DENIED, text_copy(proc_shortage()));
    else if (refusal_is_hidepid(process->pid))
        refuse(process, PROCESS_DENIED,
               text_copy(
                   "it exists, but /proc is mounted with hidepid and hides it; " HIDEPID_REMEDY));
    else
        refuse(process, PROCESS_EXITED, text_copy(reason));
}

/* A namespace that cannot be told counts as one of its own, which a pid serves to number. */
static uint32_t pid_namespace_of(const struct process *process, int folder)
{
    struct stat status;
    if (!process->inner_pid)
        return 0;
    return proc_stat_target(proc_path(folder, process->pid, "ns/pid"), &status)
               ? (uint32_t)status.st_ino
               : (uint32_t)process->pid;
}

static void read_cgroup(struct process *process, int folder)
{
    AUTO_BUFFER struct buffer lines = {0};
    if (proc_read_all(proc_path(folder, process->pid, "cgroup"), &lines, LIMIT_TEXT))
        text_replace(&process->cgroup, cgroup_choose(buffer_text(&lines)));
}

/* The last thing that an exec records is where the new program's code starts. */
static bool is_loading(const struct proc_stat *stat)
{
    return !stat->start_code && !stat->is_kernel_thread && !stat->is_exiting &&
           proc_shows_start_stack();
}

/* An exec takes under a millisecond, unless it waits for a CPU or for its file. */
static bool read_stat_after_exec(int folder, struct proc_stat *stat)
{
    const struct deadline give_up = deadline_after(EXEC_TIME);
    while (proc_read_process_stat(folder, stat)) {
        if (!is_loading(stat) || deadline_passed(give_up))
            return true;
        pool_expect_long_wait();
        clock_sleep(MILLISECOND);
    }
    return false;
}

/* Returns /proc/PID/task, or -1. */
static int identify(struct process *process, struct proc_stat *stat, struct proc_status *status)
{
    AUTO_CLOSE int folder = proc_open_threads(process->pid);
    if (folder < 0 || !proc_read_status(folder, process->pid, status))
        return -1;
    if (status->pid != process->pid) {
        process->named_tid = process->pid;
        process->pid = status->pid;
        close_at_scope_end(&folder);
        folder = proc_open_threads(process->pid);
        if (!proc_read_status(folder, process->pid, status))
            return -1;
    }
    /* The pid may have been used again since the process was selected. */
    if (!read_stat_after_exec(folder, stat) ||
        (process->start_time && process->start_time != stat->start_time))
        return -1;
    name_set(process->name, stat->name, strlen(stat->name));
    process->parent = stat->parent;
    process->start_time = stat->start_time;
    process->inner_pid = status->inner_id;
    process->uid = status->uids[1];
    if (!process->cgroup)
        read_cgroup(process, folder);
    process->space.source->real_uid = status->uids[0];
    process->pid_namespace = pid_namespace_of(process, folder);
    live_process(process)->faults = stat->faults;
    live_process(process)->folder_inode = proc_inode(folder);
    const int kept = folder;
    folder = -1;
    return kept;
}

static void list_threads(struct process *process, int folder)
{
    struct id_list tids = {0};
    proc_list((struct proc_path){folder, "."}, LIMIT_THREADS, &tids);
    live_set_threads(process, tids.ids, tids.count);
    if (tids.count == LIMIT_THREADS)
        process_mark_partial(process, "it has more threads than the limit");
    free(tids.ids);
}

bool process_add_new_threads(struct remote *remote, bool hidden)
{
    struct process *process = remote->process;
    struct table known = {0};
    struct id_list now = {0};
    const size_t before = process->thread_count;
    for (size_t i = 0; i < before; i++)
        table_add(&known, (uint64_t)process->threads[i].tid, i);
    proc_list((struct proc_path){remote->folder, "."}, LIMIT_THREADS, &now);
    for (size_t i = 0; i < now.count && process->thread_count < LIMIT_THREADS; i++) {
        struct proc_stat stat;
        struct proc_status status;
        if (table_find(&known, (uint64_t)now.ids[i]) != NOT_FOUND ||
            !proc_read_stat(remote->folder, now.ids[i], &stat))
            continue;
        const bool nested =
            process->inner_pid && proc_read_status(remote->folder, now.ids[i], &status);
        struct thread *thread = live_add_thread(process, now.ids[i]);
        thread->inner_tid = nested ? status.inner_id : 0;
        thread->state = stat.state;
        thread->hidden = hidden;
        live_thread(process, thread)->looked_at = true;
        name_set(thread->name, stat.name, strlen(stat.name));
    }
    table_deinit(&known);
    free(now.ids);
    return process->thread_count > before;
}

static uint32_t count_children(const struct process *process, int folder)
{
    struct id_list children = {0};
    proc_list_children(folder, process->pid, &children);
    size_t count = 0;
    for (size_t i = 0; i < children.count; i++)
        count += children.ids[i] != getpid();
    free(children.ids);
    return (uint32_t)count;
}

/* The file's name and the mapping's address may differ from process to process. */
static void keep_semaphore(struct address_space *space, const struct map_entry *entry)
{
    enum { LARGEST_PAGE = 64 << 10 };
    if (text_starts_with(entry->path, "/dev/shm/") && entry->end - entry->start <= LARGEST_PAGE &&
        !entry->offset && space->semaphore_count < LIMIT_SEMAPHORES)
        *PUSH(space->semaphores, space->semaphore_count) = (struct named_semaphore){
            entry->start, hash_integer(hash_integer(0, entry->device), entry->inode)};
}

static void keep_ranges(struct process *process, const struct maps *maps)
{
    struct live_process *live = live_process(process);
    for (size_t i = 0; i < maps->count; i++) {
        const struct map_entry *entry = &maps->entries[i];
        const struct range range = {entry->start, entry->end};
        if (map_entry_is_device(entry))
            *PUSH(live->devices, live->device_count) = range;
        else if (entry->readable)
            *PUSH(process->space.readable, process->space.readable_count) = range;
        if (entry->shared && entry->writable) {
            *PUSH(live->shared, live->shared_count) = range;
            keep_semaphore(&process->space, entry);
        }
    }
}

enum outcome { READ_DONE, READ_DENIED, READ_THREAD_GONE };

static enum outcome read_address_space(struct remote *remote, struct module_finder *finder)
{
    struct process *process = remote->process;
    struct buffer command_line = {0};
    proc_read_all(proc_path(remote->folder, remote->tid, "cmdline"), &command_line, LIMIT_TEXT - 1);
    if (command_line.size && command_line.data[command_line.size - 1])
        buffer_add_zeros(&command_line, 1);
    buffer_deinit(&process->command_line);
    process->command_line = command_line;

    struct maps maps = {0};
    enum outcome outcome = READ_DONE;
    if (!remote_probe(remote) || !proc_read_maps(remote->folder, remote->tid, "maps", &maps))
        outcome = errno == EPERM || errno == EACCES ? READ_DENIED : READ_THREAD_GONE;
    else if (maps.count == 0)
        outcome = READ_THREAD_GONE;
    else if (maps.entries[maps.count - 1].start > UINTPTR_MAX)
        refuse(process, PROCESS_DENIED,
               text_copy("it is a 64-bit process, which this 32-bit ustack cannot read; use a "
                         "64-bit build"));
    if (outcome == READ_DONE && process_has_stacks(process)) {
        code_views_begin(remote, finder, &maps);
        proc_find_ordinary_files(remote->folder, remote->tid, &maps);
        keep_ranges(process, &maps);
        modules_find(finder, process, &maps, &remote->reader, live_process(process)->start_code);
    }
    maps_deinit(&maps);
    return outcome;
}

/* When the main thread has exited, the address space is reached through another one. */
static void read_through_live_thread(struct remote *remote, struct module_finder *finder,
                                     const struct proc_stat *leader)
{
    struct process *process = remote->process;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct proc_stat stat = *leader;
        remote->tid = process->space.source->tid = process->threads[i].tid;
        if ((remote->tid != process->pid && !proc_read_stat(remote->folder, remote->tid, &stat)) ||
            stat.is_exiting)
            continue;
        live_process(process)->start_code = stat.start_code;
        process->space.first_frame = stat.start_stack;
        process->clocks = proc_read_clock_offsets(remote->folder, remote->tid);
        if (live_process(process)->memory_stuck)
            return;
        pool_blame(&live_process(process)->memory_stuck);
        const enum outcome outcome = read_address_space(remote, finder);
        pool_blame(&live_process(process)->proc_stuck);
        if (outcome == READ_DONE)
            return;
        /* A thread that is dying can look like one that is forbidden. */
        if (outcome == READ_DENIED && proc_read_stat(remote->folder, remote->tid, &stat) &&
            !stat.is_exiting) {
            char *reason = refusal_explain(remote->folder, remote->tid);
            if (reason) {
                refuse(process, PROCESS_DENIED, reason);
                return;
            }
        }
    }
    if (leader->state == 'Z')
        refuse(process, PROCESS_ZOMBIE,
               text_format(
                   "it is a zombie: it has exited, and its parent (pid %d) has yet to wait for it",
                   process->parent));
    else if (leader->state == 'D')
        process_mark_partial(process,
                             "it is exiting and has no memory left, but waits in the kernel");
    else
        mark_exited(process);
}

void process_capture(struct process *process, struct module_finder *finder, struct remote *remote)
{
    struct live_process *live = live_process(process);
    privilege_raise();
    pool_blame(&live->proc_stuck);
    process_clear_threads(process);
    live_clear_mappings(process);
    process->arch = NULL;
    live->loading = live->replaced = live->cannot_peek = false;
    process->time = clock_wall();
    remote_init(remote, process, -1);
    if (live->proc_stuck)
        return;

    struct proc_stat stat = {0};
    struct proc_status status = {0};
    remote->folder = identify(process, &stat, &status);
    if (remote->folder >= 0)
        list_threads(process, remote->folder);
    if (process->thread_count == 0) {
        mark_exited(process);
        return;
    }
    process->threads[0].tracer = status.tracer;
    if (live->options->counts_children && !live->options->hasty)
        process->child_count = count_children(process, remote->folder);
    if (stat.is_kernel_thread)
        refuse(process, PROCESS_KERNEL, NULL);
    else if (process->pid == getpid())
        refuse(process, PROCESS_DENIED, text_copy("it is ustack itself"));
    else if (is_loading(&stat))
        live->loading = true;
    else
        read_through_live_thread(remote, finder, &stat);
}
