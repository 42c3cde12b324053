/* What a dump of live processes and a decode of files share: the way from stacks to the output.
 *
 * A run owns the snapshot, the workers and the output file, and borrows the options. Workers
 * point into it, so it must not move. A failure does not end it: run_fail() complains and sets
 * the exit status, and whatever was gathered is still printed. */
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

/* Opens the output first, so that a bad path costs no target a stop. Returns false after a
 * complaint; call run_deinit() in either case. It makes the whole process ignore SIGPIPE and
 * SIGXFSZ. Under --timeout, but not --after, it sets an alarm that ends the process if input or
 * output blocks. */
bool run_init(struct run *run, const struct options *options, int default_fd);
/* Returns the exit status. The snapshot is left for exit to free, except under --after and in a
 * build that looks for leaks. */
int run_deinit(struct run *run);

/* Charges the time since the last call to a stage, for --stats. If `whole` is false, the
 * deadline cut the stage short, and the report is marked as partial. */
void run_end_stage(struct run *run, enum stage stage, bool whole);
void run_fail(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Drops the stacks of processes that the chosen unwinder cannot walk. */
void run_refuse_other_abis(struct run *run);
/* Names and analyses the snapshot, as far as the output needs that, and then dismisses the
 * workers. */
void run_add_names(struct run *run);
/* Writes the report or the snapshot, and complains of whatever went wrong. A file is not
 * replaced by one that would hold nothing but refusals. */
void run_write(struct run *run);

#endif
