/* Writes an ELF core of a live process, and leaves the process as it was.
 *
 * The parts of the writer share one job (job.h). If the disk or the target hangs, a thread is left
 * behind with that job, and the job leaks. */
#ifndef USTACK_CORE_WRITE_WRITER_H
#define USTACK_CORE_WRITE_WRITER_H

#include "base/error.h"
#include "core/write/request.h"

struct core_result {
    enum process_status status;
    int32_t pid;
    /* The holding thread got stuck, so the target is released only at our exit. */
    bool held_until_exit;
    bool streamed;
    uint64_t size, stored; /* the difference is holes */
    size_t thread_count;
    uint32_t pause_us; /* of all holds together */
    size_t ran_count;  /* threads that were not held, and ran while memory was copied */
    char *exactness;   /* the outcome of a precopy, in words that follow "The core"; may be NULL */
    char *program;     /* a path by which a debugger can open it; NULL if unknown */
    char *sysroot;     /* NULL unless the process has a root of its own */
    char **warnings;
    size_t warning_count;
};

/* Whatever the outcome, the file is whole or absent, and the caller must deinit the result. After a
 * failure only its `status`, `pid` and `held_until_exit` are set. */
bool core_write(const struct core_request *request, struct core_result *result,
                struct error *error);
void core_result_deinit(struct core_result *result);

#endif
