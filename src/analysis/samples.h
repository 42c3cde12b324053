/* Folds repeated captures into one snapshot that grows with distinct stacks, not with samples.
 * The set owns what it was given until it is finished. Nothing fails. */
#ifndef USTACK_ANALYSIS_SAMPLES_H
#define USTACK_ANALYSIS_SAMPLES_H

#include "model/snapshot.h"

struct sample_set;

struct sample_set *sample_set_new(void);
/* Takes over the snapshot's processes, which are unwound, as the next sample, and leaves it none.
 */
void sample_set_add(struct sample_set *set, struct snapshot *snapshot, int64_t time);
/* Call this before a sample is unwound. A thread whose whole stack is byte for byte as in an
 * earlier sample gets the frames found then, so that it needs no walk and no stop. */
void sample_set_recall(const struct sample_set *set, struct snapshot *snapshot);
/* Gives the snapshot the folded processes and its host the sample times, and frees the set. */
void sample_set_finish(struct sample_set *set, struct snapshot *snapshot);

#endif
