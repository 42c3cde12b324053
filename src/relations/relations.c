#include "relations/relations.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/pool.h"
#include "capture/peek.h"
#include "capture/polled.h"
#include "capture/process.h"
#include "proc/channels.h"
#include "relations/escapes.h"
#include "relations/sleep_times.h"
#include "relations/sockets.h"

/* A cycle is real only if all of its threads slept at one moment, and the owners were read in that
 * moment. So each pass covers every process before the next begins. */
enum pass {
    PASS_NONE,
    PASS_SLEEP_TIMES,
    PASS_DESCRIPTORS,
    PASS_SOCKETS,
    PASS_SETTLE,
    PASS_READ_OWNERS,
    PASS_CONFIRM,
    PASS_WATCH
};

enum { THREADS_IN_ITEM = 128 };

struct relations {
    struct pool_job job;
    struct snapshot *snapshot;
    bool thorough, may_linger;
    enum pass pass, last_pass;
    size_t items;    /* of this pass */
    bool pass_begun; /* by the thread of the pass before, which left it to the pool */
    struct table wanted_inodes, dumped_pids;
    struct socket_tables sockets;
};

/* A lock in memory that a container shares may hold an id from another container. */
static bool owner_is_ambiguous(const struct process *process, const struct wait *wait)
{
    const struct live_process *live = live_process(process);
    return process->inner_pid && range_find(live->shared, live->shared_count, wait->lock.address);
}

static bool may_wait_for_another(const struct snapshot *snapshot, const struct process *process,
                                 const struct wait *wait)
{
    if (wait_kind(wait) == CALL_FUTEX)
        return wait->lock.evidence.size && !wait_lock_is_timed(wait) &&
               !owner_is_ambiguous(process, wait);
    return wait_is_for_file_lock(wait) ||
           (snapshot->process_count > 1 && wait_is_for_process(wait) && !wait->timed);
}

static bool still_holds(struct remote *remote, const struct lock_evidence *evidence)
{
    uint8_t bytes[sizeof evidence->value];
    return remote_read(remote, evidence->address, bytes, evidence->size) == evidence->size &&
           load_integer(bytes, evidence->size) == evidence->value;
}

/* A child that was not dumped could end a wait for any. */
static bool has_other_children(const struct relations *relations, const struct remote *remote)
{
    struct id_list children = {0};
    for (size_t i = 0; i < remote->process->thread_count; i++)
        proc_list_children(remote->task, remote->process->threads[i].tid, &children);
    bool any = false;
    for (size_t i = 0; i < children.count; i++)
        any |= table_find(&relations->dumped_pids, (uint32_t)children.ids[i]) == NOT_FOUND;
    free(children.ids);
    return any;
}

static bool has_socket(const struct wait *wait)
{
    for (size_t i = 0; i < wait->endpoint_count; i++)
        if (wait->endpoints[i].channel.kind == CHANNEL_SOCKET)
            return true;
    return false;
}

static bool has_work(const struct relations *relations, const struct process *process,
                     const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    switch (relations->pass) {
    case PASS_SLEEP_TIMES:
        return relations->thorough && thread->state != 'R';
    case PASS_DESCRIPTORS:
        return relations->thorough && (wait_is_for_process(wait) || wait_is_epoll(wait));
    case PASS_SOCKETS:
        return has_socket(wait);
    case PASS_SETTLE:
        return wait->confirmed && !thread_has(thread, GIVES_UNBROKEN_SLEEP);
    case PASS_READ_OWNERS:
        return wait->confirmed && wait_kind(wait) == CALL_FUTEX;
    case PASS_WATCH:
        return relations->may_linger && sleep_is_suspicious(process, thread);
    case PASS_CONFIRM:
        return wait->confirmed;
    case PASS_NONE:
        break;
    }
    return false;
}

static bool lists_channels(const struct relations *relations, const struct process *process)
{
    return relations->pass == PASS_READ_OWNERS && relations->wanted_inodes.count &&
           process_has_stacks(process);
}

