#include "model/snapshot.h"

#include <fnmatch.h>

void thread_clear_arguments(struct thread *thread)
{
    for (size_t i = 0; i < thread->argument_count; i++)
        free(thread->arguments[i]);
    free(thread->arguments);
    thread->arguments = NULL;
    thread->argument_count = 0;
}

void thread_set_captured(struct thread *thread, enum capture_method method,
                         const struct registers *registers)
{
    memory_deinit(&thread->capture.stack_copy);
    memory_deinit(&thread->capture.heap_copy);
    stack_deinit(&thread->stack);
    thread->fingerprint = 0;
    thread->request = (struct capture_request){0};
    thread->capture.obstacle = OBSTACLE_NONE;
    thread->capture.method = method;
    thread->capture.registers = *registers;
}

int compare_actors(const void *a, const void *b)
{
    const struct actor *left = a, *right = b;
    if (left->ref.process != right->ref.process)
        return compare_u64(left->ref.process, right->ref.process);
    if (!left->task || !right->task)
        return compare_u64(left->ref.thread, right->ref.thread);
    const int order = task_group_compare_runtimes(left->group, right->group);
    return order ? order : compare_u64(left->task->id, right->task->id);
}

void snapshot_clear_analysis(struct snapshot *snapshot)
{
    for (size_t p = 0; p < snapshot->process_count; p++) {
        for (size_t t = 0; t < snapshot->processes[p].thread_count; t++)
            diagnosis_clear(&snapshot->processes[p].threads[t].diagnosis);
        tasks_clear_diagnoses(&snapshot->processes[p].tasks);
    }
    for (size_t i = 0; i < snapshot->finding_count; i++) {
        free(snapshot->findings[i].causes);
        free(snapshot->findings[i].waiters);
    }
    free(snapshot->findings);
    snapshot->findings = NULL;
    snapshot->finding_count = 0;
}

void thread_deinit(struct thread *thread)
{
    memory_deinit(&thread->capture.stack_copy);
    memory_deinit(&thread->capture.heap_copy);
    free(thread->heap_plan);
    stack_deinit(&thread->stack);
    thread_clear_arguments(thread);
    wait_clear(&thread->wait);
    free(thread->kernel_stack);
    free(thread->runtime.name);
    free(thread->sightings);
    diagnosis_clear(&thread->diagnosis);
    *thread = (struct thread){0};
}

void process_clear_threads(struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        thread_deinit(&process->threads[i]);
    free(process->threads);
    process->threads = NULL;
    process->thread_count = 0;
}

void process_clear_mappings(struct process *process)
{
    for (size_t i = 0; i < process->code_count; i++)
        free(process->code[i].path);
    free(process->code);
    free(process->modules);
    free(process->space.readable);
    free(process->space.semaphores);
    process->space.semaphores = NULL;
    process->space.semaphore_count = 0;
    process->code = NULL;
    process->modules = NULL;
    process->space.readable = NULL;
    process->code_count = process->module_count = process->space.readable_count = 0;
}

void process_drop_runtimes(struct process *process)
{
    text_replace(&process->runtime_note, NULL);
    tasks_deinit(&process->tasks);
    process->claim_count = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        stack_drop_places(&thread->stack, 0);
        free(thread->runtime.name);
        thread->runtime = (struct runtime_thread){0};
    }
}

void process_deinit(struct process *process)
{
    process_clear_threads(process);
    process_clear_mappings(process);
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        free(process->jit_symbols[i].place.function);
    free(process->jit_symbols);
    memory_deinit(&process->space.saved);
    tasks_deinit(&process->tasks);
    free(process->claims);
    free(process->channels);
    descriptors_deinit(&process->descriptors);
    free(process->problem);
    free(process->cgroup);
    free(process->runtime_note);
    buffer_deinit(&process->command_line);
    memset(process, 0, sizeof *process);
}

void snapshot_clear_processes(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->process_count; i++)
        process_deinit(&snapshot->processes[i]);
    free(snapshot->processes);
    snapshot->processes = NULL;
    snapshot->process_count = 0;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    snapshot_clear_processes(snapshot);
    for (size_t i = 0; i < snapshot->host_count; i++) {
        free(snapshot->hosts[i].name);
        free(snapshot->hosts[i].kernel);
        free(snapshot->hosts[i].load);
        free(snapshot->hosts[i].sample_times);
    }
    for (size_t i = 0; i < snapshot->file_count; i++) {
        file_deinit(snapshot->files[i]);
        free(snapshot->files[i]);
    }
    snapshot_clear_analysis(snapshot);
    free(snapshot->hosts);
    free(snapshot->files);
    table_deinit(&snapshot->file_index);
    *snapshot = (struct snapshot){0};
}

