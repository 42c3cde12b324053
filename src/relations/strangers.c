#include "relations/strangers.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <unistd.h>

#include "base/privilege.h"
#include "capture/remote.h"
#include "capture/visits.h"
#include "proc/channels.h"
#include "proc/refusal.h"

struct census {
    struct pool_job job;
    struct table dumped, inodes;
    struct process *strangers; /* with no more than their ids and channels */
    size_t count;
    struct table stranger_by_inode;
    struct visits cut; /* dumped, but with too many descriptors for the first look */
};

static void visit_stranger(struct pool_job *job, size_t index)
{
    struct census *census = CONTAINER_OF(job, struct census, job);
    struct process *stranger = &census->strangers[index];
    privilege_raise();
    AUTO_CLOSE const int folder = proc_open_threads(stranger->pid);
    struct proc_status status;
    if (!proc_read_status(folder, stranger->pid, &status) || status.parent == getpid())
        return;
    stranger->parent = status.parent;
    stranger->uid = status.uids[0];
    if (census->inodes.count)
        channels_list(stranger, folder, stranger->pid, &census->inodes,
                      LIMIT_DESCRIPTORS_FOR_PROOF);
}

static bool take_census(struct census *census, const struct snapshot *snapshot,
                        struct deadline deadline)
{
    *census = (struct census){.job.run = visit_stranger};
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].thread_count)
            table_add(&census->dumped, (uint32_t)snapshot->processes[i].pid, i);
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        channels_add_wanted(&census->inodes, &thread->wait);
    channels_add_wanted_by_tasks(&census->inodes, snapshot);
    struct id_list pids = {0};
    proc_list(PROC_ROOT, SIZE_MAX, &pids);
    for (size_t i = 0; i < pids.count; i++)
        if (pids.ids[i] != getpid() &&
            table_find(&census->dumped, (uint32_t)pids.ids[i]) == NOT_FOUND)
            PUSH(census->strangers, census->count)->pid = pids.ids[i];
    free(pids.ids);
    const bool whole = pool_run(&census->job, census->count, deadline);
    for (size_t i = 0; i < census->count; i++)
        for (size_t c = 0; c < census->strangers[i].channel_count; c++)
            table_add(&census->stranger_by_inode, census->strangers[i].channels[c].inode, i);
    return whole;
}

static void census_deinit(struct census *census)
{
    for (size_t i = 0; i < census->count; i++)
        free(census->strangers[i].channels);
    free(census->strangers);
    table_deinit(&census->dumped);
    table_deinit(&census->inodes);
    table_deinit(&census->stranger_by_inode);
}

static void add_pid(struct id_list *pids, int32_t pid)
{
    if (!id_list_has(pids, pid) && pids->count < LIMIT_FOLLOWED)
        *PUSH(pids->ids, pids->count) = pid;
}

static void add_holders_of(const struct census *census, uint64_t inode, const struct wait *wait,
                           struct id_list *pids)
{
    size_t cursor = 0, index;
    while ((index = table_next(&census->stranger_by_inode, inode, &cursor)) != NOT_FOUND)
        for (size_t c = 0; c < census->strangers[index].channel_count; c++)
            if (channel_matters_to(&census->strangers[index].channels[c], wait))
                add_pid(pids, census->strangers[index].pid);
}

static void add_holders(const struct census *census, const struct wait *wait, struct id_list *pids)
{
    if (wait_is_for_file_lock(wait))
        add_holders_of(census, wait->channel.inode, wait, pids);
    for (size_t i = 0; i < wait->endpoint_count; i++)
        add_holders_of(census, endpoint_other_end(&wait->endpoints[i]).inode, wait, pids);
}

/* Ids in a container are not ours, so there every child is taken. */
static void add_children(const struct census *census, const struct process *parent,
                         const struct wait *wait, struct id_list *pids)
{
    const int32_t wanted = wait_awaited_child(wait);
    for (size_t i = 0; i < census->count; i++)
        if (census->strangers[i].parent == parent->pid &&
            (wanted <= 0 || parent->inner_pid || wanted == census->strangers[i].pid))
            add_pid(pids, census->strangers[i].pid);
}

static void add_process_of_thread(const struct census *census, int32_t tid, struct id_list *pids)
{
    AUTO_CLOSE const int folder = tid > 0 ? proc_open_threads(tid) : -1;
    struct proc_status status;
    if (folder >= 0 && proc_read_status(folder, tid, &status) && status.pid != getpid() &&
        table_find(&census->dumped, (uint32_t)status.pid) == NOT_FOUND)
        add_pid(pids, status.pid);
}

/* A wrong guess here only dumps one process more, so the shape of a shared mutex is enough. */
static int32_t likely_owner(const struct process *process, const struct wait *wait)
{
    enum { CONTENDED = 2, OWNER_WORD = 2 };
    const uint32_t state = wait->futex_words[0];
    const bool fits = wait->has_futex_words && !process->inner_pid &&
                      !(wait->arguments[1] & FUTEX_PRIVATE_FLAG) &&
                      (state == CONTENDED || (state & FUTEX_WAITERS));
    return fits ? (int32_t)(wait->futex_words[OWNER_WORD] & FUTEX_TID_MASK) : 0;
}

