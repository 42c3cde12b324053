#include "relations/progress.h"

#include <sys/syscall.h>

#include "base/pool.h"
#include "capture/peek.h"
#include "proc/channels.h"
#include "relations/escapes.h"
#include "relations/sockets.h"
#include "relations/strangers.h"

/* A lock may go back to the same owner, so its words are read often. What /proc tells adds up or
 * costs more, so it is read only at these times after the start. */
#define GLANCE_PERIOD (4 * MILLISECOND)
static const int64_t look_times[] = {0, 25 * MILLISECOND, 200 * MILLISECOND,
                                     (LONG_WAIT_MS * MILLISECOND)};

struct watched {
    const struct suspect *suspect;
    struct watched *leader;    /* the first that waits for the same resource */
    bool has_moved;            /* the resource; this is set in the leader */
    bool is_over;              /* nothing more can be learnt of this one wait */
    uint64_t queues, activity; /* at the first look */
};

struct progress {
    struct pool_job job;
    const struct snapshot *snapshot;
    struct watched *items;
    size_t count;
    struct deadline deadline;
    bool ran_out_of_time;
};

enum look { LOOK_FIRST, LOOK_GLANCE, LOOK_AGAIN, LOOK_LAST };

static bool is_open(const struct watched *watched)
{
    return !watched->is_over && !watched->leader->has_moved;
}

static struct endpoint read_endpoint(struct socket_tables *tables, struct remote *remote,
                                     const struct wait *wait, const struct endpoint *then)
{
    struct endpoint now = {.descriptor = then->descriptor, .channel = then->channel};
    if (then->channel.kind != CHANNEL_SOCKET) {
        now.unread = escapes_count_unread(remote, then);
        return now;
    }
    struct wait alone = *wait;
    alone.endpoints = &now;
    alone.endpoint_count = alone.polled_count = 1;
    now.object = text_copy("socket:");
    sockets_describe(tables, remote, &alone);
    text_replace(&now.object, NULL);
    return now;
}

/* Returns a number that changes when any of the queues that the wait depends on does. A client that
 * has been answered since the dump has moved already. */
static uint64_t read_queues(struct socket_tables *tables, struct remote *remote,
                            const struct wait *wait, bool *has_moved)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        const struct endpoint *then = &wait->endpoints[i];
        const bool is_unanswered =
            endpoint_is_unanswered(then) && (!then->quiet_ms || then->quiet_ms >= LONG_WAIT_MS);
        if (!endpoint_awaits_room(then) && !is_unanswered)
            continue;
        const struct endpoint now = read_endpoint(tables, remote, wait, then);
        *has_moved |=
            is_unanswered && (now.unaccepted != then->unaccepted || !endpoint_is_unanswered(&now));
        hash =
            hash_integer(hash_integer(hash_integer(hash, now.unread), now.unsent), now.queue_mark);
    }
    return hash;
}

/* Returns a number that changes when any of their threads runs. */
static uint64_t read_activity(const struct id_list *pids)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < pids->count; i++) {
        AUTO_CLOSE const int folder = proc_open_threads(pids->ids[i]);
        struct id_list tids = {0};
        proc_list((struct proc_path){folder, "."}, LIMIT_THREADS, &tids);
        for (size_t t = 0; t < tids.count; t++) {
            AUTO_RUN_COUNTER struct run_counter counter = run_counter_open(folder, tids.ids[t]);
            run_counter_read(&counter);
            hash = hash_integer(hash_integer(hash, counter.count), counter.cpu_ns);
        }
        free(tids.ids);
    }
    return hash;
}

static bool any_reads_terminal(const struct id_list *pids)
{
    bool any = false;
    for (size_t i = 0; !any && i < pids->count; i++) {
        AUTO_CLOSE const int folder = proc_open_threads(pids->ids[i]);
        struct syscall_line line;
        if (!proc_read_syscall(folder, pids->ids[i], &line) || line.running ||
            line.number != SYS_read)
            continue;
        AUTO_FREE char *path = proc_read_link(
            proc_descriptor_path(folder, pids->ids[i], "fd", (int32_t)line.arguments[0]));
        any = path_is_terminal(path);
    }
    return any;
}

