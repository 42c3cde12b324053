/* Fills a snapshot from live processes. Nothing here opens a target's files or unwinds. */
#ifndef USTACK_CAPTURE_CAPTURE_H
#define USTACK_CAPTURE_CAPTURE_H

#include "base/clock.h"
#include "capture/live.h"
#include "capture/visits.h"
#include "target/modules.h"

struct capture {
    struct snapshot *snapshot;
    struct capture_options options;
    struct module_finder finder;
    struct pool_job preparation;
    struct visits visits;
    struct live_process **sources; /* one for each pid that was ever selected */
    size_t source_count;
    struct table source_by_pid;
    int unused_event; /* see capture_prepare_samples() */
    /* If set, this is called once the modules of a snapshot's only process are known, before its
     * threads are read. It runs on a pool thread while nothing else does, and must not wait. */
    void (*found_modules)(struct capture *capture, const struct process *process);
    /* If set, this is called before the threads of large processes are read. */
    void (*expect_many_threads)(struct capture *capture);
};

void capture_init(struct capture *capture, struct snapshot *snapshot,
                  const struct capture_options *options);
void capture_deinit(struct capture *capture);
/* Adds this machine to the snapshot's hosts. */
void capture_host(struct snapshot *snapshot, bool is_survey);
/* The kernel takes some 20 ms to open a machine's first perf event. This pays for that before the
 * schedule of samples starts, and keeps the event so that no later sample pays again. */
void capture_prepare_samples(struct capture *capture, struct deadline deadline);

/* The first pass over the snapshot's processes, which need only their pids. Each process gets a
 * source, which lasts as long as the capture. False if the deadline cut the pass short. */
bool capture_processes(struct capture *capture, struct deadline deadline);
/* Settles each process's status, and drops the threads that came and went. */
void capture_finish(struct capture *capture);

#endif