static bool process_has_work(const struct relations *relations, const struct process *process)
{
    bool any = lists_channels(relations, process);
    for (size_t i = 0; !any && i < process->thread_count; i++)
        any = has_work(relations, process, &process->threads[i]);
    return any;
}

static void look_again(const struct relations *relations, struct remote *remote,
                       struct thread *thread)
{
    /* If one of these reads never returns, the wait must not pass for confirmed. */
    struct wait *wait = &thread->wait;
    wait->confirmed = false;
    if (relations->pass == PASS_READ_OWNERS)
        wait->confirmed = still_holds(remote, &wait->lock.evidence);
    else if (wait->lock.waiting.size)
        wait->confirmed = still_holds(remote, &wait->lock.waiting);
    else if (relations->pass == PASS_SETTLE)
        wait->confirmed = peek_finds_same_wait(remote, thread);
    else
        wait->confirmed =
            remote_still_sleeps(remote, thread) &&
            (wait_awaited_child(wait) != -1 || !has_other_children(relations, remote));
}

static void visit_thread(struct relations *relations, struct remote *remote, struct thread *thread)
{
    remote->tid = thread->tid;
    if (relations->pass == PASS_DESCRIPTORS) {
        polled_identify(remote, thread);
        thread->wait.examined = true;
    } else if (relations->pass == PASS_SOCKETS) {
        sockets_describe(&relations->sockets, remote, &thread->wait);
    } else if (relations->pass == PASS_WATCH) {
        sleep_watch(remote, thread);
    } else {
        look_again(relations, remote, thread);
    }
}

/* This takes the threads from `first` up to `past`. */
static void visit_threads(struct relations *relations, struct process *process, size_t first,
                          size_t past)
{
    if (!process_has_work(relations, process))
        return;
    AUTO_REMOTE struct remote remote;
    const bool present = remote_reopen(&remote, process);
    if (lists_channels(relations, process))
        process->channels_cut = live_process(process)->proc_stuck;
    if (present && lists_channels(relations, process))
        channels_list(process, remote.task, remote.tid, &relations->wanted_inodes,
                      LIMIT_DESCRIPTORS);
    for (size_t i = first; i < min_size(past, process->thread_count); i++) {
        struct thread *thread = &process->threads[i];
        if (!present)
            thread->wait.confirmed = false;
        else if (has_work(relations, process, thread))
            visit_thread(relations, &remote, thread);
    }
    if (present && relations->pass == PASS_DESCRIPTORS)
        escapes_find(&remote);
    /* An owner that began after the threads were listed must not be taken for one that has exited.
     */
    if (present && relations->pass == PASS_READ_OWNERS)
        process_add_new_threads(&remote, true);
}

static void choose_suspects(struct relations *relations)
{
    const struct snapshot *snapshot = relations->snapshot;
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        thread->wait.confirmed =
            may_wait_for_another(snapshot, &snapshot->processes[ref.process], &thread->wait);
        if (relations->thorough || thread->wait.confirmed)
            channels_add_wanted(&relations->wanted_inodes, &thread->wait);
        /* Nothing has ruled out a timeout, so this must close no cycle. */
        thread->wait.confirmed &= relations->thorough || wait_kind(&thread->wait) == CALL_FUTEX;
    }
}

static bool is_needed(const struct relations *relations)
{
    for (size_t i = 0; i < relations->snapshot->process_count; i++)
        if (process_has_work(relations, &relations->snapshot->processes[i]))
            return true;
    return false;
}

static bool shares_out_threads(const struct relations *relations)
{
    return relations->pass == PASS_CONFIRM && relations->snapshot->process_count == 1;
}

static size_t count_items(const struct relations *relations)
{
    if (shares_out_threads(relations))
        return 1 + relations->snapshot->processes->thread_count / THREADS_IN_ITEM;
    /* All processes share the CPUs' clocks and the socket tables. */
    return relations->pass == PASS_SLEEP_TIMES || relations->pass == PASS_SOCKETS
               ? 1
               : relations->snapshot->process_count;
}