bool strangers_find_awaited(const struct snapshot *snapshot, struct id_list *pids,
                            struct deadline deadline)
{
    struct census census;
    const bool whole = take_census(&census, snapshot, deadline);
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        const struct process *process = &snapshot->processes[ref.process];
        add_holders(&census, &thread->wait, pids);
        if (wait_is_for_child(&thread->wait) ||
            (thread->wait.call && thread->state == 'D' &&
             text_starts_with_any(thread->wait.call->name,
                                  (const char *const[]){"vfork", "clone", NULL})))
            add_children(&census, process, &thread->wait, pids);
        add_process_of_thread(
            &census, thread->state == 't' ? thread->tracer : likely_owner(process, &thread->wait),
            pids);
    }
    census_deinit(&census);
    return whole;
}

bool strangers_add_holders(const struct snapshot *snapshot, struct suspects *suspects,
                           struct deadline deadline)
{
    bool any = false;
    for (size_t i = 0; i < suspects->count; i++)
        any |= suspects->items[i].may_have_strangers;
    if (!any)
        return true;
    struct census census;
    const bool whole = take_census(&census, snapshot, deadline);
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].may_have_strangers)
            add_holders(&census, suspects->items[i].wait, &suspects->items[i].holders);
    census_deinit(&census);
    return whole;
}

static void list_again(struct visits *visits, const struct visit *visit)
{
    const struct census *census = CONTAINER_OF(visits, struct census, cut);
    struct process *process = visit->process;
    AUTO_REMOTE struct remote remote;
    process->channel_count = 0;
    if (remote_reopen(&remote, process))
        channels_list(process, remote.folder, remote.tid, &census->inodes,
                      LIMIT_DESCRIPTORS_FOR_PROOF);
}

static bool finish_cut_lists(struct census *census, struct snapshot *snapshot,
                             struct deadline deadline)
{
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].channels_cut)
            visits_add(&census->cut, &snapshot->processes[i], WHOLE_PROCESS);
    return visits_run(&census->cut, list_again, deadline);
}

/* What processes that could not be looked into may hold. */
enum blind_spot { BLIND_TO_NOTHING, BLIND_TO_OTHER_USERS_FILES, BLIND_TO_ANYTHING };

/* Another user's process has had a chance to inherit what ours made only if one of ours started it,
 * as with sudo. That is likely to matter only for a dumped process or the parent of one. */
static enum blind_spot find_blind_spot(const struct census *census, const struct snapshot *snapshot)
{
    struct table parents = {0}, own_parents = {0};
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].thread_count)
            table_add_new(&parents, (uint32_t)snapshot->processes[i].parent);
    for (size_t i = 0; i < census->count; i++)
        if (census->strangers[i].uid == geteuid() &&
            table_find(&parents, (uint32_t)census->strangers[i].pid) != NOT_FOUND)
            table_add_new(&own_parents, (uint32_t)census->strangers[i].pid);
    enum blind_spot spot = refusal_is_hidepid(1) ? BLIND_TO_OTHER_USERS_FILES : BLIND_TO_NOTHING;
    for (size_t i = 0; i < census->count && spot != BLIND_TO_ANYTHING; i++) {
        const struct process *stranger = &census->strangers[i];
        const bool is_close =
            geteuid() == 0 || stranger->uid == geteuid() ||
            table_find(&census->dumped, (uint32_t)stranger->parent) != NOT_FOUND ||
            table_find(&own_parents, (uint32_t)stranger->parent) != NOT_FOUND;
        if (stranger->channels_cut)
            spot = is_close ? BLIND_TO_ANYTHING : BLIND_TO_OTHER_USERS_FILES;
    }
    table_deinit(&parents);
    table_deinit(&own_parents);
    return spot;
}

static bool may_be_held_unseen(const struct wait *wait, enum blind_spot spot)
{
    bool is_other_users = wait_is_for_file_lock(wait) && wait->channel.maker != geteuid();
    for (size_t i = 0; i < wait->endpoint_count; i++)
        is_other_users |= wait->endpoints[i].channel.maker != geteuid();
    return spot == BLIND_TO_ANYTHING ? wait->endpoint_count || wait_is_for_file_lock(wait)
                                     : spot == BLIND_TO_OTHER_USERS_FILES && is_other_users;
}

bool strangers_rule_out(struct snapshot *snapshot, struct deadline deadline)
{
    struct census census;
    const bool whole =
        take_census(&census, snapshot, deadline) && finish_cut_lists(&census, snapshot, deadline);
    const enum blind_spot spot = whole ? find_blind_spot(&census, snapshot) : BLIND_TO_ANYTHING;
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        struct id_list pids = {0};
        add_holders(&census, &thread->wait, &pids);
        thread->wait.doubts |= pids.count ? DOUBT_STRANGER : 0U;
        thread->wait.doubts |= may_be_held_unseen(&thread->wait, spot) ? DOUBT_UNLISTED : 0U;
        free(pids.ids);
    }
    census_deinit(&census);
    return whole;
}
