/* What a dump of live processes and a decode of files share: the way from stacks to the output. */
#ifndef USTACK_COMMANDS_RUN_H
#define USTACK_COMMANDS_RUN_H

#include "base/new_file.h"
#include "cli/options.h"
#include "worker/parent/workers.h"

enum stage { STAGE_CAPTURE, STAGE_UNWIND, STAGE_SYMBOLS, STAGE_WRITE, STAGE_COUNT };

/* Unwinding may use this share of the remaining time; naming gets the rest. */
enum { UNWIND_PERCENT = 70 };

struct run {
    const struct options *options;
    struct snapshot snapshot;
    struct workers workers;
    struct deadline deadline;
    bool timed_out;
    int status;
    struct new_file output; /* its fd is -1 without -o and --save */
    int default_fd;
    int64_t stage_time[STAGE_COUNT], stage_start;
};

/* Opens the output first, so that a bad path costs no target a stop. False after a complaint. */
bool run_init(struct run *run, const struct options *options, int default_fd);
/* Returns the exit status. */
int run_deinit(struct run *run);

/* Charges the time since the last call to a stage; `whole` is false if the deadline cut it short.
 */
void run_end_stage(struct run *run, enum stage stage, bool whole);
void run_fail(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Drops the stacks of processes that the chosen unwinder cannot walk. */
void run_refuse_other_abis(struct run *run);
/* Names and analyses the snapshot. */
void run_add_names(struct run *run);
/* Writes the snapshot, and complains of whatever went wrong. */
void run_write(struct run *run);

#endif
