#include "relations/relations.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/peek.h"
#include "capture/polled.h"
#include "capture/process.h"
#include "capture/visits.h"
#include "proc/channels.h"
#include "relations/descriptors.h"
#include "relations/escapes.h"
#include "relations/sleep_times.h"
#include "relations/sockets.h"

/* A cycle is real only if all of its threads slept at one moment, and the owners were read in that
 * moment. So each pass covers every process before the next begins. */
enum pass {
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
    struct visits visits;
    struct snapshot *snapshot;
    bool thorough, may_linger, any_lock_wait;
    enum pass pass, last;
    struct table wanted_inodes, dumped_pids;
    struct socket_tables sockets;
};

/* A lock in memory that a container shares may hold an id from another container. */
static bool owner_is_ambiguous(const struct process *process, const struct wait *wait)
{
    const struct live_process *live = live_process(process);
    return process->inner_pid && !wait->lock.shared_key &&
           range_find(live->shared, live->shared_count, wait->lock.address);
}

static bool may_wait_for_another(const struct snapshot *snapshot, const struct process *process,
                                 const struct wait *wait)
{
    if (wait_is_for_lock(wait))
        return wait->lock.evidence.size && !wait_lock_is_timed(wait) &&
               !owner_is_ambiguous(process, wait);
    return wait_is_for_file_lock(wait) ||
           (snapshot->process_count > 1 && wait_is_for_process(wait) && !wait->timed);
}

/* A child that was not dumped could end a wait for any. */
static bool has_other_children(const struct relations *relations, const struct remote *remote)
{
    struct id_list children = {0};
    for (size_t i = 0; i < remote->process->thread_count; i++)
        proc_list_children(remote->folder, remote->process->threads[i].tid, &children);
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
        return wait->confirmed && wait_is_for_lock(wait);
    case PASS_WATCH:
        return relations->may_linger && sleep_is_suspicious(process, thread);
    case PASS_CONFIRM:
        return wait->confirmed;
    }
    return false;
}

static bool lists_channels(const struct relations *relations, const struct process *process)
{
    return relations->pass == PASS_READ_OWNERS && relations->wanted_inodes.count &&
           process_has_stacks(process);
}

static bool surveys_descriptors(const struct relations *relations, const struct process *process)
{
    if (relations->pass == PASS_SOCKETS)
        return relations->thorough && (process->descriptors.socket_count || process->tasks.count);
    return relations->pass == PASS_DESCRIPTORS && relations->thorough && !process->hidden &&
           process_has_stacks(process);
}

static bool process_has_work(const struct relations *relations, const struct process *process)
{
    bool any = lists_channels(relations, process) || surveys_descriptors(relations, process);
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
        wait->confirmed = remote_shows(remote, &wait->lock.evidence);
    else if (wait->lock.waiting.size)
        wait->confirmed = remote_shows(remote, &wait->lock.waiting);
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

static void visit_threads(struct visits *visits, const struct visit *visit)
{
    struct relations *relations = CONTAINER_OF(visits, struct relations, visits);
    struct process *process = visit->process;
    AUTO_REMOTE struct remote remote;
    const bool present = remote_reopen_lazily(&remote, process);
    if (lists_channels(relations, process))
        process->channels_cut = live_process(process)->proc_stuck;
    if (present && lists_channels(relations, process))
        channels_list(process, remote.folder, remote.tid, &relations->wanted_inodes,
                      LIMIT_DESCRIPTORS);
    for (size_t i = visit->first; i < visit->first + visit->count; i++) {
        struct thread *thread = &process->threads[i];
        if (!present)
            thread->wait.confirmed = false;
        else if (has_work(relations, process, thread))
            visit_thread(relations, &remote, thread);
    }
    if (present && relations->pass == PASS_DESCRIPTORS)
        escapes_find(&remote);
    if (present && surveys_descriptors(relations, process)) {
        if (relations->pass == PASS_DESCRIPTORS)
            descriptors_list(&remote);
        else
            sockets_describe_process(&relations->sockets, &remote);
    }
    /* An owner that began after the threads were listed must not be taken for one that has exited.
     */
    if (present && relations->pass == PASS_READ_OWNERS && relations->any_lock_wait)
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
        relations->any_lock_wait |= thread->wait.confirmed && wait_is_for_lock(&thread->wait);
        /* Nothing has ruled out a timeout, so this must close no cycle. */
        thread->wait.confirmed &= relations->thorough || wait_is_for_lock(&thread->wait);
    }
    channels_add_wanted_by_tasks(&relations->wanted_inodes, snapshot);
}

