/* Starts and ends one worker, with its opener. */
#ifndef USTACK_WORKER_PARENT_SPAWN_H
#define USTACK_WORKER_PARENT_SPAWN_H

#include <sys/types.h>

#include "base/id_list.h"
#include "worker/protocol/entry.h"

struct worker_process {
    pid_t pid, opener_pid; /* 0 for none */
    int socket;            /* does not block */
    struct progress *progress;
};

bool worker_process_start(struct worker_process *process, const struct worker_settings *settings);
/* Kills both and returns at once. Their ids are added to `dying`. */
void worker_process_kill(struct worker_process *process, struct id_list *dying);
/* Waits briefly for them, so that they leave no zombies; one that is stuck in the kernel is left.
 */
void worker_processes_reap(struct id_list *dying);

#endif
