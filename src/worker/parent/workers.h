/* Runs jobs on workers, which unwind and read files so that the parent never has to. When one
 * crashes or stalls, the file that it was working on is trusted less and the job is retried.
 *
 * A worker is not trusted. It gets only jobs of one owner (worker/parent/owner.h), and whoever
 * takes a reply must check every field against the job that was sent. Use all of this from one
 * thread at a time. */
#ifndef USTACK_WORKER_PARENT_WORKERS_H
#define USTACK_WORKER_PARENT_WORKERS_H

#include "worker/parent/state.h"

/* Call this before anything is read from a target or an input, because every worker starts as a
 * copy of this process as it is now. */
void workers_init(struct workers *workers, struct snapshot *snapshot,
                  const struct worker_settings *settings);
/* Lets workers get ready while the caller does other things. */
void workers_start_ahead(struct workers *workers, size_t count);
/* Ends the present workers, which know the old snapshot's files. Later ones serve the new one. */
void workers_change_snapshot(struct workers *workers, struct snapshot *snapshot);
/* Ends the workers for good, without waiting for them. */
void workers_dismiss(struct workers *workers);
void workers_deinit(struct workers *workers);
/* The ids of every process that we have started, for which this may wait. The caller frees them. */
struct id_list workers_list(struct workers *workers);

/* Runs the jobs in any order, but the first job of a set without subjects goes to the first worker.
 * A job that fails gets no reply. The set's jobs are freed, and it is left empty. False if the
 * deadline or a lack of workers cut the set short. */
bool workers_run(struct job_set *set, struct deadline deadline);
/* Hands one job without a subject to the first worker, and returns at once. It does nothing unless
 * that worker was started ahead and no job has been run yet. The next workers_run() sees the job
 * through together with its own, so `set` must outlive the workers. */
void workers_post_first(struct job_set *set, uint32_t job);

#endif