/* A process that cannot be looked into may still hold it. */
static bool any_keeps_file_lock(const struct id_list *pids, const struct wait *wait)
{
    struct table inodes = {0};
    channels_add_wanted(&inodes, wait);
    bool any = !pids->count;
    for (size_t i = 0; !any && i < pids->count; i++) {
        AUTO_CLOSE const int folder = proc_open_threads(pids->ids[i]);
        struct process holder = {.pid = pids->ids[i]};
        if (folder >= 0)
            channels_list(&holder, folder, holder.pid, &inodes, LIMIT_DESCRIPTORS);
        any = holder.channels_cut;
        for (size_t c = 0; c < holder.channel_count; c++)
            any |= channel_matters_to(&holder.channels[c], wait);
        free(holder.channels);
    }
    table_deinit(&inodes);
    return any;
}

static void look_at_waiter(struct watched *watched, struct remote *remote, enum look look)
{
    const struct thread *thread = watched->suspect->thread;
    const struct wait *wait = watched->suspect->wait;
    if (look == LOOK_FIRST && !thread_has(thread, GIVES_UNBROKEN_SLEEP)
            ? peek_finds_same_wait(remote, thread)
            : remote_still_sleeps(remote, thread))
        return;
    /* One who has a timeout may only have given up. */
    watched->is_over = true;
    watched->leader->has_moved |=
        !wait->timed && !wait_lock_is_timed(wait) && !wait->lock.wakes_often;
}

static void look_at_queues(struct watched *watched, struct socket_tables *tables,
                           struct remote *remote, enum look look)
{
    const struct id_list *readers = &watched->suspect->holders;
    const uint64_t queues =
        read_queues(tables, remote, watched->suspect->wait, &watched->leader->has_moved);
    if (look == LOOK_FIRST) {
        watched->queues = queues;
        watched->activity = read_activity(readers);
        watched->leader->has_moved |= any_reads_terminal(readers);
    }
    watched->leader->has_moved |= queues != watched->queues;
    watched->is_over |= look == LOOK_LAST && read_activity(readers) != watched->activity;
}

/* Such a one wakes for its timers and its other descriptors, so only its queues tell. */
static bool is_polling_client(const struct wait *wait)
{
    bool is_client = false;
    for (size_t i = 0; wait->polled_count && i < wait->endpoint_count; i++)
        is_client |= endpoint_is_unanswered(&wait->endpoints[i]) &&
                     !endpoint_awaits_room(&wait->endpoints[i]);
    return is_client;
}

static void look_at(struct watched *watched, struct socket_tables *tables, struct remote *remote,
                    enum look look)
{
    const struct suspect *suspect = watched->suspect;
    const struct lock *lock = &suspect->wait->lock;
    watched->leader->has_moved |=
        !remote_shows(remote, &lock->evidence) || !remote_shows(remote, &lock->waiting);
    if (look == LOOK_GLANCE)
        return;
    if (suspect->thread && !lock->waiting.size && !is_polling_client(suspect->wait))
        look_at_waiter(watched, remote, look);
    if (suspect->wait->endpoint_count)
        look_at_queues(watched, tables, remote, look);
    else if (watched == watched->leader && wait_is_for_file_lock(suspect->wait))
        watched->has_moved |= !any_keeps_file_lock(&suspect->holders, suspect->wait);
}

