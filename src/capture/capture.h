/* Fills a snapshot from live processes. Nothing here opens a target's files or unwinds. */
#ifndef USTACK_CAPTURE_CAPTURE_H
#define USTACK_CAPTURE_CAPTURE_H

#include "base/clock.h"
#include "capture/habits.h"
#include "target/modules.h"

enum stop_mode { STOP_AUTO, STOP_EACH, STOP_ALL, STOP_NEVER };

struct capture_options {
    enum stop_mode stop;
    struct thread_filter filter;
    bool kernel_stacks;
    bool all_registers;          /* stop whatever can be stopped harmlessly */
    const struct habits *habits; /* when sampling under STOP_AUTO */
    bool leave_stops_to_caller;
};

struct capture {
    struct snapshot *snapshot;
    struct capture_options options;
    struct module_finder finder;
};

void capture_init(struct capture *capture, struct snapshot *snapshot,
                  const struct capture_options *options);
void capture_deinit(struct capture *capture);
/* Adds this machine to the snapshot's hosts. */
void capture_host(struct snapshot *snapshot, bool is_survey);

/* The first pass over the snapshot's processes, which need only their pids. Threads that got
 * registers have `live.needs_unwinding` set. False if the deadline cut it short. */
bool capture_processes(struct capture *capture, struct deadline deadline);

/* Whether the options allow this thread to be stopped now. */
bool capture_may_stop(const struct capture *capture, const struct thread *thread);

/* The next step for threads whose stacks came out short: stops those with `live.needs_stop`, and
 * copies `more` further bytes for peeked ones whose stack ended in memory that was not copied. Sets
 * `live.needs_unwinding` where that brought something new. */
bool capture_more(struct capture *capture, size_t more, struct deadline deadline);

/* Adds the wanted memory to the threads', as it is now. */
void capture_fetch(struct capture *capture, const struct memory_wants *wants,
                   struct deadline deadline);

/* Settles each process's status, and drops the threads that came and went. */
void capture_finish(struct capture *capture);

#endif