/* Moves on to the next pass that has work. False if there is none. */
static bool begin_next_pass(struct relations *relations)
{
    while (relations->pass < relations->last_pass) {
        if (++relations->pass == PASS_SETTLE)
            choose_suspects(relations);
        relations->items = count_items(relations);
        if (is_needed(relations))
            return true;
    }
    return false;
}

static void do_item(struct relations *relations, size_t index)
{
    struct snapshot *snapshot = relations->snapshot;
    if (relations->pass == PASS_SLEEP_TIMES)
        sleep_times_measure(snapshot);
    else if (shares_out_threads(relations))
        visit_threads(relations, snapshot->processes, index * THREADS_IN_ITEM,
                      (index + 1) * THREADS_IN_ITEM);
    else if (relations->pass != PASS_SOCKETS)
        visit_threads(relations, &snapshot->processes[index], 0, SIZE_MAX);
    for (size_t i = 0; relations->pass == PASS_SOCKETS && i < snapshot->process_count; i++)
        visit_threads(relations, &snapshot->processes[i], 0, SIZE_MAX);
}

/* The only item of a pass has no other to wait for, so its thread goes on to the next pass. A new
 * thread would take longer than a small pass. */
static void run_item(struct pool_job *job, size_t index)
{
    struct relations *relations = CONTAINER_OF(job, struct relations, job);
    do_item(relations, index);
    while (relations->items == 1 && begin_next_pass(relations)) {
        relations->pass_begun = relations->items > 1;
        if (!relations->pass_begun)
            do_item(relations, 0);
    }
}

static bool run_passes(struct relations *relations, enum pass first, enum pass last,
                       struct deadline deadline)
{
    relations->pass = first - 1;
    relations->last_pass = last;
    bool whole = true;
    while (whole && (relations->pass_begun || begin_next_pass(relations))) {
        relations->pass_begun = false;
        whole = pool_run(&relations->job, relations->items, deadline);
    }
    return whole;
}

static void relations_init(struct relations *relations, struct snapshot *snapshot)
{
    *relations = (struct relations){.job = {.run = run_item}, .snapshot = snapshot};
    for (size_t i = 0; i < snapshot->process_count; i++)
        table_add(&relations->dumped_pids, (uint32_t)snapshot->processes[i].pid, i);
}

static bool relations_finish(struct relations *relations, bool whole)
{
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread;
         !whole && (thread = snapshot_next_thread(relations->snapshot, &ref));)
        thread->wait.confirmed = false;
    socket_tables_deinit(&relations->sockets);
    table_deinit(&relations->wanted_inodes);
    table_deinit(&relations->dumped_pids);
    return whole;
}

bool relations_capture(struct snapshot *snapshot, const struct capture_options *options,
                       struct deadline deadline)
{
    struct relations relations;
    relations_init(&relations, snapshot);
    relations.thorough = !options->hasty;
    relations.may_linger = !options->sampling && deadline.at - clock_now() > 2 * SECOND;
    struct id_list *neighbours = &relations.sockets.neighbours;
    if (options->following)
        proc_list(AT_FDCWD, "/proc", SIZE_MAX, neighbours);
    *PUSH(neighbours->ids, neighbours->count) = getpid();
    for (size_t i = 0; !options->following && i < snapshot->process_count; i++)
        *PUSH(neighbours->ids, neighbours->count) = snapshot->processes[i].pid;
    return relations_finish(&relations,
                            run_passes(&relations, PASS_SLEEP_TIMES, PASS_WATCH, deadline));
}

bool relations_confirm(struct snapshot *snapshot, struct deadline deadline)
{
    struct relations relations;
    relations_init(&relations, snapshot);
    return relations_finish(&relations,
                            run_passes(&relations, PASS_CONFIRM, PASS_CONFIRM, deadline));
}
