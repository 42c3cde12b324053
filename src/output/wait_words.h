/* Puts a thread's or a task's wait and its diagnosis into words, for text and JSON alike. The
 * snapshot must have been analysed. The words hold names and paths as the target gave them, so the
 * caller escapes them. */
#ifndef USTACK_OUTPUT_WAIT_WORDS_H
#define USTACK_OUTPUT_WAIT_WORDS_H

#include "model/snapshot.h"

/* Returns a phrase such as "mutex pool_lock, held by LWP 603", which the caller frees, or NULL
 * if there is nothing to say. */
char *wait_in_words(const struct snapshot *snapshot, const struct actor *actor);
/* Adds only the thing that is waited for, such as "mutex pool_lock". */
void awaited_in_words(struct buffer *out, const struct actor *actor);
/* Adds "250ms", "1.5s" or "4m 12s". */
void duration_in_words(struct buffer *out, uint64_t milliseconds);
/* Tells whether --follow would add a process that it waits for. */
bool actor_leads_outside(const struct snapshot *snapshot, const struct actor *actor);

#endif
