#include "worker/parent/workers.h"

#include <poll.h>
#include <stdio.h>

#include "base/budget.h"
#include "base/io.h"
#include "base/pool.h"
#include "worker/parent/blame.h"
#include "worker/parent/page_server.h"
#include "worker/parent/request.h"

/* Another worker costs more than it saves unless jobs have waited this long. */
#define WORTH_ANOTHER (3 * MILLISECOND)
#define WORTH_SHARING_CPUS (30 * MILLISECOND)
#define CHECK_PERIOD (50 * MILLISECOND)
enum { LEAST_ALLOWANCE_MS = 1000, MOST_ALLOWANCE_MS = 120000, MOST_CRASHES = 4, MOST_BUSY = 8 };

void workers_init(struct workers *workers, struct snapshot *snapshot,
                  const struct worker_settings *settings)
{
    const size_t most_busy =
        settings->walk_held || budget_is_tight() ? 1 : min_size(cpu_count(), MOST_BUSY);
    /* In a memory cgroup, the headroom is shared among no more workers than there are CPUs. */
    *workers =
        (struct workers){.snapshot = snapshot,
                         .settings = *settings,
                         .most_busy = most_busy,
                         .most_alive = budget_headroom() == UINT64_MAX ? MOST_WORKERS : most_busy};
    for (uint32_t i = 0; i < MOST_WORKERS; i++)
        workers->slots[i].slot = i;
    spawner_init(&workers->spawner, settings);
}

static bool is_alive(const struct workers *workers, const struct worker *worker)
{
    return workers->spawner.slots[worker->slot].exists;
}

static const struct progress *progress_of(const struct workers *workers,
                                          const struct worker *worker)
{
    return progress_of_slot(workers->spawner.pages, worker->slot);
}

static void retire(struct workers *workers, struct worker *worker)
{
    spawner_kill(&workers->spawner, worker->slot);
    free(worker->file_versions);
    worker->file_versions = NULL;
    worker->file_count = 0;
    worker->busy = worker->has_owner = false;
}

void workers_change_snapshot(struct workers *workers, struct snapshot *snapshot)
{
    for (size_t i = 0; i < MOST_WORKERS; i++)
        retire(workers, &workers->slots[i]);
    workers->snapshot = snapshot;
    workers->has_first_owner = workers->has_many_owners = false;
}

void workers_dismiss(struct workers *workers)
{
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        retire(workers, &workers->slots[i]);
        connection_deinit(&workers->slots[i].connection);
        connection_deinit(&workers->slots[i].grants);
    }
    spawner_stop(&workers->spawner);
}

void workers_deinit(struct workers *workers)
{
    workers_dismiss(workers);
    spawner_deinit(&workers->spawner);
}

struct id_list workers_list(struct workers *workers)
{
    return spawner_list(&workers->spawner);
}

void workers_start_ahead(struct workers *workers, size_t count)
{
    for (uint32_t i = 0; i < min_size(count, workers->most_busy); i++)
        spawner_request(&workers->spawner, i);
}

static size_t count_alive(const struct workers *workers)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        count += is_alive(workers, &workers->slots[i]);
    return count;
}

/* If there is no room for another worker, we make do with as many as we have. */
static bool hire(struct workers *workers, struct worker *worker)
{
    spawner_request(&workers->spawner, worker->slot);
    if (spawner_await(&workers->spawner, worker->slot))
        return true;
    retire(workers, worker);
    spawner_reap(&workers->spawner);
    workers->most_alive = count_alive(workers);
    workers->cannot_start = workers->most_alive == 0;
    return false;
}

/* The opener must have all of a job's grants before the worker has the job. */
static struct connection *next_connection(struct worker *worker)
{
    return connection_is_sending(&worker->grants) ? &worker->grants : &worker->connection;
}

static void assign(struct workers *workers, struct worker *worker, struct owner owner,
                   struct job_set *set, uint32_t job)
{
    worker->busy = worker->has_owner = true;
    worker->owner = owner;
    worker->set = set;
    worker->job = job;
    worker->page_requests = worker->page_bytes = 0;
    const int *sockets = workers->spawner.slots[worker->slot].sockets;
    worker->connection.socket = sockets[SOCKET_FOR_JOBS];
    worker->grants.socket = sockets[SOCKET_FOR_GRANTS];
    connection_begin(&worker->connection);
    connection_begin(&worker->grants);
    set->request(set, job, worker);
    watchdog_reset(&worker->watchdog);
    if (worker->grants.out.size == LENGTH_SIZE)
        connection_clear(&worker->grants);
    connection_send(&worker->grants);
    connection_send(next_connection(worker));
}

