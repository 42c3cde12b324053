/* The sentences that text and JSON share about a finding. They hold names as the target gave
 * them, so the caller escapes them. It also frees each `char *`. */
#ifndef USTACK_OUTPUT_FINDING_WORDS_H
#define USTACK_OUTPUT_FINDING_WORDS_H

#include "model/snapshot.h"

/* Returns "Blocked", "Stopped" and so on. */
const char *finding_label(const struct finding *finding);
/* Returns "30 threads have waited 4m 12s for LWP 603 ...". */
char *finding_summary(const struct snapshot *snapshot, const struct finding *finding);
/* Says what keeps a probable deadlock from being proven, or returns NULL. */
char *finding_unknowns(const struct finding *finding);
/* Adds "2 threads wait for each other" or the like, for a finding with ROOT_CYCLE. */
void cycle_in_words(struct buffer *out, const struct finding *finding);

#endif
