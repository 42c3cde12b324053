#include "analysis/samples.h"

#include "analysis/history.h"
#include "model/modules.h"

struct thread_entries {
    size_t *indexes; /* among the process's entries */
    size_t count;
};

struct folded_process {
    struct process process; /* without threads */
    /* These become its threads where they lie, since a copy would double a profile's memory. */
    struct thread *entries;
    size_t entry_count;
    struct thread_entries *threads;
    size_t thread_count;
    struct table thread_by_tid;
};

struct sample_set {
    struct sample_needs needs;
    struct folded_process *processes;
    size_t process_count;
    struct table process_by_pid;
    int64_t *times;
    size_t count;
};

struct sample_set *sample_set_new(struct sample_needs needs)
{
    struct sample_set *set = ALLOCATE(struct sample_set, 1);
    set->needs = needs;
    return set;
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

static bool has_frame_in(const struct folded_process *folded, const struct module *module)
{
    for (size_t e = 0; e < folded->entry_count; e++) {
        const struct stack *stack = &folded->entries[e].stack;
        for (size_t i = 0; i < stack->count; i++)
            if (frame_lookup_address(&stack->frames[i]) - module->base < module->end - module->base)
                return true;
    }
    return false;
}

/* Whether the old entry's addresses mean the same under the new mappings. */
static bool continues(const struct folded_process *folded, const struct process *new)
{
    const struct process *old = &folded->process;
    if (old->start_time != new->start_time || old->arch != new->arch ||
        old->hidden != new->hidden ||
        (old->status != new->status && !(process_has_stacks(old) && process_has_stacks(new))))
        return false;
    for (size_t i = 0; i < old->module_count; i++) {
        const struct module *module = process_module_at(new, old->modules[i].base);
        if (!module || module->base != old->modules[i].base || module->file != old->modules[i].file)
            return false;
    }
    /* A library that has come since must not lend its names to the code that was there before. */
    for (size_t i = 0; i < new->module_count; i++)
        if (!process_module_at(old, new->modules[i].base) && has_frame_in(folded, &new->modules[i]))
            return false;
    return true;
}

/* A condition variable has two futex words, which its waiters use in turn. */
static bool same_object(const struct wait *a, const struct wait *b)
{
    enum { CONDITION_WORDS = 4 };
    if (wait_kind(a) == CALL_FUTEX && a->lock.kind.spans_words)
        return a->arguments[0] - b->arguments[0] + CONDITION_WORDS <= 2 * CONDITION_WORDS;
    if (wait_kind(a) == CALL_FUTEX)
        return a->arguments[0] == b->arguments[0] ||
               (a->lock.address && a->lock.address == b->lock.address);
    return wait_awaited_child(a) == wait_awaited_child(b) && a->channel.inode == b->channel.inode &&
           (!wait_has_descriptor(a) || a->arguments[0] == b->arguments[0]);
}

static bool same_scene(const struct thread *a, const struct thread *b)
{
    return a->state == b->state && a->hidden == b->hidden && a->frozen == b->frozen &&
           a->tracer == b->tracer && a->capture.call_disturbed == b->capture.call_disturbed &&
           a->capture.missed_running == b->capture.missed_running &&
           a->capture.spared == b->capture.spared && a->capture.method == b->capture.method &&
           a->wait.in_call == b->wait.in_call && a->wait.call == b->wait.call &&
           same_object(&a->wait, &b->wait) && stack_equal(&a->stack, &b->stack) &&
           strcmp(a->name, b->name) == 0 && text_equal(a->kernel_stack, b->kernel_stack);
}

/* Returns 0 unless the copy holds the whole stack of a thread that is in a call. */
static uint64_t fingerprint_of(const struct thread *thread)
{
    const struct segment *copy = thread->capture.stack_copy.segments;
    if (!thread->wait.in_call || thread->capture.stack_copy.count != 1 ||
        !thread->capture.stack_top || copy->address + copy->size < thread->capture.stack_top)
        return 0;
    return hash_bytes(hash_integer(thread->capture.registers.pc, copy->address),
                      (struct span){copy->data, copy->size});
}

/* An entry keeps the registers and bytes of its first sighting, and the wait of its last. */
static void fold_thread(const struct sample_set *set, struct folded_process *folded,
                        struct thread *thread)
{
    size_t index = table_find(&folded->thread_by_tid, (uint32_t)thread->tid);
    if (index == NOT_FOUND) {
        index = folded->thread_count;
        table_add(&folded->thread_by_tid, (uint32_t)thread->tid, index);
        *PUSH(folded->threads, folded->thread_count) = (struct thread_entries){0};
    }
    struct thread_entries *seen = &folded->threads[index];
    const struct sighting sighting = {(uint32_t)set->count, 1, thread->capture.stopped_us,
                                      thread->cpu_ns - thread->capture.overcharged_ns};
    /* A thread that was captured again has lost the fingerprint of its first peek. */
    if (!thread->fingerprint)
        thread->fingerprint = fingerprint_of(thread);
    if (!set->needs.stack_bytes)
        memory_deinit(&thread->capture.stack_copy);
    size_t at = 0;
    while (at < seen->count && !same_scene(&folded->entries[seen->indexes[at]], thread))
        at++;
    if (at == seen->count) {
        *PUSH(seen->indexes, seen->count) = folded->entry_count;
        *PUSH(folded->entries, folded->entry_count) = *thread;
    } else {
        struct thread *entry = &folded->entries[seen->indexes[at]];
        /* A hasty sample has not named the descriptors. */
        if (thread->wait.examined || !entry->wait.examined)
            SWAP(entry->wait, thread->wait);
        else
            entry->wait.confirmed = false;
        entry->sleep_known = thread->sleep_known;
        entry->asleep_ms = thread->asleep_ms;
        entry->cpu_ns = thread->cpu_ns;
        entry->fingerprint = thread->fingerprint;
        thread_deinit(thread);
    }
    *thread = (struct thread){0};
    history_add_sighting(&folded->entries[seen->indexes[at]], sighting, set->needs.timeline);
}

static void fold_process(struct sample_set *set, const struct snapshot *snapshot,
                         struct process *process)
{
    struct folded_process *folded = latest_with_pid(set, process->pid);
    if (folded && folded->process.start_time == process->start_time)
        process_keep_jit_modules(process, &folded->process, snapshot);
    /* A target that ends between two samples is reported as having exited, and is no failure. */
    if (folded && !process_has_stacks(process) &&
        (process_has_stacks(&folded->process) || !folded->process.named))
        process->named = false;
    if (!folded || !continues(folded, process)) {
        table_add(&set->process_by_pid, (uint32_t)process->pid, set->process_count);
        folded = PUSH(set->processes, set->process_count);
    }
    for (size_t i = 0; i < process->thread_count; i++)
        fold_thread(set, folded, &process->threads[i]);
    process_clear_threads(process);
    tasks_add_sample(&folded->process.tasks, &process->tasks, (uint32_t)set->count);
    if (!set->needs.timeline)
        tasks_sum_past_runs(&folded->process.tasks, (uint32_t)set->count, set->needs.task_ids);
    SWAP(folded->process.tasks, process->tasks);
    if (folded->process.status == PROCESS_PARTIAL)
        process_mark_partial(process, folded->process.problem);
    process_deinit(&folded->process);
    memcpy(&folded->process, process, sizeof *process);
    memset(process, 0, sizeof *process);
}

void sample_set_add(struct sample_set *set, struct snapshot *snapshot, int64_t time)
{
    for (size_t i = 0; i < snapshot->process_count; i++)
        fold_process(set, snapshot, &snapshot->processes[i]);
    *PUSH(set->times, set->count) = time;
    snapshot_clear_processes(snapshot);
}

static void recall_thread(const struct folded_process *folded, struct thread *thread)
{
    const size_t index = table_find(&folded->thread_by_tid, (uint32_t)thread->tid);
    const struct thread_entries *seen = index == NOT_FOUND ? NULL : &folded->threads[index];
    for (size_t i = 0; seen && i < seen->count; i++) {
        const struct thread *entry = &folded->entries[seen->indexes[i]];
        const struct stack *earlier = &entry->stack;
        /* A runtime's frames lie in its heap, so they may differ over the same stack. */
        if (entry->fingerprint != thread->fingerprint || earlier->place_count ||
            earlier->code_moved)
            continue;
        thread->stack = (struct stack){.end = earlier->end, .end_address = earlier->end_address};
        for (size_t f = 0; f < earlier->count; f++)
            *PUSH(thread->stack.frames, thread->stack.count) = earlier->frames[f];
        return;
    }
}

void sample_set_recall(const struct sample_set *set, struct snapshot *snapshot)
{
    for (size_t p = 0; p < snapshot->process_count; p++) {
        const struct process *process = &snapshot->processes[p];
        const struct folded_process *folded = latest_with_pid(set, process->pid);
        const bool comparable = folded && continues(folded, process);
        for (size_t t = 0; t < process->thread_count; t++) {
            struct thread *thread = &process->threads[t];
            thread->fingerprint =
                thread_has(thread, GIVES_UNBROKEN_SLEEP) ? fingerprint_of(thread) : 0;
            if (comparable && thread->fingerprint)
                recall_thread(folded, thread);
        }
    }
}

/* The rarest entry goes first, since reports print a process's threads from last to first. */
static int compare_entries(const void *a, const void *b)
{
    const struct thread *left = a, *right = b;
    const int order = compare_u64(thread_weight(left), thread_weight(right));
    return order ? order
                 : compare_u64(right->sightings->first_sample, left->sightings->first_sample);
}

/* Makes each thread's entries adjacent, with the threads in the order of their first sighting. */
static void gather_entries(struct folded_process *folded)
{
    AUTO_FREE size_t *places = ALLOCATE(size_t, folded->entry_count);
    for (size_t t = 0, place = 0; t < folded->thread_count; t++)
        for (size_t i = 0; i < folded->threads[t].count; i++)
            places[folded->threads[t].indexes[i]] = place++;
    for (size_t i = 0; i < folded->entry_count; i++) {
        for (size_t place; (place = places[i]) != i;) {
            SWAP(folded->entries[i], folded->entries[place]);
            SWAP(places[i], places[place]);
        }
    }
    for (size_t t = 0, first = 0; t < folded->thread_count; first += folded->threads[t++].count)
        SORT(&folded->entries[first], folded->threads[t].count, compare_entries);
}

void sample_set_finish(struct sample_set *set, struct snapshot *snapshot)
{
    snapshot_clear_processes(snapshot);
    for (size_t i = 0; i < set->process_count; i++) {
        struct folded_process *folded = &set->processes[i];
        struct process *process = PUSH(snapshot->processes, snapshot->process_count);
        memcpy(process, &folded->process, sizeof *process);
        gather_entries(folded);
        process->threads = folded->entries;
        process->thread_count = folded->entry_count;
        for (size_t t = 0; t < folded->thread_count; t++)
            free(folded->threads[t].indexes);
        free(folded->threads);
        table_deinit(&folded->thread_by_tid);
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
