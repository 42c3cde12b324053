/* Words for threads and tasks, which findings name alike. Names and states are as the target gave
 * them, so the caller escapes them. A noun is always safe. */
#ifndef USTACK_OUTPUT_ACTOR_WORDS_H
#define USTACK_OUTPUT_ACTOR_WORDS_H

#include "model/snapshot.h"

/* Adds "LWP 815" or "goroutine 7", or only the noun for a task that has no id. */
void actor_id_in_words(struct buffer *out, const struct actor *actor);
/* Returns the name that its program gave it, or "". */
const char *actor_name(const struct actor *actor);
/* Returns "thread", or what its runtime calls a task. */
const char *actor_noun(const struct actor *actor);

/* Start it zeroed. */
struct headcount {
    size_t threads, tasks;
    const char *task_noun;
};

void headcount_add(struct headcount *count, const struct actor *actors, size_t actor_count);
/* Adds "3 threads", or "1 thread and 2 goroutines". `adjective` stands before each noun. */
void headcount_in_words(struct buffer *out, const struct headcount *count, const char *adjective);
/* Returns "" for a task's state that can follow "is", and "in " for any other. */
const char *task_state_preposition(const char *state);

#endif
