#include "worker/workers.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/io.h"
#include "base/pool.h"

/* Another worker costs more than it saves unless items have waited this long. */
#define WORTH_ANOTHER (3 * MILLISECOND)
#define CHECK_PERIOD (50 * MILLISECOND)
enum {
    LEAST_ALLOWANCE_MS = 1000,
    MOST_ALLOWANCE_MS = 120000,
    IDLE_ALLOWANCE_MS = 3000,
    MOST_CRASHES = 4,
    READ_SIZE = 1 << 16
};

void workers_init(struct workers *workers, struct snapshot *snapshot,
                  const struct worker_settings *settings)
{
    *workers =
        (struct workers){.snapshot = snapshot,
                         .settings = *settings,
                         .most = settings->in_place ? 1 : min_size(cpu_count(), MOST_WORKERS)};
    workers->settings.snapshot = snapshot;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        workers->slots[i].process.socket = -1;
}

static void retire(struct workers *workers, struct worker *worker)
{
    worker_process_kill(&worker->process, &workers->dying);
    free(worker->file_versions);
    worker->file_versions = NULL;
    worker->file_count = 0;
    worker->busy = false;
}

void workers_dismiss(struct workers *workers)
{
    for (size_t i = 0; i < workers->most; i++) {
        retire(workers, &workers->slots[i]);
        buffer_deinit(&workers->slots[i].request);
        buffer_deinit(&workers->slots[i].reply);
    }
}

void workers_deinit(struct workers *workers)
{
    workers_dismiss(workers);
    worker_processes_reap(&workers->dying);
}

struct id_list workers_list(const struct workers *workers)
{
    struct id_list list = {0};
    for (size_t i = 0; i < workers->most; i++) {
        *PUSH(list.ids, list.count) = workers->slots[i].process.pid;
        *PUSH(list.ids, list.count) = workers->slots[i].process.opener_pid;
    }
    for (size_t i = 0; i < workers->dying.count; i++)
        *PUSH(list.ids, list.count) = workers->dying.ids[i];
    return list;
}

void request_define_file(struct workers *workers, struct worker *worker, uint32_t file)
{
    const struct file *known = workers->snapshot->files[file];
    const uint8_t version = (uint8_t)(1 + known->access * 2 + known->skip_debug_data);
    while (worker->file_count <= file)
        (void)PUSH(worker->file_versions, worker->file_count);
    if (worker->file_versions[file] == version)
        return;
    worker->file_versions[file] = version;
    buffer_add_varint(&worker->request, (uint64_t)file + 1);
    encode_file_definition(&worker->request, known);
}

struct buffer *request_begin(struct worker *worker, enum request_kind kind)
{
    buffer_add_varint(&worker->request, 0);
    buffer_add_varint(&worker->request, kind);
    return &worker->request;
}

static bool send_some(struct worker *worker)
{
    const struct span rest = span_from(buffer_span(&worker->request), worker->sent);
    const ssize_t sent =
        rest.size ? send(worker->process.socket, rest.data, rest.size, MSG_NOSIGNAL) : 0;
    if (sent > 0) {
        worker->sent += (size_t)sent;
        worker->beat_time = clock_now();
    }
    return sent >= 0 || errno == EAGAIN || errno == EINTR;
}

static void assign(struct workers *workers, struct worker *worker, struct task *task, size_t item)
{
    worker->is_fresh |= !worker->process.pid;
    if (!worker->process.pid && !worker_process_start(&worker->process, &workers->settings)) {
        retire(workers, worker);
        workers->cannot_start = true;
        return;
    }
    worker->busy = true;
    worker->item = item;
    worker->sent = worker->reply.size = 0;
    worker->process.progress->stage = STAGE_NONE;
    worker->process.progress->allowance_ms = IDLE_ALLOWANCE_MS;
    message_begin(&worker->request);
    task->request(task, item, workers, worker);
    message_finish(&worker->request);
    worker->beat_time = clock_now();
    send_some(worker);
}

static void trust_less(struct file *file, enum work_stage stage, enum file_access failed_at,
                       const char *what_happened)
{
    if (stage == STAGE_DEBUG ? file->skip_debug_data : file->access != failed_at)
        return;
    if (stage == STAGE_DEBUG)
        file->skip_debug_data = true;
    else
        file->access++;
    if (!file->note)
        file->note = text_format("%s %s",
                                 stage == STAGE_DEBUG ? "its debug data was left out:"
                                                      : "its file was not used:",
                                 what_happened);
}

/* Returns whether anything will be different on a retry. */
static bool blame(struct workers *workers, const struct worker *worker, bool stalled)
{
    const struct progress *progress = worker->process.progress;
    const uint32_t index = progress->file;
    const enum work_stage stage = progress->stage;
    if (index >= workers->snapshot->file_count || (stage != STAGE_BINARY && stage != STAGE_DEBUG))
        return false;
    const struct file *culprit = workers->snapshot->files[index];
    const bool hung_opening = stalled && progress->opening;
    const char *what_happened = progress->fetching ? "the debuginfod server does not answer"
                                : hung_opening     ? "its file system does not answer"
                                : stalled          ? "reading it took too long"
                                          : "reading it crashed a worker, so it may be damaged";
    /* The level that this worker tried: another may have lowered it since. */
    const uint8_t version = index < worker->file_count ? worker->file_versions[index] : 0;
    const enum file_access tried = version ? (version - 1U) / 2 : ACCESS_NONE;
    if (stage == STAGE_DEBUG ? version % 2 == 0 : tried == ACCESS_NONE)
        return false;
    for (size_t i = 0; i < workers->snapshot->file_count; i++) {
        struct file *file = workers->snapshot->files[i];
        /* Network and FUSE mounts have anonymous devices, and hang as a whole. */
        const bool same_mount = hung_opening && !progress->fetching && culprit->device &&
                                major(culprit->device) == 0 && file->device == culprit->device;
        if (file == culprit || same_mount)
            trust_less(file, stage, tried, what_happened);
    }
    if (progress->fetching)
        workers->settings.lookup.debuginfod = false;
    return true;
}

