/* What the overview's text and its JSON share. Names stand as the target gave them, so the caller
 * escapes them. The caller also frees each result. */
#ifndef USTACK_OUTPUT_OVERVIEW_WORDS_H
#define USTACK_OUTPUT_OVERVIEW_WORDS_H

#include "analysis/overview.h"

/* Returns the name of the entry's members, or what their names share, as in "request-*". Returns
 * NULL if they share too little. */
char *overview_entry_name(const struct overview_entry *entry);
/* Returns "connecting to tcp 10.0.0.9:443", "pause" or "chan send", or NULL for no wait. */
char *overview_wait_in_words(const struct snapshot *snapshot, const struct actor *actor);

/* The folded processes that have one name. */
struct namesakes {
    const struct process *const *processes;
    size_t count;
};

struct folded_processes {
    const struct process **all;
    size_t count;
    struct namesakes *names; /* the most frequent first */
    size_t name_count;
    bool all_idle; /* none is related to what is shown */
};

struct folded_processes folded_processes_list(const struct overview *overview);
void folded_processes_deinit(struct folded_processes *folded);

#endif
