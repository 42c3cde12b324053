/* Starts and ends workers, each with its opener, through the starter (worker/protocol/entry.h). */
#ifndef USTACK_WORKER_PARENT_SPAWN_H
#define USTACK_WORKER_PARENT_SPAWN_H

#include "base/id_list.h"
#include "worker/protocol/entry.h"

struct worker_process {
    bool exists;                     /* it has been asked for, and not killed since */
    pid_t pid, opener_pid;           /* 0 until the starter has answered, and -1 if that failed */
    int sockets[SOCKETS_PER_WORKER]; /* which do not block */
};

struct spawner {
    pid_t starter; /* -1 if there is none, so that no worker can be started */
    int socket;
    struct progress_pages pages;
    struct worker_process slots[MOST_WORKERS];
    struct id_list dying;
};

/* Forks the starter. Every worker can read whatever this process holds at this moment. */
void spawner_init(struct spawner *spawner, const struct worker_settings *settings);
/* Kills the starter and returns at once. No worker can be started afterwards. */
void spawner_stop(struct spawner *spawner);
/* Call this once all are killed. */
void spawner_deinit(struct spawner *spawner);

/* Asks for a worker in that slot unless there is one, and returns at once. */
void spawner_request(struct spawner *spawner, uint32_t slot);
/* Waits for the answer to that request. False if there is no worker, for lack of processes,
 * descriptors or memory, or because the starter has died or hangs. */
bool spawner_await(struct spawner *spawner, uint32_t slot);
/* Kills the slot's worker and opener, if it has them, and does not wait for them. */
void spawner_kill(struct spawner *spawner, uint32_t slot);
/* Waits briefly for those that were killed. One that is stuck in the kernel is left behind. */
void spawner_reap(struct spawner *spawner);
/* Returns the ids of all our children. The caller frees them. */
struct id_list spawner_list(struct spawner *spawner);

#endif