static void recover(struct workers *workers, struct worker *worker, struct task *task, bool stalled)
{
    const bool was_opening = worker->process.progress->opening;
    const bool changed = blame(workers, worker, stalled);
    retire(workers, worker);
    worker->failures += changed ? !was_opening : MOST_CRASHES - 1;
    if (worker->failures < MOST_CRASHES)
        assign(workers, worker, task, worker->item);
}

static void deliver(struct workers *workers, struct worker *worker, struct task *task)
{
    struct reader in = {span_from(buffer_span(&worker->reply), LENGTH_SIZE), false};
    task->reply(task, worker->item, &in);
    workers->libunwind_steps += reader_varint(&in);
    workers->libdw_steps += reader_varint(&in);
    while (in.rest.size && !in.failed) {
        const uint64_t file = reader_varint(&in);
        if (file >= workers->snapshot->file_count)
            break;
        decode_file_news(&in, workers->snapshot->files[file]);
    }
    worker->busy = false;
}

/* False if the worker has died or talks nonsense. */
static bool receive_some(struct workers *workers, struct worker *worker, struct task *task)
{
    const ssize_t got =
        recv(worker->process.socket, buffer_reserve(&worker->reply, READ_SIZE), READ_SIZE, 0);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    worker->reply.size += (size_t)got;
    worker->beat_time = clock_now();
    const uint64_t length = span_integer(buffer_span(&worker->reply), 0, LENGTH_SIZE);
    if (worker->reply.size >= length + LENGTH_SIZE)
        deliver(workers, worker, task);
    return length <= LIMIT_RECORD;
}

static bool has_stalled(struct worker *worker)
{
    const struct progress *progress = worker->process.progress;
    const int64_t now = clock_now();
    if (progress->beat != worker->beat) {
        worker->beat = progress->beat;
        worker->beat_time = now;
    }
    const uint64_t allowance =
        min_u64(max_u64(progress->allowance_ms, LEAST_ALLOWANCE_MS), MOST_ALLOWANCE_MS);
    return now - worker->beat_time > (int64_t)allowance * MILLISECOND;
}

/* Returns whether a line of progress is on the terminal. */
static bool show_fetches(const struct workers *workers, bool shown)
{
    for (size_t i = 0; workers->settings.lookup.debuginfod && i < workers->most; i++) {
        const struct progress *progress = workers->slots[i].process.progress;
        if (workers->slots[i].busy && progress->fetching) {
            char line[64];
            snprintf(line, sizeof line, "ustack: downloading from debuginfod: %u KiB",
                     progress->fetched_kib);
            progress_show(line);
            return true;
        }
    }
    if (shown)
        progress_show("");
    return false;
}

static void tend(struct workers *workers, struct task *task, struct deadline until)
{
    struct pollfd events[MOST_WORKERS];
    for (size_t i = 0; i < workers->most; i++) {
        const struct worker *worker = &workers->slots[i];
        events[i] = (struct pollfd){worker->busy ? worker->process.socket : -1,
                                    worker->sent < worker->request.size ? POLLOUT : POLLIN, 0};
    }
    poll(events, workers->most, deadline_milliseconds(until));
    for (size_t i = 0; i < workers->most; i++) {
        struct worker *worker = &workers->slots[i];
        if (events[i].revents &&
            !(events[i].events == POLLOUT ? send_some(worker)
                                          : receive_some(workers, worker, task)))
            recover(workers, worker, task, false);
        else if (worker->busy && has_stalled(worker))
            recover(workers, worker, task, true);
    }
}

bool workers_run(struct workers *workers, struct task *task, struct deadline deadline)
{
    const struct deadline hire_at = deadline_after(WORTH_ANOTHER);
    bool shown = false, any_busy = true;
    size_t next = 0;
    while ((any_busy || (next < task->count && !workers->cannot_start)) &&
           !deadline_passed(deadline)) {
        any_busy = false;
        for (size_t i = 0; i < workers->most; i++) {
            struct worker *worker = &workers->slots[i];
            const bool available = worker->process.pid ||
                                   (!workers->cannot_start && (i == 0 || deadline_passed(hire_at)));
            if (!worker->busy && available && next < task->count) {
                worker->failures = 0;
                assign(workers, worker, task, next);
                next += worker->busy;
            }
            any_busy |= worker->busy;
        }
        const struct deadline soon = next < task->count && !deadline_passed(hire_at)
                                         ? hire_at
                                         : deadline_after(CHECK_PERIOD);
        if (any_busy)
            tend(workers, task, deadline_earlier(deadline, soon));
        shown = show_fetches(workers, shown);
    }
    bool cut_short = next < task->count;
    for (size_t i = 0; i < workers->most; i++) {
        workers->slots[i].is_fresh = false;
        cut_short |= workers->slots[i].busy;
        if (workers->slots[i].busy)
            retire(workers, &workers->slots[i]);
    }
    show_fetches(workers, shown);
    return !cut_short;
}
