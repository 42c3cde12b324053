#include "capture/relations.h"

#include "base/pool.h"
#include "capture/process.h"
#include "capture/sockets.h"
#include "capture/waits.h"

/* A cycle is real only if all of its threads slept at one moment, and the owners were read in that
 * moment. So each pass covers every process before the next begins. */
enum pass { PASS_SETTLE, PASS_READ_OWNERS, PASS_CONFIRM, PASS_SOCKETS };

struct relations {
    struct pool_job job;
    struct snapshot *snapshot;
    enum pass pass;
    unsigned channel_kinds;
    struct table dumped_pids;
    struct socket_tables sockets;
};

/* A lock in memory that a container shares may hold an id from another container. */
static bool owner_is_ambiguous(const struct process *process, const struct wait *wait)
{
    return process->inner_pid &&
           range_find(process->live.shared, process->live.shared_count, wait->arguments[0]);
}

static bool may_wait_for_another(const struct snapshot *snapshot, const struct process *process,
                                 const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    const enum call_kind kind = wait_kind(wait);
    if (kind == CALL_FUTEX) {
        for (enum futex_reading reading = 0; reading < READING_COUNT; reading++)
            if (wait_futex_owner(wait, process->arch, reading))
                return !wait_futex_is_timed(wait) && !owner_is_ambiguous(process, wait);
        return false;
    }
    if (wait->channel.kind == CHANNEL_FLOCK || wait->channel.kind == CHANNEL_RECORD_LOCK)
        return true;
    return snapshot->process_count > 1 &&
           (wait->channel.kind != CHANNEL_NONE || kind == CALL_WAIT_PID || kind == CALL_WAIT_ID);
}

/* Our own stop made the thread run, so find it again in the same call. */
static bool settle(struct remote *remote, struct thread *thread)
{
    struct thread again = {.tid = thread->tid};
    enum peek_result result = PEEK_RUNNING;
    for (int attempt = 0; attempt < 20 && (result == PEEK_RUNNING || result == PEEK_MOVED);
         attempt++) {
        if (attempt)
            clock_sleep(100 * MICROSECOND);
        result = peek_wait(remote, &again);
    }
    const bool same =
        result == PEEK_CONFIRMED && again.wait.number == thread->wait.number &&
        memcmp(again.wait.arguments, thread->wait.arguments, 3 * sizeof *again.wait.arguments) == 0;
    if (same)
        thread->live.run_count = again.live.run_count;
    thread_deinit(&again);
    return same;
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

static bool has_work(const struct relations *relations, const struct thread *thread)
{
    switch (relations->pass) {
    case PASS_SETTLE:
        return thread->wait.confirmed && thread->source != SOURCE_PEEK;
    case PASS_READ_OWNERS:
        return thread->wait.confirmed && wait_kind(&thread->wait) == CALL_FUTEX;
    case PASS_CONFIRM:
        return thread->wait.confirmed;
    case PASS_SOCKETS:
        return thread->wait.channel.kind == CHANNEL_SOCKET;
    }
    return false;
}

static bool process_has_work(const struct relations *relations, const struct process *process)
{
    bool any = relations->pass == PASS_READ_OWNERS && relations->channel_kinds &&
               process_has_stacks(process);
    for (size_t i = 0; !any && i < process->thread_count; i++)
        any = has_work(relations, &process->threads[i]);
    return any;
}

static void visit_thread(struct relations *relations, struct remote *remote, struct thread *thread)
{
    remote->tid = thread->tid;
    if (relations->pass == PASS_SOCKETS) {
        socket_describe(&relations->sockets, remote, thread);
    } else if (relations->pass == PASS_READ_OWNERS) {
        wait_read_futex(remote, &thread->wait);
    } else {
        thread->wait.confirmed = false;
        thread->wait.confirmed =
            relations->pass == PASS_SETTLE
                ? settle(remote, thread)
                : peek_still_valid(remote, thread) && (wait_awaited_child(&thread->wait) != -1 ||
                                                       !has_other_children(relations, remote));
    }
}

static void visit_process(struct relations *relations, struct process *process)
{
    if (!process_has_work(relations, process))
        return;
    AUTO_REMOTE struct remote remote;
    const bool present = remote_reopen(&remote, process);
    if (present && relations->pass == PASS_READ_OWNERS && relations->channel_kinds)
        channels_list(&remote, relations->channel_kinds);
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        if (!present)
            thread->wait.confirmed = false;
        else if (has_work(relations, thread))
            visit_thread(relations, &remote, thread);
    }
    /* An owner that began after the threads were listed must not be taken for one that has exited.
     */
    if (present && relations->pass == PASS_READ_OWNERS)
        process_add_new_threads(&remote, true);
}

static void run_pass(struct pool_job *job, size_t index)
{
    struct relations *relations = CONTAINER_OF(job, struct relations, job);
    struct snapshot *snapshot = relations->snapshot;
    if (relations->pass != PASS_SOCKETS) {
        visit_process(relations, &snapshot->processes[index]);
        return;
    }
    /* One item, because the socket tables are shared. */
    for (size_t i = 0; i < snapshot->process_count; i++)
        visit_process(relations, &snapshot->processes[i]);
}

bool relations_capture(struct snapshot *snapshot, struct deadline deadline)
{
    struct relations relations = {.job = {.run = run_pass}, .snapshot = snapshot};
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        thread->wait.confirmed =
            may_wait_for_another(snapshot, &snapshot->processes[ref.process], thread);
        if (thread->wait.confirmed && thread->wait.channel.kind != CHANNEL_NONE)
            relations.channel_kinds |= 1U << thread->wait.channel.kind;
    }
    for (size_t i = 0; i < snapshot->process_count; i++)
        table_add(&relations.dumped_pids, (uint32_t)snapshot->processes[i].pid, i);
    bool whole = true;
    for (; whole && relations.pass <= PASS_SOCKETS; relations.pass++) {
        bool needed = false;
        for (size_t i = 0; !needed && i < snapshot->process_count; i++)
            needed = process_has_work(&relations, &snapshot->processes[i]);
        if (needed)
            whole =
                pool_run(&relations.job,
                         relations.pass == PASS_SOCKETS ? 1 : snapshot->process_count, deadline);
    }
    ref = THREAD_REF_START;
    for (struct thread *thread; !whole && (thread = snapshot_next_thread(snapshot, &ref));)
        thread->wait.confirmed = false;
    socket_tables_deinit(&relations.sockets);
    table_deinit(&relations.dumped_pids);
    return whole;
}
