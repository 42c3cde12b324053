/* Opens the files that a target or a snapshot names. Once the stacks are captured only the opener
 * needs privilege, so it does little: it hands out regular ELF files and perf maps, read-only. */
#ifndef USTACK_OBJECT_OPENER_H
#define USTACK_OBJECT_OPENER_H

#include <limits.h>
#include <stdatomic.h>

#include "model/file.h"
#include "object/settings.h"

enum open_kind {
    OPEN_PATH, /* in our own root */
    OPEN_IN_SYSROOT,
    OPEN_IN_TARGET,   /* in the root of `origin.tid` */
    OPEN_MAPPING,     /* whatever `origin` maps, even if it is deleted */
    OPEN_PROGRAM,     /* what `origin.tid` was started from */
    OPEN_FROM_MEMORY, /* a file rebuilt from the module at `origin.base` */
    OPEN_BY_BUILD_ID, /* a binary of any name, in the folders that the settings give */
    OPEN_PERF_MAP,
    OPEN_FETCH_BINARY, /* from a debuginfod server */
    OPEN_FETCH_DEBUG,
};

struct open_request {
    enum open_kind kind;
    struct file_origin origin;
    struct build_id build_id;
    uint64_t offset;    /* where the ELF header may be, if the file is an archive */
    int64_t not_before; /* in seconds since the epoch: an older perf map is another process's */
    char path[PATH_MAX];
};

struct opened_file {
    int fd; /* -1 on failure */
    int error;
    uint64_t size, inode;
};

/* What a worker is doing, in memory that its parent shares. If the worker stalls or dies, this says
 * which file is to blame. */
enum work_stage { STAGE_NONE, STAGE_BINARY, STAGE_DEBUG };

struct progress {
    atomic_uint beat;
    atomic_uint file, stage;
    atomic_uint allowance_ms; /* how long the worker may take until it next raises `beat` */
    atomic_bool opening, fetching;
    atomic_uint fetched_kib;
};

/* Says that no file is being worked on. */
static inline void progress_rest(struct progress *progress)
{
    enum { RESTING_ALLOWANCE_MS = 3000 };
    progress->stage = STAGE_NONE;
    progress->allowance_ms = RESTING_ALLOWANCE_MS;
}

struct opener {
    struct opened_file (*open)(struct opener *opener, const struct open_request *request);
};

/* Opens the file in this process, with whatever rights this process has. */
struct opened_file open_directly(const struct open_request *request,
                                 const struct lookup_settings *settings, struct progress *progress);

#endif
