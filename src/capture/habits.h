/* What earlier samples showed of each thread.
 *
 * A running thread is watched for a while before it is stopped, so one that works in short bursts
 * would nearly always be found in its next nap. Once its naps are known to be harmless to stop in,
 * it is stopped in every sample instead, whatever it seemed to be doing a moment before. */
#ifndef USTACK_CAPTURE_HABITS_H
#define USTACK_CAPTURE_HABITS_H

#include "model/snapshot.h"

struct habits {
    struct habit *items;
    size_t count;
    struct table by_tid;
};

/* Takes in a sample, and forgets the threads that are not in it. */
void habits_learn(struct habits *habits, const struct snapshot *snapshot);
/* Whether the thread has worked since the last sample, and has only ever napped in safe calls. */
bool habits_allow_prompt_stop(const struct habits *habits, const struct thread *thread);
void habits_deinit(struct habits *habits);

#endif
