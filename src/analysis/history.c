#include "analysis/history.h"

/* The most CPU time that a sleeping thread is charged for being stopped and resumed by us. */
#define COST_OF_A_STOP_NS UINT64_C(200000)

static bool ran_by_itself(const struct thread *thread)
{
    for (size_t i = 1; i < thread->sighting_count; i++) {
        const struct sighting *before = &thread->sightings[i - 1], *after = &thread->sightings[i];
        const bool stopped = before->stopped_us || after->stopped_us;
        if (after->cpu_ns - before->cpu_ns > (stopped ? COST_OF_A_STOP_NS : 0))
            return true;
    }
    return thread->state == 'R';
}

struct history history_of(const struct process *process, size_t index)
{
    const struct thread *threads = process->threads;
    const int32_t tid = threads[index].tid;
    struct history history = {.first = index};
    while (history.first > 0 && threads[history.first - 1].tid == tid)
        history.first--;
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = history.first; i < process->thread_count && threads[i].tid == tid; i++) {
        history.entry_count++;
        history.samples += thread_weight(&threads[i]);
        for (size_t j = 0; j < threads[i].sighting_count; j++) {
            const uint64_t used = threads[i].sightings[j].cpu_ns;
            least = used ? min_u64(least, used) : least;
            most = max_u64(most, used);
        }
    }
    history.cpu_ns = most ? most - least : 0;
    history.never_moved = history.entry_count == 1 && history.samples > 1 &&
                          threads[index].stack.count && !ran_by_itself(&threads[index]);
    return history;
}

static int compare_to_sighting(const void *sample_address, const void *item)
{
    const size_t sample = *(const size_t *)sample_address;
    const struct sighting *sighting = item;
    return sample < sighting->first_sample ? -1
                                           : sample - sighting->first_sample >= sighting->count;
}

const struct sighting *history_sighting(const struct thread *thread, size_t sample)
{
    return thread->sighting_count ? bsearch(&sample, thread->sightings, thread->sighting_count,
                                            sizeof *thread->sightings, compare_to_sighting)
                                  : NULL;
}

bool history_is_current(const struct snapshot *snapshot, const struct process *process,
                        const struct thread *thread)
{
    return !thread->sighting_count ||
           history_sighting(thread, snapshot->hosts[process->host].sample_count - 1);
}
