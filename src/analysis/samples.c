#include "analysis/samples.h"

/* One thread's entries, kept apart until the end so that they come out adjacent. */
struct trail {
    struct thread *entries;
    size_t count;
};

struct folded_process {
    struct process process; /* without threads */
    struct trail *trails;
    size_t trail_count;
    struct table trail_by_tid;
};

struct sample_set {
    struct folded_process *processes;
    size_t process_count;
    struct table process_by_pid;
    int64_t *times;
    size_t count;
};

struct sample_set *sample_set_new(void)
{
    return ALLOCATE(struct sample_set, 1);
}

static struct folded_process *latest_with_pid(const struct sample_set *set, int32_t pid)
{
    struct folded_process *latest = NULL;
    size_t cursor = 0, index;
    while ((index = table_next(&set->process_by_pid, (uint32_t)pid, &cursor)) != NOT_FOUND)
        if (!latest || &set->processes[index] > latest)
            latest = &set->processes[index];
    return latest;
}

/* Whether the old entry's addresses mean the same under the new mappings. */
static bool continues(const struct process *old, const struct process *new)
{
    if (old->start_time != new->start_time || old->arch != new->arch ||
        old->hidden != new->hidden ||
        (old->status != new->status && !(process_has_stacks(old) && process_has_stacks(new))))
        return false;
    for (size_t i = 0; i < old->module_count; i++) {
        const struct module *module = process_module_at(new, old->modules[i].base);
        if (!module || module->base != old->modules[i].base || module->file != old->modules[i].file)
            return false;
    }
    return true;
}

static bool same_scene(const struct thread *a, const struct thread *b)
{
    return a->state == b->state && a->hidden == b->hidden && a->frozen == b->frozen &&
           a->tracer == b->tracer && a->call_disturbed == b->call_disturbed &&
           a->wait.in_call == b->wait.in_call && a->wait.call == b->wait.call &&
           stack_equal(&a->stack, &b->stack) && strcmp(a->name, b->name) == 0 &&
           text_equal(a->kernel_stack, b->kernel_stack);
}

static void add_sighting(struct thread *entry, struct sighting sighting)
{
    if (entry->sighting_count) {
        struct sighting *last = &entry->sightings[entry->sighting_count - 1];
        if (last->first_sample + last->count == sighting.first_sample &&
            last->cpu_ns == sighting.cpu_ns && !sighting.stopped_us) {
            last->count++;
            return;
        }
    }
    *PUSH(entry->sightings, entry->sighting_count) = sighting;
}

/* An entry keeps the registers and bytes of its first sighting, and the wait of its last. */
static void fold_thread(struct folded_process *folded, struct thread *thread, uint32_t sample)
{
    size_t index = table_find(&folded->trail_by_tid, (uint32_t)thread->tid);
    if (index == NOT_FOUND) {
        index = folded->trail_count;
        table_add(&folded->trail_by_tid, (uint32_t)thread->tid, index);
        *PUSH(folded->trails, folded->trail_count) = (struct trail){0};
    }
    struct trail *trail = &folded->trails[index];
    const struct sighting sighting = {sample, 1, thread->stopped_us, thread->cpu_ns};
    size_t at = 0;
    while (at < trail->count && !same_scene(&trail->entries[at], thread))
        at++;
    if (at == trail->count) {
        *PUSH(trail->entries, trail->count) = *thread;
    } else {
        struct thread *entry = &trail->entries[at];
        const struct wait old_wait = entry->wait;
        entry->wait = thread->wait;
        thread->wait = old_wait;
        entry->cpu_ns = thread->cpu_ns;
        entry->live = thread->live;
        thread_deinit(thread);
    }
    *thread = (struct thread){0};
    add_sighting(&trail->entries[at], sighting);
}

static void fold_process(struct sample_set *set, struct process *process, uint32_t sample)
{
    struct folded_process *folded = latest_with_pid(set, process->pid);
    /* A target that was dumped and then ended is news for the report, not a failure. */
    if (folded && !process_has_stacks(process) &&
        (process_has_stacks(&folded->process) || !folded->process.named))
        process->named = false;
    if (!folded || !continues(&folded->process, process)) {
        table_add(&set->process_by_pid, (uint32_t)process->pid, set->process_count);
        folded = PUSH(set->processes, set->process_count);
    }
    for (size_t i = 0; i < process->thread_count; i++)
        fold_thread(folded, &process->threads[i], sample);
    process_clear_threads(process);
    if (folded->process.status == PROCESS_PARTIAL)
        process_mark_partial(process, folded->process.problem);
    process_deinit(&folded->process);
    memcpy(&folded->process, process, sizeof *process);
    memset(process, 0, sizeof *process);
}

void sample_set_add(struct sample_set *set, struct snapshot *snapshot, int64_t time)
{
    for (size_t i = 0; i < snapshot->process_count; i++)
        fold_process(set, &snapshot->processes[i], (uint32_t)set->count);
    *PUSH(set->times, set->count) = time;
    snapshot_clear_processes(snapshot);
}

const struct stack *sample_set_recall(const struct sample_set *set, const struct process *process,
                                      const struct thread *thread)
{
    const struct folded_process *folded = latest_with_pid(set, process->pid);
    if (!thread->live.fingerprint || !folded)
        return NULL;
    const size_t index = table_find(&folded->trail_by_tid, (uint32_t)thread->tid);
    if (index == NOT_FOUND)
        return NULL;
    const struct trail *trail = &folded->trails[index];
    for (size_t i = 0; i < trail->count; i++)
        if (trail->entries[i].live.fingerprint == thread->live.fingerprint)
            return continues(&folded->process, process) ? &trail->entries[i].stack : NULL;
    return NULL;
}

/* The rarest first, since reports print a process's threads from last to first. */
static int compare_entries(const void *a, const void *b)
{
    const struct thread *left = a, *right = b;
    const int order = compare_u64(thread_weight(left), thread_weight(right));
    return order ? order
                 : compare_u64(right->sightings->first_sample, left->sightings->first_sample);
}

void sample_set_finish(struct sample_set *set, struct snapshot *snapshot)
{
    snapshot_clear_processes(snapshot);
    for (size_t i = 0; i < set->process_count; i++) {
        struct folded_process *folded = &set->processes[i];
        struct process *process = PUSH(snapshot->processes, snapshot->process_count);
        memcpy(process, &folded->process, sizeof *process);
        for (size_t j = 0; j < folded->trail_count; j++) {
            struct trail *trail = &folded->trails[j];
            SORT(trail->entries, trail->count, compare_entries);
            for (size_t k = 0; k < trail->count; k++)
                *PUSH(process->threads, process->thread_count) = trail->entries[k];
            free(trail->entries);
        }
        free(folded->trails);
        table_deinit(&folded->trail_by_tid);
    }
    if (snapshot->host_count) {
        free(snapshot->hosts->sample_times);
        snapshot->hosts->sample_times = set->times;
        snapshot->hosts->sample_count = set->count;
    } else {
        free(set->times);
    }
    free(set->processes);
    table_deinit(&set->process_by_pid);
    free(set);
}
