#include "relations/descriptors.h"

#include "capture/polled.h"
#include "proc/channels.h"

/* Listeners and lock files are opened early, so they are among a process's first descriptors. */
enum { MOST_LOOKED_AT = 4096, FEWEST_FOR_A_LIMIT = 8, STANDARD_STREAMS = 3 };

/* Tells whether a thread is in a short sleep, as between two tries for a lock. */
static bool naps(const struct process *process)
{
    enum { LONGEST_NAP_MS = 1000 };
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct wait *wait = &process->threads[i].wait;
        if (wait_kind(wait) == CALL_RESTARTS && wait->timed && !wait->polled_count &&
            wait->timeout_ms <= LONGEST_NAP_MS)
            return true;
    }
    return false;
}

static void add_file(const struct remote *remote, int32_t descriptor, struct channel file)
{
    struct descriptors *all = &remote->process->descriptors;
    const struct channel lock =
        channel_strongest_lock(remote->process->pid, remote->folder, remote->tid, descriptor, file);
    char *path =
        lock.kind
            ? proc_read_link(proc_descriptor_path(remote->folder, remote->tid, "fd", descriptor))
            : NULL;
    *PUSH(all->files, all->file_count) =
        (struct locked_file){.descriptor = descriptor, .path = path, .lock = lock};
}

static void list_open_ones(const struct remote *remote)
{
    struct descriptors *all = &remote->process->descriptors;
    struct id_list numbers = {0};
    descriptors_deinit(all);
    proc_list(proc_path(remote->folder, remote->tid, "fd"), LIMIT_DESCRIPTORS_FOR_PROOF, &numbers);
    char limits[2048];
    if (numbers.count >= FEWEST_FOR_A_LIMIT &&
        proc_read(proc_path(remote->folder, remote->tid, "limits"), limits, sizeof limits))
        all->limit = (uint32_t)proc_field(limits, "Max open files", 10);
    /* The limit is on a descriptor's number, so one that was inherited from above it takes no room.
     */
    for (size_t i = 0; i < numbers.count; i++)
        all->count += !all->limit || (uint32_t)numbers.ids[i] < all->limit;
    for (size_t i = 0; i < min_size(numbers.count, MOST_LOOKED_AT); i++) {
        const int32_t number = numbers.ids[i];
        if (number < STANDARD_STREAMS)
            continue;
        struct stat status;
        if (!proc_stat_target(proc_descriptor_path(remote->folder, remote->tid, "fd", number),
                              &status))
            continue;
        const struct channel channel = channel_of_file(&status);
        if (channel.kind == CHANNEL_SOCKET)
            *PUSH(all->sockets, all->socket_count) =
                (struct endpoint){.descriptor = number, .channel = channel};
        else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
            add_file(remote, number, channel);
    }
    free(numbers.ids);
}

/* A shell, an editor or a REPL reads its terminal whenever it is idle, and leads its own job. A
 * question comes from deeper inside a job, or is put through /dev/tty to get past a redirection. */
static bool is_prompt(const struct remote *remote, const struct wait *wait)
{
    const char *path = wait_kind(wait) == CALL_READ ? wait->object
                       : wait->polled_count == 1 && wait->endpoint_count && wait->endpoints->reads
                           ? wait->endpoints->object
                           : NULL;
    struct proc_stat stat;
    return path_is_terminal(path) &&
           (text_equal(path, "/dev/tty") || (proc_read_stat(remote->folder, remote->tid, &stat) &&
                                             stat.group != remote->process->pid));
}

/* The path is not looked up, since an open that hangs may be of a file whose server is gone. */
static enum wait_reason fifo_reason(const struct remote *remote, const struct thread *thread)
{
    static const char *const sleeps[] = {"wait_for_partner", "fifo_open", "pipe_wait", NULL};
    const struct wait *wait = &thread->wait;
    const enum call_kind kind = wait_kind(wait);
    if ((kind != CALL_OPEN && kind != CALL_OPEN_AT) ||
        !proc_sleeps_in(remote->folder, thread->tid, sleeps))
        return REASON_NONE;
    if (text_equal(wait->call->name, "openat2"))
        return REASON_FIFO;
    return text_equal(wait->call->name, "creat") ||
                   (wait->arguments[kind == CALL_OPEN ? 1 : 2] & O_WRONLY)
               ? REASON_FIFO_READER
               : REASON_FIFO_WRITER;
}

