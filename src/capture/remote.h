/* Reads a live process's memory, and leaves it as it was. Nothing here, or anywhere else, writes to
 * it.
 *
 * A `struct remote` owns its two descriptors. Any read may get stuck, so it is a call in the sense
 * of base/pool.h and may not return. A read that fails is no error: it gives fewer bytes. */
#ifndef USTACK_CAPTURE_REMOTE_H
#define USTACK_CAPTURE_REMOTE_H

#include "capture/live.h"
#include "proc/proc.h"

struct remote {
    struct memory_reader reader;
    struct process *process;
    int folder;  /* /proc/PID/task */
    int32_t tid; /* the thread to go through */
    int mem;     /* its mem file; -1 if that is closed to us, as with CAP_SYS_PTRACE alone */
    bool mem_is_pending; /* remote_read() has yet to open it */
};

/* Takes over `folder`, which may be -1 for a process that has gone. */
void remote_init(struct remote *remote, struct process *process, int folder);
void remote_deinit(struct remote *remote);
#define AUTO_REMOTE __attribute__((cleanup(remote_deinit)))
/* Opens the process again from an item of the pool. False if it is gone or known to be stuck. */
bool remote_reopen(struct remote *remote, struct process *process);
/* The same, for a caller that seldom reads memory, and then only with remote_read(). */
bool remote_reopen_lazily(struct remote *remote, struct process *process);
/* Tells whether the process still runs the program whose mappings were read. */
bool remote_runs_same_program(const struct remote *remote);
/* Tells whether a peeked thread is still in the same sleep. */
bool remote_still_sleeps(const struct remote *remote, const struct thread *thread);
/* Finds a way to read that works. False with errno set if there is none. */
bool remote_probe(struct remote *remote);
/* `out` must belong to the calling thread. Returns how many bytes were readable. A device's memory
 * is never read. */
size_t remote_read(struct remote *remote, uint64_t address, uint8_t *out, size_t size);

/* Tells whether memory still holds what the evidence says. Empty evidence always does. */
bool remote_shows(struct remote *remote, const struct lock_evidence *evidence);

/* The kernel's two ways to another process's memory. Where one is closed, the other is taken. */
enum remote_way {
    /* /proc/PID/mem copies no page and wakes no userfaultfd handler. But it reads even pages that
     * have no rights, and some devices. */
    REMOTE_FORCED,
    /* process_vm_readv is faster for large reads. But pinning a page that a fork still shares gives
     * the process a copy of its own, and a missing page waits for its userfaultfd handler. */
    REMOTE_PINNED,
};

/* Like remote_read(), for a caller that knows the mapping. It sets errno if nothing was read. */
size_t remote_read_by(const struct remote *remote, enum remote_way way, uint64_t address,
                      uint8_t *out, size_t size);

#endif
