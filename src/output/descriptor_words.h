/* Words for the descriptors that a thread waits on. They are added to `out` with paths and
 * process names as the target gave them, so the caller escapes the result. */
#ifndef USTACK_OUTPUT_DESCRIPTOR_WORDS_H
#define USTACK_OUTPUT_DESCRIPTOR_WORDS_H

#include "model/snapshot.h"

/* Adds ", 65536 bytes unread at the other end" or the like, if anything is known of that queue. */
void queue_in_words(struct buffer *out, const struct endpoint *endpoint);
/* Adds the most telling of the descriptors that poll, select or epoll watch, and counts the rest.
 */
void watched_in_words(struct buffer *out, const struct snapshot *snapshot,
                      const struct actor *actor);

#endif
