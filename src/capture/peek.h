/* Reads a sleeping thread's stack through /proc, without stopping it. */
#ifndef USTACK_CAPTURE_PEEK_H
#define USTACK_CAPTURE_PEEK_H

#include "capture/remote.h"

enum peek_result {
    PEEK_CONFIRMED, /* the thread did not run from before its registers were read until after its
                       stack was */
    PEEK_RUNNING,
    PEEK_MOVED,
    PEEK_DENIED,
    PEEK_GONE,
};

/* What /proc/PID/task/TID/syscall says. */
struct syscall_line {
    bool running;
    int64_t number; /* negative outside a call */
    uint64_t arguments[SYSCALL_ARGUMENTS];
    uint64_t sp, pc;
};

bool syscall_line_parse(const char *text, struct syscall_line *line);

/* The thread gets registers, memory and its wait only if the peek is confirmed. */
enum peek_result peek_thread(struct remote *remote, struct thread *thread);
/* Whether a peeked thread is still in the same sleep. */
bool peek_still_valid(struct remote *remote, const struct thread *thread);
/* Only looks at what the thread waits in, and renews `live.run_count`. */
enum peek_result peek_wait(struct remote *remote, struct thread *thread);
/* Copies more of a peeked thread's memory. False, with nothing added, if it has run since. */
bool peek_extend(struct remote *remote, struct thread *thread, uint64_t address, size_t size);

#endif
