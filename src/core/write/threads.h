/* Puts each thread into the core: those that are held, and those that are not. */
#ifndef USTACK_CORE_WRITE_THREADS_H
#define USTACK_CORE_WRITE_THREADS_H

#include "core/write/job.h"

/* Replaces the job's threads by those of this moment. A thread that is not held is peeked or
 * sampled, and failing that is listed as absent. Returns a thread that is held, if there is one. */
const struct hold *threads_record(struct holding *holding);

enum stillness {
    NONE_RAN,
    SOME_RAN_AND_REST, /* each that ran is held or asleep by now, so a new record may last */
    SOME_RUN_ON,
};

/* Finds out which of the threads that were recorded unheld have run since, and marks them. */
enum stillness threads_check(struct holding *holding);
/* Tells whether some thread has come to be held since it was recorded, and all the other unheld
 * ones still sleep. */
bool threads_have_settled(struct holding *holding);
/* After the release, has the stacks of the peeked threads walked for further registers, and warns
 * of each thread that was not held. Call it outside any step. */
void threads_complete(struct core_job *job);
void threads_clear(struct core_job *job);

#endif
