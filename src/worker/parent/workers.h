/* Runs jobs on forked workers, which unwind and read files so that the parent never has to.
 * When one crashes or stalls, the file that it was working on is trusted less and the job is
 * retried. */
#ifndef USTACK_WORKER_PARENT_WORKERS_H
#define USTACK_WORKER_PARENT_WORKERS_H

#include "base/watchdog.h"
#include "worker/parent/connection.h"
#include "worker/parent/spawn.h"

enum { MOST_WORKERS = 8 };

struct worker {
    struct worker_process process;
    uint8_t *file_versions; /* as it was last told of each file; 0 for never */
    size_t file_count;
    bool is_fresh; /* forked during this set, so its copy of the snapshot is up to date */
    bool busy;
    size_t job;
    unsigned failures;                  /* of this job */
    uint64_t page_requests, page_bytes; /* what it has asked for during this job */
    struct connection connection;
    struct watchdog watchdog;
};

struct workers {
    struct snapshot *snapshot;
    struct worker_settings settings;
    struct worker slots[MOST_WORKERS];
    size_t most;
    struct id_list dying;
    uint64_t libunwind_steps, libdw_steps;
    bool cannot_start;
};

struct job_set {
    size_t count;
    /* Defines the files that the job needs, then calls request_begin() and adds the payload. */
    void (*request)(struct job_set *set, size_t job, struct workers *workers,
                    struct worker *worker);
    void (*reply)(struct job_set *set, size_t job, struct reader *in);
    /* Gives the thread at that place in the job, whose process the worker may then read. If this
     * is NULL, the worker gets no memory. */
    bool (*subject)(const struct job_set *set, size_t job, uint64_t place, struct thread_ref *ref);
    bool keeps_two_cpus_busy; /* with one worker, so a second one is hired later */
    bool keeps_bytes;         /* what the worker reads is added to the process's saved memory */
};

void workers_init(struct workers *workers, struct snapshot *snapshot,
                  const struct worker_settings *settings);
/* Lets workers get ready while the caller does other things. A fork is also cheapest while the
 * snapshot is still empty. */
void workers_start_ahead(struct workers *workers, size_t count);
/* Ends the workers without waiting for them. */
void workers_dismiss(struct workers *workers);
void workers_deinit(struct workers *workers);
/* The ids of every process that we have started. The caller frees them. */
struct id_list workers_list(const struct workers *workers);

/* A job that fails gets no reply. False if the deadline cut the set short. */
bool workers_run(struct workers *workers, struct job_set *set, struct deadline deadline);

void request_define_file(struct workers *workers, struct worker *worker, uint32_t file);
struct buffer *request_begin(struct worker *worker, enum request_kind kind);

#endif
