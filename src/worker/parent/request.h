/* Writes the start of a job's request: the files that the worker may use. To define a file is also
 * to grant it to the worker's opener, and to accept what the worker later says about it. */
#ifndef USTACK_WORKER_PARENT_REQUEST_H
#define USTACK_WORKER_PARENT_REQUEST_H

#include "worker/parent/state.h"

/* This one is for a job that gets no memory. */
void request_define_file(const struct workers *workers, struct worker *worker, uint32_t file);
void request_define_modules(const struct workers *workers, struct worker *worker,
                            const struct process *process);
/* Lets the opener hand out this live process's perf map, instead of any earlier one. */
void request_grant_perf_map(struct worker *worker, const struct process *process);
/* Ends the definitions, and returns the buffer to which the caller adds the payload. */
struct buffer *request_begin(const struct workers *workers, struct worker *worker,
                             enum request_kind kind);

/* These three are for sets in which each job is the index of a process. The request defines the
 * process's files, and its payload starts with the process. */
struct buffer *request_for_process(const struct job_set *set, uint32_t job, struct worker *worker,
                                   enum request_kind kind);
bool thread_of_process(const struct job_set *set, uint32_t job, uint64_t index,
                       struct thread_ref *ref);
static inline struct process *process_of_job(const struct job_set *set, uint32_t job)
{
    return &set->workers->snapshot->processes[job];
}

/* Returns 0 if the file was never defined to the worker. Otherwise this is one more than twice the
 * `access` that it was told of, plus one if it was told to skip the debug data. */
static inline uint8_t worker_file_version(const struct worker *worker, uint64_t file)
{
    return file < worker->file_count ? worker->file_versions[file] : 0;
}

#endif
