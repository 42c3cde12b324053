/* Fills a snapshot from live processes. Nothing here opens a target's files or unwinds. */
#ifndef USTACK_CAPTURE_CAPTURE_H
#define USTACK_CAPTURE_CAPTURE_H

#include "base/clock.h"
#include "capture/live.h"
#include "target/modules.h"

struct capture {
    struct snapshot *snapshot;
    struct capture_options options;
    struct module_finder finder;
    struct live_process **sources; /* one for each pid that was ever selected */
    size_t source_count;
    struct table source_by_pid;
    /* If set, this is called before the threads of large processes are read. */
    void (*expect_many_threads)(struct capture *capture);
};

void capture_init(struct capture *capture, struct snapshot *snapshot,
                  const struct capture_options *options);
void capture_deinit(struct capture *capture);
/* Adds this machine to the snapshot's hosts. */
void capture_host(struct snapshot *snapshot, bool is_survey);

/* The first pass over the snapshot's processes, which need only their pids. Each process gets a
 * source, which lasts as long as the capture. False if the deadline cut the pass short. */
bool capture_processes(struct capture *capture, struct deadline deadline);
/* Settles each process's status, and drops the threads that came and went. */
void capture_finish(struct capture *capture);

#endif
