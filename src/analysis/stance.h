/* Sorts what a thread or a task is doing into a few kinds, by its state, its wait and the labels of
 * its frames. What is notable needs no names of native frames. A kind is a fact about one moment,
 * and no verdict: healthy programs have all of them. */
#ifndef USTACK_ANALYSIS_STANCE_H
#define USTACK_ANALYSIS_STANCE_H

#include "analysis/backtrace.h"

/* What is most likely to explain a hang comes first. */
enum stance {
    STANCE_CRASHED,
    STANCE_STOPPED,
    STANCE_RUNNING,
    STANCE_UNINTERRUPTIBLE,
    STANCE_CONNECTING,
    STANCE_LOCK,
    STANCE_QUEUE,  /* the other end has not accepted, or has not read what was sent */
    STANCE_REPLY,  /* from the other end of a connection that it made */
    STANCE_PROMPT, /* for an answer on a terminal */
    STANCE_CALL,   /* one that usually returns at once, such as open */
    STANCE_BUSY,   /* asleep for a moment, between long runs */
    /* From here on, most of a healthy machine does it. */
    STANCE_WAITING, /* for a child, a pipe, or another thread or task */
    STANCE_SLEEPING,
    STANCE_UNKNOWN,  /* the input does not say */
    STANCE_IDLE,     /* it waits for work */
    STANCE_INTERNAL, /* it is the runtime's own, and waits */
    STANCE_COUNT,
};

static inline bool stance_is_notable(enum stance stance)
{
    return stance < STANCE_WAITING;
}

static inline bool stance_is_idle(enum stance stance)
{
    return stance >= STANCE_IDLE;
}

/* The snapshot must have been analysed, and `backtrace` be the actor's, with no frame omitted. */
enum stance stance_of(const struct actor *actor, const struct backtrace *backtrace);
bool thread_is_running(const struct thread *thread);
/* Returns the keyword of JSON reports. */
const char *stance_name(enum stance stance);

#endif
