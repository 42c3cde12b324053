/* Asks the workers which callers have left by a tail call, and puts those into the stacks. The
 * questions go with the request for the lines of the callee's file, so that no second worker has to
 * load that file's debug data. The gaps point into the snapshot, so no process or file may be added
 * while they last. A gap whose reply fails stays empty. */
#ifndef USTACK_WORKER_PARENT_TAIL_CALL_GAPS_H
#define USTACK_WORKER_PARENT_TAIL_CALL_GAPS_H

#include "worker/parent/workers.h"

struct tail_call_gaps {
    struct snapshot *snapshot;
    struct gaps_of_file *by_file;
};

/* Lists each distinct pair of neighbouring frames, unless tail calls are not `wanted`. */
void tail_call_gaps_init(struct tail_call_gaps *all, struct snapshot *snapshot, bool wanted);
void tail_call_gaps_deinit(struct tail_call_gaps *all);

/* These three add to the request for one file's lines, and take from its reply. */
void tail_call_gaps_define_files(const struct tail_call_gaps *all, uint32_t file,
                                 struct workers *workers, struct worker *worker);
void tail_call_gaps_ask(const struct tail_call_gaps *all, uint32_t file, struct buffer *out);
void tail_call_gaps_take(struct tail_call_gaps *all, uint32_t file, struct reader *in);

/* Inserts the frames. Do this last, since walking a stack again would not find them. */
void tail_call_gaps_apply(struct tail_call_gaps *all);

#endif