void descriptors_list(struct remote *remote)
{
    struct process *process = remote->process;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        thread->wait.reason =
            is_prompt(remote, &thread->wait) ? REASON_PROMPT : fifo_reason(remote, thread);
    }
    struct task_cursor cursor = {0};
    struct wait *wait;
    for (size_t left = LIMIT_DESCRIPTORS;
         left && (wait = tasks_next_descriptor_wait(&process->tasks, &cursor)); left--) {
        polled_identify_listed(remote, wait);
        wait->examined = true;
    }
    list_open_ones(remote);
}

struct lock_holder_file {
    const struct process *process;
    struct locked_file *file;
};

struct held_locks {
    struct lock_holder_file *items;
    size_t count;
    struct table by_inode;
};

static struct held_locks index_locks(const struct snapshot *snapshot)
{
    struct held_locks held = {0};
    for (size_t p = 0; p < snapshot->process_count; p++) {
        const struct process *process = &snapshot->processes[p];
        for (size_t i = 0; i < process->descriptors.file_count; i++) {
            struct locked_file *file = &process->descriptors.files[i];
            if (!file->lock.kind || file->lock.inherited_from)
                continue;
            table_add(&held.by_inode, file->lock.inode, held.count);
            *PUSH(held.items, held.count) = (struct lock_holder_file){process, file};
        }
    }
    return held;
}

static void note_waiter(const struct held_locks *held, const struct process *process,
                        const struct channel *wanted)
{
    size_t cursor = 0, index;
    while ((index = table_next(&held->by_inode, wanted->inode, &cursor)) != NOT_FOUND)
        if (held->items[index].process != process &&
            file_locks_conflict(&held->items[index].file->lock, wanted))
            held->items[index].file->rival = process->pid;
}

/* A child that merely inherited the descriptor of a daemon's pid file does not want its lock. */
static void note_poller(const struct held_locks *held, const struct process *process,
                        struct locked_file *file)
{
    size_t cursor = 0, index;
    while (!file->lock.writes && !file->rival &&
           (index = table_next(&held->by_inode, file->lock.inode, &cursor)) != NOT_FOUND) {
        const struct lock_holder_file *holder = &held->items[index];
        if (holder->process == process || !holder->file->lock.writes ||
            holder->file->lock.device != file->lock.device ||
            (holder->process->pid == process->parent &&
             holder->file->descriptor == file->descriptor))
            continue;
        holder->file->rival = process->pid;
        file->rival = holder->process->pid;
        file->lock.kind = CHANNEL_NONE;
        text_replace(&file->path, text_copy(holder->file->path));
    }
}

static void find_rivals(const struct snapshot *snapshot)
{
    struct held_locks held = index_locks(snapshot);
    for (size_t p = 0; held.count && p < snapshot->process_count; p++) {
        const struct process *process = &snapshot->processes[p];
        for (size_t i = 0; i < process->thread_count; i++)
            if (wait_is_for_file_lock(&process->threads[i].wait))
                note_waiter(&held, process, &process->threads[i].wait.channel);
        for (size_t i = naps(process) ? process->descriptors.file_count : 0; i-- > 0;)
            note_poller(&held, process, &process->descriptors.files[i]);
    }
    free(held.items);
    table_deinit(&held.by_inode);
}

static void keep_what_matters(struct descriptors *all)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->socket_count; i++)
        if (all->sockets[i].object)
            all->sockets[kept++] = all->sockets[i];
    all->socket_count = kept;
    kept = 0;
    for (size_t i = 0; i < all->file_count; i++) {
        const struct locked_file *file = &all->files[i];
        if (file->rival || (file->lock.kind && kept < LIMIT_ENDPOINTS))
            all->files[kept++] = *file;
        else
            free(file->path);
    }
    all->file_count = kept;
}

void descriptors_sift(struct snapshot *snapshot)
{
    find_rivals(snapshot);
    for (size_t i = 0; i < snapshot->process_count; i++)
        keep_what_matters(&snapshot->processes[i].descriptors);
}
