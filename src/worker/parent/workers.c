#include "worker/parent/workers.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/budget.h"
#include "base/io.h"
#include "base/pool.h"

#include "worker/parent/page_server.h"

/* Another worker costs more than it saves unless jobs have waited this long. */
#define WORTH_ANOTHER (3 * MILLISECOND)
#define WORTH_SHARING_CPUS (30 * MILLISECOND)
#define CHECK_PERIOD (50 * MILLISECOND)
enum { LEAST_ALLOWANCE_MS = 1000, MOST_ALLOWANCE_MS = 120000, MOST_CRASHES = 4 };

void workers_init(struct workers *workers, struct snapshot *snapshot,
                  const struct worker_settings *settings)
{
    *workers = (struct workers){
        .snapshot = snapshot,
        .settings = *settings,
        .most = settings->walk_held || budget_is_tight() ? 1 : min_size(cpu_count(), MOST_WORKERS)};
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
        buffer_deinit(&workers->slots[i].connection.out);
        buffer_deinit(&workers->slots[i].connection.in);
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
    /* A runtime's file is described each time, since another worker may have recognised it since.
     */
    if (worker->file_versions[file] == version && !known->has_runtime)
        return;
    worker->file_versions[file] = version;
    buffer_add_varint(&worker->connection.out, (uint64_t)file + 1);
    encode_file_definition(&worker->connection.out, known);
}

struct buffer *request_begin(struct worker *worker, enum request_kind kind)
{
    buffer_add_varint(&worker->connection.out, 0);
    buffer_add_varint(&worker->connection.out, kind);
    return &worker->connection.out;
}

static bool hire(struct workers *workers, struct worker *worker)
{
    struct worker_settings settings = workers->settings;
    /* On one CPU nothing overlaps, and a second worker would only repeat the first one's work. */
    settings.works_ahead &= workers->most > 1 && worker == workers->slots;
    if (worker_process_start(&worker->process, &settings))
        return true;
    retire(workers, worker);
    return false;
}

void workers_start_ahead(struct workers *workers, size_t count)
{
    for (size_t i = 0; i < min_size(count, workers->most); i++)
        if (!workers->slots[i].process.pid)
            hire(workers, &workers->slots[i]);
}

