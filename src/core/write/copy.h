/* Copies the target's memory. This takes nearly all of the time for which the target is paused.
 *
 * A pass copies the plan once. A small core goes to the stage, a buffer that is written only after
 * the release. All but copy_go_on() and the questions are for steps. False means that the job has
 * failed. */
#ifndef USTACK_CORE_WRITE_COPY_H
#define USTACK_CORE_WRITE_COPY_H

#include "core/write/job.h"

/* Tells whether the plan is small enough for the stage. */
bool stage_fits(const struct core_job *job);
/* Gets the stage ready for such a plan, or for the last pass of a precopy. */
void stage_prepare(struct core_job *job);
/* Begins a pass. It writes the head of a stream that is not spooled. */
bool copy_prepare(struct core_job *job);
/* Goes on with the pass until it is done or the turn ends. Call it outside any step. A page that
 * cannot be read becomes zeros, and counts in `unreadable`. */
bool copy_go_on(struct core_job *job, struct deadline turn_ends);
bool copy_is_done(const struct core_job *job);
bool copy_is_cheap_to_repeat(const struct core_job *job);
/* Drops what was copied, which must be cheap to repeat. */
void copy_discard(struct core_job *job);
/* Writes what the stage holds. */
bool stage_write(struct core_job *job);
void copy_free(struct core_job *job);

#endif