/* Returns whether any wait is still in question. */
static bool look_at_all(const struct progress *progress, enum look look)
{
    struct socket_tables tables = {0};
    struct id_list *neighbours = &tables.neighbours;
    for (size_t i = 0; look != LOOK_GLANCE && i < progress->snapshot->process_count; i++)
        *PUSH(neighbours->ids, neighbours->count) = progress->snapshot->processes[i].pid;
    AUTO_REMOTE struct remote remote = {.folder = -1, .mem = -1};
    for (size_t i = 0; i < progress->count; i++) {
        struct watched *watched = &progress->items[i];
        const struct suspect *suspect = watched->suspect;
        if (watched->leader->has_moved ||
            (look == LOOK_GLANCE && !suspect->wait->lock.evidence.size) ||
            (watched->is_over && watched != watched->leader))
            continue;
        if (remote.process != suspect->process) {
            remote_deinit(&remote);
            remote_reopen(&remote, suspect->process);
        }
        if (remote.folder >= 0)
            look_at(watched, &tables, &remote, look);
        else
            watched->leader->has_moved = true;
    }
    socket_tables_deinit(&tables);
    for (size_t i = 0; i < progress->count; i++)
        if (is_open(&progress->items[i]))
            return true;
    return false;
}

/* Thousands of waiters must not keep a CPU busy, so each pause is longer than the look before it.
 */
static bool glance_until(const struct progress *progress, struct deadline until)
{
    enum { PAUSE_FOR_EACH_LOOK = 4 };
    for (int64_t cost = 0; !deadline_passed(until);) {
        const struct deadline next = deadline_after(GLANCE_PERIOD + PAUSE_FOR_EACH_LOOK * cost);
        clock_sleep(deadline_earlier(next, until).at - clock_now());
        const int64_t start = clock_now();
        if (!look_at_all(progress, LOOK_GLANCE))
            return false;
        cost = clock_now() - start;
    }
    return true;
}

static void watch(struct pool_job *job, size_t index)
{
    (void)index;
    struct progress *progress = CONTAINER_OF(job, struct progress, job);
    bool any_open = look_at_all(progress, LOOK_FIRST);
    const int64_t start = clock_now();
    for (size_t i = 1; any_open && i < COUNT_OF(look_times); i++) {
        progress->ran_out_of_time = start + look_times[i] >= progress->deadline.at;
        any_open = !progress->ran_out_of_time &&
                   glance_until(progress, (struct deadline){start + look_times[i]}) &&
                   look_at_all(progress, i + 1 < COUNT_OF(look_times) ? LOOK_AGAIN : LOOK_LAST);
    }
    for (size_t i = 0; i < progress->count; i++) {
        const struct watched *watched = &progress->items[i];
        watched->suspect->wait->progress = watched->leader->has_moved     ? PROGRESS_SEEN
                                           : any_open && is_open(watched) ? PROGRESS_NONE
                                                                          : PROGRESS_POSSIBLE;
    }
}

bool progress_watch(const struct snapshot *snapshot, struct suspects *suspects,
                    struct deadline deadline)
{
    enum { CENSUS_PERCENT = 30 };
    const bool has_all_holders =
        strangers_add_holders(snapshot, suspects, deadline_share(deadline, CENSUS_PERCENT));
    AUTO_FREE struct watched *items = ALLOCATE(struct watched, suspects->count);
    struct progress progress = {
        .job.run = watch, .snapshot = snapshot, .items = items, .deadline = deadline};
    struct table leaders = {0};
    for (size_t i = 0; i < suspects->count; i++) {
        const struct suspect *suspect = &suspects->items[i];
        const bool lacks_holders = suspect->may_have_strangers && !has_all_holders;
        const bool is_settled = suspect->dump_shows_rest && !suspect->holders.count;
        suspect->wait->progress = is_settled && !lacks_holders ? PROGRESS_NONE : PROGRESS_POSSIBLE;
        if (is_settled || lacks_holders)
            continue;
        if (table_find(&leaders, suspect->resource) == NOT_FOUND)
            table_add(&leaders, suspect->resource, progress.count);
        items[progress.count++] = (struct watched){
            .suspect = suspect, .leader = &items[table_find(&leaders, suspect->resource)]};
    }
    table_deinit(&leaders);
    const bool ended = !progress.count || pool_run(&progress.job, 1, deadline);
    return has_all_holders && ended && !progress.ran_out_of_time;
}