static void recover(struct workers *workers, struct worker *worker, bool stalled)
{
    const bool was_opening = progress_of(workers, worker)->opening;
    const bool changed = blame_file(workers, worker, progress_of(workers, worker), stalled);
    /* A crash of the inflater thread would be blamed on whichever file the walk has reached. */
    workers->settings.works_ahead = false;
    retire(workers, worker);
    worker->failures += changed ? !was_opening : MOST_CRASHES - 1;
    if (worker->failures < MOST_CRASHES && hire(workers, worker))
        assign(workers, worker, worker->owner, worker->set, worker->job);
}

static void deliver(struct workers *workers, struct worker *worker, struct reader in)
{
    worker->set->reply(worker->set, worker->job, &in);
    workers->libunwind_steps += reader_varint(&in);
    workers->libdw_steps += reader_varint(&in);
    while (in.rest.size && !in.failed) {
        const uint64_t file = reader_varint(&in);
        in.failed |= !worker_file_version(worker, file);
        if (!in.failed)
            decode_file_update(&in, workers->snapshot->files[file]);
    }
    worker->busy = false;
    if (in.failed)
        retire(workers, worker);
}

/* Gives the busy worker's message, if a whole one has come. */
static bool has_message(const struct worker *worker, struct reader *in)
{
    return worker->busy && !connection_is_sending(&worker->connection) &&
           connection_message(&worker->connection, in);
}

static void take_messages(struct workers *workers, struct deadline deadline)
{
    struct reader in;
    for (struct worker *worker = workers->slots; worker < workers->slots + MOST_WORKERS; worker++) {
        if (!has_message(worker, &in) || span_integer(in.rest, 0, 1) == MESSAGE_REPLY)
            continue;
        page_server_answer(worker, deadline);
        /* The other workers may have been waiting for us meanwhile. */
        for (size_t i = 0; i < MOST_WORKERS; i++)
            watchdog_reset(&workers->slots[i].watchdog);
    }
    for (struct worker *worker = workers->slots; worker < workers->slots + MOST_WORKERS; worker++)
        if (has_message(worker, &in) && reader_varint(&in) == MESSAGE_REPLY)
            deliver(workers, worker, in);
}

static bool has_stalled(const struct workers *workers, struct worker *worker)
{
    const struct progress *progress = progress_of(workers, worker);
    const uint64_t allowance =
        min_u64(max_u64(progress->allowance_ms, LEAST_ALLOWANCE_MS), MOST_ALLOWANCE_MS);
    return watchdog_silence(&worker->watchdog, progress->beat) > (int64_t)allowance * MILLISECOND;
}

/* Returns whether a line of progress is on the terminal. */
static bool show_fetches(const struct workers *workers, bool shown)
{
    for (size_t i = 0; workers->settings.lookup.debuginfod && i < MOST_WORKERS; i++) {
        const struct progress *progress = progress_of(workers, &workers->slots[i]);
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
static void poll_workers(struct workers *workers, struct deadline until, struct deadline deadline)
{
    struct pollfd events[MOST_WORKERS];
    size_t count = 0; /* poll() refuses more entries than we may have descriptors */
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        const struct connection *connection = next_connection(&workers->slots[i]);
        events[i] = (struct pollfd){workers->slots[i].busy ? connection->socket : -1,
                                    connection_is_sending(connection) ? POLLOUT : POLLIN, 0};
        count = workers->slots[i].busy ? i + 1 : count;
    }
    poll(events, count, deadline_milliseconds(until));
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct worker *worker = &workers->slots[i];
        if (events[i].revents)
            watchdog_reset(&worker->watchdog);
        if (events[i].revents &&
            !(events[i].events == POLLOUT ? connection_send(next_connection(worker))
                                          : connection_receive(&worker->connection)))
            recover(workers, worker, false);
        else if (worker->busy && has_stalled(workers, worker))
            recover(workers, worker, true);
    }
    take_messages(workers, deadline);
}

