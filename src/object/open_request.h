/* What passes between those who want a file and the opener (object/opener.h): requests, grants,
 * results and progress. All are plain values that can cross to another process, but for `struct
 * opener`. */
#ifndef USTACK_OBJECT_OPEN_REQUEST_H
#define USTACK_OBJECT_OPEN_REQUEST_H

#include <limits.h>
#include <stdatomic.h>

#include "model/file.h"
#include "object/settings.h"

enum open_kind {
    OPEN_PATH, /* in our own root */
    OPEN_IN_SYSROOT,
    OPEN_IN_TARGET,   /* in the root of the origin */
    OPEN_MAPPING,     /* whatever the origin maps, even if it is deleted */
    OPEN_PROGRAM,     /* what the origin was started from */
    OPEN_FROM_MEMORY, /* rebuilt by the parent; the opener refuses this */
    OPEN_BY_BUILD_ID, /* a binary of any name, in the folders that the settings give */
    OPEN_PERF_MAP,
    OPEN_FETCH_BINARY, /* from a debuginfod server */
    OPEN_FETCH_DEBUG,
};

#define FILE_IS_PERF_MAP UINT32_MAX

struct open_request {
    uint32_t kind;            /* an enum open_kind */
    uint32_t file;            /* of the snapshot, on whose behalf this is; or FILE_IS_PERF_MAP */
    uint32_t origin;          /* which of that file's origins to go through */
    uint32_t is_source;       /* not 0 if a generated source file is wanted, and no ELF file */
    struct build_id debug_id; /* for OPEN_FETCH_DEBUG, since a dwz file has an id of its own */
    char path[PATH_MAX];
};

struct file_grant {
    uint32_t file;
    struct file_origin origins[2];
    struct build_id build_id;
    uint64_t inode;
    uint64_t offset; /* where the ELF header may be, if the file is an archive */
    /* These are for a perf map. One that is older than the time is another process's. */
    int32_t inner_pid;
    int64_t not_before; /* in seconds since the epoch */
};

struct opened_file {
    int fd;    /* which the receiver owns; -1 on failure */
    int error; /* ENOEXEC if it is no ELF file, ESTALE if it is a private one that was not granted
                */
    uint64_t size, inode;
    int64_t modified; /* in seconds since the epoch; 0 if it was rebuilt from memory */
    uint64_t base;    /* of the module that it was rebuilt from */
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

#endif
