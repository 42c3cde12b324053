/* What is wrong, as the analysis has traced it. It is data: the printers make the sentences.
 * The snapshot owns its findings, and a finding its two arrays. A finding has at least one cause.
 */
#ifndef USTACK_MODEL_FINDING_H
#define USTACK_MODEL_FINDING_H

#include "model/descriptors.h"
#include "model/diagnosis.h"

/* The worst comes first. */
enum finding_kind {
    FINDING_DEADLOCK,
    FINDING_ABANDONED_LOCK,
    FINDING_STOPPED,
    FINDING_UNINTERRUPTIBLE,
    FINDING_BLOCKED,
    FINDING_UNANSWERED,
    FINDING_PROBABLE_DEADLOCK,
    FINDING_KIND_COUNT,
};

enum finding_root {
    ROOT_THREADS, /* the causes themselves */
    ROOT_PROCESS, /* their process, in which no one thread can be blamed */
    ROOT_UNSEEN,  /* something that is not in the dump, for which the causes wait */
    ROOT_CYCLE,
    ROOT_SIGNAL_HANDLER,
};

struct finding {
    enum finding_kind kind;
    enum finding_root root;
    struct actor *causes, *waiters; /* a cycle's causes each wait for the next */
    size_t cause_count, waiter_count;
    uint64_t shortest_ms, longest_ms; /* of the waits that make it a finding */
    unsigned doubts;                  /* the wait_doubt bits that keep it from being proven */
    /* For FINDING_BLOCKED, one who waits for the cause itself. Without one, its `wait` is NULL. */
    struct actor witness;
    const struct endpoint *connection; /* for FINDING_UNANSWERED, that of one client */
};

/* Returns the keyword of JSON reports. */
static inline const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[FINDING_KIND_COUNT] = {
        [FINDING_DEADLOCK] = "deadlock",     [FINDING_ABANDONED_LOCK] = "abandoned-lock",
        [FINDING_STOPPED] = "stopped",       [FINDING_UNINTERRUPTIBLE] = "uninterruptible",
        [FINDING_BLOCKED] = "blocked",       [FINDING_PROBABLE_DEADLOCK] = "probable-deadlock",
        [FINDING_UNANSWERED] = "unanswered",
    };
    return names[kind];
}

#endif
