/* Folds repeated captures into one snapshot that grows with distinct stacks, not with samples.
 * The set owns what it was given until it is finished. Nothing fails. */
#ifndef USTACK_ANALYSIS_SAMPLES_H
#define USTACK_ANALYSIS_SAMPLES_H

#include "model/snapshot.h"

struct sample_set;

/* What the output needs besides each stack and its count. The rest is dropped as it comes. */
struct sample_needs {
    bool timeline;    /* which sample saw which stack; this does grow with the samples */
    bool task_ids;    /* of the tasks that are no longer where they were seen */
    bool stack_bytes; /* of each distinct stack's first sighting */
};

struct sample_set *sample_set_new(struct sample_needs needs);
/* Takes over the snapshot's processes, which are unwound, as the next sample, and leaves it none.
 */
void sample_set_add(struct sample_set *set, struct snapshot *snapshot, int64_t time);
/* Call this before a sample is unwound. A thread whose whole stack is byte for byte as in an
 * earlier sample gets the frames found then, so that it needs no walk and no stop. */
void sample_set_recall(const struct sample_set *set, struct snapshot *snapshot);
/* Gives the snapshot the folded processes and its host the sample times, and frees the set. */
void sample_set_finish(struct sample_set *set, struct snapshot *snapshot);

#endif
