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
    const struct live_process *live = live_process(process);
    return process->inner_pid && range_find(live->shared, live->shared_count, wait->lock.address);
}

static bool may_wait_for_another(const struct snapshot *snapshot, const struct process *process,
                                 const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    const enum call_kind kind = wait_kind(wait);
    if (kind == CALL_FUTEX)
        return wait->lock.evidence.size && !wait_lock_is_timed(wait) &&
               !owner_is_ambiguous(process, wait);
    if (wait->channel.kind == CHANNEL_FLOCK || wait->channel.kind == CHANNEL_RECORD_LOCK)
        return true;
    return snapshot->process_count > 1 &&
           (wait->channel.kind != CHANNEL_NONE || kind == CALL_WAIT_PID || kind == CALL_WAIT_ID);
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

static bool has_work(const struct relations *relations, const struct thread *thread)
{
    switch (relations->pass) {
    case PASS_SETTLE:
        return thread->wait.confirmed && !thread_has(thread, GIVES_UNBROKEN_SLEEP);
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
        return;
    }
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
            peek_still_valid(remote, thread) &&
            (wait_awaited_child(wait) != -1 || !has_other_children(relations, remote));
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
    /* This pass is one item, because all processes share the socket tables. */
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