static void assign(struct workers *workers, struct worker *worker, struct job_set *set, size_t job)
{
    worker->is_fresh |= !worker->process.pid;
    if (!worker->process.pid && !hire(workers, worker)) {
        workers->cannot_start = true;
        return;
    }
    worker->busy = true;
    worker->job = job;
    worker->page_requests = worker->page_bytes = 0;
    worker->connection.socket = worker->process.socket;
    connection_begin(&worker->connection);
    set->request(set, job, workers, worker);
    watchdog_reset(&worker->watchdog);
    connection_send(&worker->connection);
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
                                : budget_is_tight()
                                    ? "reading it needs more memory than ustack's cgroup can spare"
                                    : "reading it crashed a worker, so it may be damaged";
    /* The blame is for the access that this worker tried, which another may have lowered since. */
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

static void recover(struct workers *workers, struct worker *worker, struct job_set *set,
                    bool stalled)
{
    const bool was_opening = worker->process.progress->opening;
    const bool changed = blame(workers, worker, stalled);
    /* A crash of the inflater thread would be blamed on whichever file the walk has reached. */
    workers->settings.works_ahead = false;
    retire(workers, worker);
    worker->failures += changed ? !was_opening : MOST_CRASHES - 1;
    if (worker->failures < MOST_CRASHES)
        assign(workers, worker, set, worker->job);
}

static void deliver(struct workers *workers, struct worker *worker, struct job_set *set,
                    struct reader in)
{
    set->reply(set, worker->job, &in);
    workers->libunwind_steps += reader_varint(&in);
    workers->libdw_steps += reader_varint(&in);
    while (in.rest.size && !in.failed) {
        const uint64_t file = reader_varint(&in);
        if (file >= workers->snapshot->file_count)
            break;
        decode_file_update(&in, workers->snapshot->files[file]);
    }
    worker->busy = false;
}

/* Acts on the worker's message, if a whole one has come. */
static void take_message(struct workers *workers, struct worker *worker, struct job_set *set,
                         struct deadline deadline)
{
    struct reader in;
    if (!connection_message(&worker->connection, &in))
        return;
    if (span_integer(in.rest, 0, 1) != MESSAGE_REPLY) {
        page_server_answer(workers->snapshot, worker, set, deadline);
        /* The other workers may have been waiting for us meanwhile. */
        for (size_t i = 0; i < workers->most; i++)
            watchdog_reset(&workers->slots[i].watchdog);
    }
    if (connection_message(&worker->connection, &in) && reader_varint(&in) == MESSAGE_REPLY)
        deliver(workers, worker, set, in);
}

static bool has_stalled(struct worker *worker)
{
    const struct progress *progress = worker->process.progress;
    const uint64_t allowance =
        min_u64(max_u64(progress->allowance_ms, LEAST_ALLOWANCE_MS), MOST_ALLOWANCE_MS);
    return watchdog_silence(&worker->watchdog, progress->beat) > (int64_t)allowance * MILLISECOND;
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

/* Waits until some worker needs attention, but no longer than `until`, and gives it. */
static void poll_workers(struct workers *workers, struct job_set *set, struct deadline until,
                         struct deadline deadline)
{
    struct pollfd events[MOST_WORKERS];
    for (size_t i = 0; i < workers->most; i++) {
        const struct worker *worker = &workers->slots[i];
        events[i] =
            (struct pollfd){worker->busy ? worker->process.socket : -1,
                            connection_is_sending(&worker->connection) ? POLLOUT : POLLIN, 0};
    }
    poll(events, workers->most, deadline_milliseconds(until));
    for (size_t i = 0; i < workers->most; i++) {
        struct worker *worker = &workers->slots[i];
        if (events[i].revents)
            watchdog_reset(&worker->watchdog);
        if (events[i].revents &&
            !(events[i].events == POLLOUT ? connection_send(&worker->connection)
                                          : connection_receive(&worker->connection)))
            recover(workers, worker, set, false);
        else if (worker->busy && has_stalled(worker))
            recover(workers, worker, set, true);
        else if (worker->busy)
            take_message(workers, worker, set, deadline);
    }
}

bool workers_run(struct workers *workers, struct job_set *set, struct deadline deadline)
{
    const struct deadline hire_at = deadline_after(
        set->keeps_two_cpus_busy && workers->most <= 2 ? WORTH_SHARING_CPUS : WORTH_ANOTHER);
    bool shown = false, any_busy = true;
    size_t next = 0;
    while ((any_busy || (next < set->count && !workers->cannot_start)) &&
           !deadline_passed(deadline)) {
        any_busy = false;
        for (size_t i = 0; i < workers->most; i++) {
            struct worker *worker = &workers->slots[i];
            const bool available = worker->process.pid ||
                                   (!workers->cannot_start && (i == 0 || deadline_passed(hire_at)));
            if (!worker->busy && available && next < set->count) {
                worker->failures = 0;
                assign(workers, worker, set, next);
                next += worker->busy;
            }
            any_busy |= worker->busy;
        }
        const struct deadline soon =
            next < set->count && !deadline_passed(hire_at) ? hire_at : deadline_after(CHECK_PERIOD);
        if (any_busy)
            poll_workers(workers, set, deadline_earlier(deadline, soon), deadline);
        shown = show_fetches(workers, shown);
    }
    bool cut_short = next < set->count;
    for (size_t i = 0; i < workers->most; i++) {
        workers->slots[i].is_fresh = false;
        cut_short |= workers->slots[i].busy;
        if (workers->slots[i].busy)
            retire(workers, &workers->slots[i]);
    }
    show_fetches(workers, shown);
    return !cut_short;
}
