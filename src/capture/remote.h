/* Reads a live process's memory. Nothing here, or anywhere else, writes to it. */
#ifndef USTACK_CAPTURE_REMOTE_H
#define USTACK_CAPTURE_REMOTE_H

#include "capture/live.h"
#include "proc/proc.h"

struct remote {
    struct memory_reader reader;
    struct process *process;
    int task;    /* /proc/PID/task */
    int32_t tid; /* the thread to go through */
    int mem;     /* its mem file, where process_vm_readv is missing or filtered */
};

/* Takes over `task`, which may be -1 for a process that has gone. */
void remote_init(struct remote *remote, struct process *process, int task);
void remote_deinit(struct remote *remote);
#define AUTO_REMOTE __attribute__((cleanup(remote_deinit)))
/* Opens the process again from an item of the pool. False if it is gone or known to be stuck. */
bool remote_reopen(struct remote *remote, struct process *process);
/* Tells whether the process still runs the program whose mappings were read. */
bool remote_runs_same_program(const struct remote *remote);
/* Tells whether a peeked thread is still in the same sleep. */
bool remote_still_sleeps(const struct remote *remote, const struct thread *thread);
/* Finds a way to read that works. False with errno set if there is none. */
bool remote_probe(struct remote *remote);
/* `out` must belong to the calling thread. Returns how many bytes were readable. */
size_t remote_read(struct remote *remote, uint64_t address, uint8_t *out, size_t size);

#endif
