/* Writes an ELF core of a live process, and leaves the process as it was.
 *
 * The parts of the writer share one job (job.h). If the disk or the target hangs, a thread is left
 * behind with that job, and the job leaks. */
#ifndef USTACK_CORE_WRITE_WRITER_H
#define USTACK_CORE_WRITE_WRITER_H

#include "base/error.h"
#include "core/write/request.h"

/* Whether a core is of one moment, and why. All but the first are outcomes of a precopy. */
enum core_moment {
    MOMENT_ALL_HELD,
    MOMENT_TOO_SMALL,
    MOMENT_TRACKED,
    MOMENT_NONE_RAN,
    MOMENT_UNPROVEN, /* written pages were tracked, but some change may have been missed */
    MOMENT_HEAP_OLDER,
};

struct core_result {
    enum process_status status;
    int32_t pid;
    /* The holding thread got stuck, so the target is released only at our exit. */
    bool held_until_exit;
    bool streamed;
    uint64_t size, stored; /* the difference is holes */
    size_t thread_count;
    uint32_t pause_us; /* of all holds together */
    enum core_moment moment;
    unsigned rounds;  /* of copying written pages again, each with a hold */
    size_t ran_count; /* threads that were not held, and ran while memory was copied */
    int64_t heap_age; /* the most by which the heap is older than the stacks */
    const char *why_inexact;
    char *program; /* a path by which a debugger can open it; NULL if unknown */
    char *sysroot; /* NULL unless the process has a root of its own */
    char **warnings;
    size_t warning_count;
};

/* Whatever the outcome, the file is whole or absent, and the caller must deinit the result. After a
 * failure only its `status`, `pid` and `held_until_exit` are set. */
bool core_write(const struct core_request *request, struct core_result *result,
                struct error *error);
void core_result_deinit(struct core_result *result);
/* Makes this and every later core_write() fail soon. Safe in a signal handler. */
void core_interrupt(void);

#endif
