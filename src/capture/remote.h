/* Reads a live process's memory. Nothing here, or anywhere else, writes to it. */
#ifndef USTACK_CAPTURE_REMOTE_H
#define USTACK_CAPTURE_REMOTE_H

#include "capture/proc.h"

struct remote {
    struct memory_source source;
    struct process *process;
    int task;    /* /proc/PID/task */
    int32_t tid; /* the thread to go through */
    int mem;     /* its mem file, where process_vm_readv is missing or filtered */
};

/* Takes over `task`, which may be -1 for a process that has gone. */
void remote_init(struct remote *remote, struct process *process, int task);
void remote_deinit(struct remote *remote);
#define AUTO_REMOTE __attribute__((cleanup(remote_deinit)))

/* Opens the process again, from a job that it may get stuck in. False if it is gone or stuck. */
bool remote_reopen(struct remote *remote, struct process *process);
/* Finds a way to read that works. False with errno set if there is none. */
bool remote_probe(struct remote *remote);
/* Reads into memory of the calling thread's own. Returns how many bytes were readable. */
size_t remote_read(struct remote *remote, uint64_t address, uint8_t *out, size_t size);
/* Adds up to `size` bytes to `memory`, as far as they are readable. Returns how many. */
size_t remote_copy(struct remote *remote, uint64_t address, size_t size, struct memory *memory);

/* The part of a stack that is worth copying at first, given at most `most` bytes. */
struct range remote_stack_window(const struct process *process, uint64_t sp, size_t most,
                                 uint64_t *top);
/* Copies memory around an address at which a stack turned out to go on. */
size_t remote_copy_around(struct remote *remote, uint64_t address, size_t size,
                          struct memory *memory);

#endif