static void count_owners(struct workers *workers)
{
    for (size_t i = 0; i < workers->snapshot->process_count; i++) {
        const struct process *process = &workers->snapshot->processes[i];
        if (!process->module_count && !process->thread_count)
            continue;
        if (!workers->has_first_owner)
            workers->first_owner = owner_of(process);
        workers->has_first_owner = true;
        workers->has_many_owners |= owner_compare(owner_of(process), workers->first_owner) != 0;
    }
}

struct queued_job {
    struct owner owner;
    size_t order;
};

static int compare_queued(const void *a, const void *b)
{
    const struct queued_job *first = a, *second = b;
    const int by_owner = owner_compare(first->owner, second->owner);
    return by_owner ? by_owner : compare_u64(first->order, second->order);
}

/* One owner's jobs follow each other, so that its workers are not replaced in between. */
static struct queued_job *queue_jobs(struct workers *workers, const struct job_set *set)
{
    count_owners(workers);
    struct queued_job *queue = ALLOCATE(struct queued_job, set->count);
    for (size_t i = 0; i < set->count; i++) {
        struct thread_ref ref;
        queue[i].order = i;
        if (set->subject && set->subject(set, set->jobs[i], 0, &ref))
            queue[i].owner = owner_of(&workers->snapshot->processes[ref.process]);
        else
            queue[i].owner = workers->has_many_owners ? OWNER_OF_FILES : workers->first_owner;
    }
    SORT(queue, set->count, compare_queued);
    return queue;
}

static size_t count_busy(const struct workers *workers)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        count += workers->slots[i].busy;
    return count;
}

/* Returns the slot for a job of this owner, or NULL if the job should wait. Unless `is_late`, an
 * owner gets no new worker beside a busy one. */
static struct worker *find_slot(struct workers *workers, struct owner owner, bool is_late)
{
    if (count_busy(workers) >= workers->most_busy)
        return NULL;
    struct worker *unused = NULL, *empty = NULL, *of_another = NULL;
    bool is_served = false;
    for (struct worker *worker = workers->slots; worker < workers->slots + MOST_WORKERS; worker++) {
        const bool is_its_own = worker->has_owner && owner_compare(worker->owner, owner) == 0;
        if (worker->busy)
            is_served |= is_its_own;
        else if (is_its_own)
            return worker;
        else if (worker->has_owner)
            of_another = worker;
        else if (is_alive(workers, worker))
            unused = unused ? unused : worker;
        else
            empty = empty ? empty : worker;
    }
    if (unused || (is_served && !is_late))
        return unused;
    if (count_alive(workers) < workers->most_alive)
        return empty;
    if (of_another) {
        retire(workers, of_another);
        spawner_reap(&workers->spawner);
    }
    return of_another;
}

bool workers_run(struct job_set *set, struct deadline deadline)
{
    struct workers *workers = set->workers;
    AUTO_FREE struct queued_job *queue = queue_jobs(workers, set);
    const struct deadline hire_at = deadline_after(
        set->keeps_two_cpus_busy && workers->most_busy <= 2 ? WORTH_SHARING_CPUS : WORTH_ANOTHER);
    /* A job that was posted did not wait to learn whether its worker could be started. */
    if (workers->slots[0].busy)
        hire(workers, &workers->slots[0]);
    bool shown = false;
    size_t next = 0;
    while (!deadline_passed(deadline)) {
        for (struct worker *worker;
             next < set->count &&
             (worker = find_slot(workers, queue[next].owner, deadline_passed(hire_at)));) {
            worker->failures = 0;
            if (hire(workers, worker))
                assign(workers, worker, queue[next].owner, set, set->jobs[queue[next].order]);
            next += worker->busy;
        }
        if (!count_busy(workers))
            break;
        const struct deadline soon =
            next < set->count && !deadline_passed(hire_at) ? hire_at : deadline_after(CHECK_PERIOD);
        poll_workers(workers, deadline_earlier(deadline, soon), deadline);
        shown = show_fetches(workers, shown);
    }
    const bool cut_short = next < set->count || count_busy(workers);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        if (workers->slots[i].busy)
            retire(workers, &workers->slots[i]);
    show_fetches(workers, shown);
    free(set->jobs);
    set->jobs = NULL;
    set->count = 0;
    return !cut_short;
}

void workers_post_first(struct job_set *set, uint32_t job)
{
    struct workers *workers = set->workers;
    if (workers->has_first_owner || !is_alive(workers, &workers->slots[0]))
        return;
    count_owners(workers);
    if (!workers->has_many_owners)
        assign(workers, &workers->slots[0], workers->first_owner, set, job);
}
