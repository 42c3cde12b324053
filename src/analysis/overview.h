/* The overview says where each process's threads and tasks are in its own code, and folds what is
 * idle so that the rest fits on a screen. It states facts and gives no verdict.
 *
 * It is read from a snapshot that has been analysed, and points into it. Nothing fails. Which
 * processes are shown hardly depends on names, so a summary builds one overview before it looks any
 * up, and then names only what that one shows. */
#ifndef USTACK_ANALYSIS_OVERVIEW_H
#define USTACK_ANALYSIS_OVERVIEW_H

#include "analysis/own_chain.h"
#include "analysis/stance.h"

/* Members of an entry that wait in the same call, for the same lock, file or remote address. */
struct overview_wait {
    struct actor example;
    size_t count;
    bool varies; /* they wait for different things of one kind, such as a pipe each */
    uint64_t key, object_key;
};

/* The threads, or the tasks, that do the same at one place. */
struct overview_entry {
    enum stance stance;
    struct own_chain chain;
    struct actor example; /* its first member */
    bool is_internal;     /* they are a runtime's own, though they may be running */
    size_t count;
    int32_t *tids; /* empty for tasks */
    size_t tid_count;
    /* The members' names begin with `name_length` bytes of `name`, which is never NULL. */
    const char *name;
    size_t name_length;
    bool names_differ;
    bool knows_time; /* of some member's wait; the next two are of those */
    uint64_t shortest_ms, longest_ms;
    uint64_t cpu_percent;        /* of one CPU, for all members together; 0 if unknown */
    struct overview_wait *waits; /* the largest first */
    size_t wait_count;
    bool shown; /* otherwise it is only counted */
    uint64_t key;
};

/* Why a process is worth a reader's time. The best reason comes first. */
enum relevance {
    RELEVANCE_NOTABLE, /* by its stance or descriptors, or it holds up a cause; never folded */
    RELEVANCE_RELATED, /* it is part of a finding, or waits for or holds up a notable process */
    RELEVANCE_AT_WORK, /* it was asked for, polls, or waits in the middle of a script or a task */
    RELEVANCE_WAITING,
    RELEVANCE_IDLE,
};

/* A process, or several of one name whose threads are at the same places. */
struct overview_section {
    const struct process **processes;
    size_t process_count;
    struct overview_entry *entries; /* never empty; the most telling first */
    size_t entry_count;
    enum relevance relevance;
    bool has_cause;           /* of a finding */
    bool holds_up_cause;      /* and is none itself */
    size_t children_left_out; /* of the dump; at least so many */
    bool leads_outside;       /* a peer or a holder was not dumped, and no finding says so */
    bool shown;
};

struct overview {
    struct overview_section *sections; /* the most telling first */
    size_t count;
};

/* The limits of a section's text, which folding must reckon with. */
enum { OVERVIEW_WAITS_LISTED = 4, OVERVIEW_COMMANDS_LISTED = 3 };

struct overview overview_build(const struct snapshot *snapshot);
void overview_deinit(struct overview *overview);
/* Returns how many of the entry's waits get lines of their own. A bare call fits on the entry's
 * line, and the address of the condition on which a pool idles would tell nothing. */
size_t overview_wait_rows(const struct overview_entry *entry);

/* The steps of overview_build(), each in a file of its own. */

/* Gives the section the entries of one process, in order of their keys. There may be none. */
void overview_gather(struct overview_section *section, const struct snapshot *snapshot,
                     uint32_t process);
/* Adds the members of `other`, which has the same key, and frees it. */
void overview_entry_absorb(struct overview_entry *entry, struct overview_entry *other);
/* Sets `shown` in the sections and entries, which are in order. */
void overview_fold(struct overview *overview, const struct snapshot *snapshot);

#endif
