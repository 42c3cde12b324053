/* Runs jobs on workers, which unwind and read files so that the parent never has to. When one
 * crashes or stalls, the file that it was working on is trusted less and the job is retried.
 *
 * A worker is not trusted. It gets only jobs of one owner (worker/parent/owner.h), and whoever
 * takes a reply must check every field against the job that was sent. Use all of this from the main
 * thread alone. */
#ifndef USTACK_WORKER_PARENT_WORKERS_H
#define USTACK_WORKER_PARENT_WORKERS_H

#include "base/watchdog.h"
#include "worker/parent/connection.h"
#include "worker/parent/owner.h"
#include "worker/parent/spawn.h"

struct worker {
    uint32_t slot;
    bool has_owner; /* it gets one with its first job */
    struct owner owner;
    uint8_t *file_versions; /* as it was last told of each file; 0 for never */
    size_t file_count;
    bool busy;
    size_t job;
    unsigned failures;                  /* of this job */
    uint64_t page_requests, page_bytes; /* what it has asked for during this job */
    struct connection connection;
    struct connection grants; /* to its opener */
    struct watchdog watchdog;
};

struct workers {
    struct snapshot *snapshot; /* not owned */
    struct worker_settings settings;
    struct spawner spawner;
    struct worker slots[MOST_WORKERS];
    /* More may be alive than busy, since an idle one is kept for its owner's next job. */
    size_t most_busy, most_alive;
    bool has_first_owner, has_many_owners; /* among all processes so far */
    struct owner first_owner;
    uint64_t libunwind_steps, libdw_steps;
    bool cannot_start;
};

struct job_set {
    size_t count;
    /* Defines the files that the job needs, then calls request_begin() and adds the payload. */
    void (*request)(struct job_set *set, size_t job, struct workers *workers,
                    struct worker *worker);
    /* Sets `in->failed` for a reply that breaks the rules. That worker gets no further job. */
    void (*reply)(struct job_set *set, size_t job, struct reader *in);
    /* Gives the thread at that place in the job, whose process the worker may then read. All of one
     * job must have the same owner. If this is NULL, the worker gets no memory. */
    bool (*subject)(const struct job_set *set, size_t job, uint64_t place, struct thread_ref *ref);
    bool keeps_two_cpus_busy; /* with one worker, so a second one is hired later */
    bool keeps_bytes;         /* what the worker reads is added to the process's saved memory */
};

/* Call this before anything is read from a target or an input, because every worker starts as a
 * copy of this process as it is now. */
void workers_init(struct workers *workers, struct snapshot *snapshot,
                  const struct worker_settings *settings);
/* Lets workers get ready while the caller does other things. */
void workers_start_ahead(struct workers *workers, size_t count);
/* Ends the workers for good, without waiting for them. */
void workers_dismiss(struct workers *workers);
void workers_deinit(struct workers *workers);
/* The ids of every process that we have started, for which this may wait. The caller frees them. */
struct id_list workers_list(struct workers *workers);

/* Runs the jobs in any order, but the first job of a set without subjects goes to the first worker.
 * A job that fails gets no reply. False if the deadline or a lack of workers cut the set short. */
bool workers_run(struct workers *workers, struct job_set *set, struct deadline deadline);

#endif