/* All processes share the CPUs' clocks and the socket tables, so one visit takes them all. */
static void visit_all(struct visits *visits, const struct visit *first)
{
    const struct relations *relations = CONTAINER_OF(visits, struct relations, visits);
    const struct process *past =
        relations->snapshot->processes + relations->snapshot->process_count;
    if (relations->pass == PASS_SLEEP_TIMES) {
        sleep_times_measure(relations->snapshot);
        return;
    }
    for (struct process *process = first->process; process < past; process++)
        if (process_has_work(relations, process))
            visit_threads(visits, &(struct visit){process, 0, process->thread_count});
}

/* A thread for each pass would cost a lone process more than the passes do. If this gets stuck, it
 * is run again from the same pass. */
static void visit_in_every_pass(struct visits *visits, const struct visit *visit)
{
    struct relations *relations = CONTAINER_OF(visits, struct relations, visits);
    for (; relations->pass <= relations->last; relations->pass++) {
        if (relations->pass == PASS_SETTLE)
            choose_suspects(relations);
        if (process_has_work(relations, visit->process))
            visit_all(visits, visit);
    }
}

static bool run_pass(struct relations *relations, struct deadline deadline)
{
    const struct snapshot *snapshot = relations->snapshot;
    struct visits *visits = &relations->visits;
    const bool all_in_one = relations->pass == PASS_SLEEP_TIMES || relations->pass == PASS_SOCKETS;
    if (relations->pass == PASS_SETTLE)
        choose_suspects(relations);
    for (size_t i = 0; i < snapshot->process_count && !(all_in_one && visits->count); i++)
        if (process_has_work(relations, &snapshot->processes[i]))
            visits_add(visits, &snapshot->processes[i],
                       relations->pass == PASS_CONFIRM ? THREADS_IN_ITEM : WHOLE_PROCESS);
    return visits_run(visits, all_in_one ? visit_all : visit_threads, deadline);
}

/* This frees what `relations` holds. */
static bool run_passes(struct relations *relations, enum pass first, enum pass last,
                       struct deadline deadline)
{
    const struct snapshot *snapshot = relations->snapshot;
    for (size_t i = 0; i < snapshot->process_count; i++)
        table_add(&relations->dumped_pids, (uint32_t)snapshot->processes[i].pid, i);
    bool whole = true;
    relations->pass = first;
    relations->last = last;
    if (snapshot->process_count == 1 && snapshot->processes->thread_count <= THREADS_IN_ITEM) {
        visits_add(&relations->visits, snapshot->processes, WHOLE_PROCESS);
        whole = visits_run(&relations->visits, visit_in_every_pass, deadline);
    }
    for (; whole && relations->pass <= last; relations->pass++)
        whole = run_pass(relations, deadline);
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; !whole && (thread = snapshot_next_thread(snapshot, &ref));)
        thread->wait.confirmed = false;
    socket_tables_deinit(&relations->sockets);
    table_deinit(&relations->wanted_inodes);
    table_deinit(&relations->dumped_pids);
    return whole;
}

bool relations_capture(struct snapshot *snapshot, const struct capture_options *options,
                       struct deadline deadline)
{
    struct relations relations = {.snapshot = snapshot, .thorough = !options->hasty};
    relations.may_linger = !options->sampling && deadline.at - clock_now() > 2 * SECOND;
    struct id_list *neighbours = &relations.sockets.neighbours;
    if (options->following)
        proc_list(PROC_ROOT, SIZE_MAX, neighbours);
    *PUSH(neighbours->ids, neighbours->count) = getpid();
    for (size_t i = 0; !options->following && i < snapshot->process_count; i++)
        *PUSH(neighbours->ids, neighbours->count) = snapshot->processes[i].pid;
    const bool whole = run_passes(&relations, PASS_SLEEP_TIMES, PASS_WATCH, deadline);
    descriptors_sift(snapshot);
    return whole;
}

bool relations_confirm(struct snapshot *snapshot, struct deadline deadline)
{
    return run_passes(&(struct relations){.snapshot = snapshot}, PASS_CONFIRM, PASS_CONFIRM,
                      deadline);
}