uint32_t snapshot_add_file(struct snapshot *snapshot, struct file *file)
{
    const uint64_t key = hash_bytes(hash_text(file->inode ^ file->head_checksum, file->path),
                                    (struct span){file->build_id.bytes, file->build_id.size});
    size_t cursor = 0, index;
    while ((index = table_next(&snapshot->file_index, key, &cursor)) != NOT_FOUND) {
        if (file_same_identity(snapshot->files[index], file)) {
            file_deinit(file);
            return (uint32_t)index;
        }
    }
    struct file *kept = ALLOCATE(struct file, 1);
    *kept = *file;
    *file = (struct file){0};
    table_add(&snapshot->file_index, key, snapshot->file_count);
    *PUSH(snapshot->files, snapshot->file_count) = kept;
    return (uint32_t)snapshot->file_count - 1;
}

void name_set(char name[NAME_SIZE], const char *text, size_t length)
{
    length = min_size(length, NAME_SIZE - 1);
    if (length)
        memcpy(name, text, length);
    name[length] = '\0';
}

static int compare_modules(const void *a, const void *b)
{
    return compare_u64(((const struct module *)a)->base, ((const struct module *)b)->base);
}

int compare_jit_symbols(const void *a, const void *b)
{
    return compare_u64(((const struct jit_symbol *)a)->address,
                       ((const struct jit_symbol *)b)->address);
}

void process_sort_modules(struct process *process)
{
    SORT(process->modules, process->module_count, compare_modules);
}

const struct module *process_module_at(const struct process *process, uint64_t address)
{
    const size_t at = COUNT_LEADING(i, process->module_count, process->modules[i].end <= address);
    return at < process->module_count && process->modules[at].base <= address
               ? &process->modules[at]
               : NULL;
}

const struct code_mapping *process_code_at(const struct process *process, uint64_t address)
{
    const size_t at = COUNT_LEADING(i, process->code_count, process->code[i].range.end <= address);
    return at < process->code_count && process->code[at].range.start <= address ? &process->code[at]
                                                                                : NULL;
}

const struct range *range_find(const struct range *ranges, size_t count, uint64_t address)
{
    const size_t at = COUNT_LEADING(i, count, ranges[i].end <= address);
    return at < count && ranges[at].start <= address ? &ranges[at] : NULL;
}

void process_mark_partial(struct process *process, const char *problem)
{
    if (process->status == PROCESS_OK)
        process->status = PROCESS_PARTIAL;
    if (!process->problem)
        process->problem = text_copy(problem);
}

bool process_owns_package(const struct process *process, const char *package)
{
    for (size_t i = 0; i < OWN_PACKAGES && *process->own_packages[i]; i++)
        if (text_equal(process->own_packages[i], package))
            return true;
    return false;
}

bool process_has_heap_plan(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].heap_plan)
            return true;
    return false;
}

bool process_has_stacks(const struct process *process)
{
    return process->status == PROCESS_OK || process->status == PROCESS_PARTIAL;
}

const char *process_status_name(enum process_status status)
{
    static const char *const names[PROCESS_STATUS_COUNT] = {"ok",     "partial", "denied",
                                                            "exited", "zombie",  "kernel"};
    return names[status];
}

const char *spared_name(enum spared spared)
{
    static const char *const names[SPARED_COUNT] = {
        [SPARED_SANDBOXED] = "sandboxed",
        [SPARED_IN_CALLS] = "in-system-calls",
        [SPARED_STARVED] = "starved",
        [SPARED_PTRACE_REFUSED] = "ptrace-refused",
    };
    return names[spared];
}

uint64_t thread_weight(const struct thread *thread)
{
    uint64_t weight = thread->sighting_count ? thread->tally.samples : 1;
    for (size_t i = 0; i < thread->sighting_count; i++)
        weight += thread->sightings[i].count;
    return weight;
}

struct thread *snapshot_next_thread(const struct snapshot *snapshot, struct thread_ref *ref)
{
    for (ref->thread++; ref->process < snapshot->process_count; ref->process++, ref->thread = 0) {
        const struct process *process = &snapshot->processes[ref->process];
        for (; !process->hidden && ref->thread < process->thread_count; ref->thread++)
            if (!process->threads[ref->thread].hidden)
                return &process->threads[ref->thread];
    }
    return NULL;
}

bool thread_filter_accepts(const struct thread_filter *filter, const struct thread *thread)
{
    if (filter->states && (!thread->state || !strchr(filter->states, thread->state)))
        return false;
    for (size_t i = 0; i < filter->pattern_count; i++) {
        const char *pattern = filter->patterns[i];
        const bool is_id = pattern[strspn(pattern, "0123456789")] == '\0';
        if (is_id ? strtoll(pattern, NULL, 10) == thread->tid
                  : fnmatch(pattern, thread->name, 0) == 0)
            return true;
    }
    return filter->pattern_count == 0;
}

void snapshot_filter_tasks(struct snapshot *snapshot, const struct thread_filter *filter)
{
    for (size_t i = 0; (filter->states || filter->pattern_count) && i < snapshot->process_count;
         i++)
        tasks_deinit(&snapshot->processes[i].tasks);
}

void snapshot_filter_threads(struct snapshot *snapshot, const struct thread_filter *filter)
{
    snapshot_filter_tasks(snapshot, filter);
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        thread->hidden = !thread_filter_accepts(filter, thread);
}
