/* The words that text and JSON share, for a snapshot that has been analysed. Names, paths and
 * states stand in them as the target gave them, so the caller escapes them; only a noun is always
 * safe. The caller also frees each `char *`. */
#ifndef USTACK_OUTPUT_WORDS_H
#define USTACK_OUTPUT_WORDS_H

#include "model/snapshot.h"

/* actor_words.c names threads and tasks, which findings treat alike. */

/* Adds "LWP 815" or "goroutine 7", or only the noun for a task that has no id. */
void actor_id_in_words(struct buffer *out, const struct actor *actor);
/* Returns the name that its program gave it, or "". */
const char *actor_name(const struct actor *actor);
/* Returns "thread", or what its runtime calls a task. */
const char *actor_noun(const struct actor *actor);

/* Tells whether it is the only thread of its process, so that naming the process names it. */
bool actor_is_whole_process(const struct actor *actor);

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

/* descriptor_words.c describes descriptors: those that are waited on, and a process's others. */

/* Returns "connecting " or the like, to stand before the endpoint's object, or "". */
const char *endpoint_purpose(const struct endpoint *endpoint);
/* Adds ", 65536 bytes unread at the other end" and whatever else is known of the socket's state. */
void queue_in_words(struct buffer *out, const struct endpoint *endpoint);
/* Adds the object without what differs from one connection to the next: "tcp 10.0.0.9:443". */
void server_address_in_words(struct buffer *out, const struct endpoint *endpoint);
/* Adds what wait_in_brief() says of a wait that has endpoints. */
void endpoints_in_brief(struct buffer *out, const struct snapshot *snapshot,
                        const struct actor *actor);
/* Adds phrases about the process, such as "holds an exclusive lock on /srv/orders.db, wanted by
 * process 640". Each ends with a zero byte. With `only_notable`, there are some exactly if
 * descriptors_are_notable(). */
void descriptor_notes(struct buffer *out, const struct snapshot *snapshot,
                      const struct process *process, bool only_notable);
/* Adds the most telling of the descriptors that are given to poll, select or epoll, and counts the
 * rest.
 */
void polled_in_words(struct buffer *out, const struct snapshot *snapshot,
                     const struct actor *actor);

/* wait_words.c describes a thread's or a task's wait, with its diagnosis. */

/* Returns a phrase such as "mutex pool_lock, held by LWP 603", which the caller frees, or NULL
 * if there is nothing to say. */
char *wait_in_words(const struct snapshot *snapshot, const struct actor *actor);
/* Returns a phrase that stands without the call's name, such as "connecting to tcp 10.0.0.9:443",
 * or NULL. It has no descriptor, time or count of bytes, so that those who wait alike share it. */
char *wait_in_brief(const struct snapshot *snapshot, const struct actor *actor);
/* Adds only the thing that is waited for, such as "mutex pool_lock". */
void awaited_in_words(struct buffer *out, const struct actor *actor);
/* Adds "250ms", "1.5s" or "4m 12s". */
void duration_in_words(struct buffer *out, uint64_t milliseconds);
/* Tells whether --follow would add a process that it waits for. */
bool actor_leads_outside(const struct snapshot *snapshot, const struct actor *actor);

/* finding_words.c makes the sentences about a finding. */

/* Returns "Blocked", "Stopped" and so on. */
const char *finding_label(const struct finding *finding);
/* Returns "30 threads have waited 4m 12s for LWP 603 ...". */
char *finding_summary(const struct snapshot *snapshot, const struct finding *finding);
/* Says what keeps a probable deadlock from being proven, or returns NULL. */
char *finding_unknowns(const struct finding *finding);
/* Adds "2 threads wait for each other" or the like, for a finding with ROOT_CYCLE. */
void cycle_in_words(struct buffer *out, const struct finding *finding);

#endif
