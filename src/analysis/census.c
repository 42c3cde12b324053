#include "analysis/census.h"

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
static bool add_threads(struct census *census, uint32_t index)
{
    const struct process *process = &census->snapshot->processes[index];
    bool current = process->thread_count == 0;
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (!history_is_current(census->snapshot, process, thread))
            continue;
        current = true;
        if (thread->state == 'Z' || thread->state == 'X')
            continue;
        const int32_t id = thread->inner_tid ? thread->inner_tid : thread->tid;
        table_add(&census->thread_by_id, id_key(census->snapshot, index, id), census->thread_count);
        *PUSH(census->threads, census->thread_count) = (struct thread_ref){index, i};
    }
    return current;
}

void census_init(struct census *census, struct snapshot *snapshot)
{
    *census = (struct census){.snapshot = snapshot};
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        const struct process *process = &snapshot->processes[i];
        if (!add_threads(census, i))
            continue;
        *PUSH(census->holdings, census->holding_count) =
            (struct holding){process->host, i, {.inode = (uint32_t)process->parent}};
        for (size_t j = 0; j < process->channel_count; j++)
            *PUSH(census->holdings, census->holding_count) =
                (struct holding){process->host, i, process->channels[j]};
    }
    SORT(census->holdings, census->holding_count, compare_holdings);
}

void census_deinit(struct census *census)
{
    free(census->threads);
    free(census->holdings);
    table_deinit(&census->thread_by_id);
}

const struct thread_ref *census_find_thread(const struct census *census, uint32_t process,
                                            int32_t id)
{
    const uint64_t key = id_key(census->snapshot, process, id);
    const struct thread_ref *found = NULL;
    size_t cursor = 0, index;
    while ((index = table_next(&census->thread_by_id, key, &cursor)) != NOT_FOUND) {
        found = &census->threads[index];
        if (found->process == process)
            break;
    }
    return found;
}

/* How many holdings compare to `key` as less than `bound`. */
static size_t count_below(const struct census *census, const struct holding *key, int bound)
{
    size_t low = 0, high = census->holding_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (compare_channels(&census->holdings[middle], key) < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct holding *census_find_holdings(const struct census *census, const struct holding *key,
                                           size_t *count)
{
    const size_t first = count_below(census, key, 0);
    *count = count_below(census, key, 1) - first;
    return *count ? &census->holdings[first] : NULL;
}
