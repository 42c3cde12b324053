#include "analysis/history.h"

static bool ran_between(const struct sighting *before, const struct sighting *after)
{
    const bool stopped = before->stopped_us || after->stopped_us;
    return after->cpu_ns - before->cpu_ns > (stopped ? COST_OF_A_STOP_NS : 0);
}

static bool ran_by_itself(const struct thread *thread)
{
    bool ran = thread->tally.ran || thread->state == 'R';
    for (size_t i = 1; !ran && !thread->tally.samples && i < thread->sighting_count; i++)
        ran = ran_between(&thread->sightings[i - 1], &thread->sightings[i]);
    return ran;
}

/* Replaces the entry's second and last sighting, which goes into the tally. */
static void replace_last_sighting(struct thread *entry, struct sighting next)
{
    struct sighting *last = &entry->sightings[1];
    struct sighting_tally *tally = &entry->tally;
    tally->ran = ran_by_itself(entry) || ran_between(last, &next);
    tally->samples += last->count;
    tally->stops += last->stopped_us > 0;
    tally->stopped_us += last->stopped_us;
    tally->longest_stop_us = (uint32_t)max_u64(tally->longest_stop_us, last->stopped_us);
    *last = next;
}

static bool continues(const struct sighting *run, const struct sighting *next)
{
    return run->first_sample + run->count == next->first_sample && run->cpu_ns == next->cpu_ns &&
           !next->stopped_us;
}

void history_add_sighting(struct thread *entry, struct sighting next, bool keeps_all)
{
    const size_t count = entry->sighting_count;
    if (count && continues(&entry->sightings[count - 1], &next))
        entry->sightings[count - 1].count++;
    else if (!keeps_all && count == 2)
        replace_last_sighting(entry, next);
    else
        *PUSH(entry->sightings, entry->sighting_count) = next;
}

bool history_ran_lately(const struct snapshot *snapshot, const struct process *process,
                        const struct thread *thread)
{
    return thread->sighting_count && snapshot->hosts[process->host].sample_count > 1 &&
           (thread_weight(thread) < 2 || ran_by_itself(thread));
}

uint64_t history_asleep_ms(const struct snapshot *snapshot, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(snapshot, ref);
    if (!thread->sighting_count || !thread->cpu_ns || ran_by_itself(thread))
        return thread->asleep_ms;
    const int64_t *times = snapshot->hosts[snapshot->processes[ref.process].host].sample_times;
    const struct sighting *last = &thread->sightings[thread->sighting_count - 1];
    const int64_t seen =
        times[last->first_sample + last->count - 1] - times[thread->sightings->first_sample];
    return max_u64(thread->asleep_ms, seen > 0 ? (uint64_t)seen / 1000000 : 0);
}

static struct history summarise(const struct thread *entries, size_t count)
{
    struct history history = {0};
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        history.samples += thread_weight(&entries[i]);
        for (size_t j = 0; j < entries[i].sighting_count; j++) {
            const uint64_t used = entries[i].sightings[j].cpu_ns;
            least = used ? min_u64(least, used) : least;
            most = max_u64(most, used);
        }
    }
    history.cpu_ns = most ? most - least : 0;
    history.never_moved =
        count == 1 && history.samples > 1 && entries->stack.count && !ran_by_itself(entries);
    return history;
}

struct history *history_list(const struct process *process)
{
    const struct thread *threads = process->threads;
    struct history *list = ALLOCATE(struct history, process->thread_count);
    for (size_t first = 0, number = 1; first < process->thread_count; number++) {
        size_t end = first + 1;
        while (end < process->thread_count && threads[end].tid == threads[first].tid)
            end++;
        struct history history = summarise(&threads[first], end - first);
        history.number = number;
        while (first < end)
            list[first++] = history;
    }
    return list;
}

const struct sighting *history_sighting(const struct thread *thread, size_t sample)
{
    const struct sighting *all = thread->sightings;
    const size_t begun = COUNT_LEADING(i, thread->sighting_count, all[i].first_sample <= sample);
    const struct sighting *last = begun ? &all[begun - 1] : NULL;
    return last && sample - last->first_sample < last->count ? last : NULL;
}

bool history_is_current(const struct snapshot *snapshot, const struct process *process,
                        const struct thread *thread)
{
    return !thread->sighting_count ||
           history_sighting(thread, snapshot->hosts[process->host].sample_count - 1);
}
