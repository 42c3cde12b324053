/* Writes an ELF core of a live process. */
#ifndef USTACK_CORE_WRITE_WRITER_H
#define USTACK_CORE_WRITE_WRITER_H

#include "base/clock.h"
#include "base/error.h"
#include "model/snapshot.h"

enum core_mode { CORE_FULL, CORE_MINI, CORE_ALL };

struct core_request {
    int32_t pid;
    uint64_t start_time; /* 0 if any process of that pid will do */
    const char *path;    /* "-" is standard output */
    enum core_mode mode;
    bool precopy;
    struct deadline deadline;
    bool stop_sandboxed;
};

/* Whether a core is of one moment, and why. All but the first are outcomes of a precopy. */
enum core_moment {
    MOMENT_ALL_HELD,
    MOMENT_TOO_SMALL,
    MOMENT_TRACKED,
    MOMENT_NONE_RAN,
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
    unsigned rounds; /* of copying written pages again, each with a hold */
    bool some_not_held;
    int64_t heap_age; /* the most by which the heap is older than the stacks */
    const char *why_untracked;
    char *program; /* a path by which a debugger can open it; NULL if unknown */
    char *sysroot; /* NULL unless the process has a root of its own */
    char **warnings;
    size_t warning_count;
};

/* Whatever the outcome, the file is whole or absent. */
bool core_write(const struct core_request *request, struct core_result *result,
                struct error *error);
void core_result_deinit(struct core_result *result);
/* Makes this and every later core_write() fail soon. Safe in a signal handler. */
void core_interrupt(void);

struct size_text {
    char text[24];
};

/* Formats a size as in "1.5 GiB". */
struct size_text size_in_words(uint64_t bytes);

#endif
