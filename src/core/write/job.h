/* The state of one core, which every part of the writer works on, and how that work fails.
 *
 * Each group of fields is written by the file named above it, and only read by the others. writer.c
 * makes the job and frees all of it. A part that cannot go on fails the job and returns false, and
 * then every other loop ends by itself. */
#ifndef USTACK_CORE_WRITE_JOB_H
#define USTACK_CORE_WRITE_JOB_H

#include <pthread.h>

#include "base/error.h"
#include "base/new_file.h"
#include "capture/capture.h"
#include "capture/holding.h"
#include "core/format.h"
#include "core/write/pagemap.h"
#include "core/write/request.h"
#include "target/maps.h"

/* How long reading the target or writing the output may make no progress before the job fails. */
#define CORE_PATIENCE (5 * SECOND)

enum { CORE_CHUNK = 256 << 10, CORE_STAGE_SIZE = 16 << 20 };

/* How to tell the pages that are worth reading. */
enum piece_kind { PIECE_WHOLE, PIECE_ANONYMOUS, PIECE_SHARED };

/* One PT_LOAD: a mapping, or a part of one. */
struct core_piece {
    const struct map_entry *entry;
    uint64_t start, saved_end, end;
    uint64_t offset; /* from the first piece's start in the file */
    enum piece_kind kind;
};

static inline struct range core_piece_in_file(const struct core_piece *piece,
                                              struct range addresses)
{
    const uint64_t shift = piece->offset - piece->start;
    return (struct range){addresses.start + shift, addresses.end + shift};
}

static inline struct range core_piece_saved(const struct core_piece *piece)
{
    return (struct range){piece->start, piece->saved_end};
}

/* What one thread copies at a time. */
struct copy_chunk {
    const struct map_entry *entry;
    uint64_t address, offset;
    size_t size;
    int shared_file; /* to read in place of the target's memory, or -1; the copier closes it */
};

struct core_thread {
    size_t index; /* among the process's threads */
    bool is_main;
    enum thread_standing standing;
    bool was_interrupted; /* when it was recorded, so it has run no code of its own since */
    bool takes_signals;   /* which would otherwise go to a thread that they could harm */
    bool has_guess;       /* among its registers */
    uint64_t sleeps;      /* of an absent thread: proc_count_sleeps() when it was recorded */
    uint64_t pc, sp;
    uint64_t thread_pointer; /* 0 if unknown */
    uint8_t general[MAX_REGSET_SIZE];
    struct buffer other_notes; /* packed */
    size_t other_notes_size;
};

struct core_job {
    struct core_request request;
    struct snapshot snapshot;
    struct capture capture; /* owns the process's source */
    struct process *process;
    struct remote remote;
    struct pagemap pagemap;
    uint64_t page;
    struct precopy *precopy; /* NULL if everything is copied during the hold */
    struct shared_memory *shared;
    struct mini_survey *mini_survey;
    atomic_int preparers;

    /* tracer.c */
    struct holding holding; /* the present or last hold */
    uint32_t pause_us;      /* of all holds together */
    bool held_until_exit;

    /* threads.c */
    struct core_thread *threads, *absent_threads;
    size_t thread_count, absent_count;
    bool has_unlisted_threads;   /* they began after the others were recorded */
    struct memory unheld_stacks; /* as they were when their threads' registers were taken */

    /* notes.c */
    struct buffer auxv;
    uint32_t gid;
    int32_t ids[3]; /* parent, group and session */
    int64_t time;   /* of the hold, since the epoch */

    /* mappings.c */
    struct maps maps;
    unsigned maps_version;        /* raised by each reading */
    uint64_t code_kib, stack_kib; /* just before the last full reading */

    /* plan.c */
    unsigned filter;
    struct core_piece *pieces;
    size_t piece_count;
    uint64_t data_size;

    /* head.c */
    uint64_t head_offset, data_offset;

    /* output.c */
    struct new_file file;
    bool is_stream, wants_spool;
    int spool; /* a nameless file, or -1 */
    char *spool_name;
    int sink; /* what is written to now: the file, or the spool */
    const char *sink_name;
    bool seekable, reserved; /* of the sink */
    uint64_t unknown_size;   /* of the pages that are passed over though they may hold something */
    uint64_t position;       /* in a stream */
    uint64_t file_budget;    /* from budget_for_file() */
    _Alignas(8) _Atomic uint64_t stored;
    atomic_int writers;

    /* copy.c */
    uint8_t *stage; /* a small core waits here until the target is released */
    bool staged;
    uint64_t expected;
    struct copy *copy;
    _Alignas(8) _Atomic uint64_t copied, unreadable;

    /* job.c and step.c */
    pthread_mutex_t lock; /* for `error` */
    bool abandoned;       /* a thread got stuck in some step */
    atomic_bool failed, exited;
    struct error error;
    char **warnings;
    size_t warning_count;
    struct deadline next_progress;
    bool progress_shown; /* on the terminal, so it must be erased */
};

static inline struct core_job *job_of(struct holding *holding)
{
    return CONTAINER_OF(holding, struct core_job, holding);
}

/* Numbers the threads that are in the core and those that are absent from it in one row. Returns
 * NULL past the last. */
static inline struct core_thread *job_recorded(const struct core_job *job, size_t number)
{
    const size_t absent = number - job->thread_count;
    return number < job->thread_count   ? &job->threads[number]
           : absent < job->absent_count ? &job->absent_threads[absent]
                                        : NULL;
}

/* Fails the job, which makes every loop end. Only the first reason is kept. Always returns
 * false. */
bool job_fail(struct core_job *job, const char *format, ...) PRINTF_LIKE(2, 3);
bool job_fail_exited(struct core_job *job);
bool job_fail_stalled(struct core_job *job);
/* Takes over the text. Only one thread at a time may warn. */
void job_warn(struct core_job *job, char *text);
void job_warn_of_thread(struct core_job *job, int32_t tid, const char *what);
/* Fails the job if it was interrupted or its deadline has come. */
bool job_may_go_on(struct core_job *job);
/* Long loops call this to report progress and to learn whether to go on. Like pool_beat(), it does
 * not return in a thread that was abandoned. */
bool job_beat(struct core_job *job);

#endif
