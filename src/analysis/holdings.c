#include "analysis/holdings.h"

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

static bool is_current(const struct snapshot *snapshot, const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (history_is_current(snapshot, process, &process->threads[i]))
            return true;
    return process->thread_count == 0;
}

void holdings_init(struct holdings *holdings, const struct snapshot *snapshot)
{
    *holdings = (struct holdings){0};
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        const struct process *process = &snapshot->processes[i];
        if (process->channels_cut)
            table_add_new(&holdings->incomplete_hosts, process->host);
        if (!is_current(snapshot, process))
            continue;
        *PUSH(holdings->items, holdings->count) =
            (struct holding){process->host, i, {.inode = (uint32_t)process->parent}};
        for (size_t j = 0; j < process->channel_count; j++)
            *PUSH(holdings->items, holdings->count) =
                (struct holding){process->host, i, process->channels[j]};
    }
    SORT(holdings->items, holdings->count, compare_holdings);
}

void holdings_deinit(struct holdings *holdings)
{
    free(holdings->items);
    table_deinit(&holdings->incomplete_hosts);
}

const struct holding *holdings_find(const struct holdings *holdings, uint32_t host,
                                    struct channel channel, size_t *count)
{
    const struct holding key = {.host = host, .channel = channel};
    const struct holding *all = holdings->items;
    const size_t first = COUNT_LEADING(i, holdings->count, compare_channels(&all[i], &key) < 0);
    *count = COUNT_LEADING(i, holdings->count, compare_channels(&all[i], &key) <= 0) - first;
    return *count ? &all[first] : NULL;
}
