#include "analysis/snapshot_index.h"

#include "analysis/history.h"

static int compare_channels(const struct holding *a, const struct holding *b)
{
    const uint64_t fields[][2] = {
        {a->channel.inode, b->channel.inode},   {a->host, b->host},
        {a->channel.kind, b->channel.kind},     {a->channel.device, b->channel.device},
        {a->channel.writes, b->channel.writes},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i][0] != fields[i][1])
            return compare_u64(fields[i][0], fields[i][1]);
    return 0;
}

static int compare_holdings(const void *a, const void *b)
{
    const struct holding *left = a, *right = b;
    const int order = compare_channels(left, right);
    return order ? order : compare_u64(left->process, right->process);
}

/* Ids in a container are comparable only within a process, since its namespace is not recorded. */
static uint64_t id_key(const struct snapshot *snapshot, uint32_t process, int32_t id)
{
    const struct process *owner = &snapshot->processes[process];
    const uint64_t scope = owner->inner_pid ? UINT64_C(1) << 31 | process : owner->host;
    return scope << 32 | (uint32_t)id;
}

/* Returns whether the process belongs to the latest sample. */
static bool add_threads(struct snapshot_index *known, uint32_t index)
{
    const struct process *process = &known->snapshot->processes[index];
    bool current = process->thread_count == 0;
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (!history_is_current(known->snapshot, process, thread))
            continue;
        current = true;
        if (thread->state == 'Z' || thread->state == 'X')
            continue;
        const int32_t id = thread->inner_tid ? thread->inner_tid : thread->tid;
        table_add(&known->thread_by_id, id_key(known->snapshot, index, id), known->thread_count);
        *PUSH(known->threads, known->thread_count) = (struct thread_ref){index, i};
    }
    return current;
}

void snapshot_index_init(struct snapshot_index *known, struct snapshot *snapshot)
{
    *known = (struct snapshot_index){.snapshot = snapshot};
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        const struct process *process = &snapshot->processes[i];
        if (!add_threads(known, i))
            continue;
        *PUSH(known->holdings, known->holding_count) =
            (struct holding){process->host, i, {.inode = (uint32_t)process->parent}};
        for (size_t j = 0; j < process->channel_count; j++)
            *PUSH(known->holdings, known->holding_count) =
                (struct holding){process->host, i, process->channels[j]};
    }
    SORT(known->holdings, known->holding_count, compare_holdings);
}

void snapshot_index_deinit(struct snapshot_index *known)
{
    free(known->threads);
    free(known->holdings);
    table_deinit(&known->thread_by_id);
}

const struct thread_ref *snapshot_index_find_thread(const struct snapshot_index *known,
                                                    uint32_t process, int32_t id)
{
    const uint64_t key = id_key(known->snapshot, process, id);
    const struct thread_ref *found = NULL;
    size_t cursor = 0, index;
    while ((index = table_next(&known->thread_by_id, key, &cursor)) != NOT_FOUND) {
        found = &known->threads[index];
        if (found->process == process)
            break;
    }
    return found;
}

/* How many holdings compare to `key` as less than `bound`. */
static size_t count_below(const struct snapshot_index *known, const struct holding *key, int bound)
{
    return COUNT_LEADING(i, known->holding_count,
                         compare_channels(&known->holdings[i], key) < bound);
}

const struct holding *snapshot_index_find_holdings(const struct snapshot_index *known,
                                                   const struct holding *key, size_t *count)
{
    const size_t first = count_below(known, key, 0);
    *count = count_below(known, key, 1) - first;
    return *count ? &known->holdings[first] : NULL;
}
