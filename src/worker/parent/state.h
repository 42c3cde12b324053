/* What the parent holds for its workers, and the form of a set of jobs. worker/parent/workers.h
 * owns these values; the modules that it is built on include this header in its stead. */
#ifndef USTACK_WORKER_PARENT_STATE_H
#define USTACK_WORKER_PARENT_STATE_H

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
    struct job_set *set;
    uint32_t job;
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
    struct workers *workers;
    /* A job is one number, such as the index of a file or a process. Add them with PUSH. */
    uint32_t *jobs;
    size_t count;
    /* Defines the files that the job needs, then calls request_begin() and adds the payload. */
    void (*request)(struct job_set *set, uint32_t job, struct worker *worker);
    /* Sets `in->failed` for a reply that breaks the rules. That worker gets no further job. */
    void (*reply)(struct job_set *set, uint32_t job, struct reader *in);
    /* Gives the thread at that index in the job, whose process the worker may then read. All of one
     * job must have the same owner. If this is NULL, the worker gets no memory. */
    bool (*subject)(const struct job_set *set, uint32_t job, uint64_t index,
                    struct thread_ref *ref);
    bool keeps_two_cpus_busy; /* with one worker, so a second one is hired later */
    bool jobs_are_apart; /* no two concern one process, so their memory is served side by side */
    bool keeps_bytes;    /* what the worker reads is added to the process's saved memory */
};

#endif
