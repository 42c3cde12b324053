#include "worker/parent/request.h"

#include <time.h>
#include <unistd.h>

#include "formats/encoding.h"
#include "model/modules.h"

/* Returns whether the worker has to be told of the file. A runtime's file is described each time,
 * since another worker may have recognised it since. */
static bool note_version(struct worker *worker, uint32_t index, const struct file *file)
{
    const uint8_t version = (uint8_t)(1 + file->access * 2 + file->skip_debug_data);
    while (worker->file_count <= index)
        (void)PUSH(worker->file_versions, worker->file_count);
    const bool is_news = worker->file_versions[index] != version || file->has_runtime;
    worker->file_versions[index] = version;
    return is_news;
}

static void define(struct worker *worker, uint32_t index, const struct file *file)
{
    buffer_add_varint(&worker->connection.out, (uint64_t)index + 1);
    encode_file_definition(&worker->connection.out, file);
    const struct file_grant grant = file_grant_for(file, index);
    BUFFER_ADD_OBJECT(&worker->grants.out, grant);
}

void request_define_file(const struct workers *workers, struct worker *worker, uint32_t file)
{
    if (note_version(worker, file, workers->snapshot->files[file]))
        define(worker, file, workers->snapshot->files[file]);
}

/* The origins that a file has recorded may be another owner's processes. The worker must not learn
 * their addresses, nor parse what they have put in their own root folders. */
static void reach_through(struct file *file, const struct process *process,
                          const struct module *module)
{
    const struct file_origin first = file->origins[0];
    const uint64_t shift = module->base - first.base;
    memset(file->origins, 0, sizeof file->origins);
    if (process->space.source && (first.tid || first.core))
        file->origins[0] = (struct file_origin){.tid = process->space.source->tid,
                                                .core = first.core,
                                                .map_start = first.map_start + shift,
                                                .map_end = first.map_end + shift};
}

void request_define_modules(const struct workers *workers, struct worker *worker,
                            const struct process *process)
{
    const bool is_confined =
        workers->has_many_owners && owner_compare(worker->owner, OWNER_OF_FILES) != 0;
    for (size_t i = 0; i < process->module_count; i++) {
        const struct module *module = &process->modules[i];
        if (!note_version(worker, module->file, workers->snapshot->files[module->file]))
            continue;
        struct file shallow = *workers->snapshot->files[module->file];
        const struct module *original =
            module->copied_from ? process_module_of_file(process, module->file) : NULL;
        if (is_confined)
            reach_through(&shallow, process, original ? original : module);
        define(worker, module->file, &shallow);
    }
}

/* Returns when the process started, in seconds since the epoch, a little early for rounding. */
static int64_t earliest_start(const struct process *process)
{
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    const int64_t boot = clock_wall() / SECOND - up.tv_sec;
    return boot - 2 + (int64_t)(process->start_time / (uint64_t)sysconf(_SC_CLK_TCK));
}

void request_grant_perf_map(struct worker *worker, const struct process *process)
{
    const struct file_grant grant = {.file = FILE_IS_PERF_MAP,
                                     .origins[0].tid = process->space.source->tid,
                                     .inner_pid =
                                         process->inner_pid ? process->inner_pid : process->pid,
                                     .not_before = earliest_start(process)};
    BUFFER_ADD_OBJECT(&worker->grants.out, grant);
}

struct buffer *request_begin(const struct workers *workers, struct worker *worker,
                             enum request_kind kind)
{
    /* On one CPU nothing overlaps, and a second worker would only repeat the first one's work. With
     * many owners, names are looked up by workers that have walked no stack. */
    const bool works_ahead = workers->settings.works_ahead && workers->most_busy > 1 &&
                             worker->slot == 0 && !workers->has_many_owners;
    struct buffer *out = &worker->connection.out;
    buffer_add_varint(out, 0);
    buffer_add_varint(out, works_ahead);
    buffer_add_varint(out, workers->settings.lookup.debuginfod);
    buffer_add_varint(out, kind);
    return out;
}

struct buffer *request_for_process(const struct job_set *set, uint32_t job, struct worker *worker,
                                   enum request_kind kind)
{
    request_define_modules(set->workers, worker, process_of_job(set, job));
    struct buffer *out = request_begin(set->workers, worker, kind);
    encode_process(out, process_of_job(set, job));
    return out;
}

bool thread_of_process(const struct job_set *set, uint32_t job, uint64_t index,
                       struct thread_ref *ref)
{
    *ref = (struct thread_ref){job, (uint32_t)index};
    return index < process_of_job(set, job)->thread_count;
}
