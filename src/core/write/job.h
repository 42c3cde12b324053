/* What the parts of the core writer share.
 *
 * The thread that holds the target never reads its memory in bulk or touches the output, since
 * either can block for ever and only that thread can release the target. Such steps run on another
 * thread, under core_watch(). If a step never returns, its thread keeps the job, which is then
 * never freed. */
#ifndef USTACK_CORE_WRITE_JOB_H
#define USTACK_CORE_WRITE_JOB_H

#include <pthread.h>

#include "base/new_file.h"
#include "capture/capture.h"
#include "capture/remote.h"
#include "core/format.h"
#include "core/write/pagemap.h"
#include "core/write/request.h"
#include "target/maps.h"

/* How long reading the target or writing the output may make no progress before the job fails. */
#define CORE_PATIENCE (5 * SECOND)

/* For a step that only the deadline may end. */
#define CORE_ENDLESS_PATIENCE INT64_MAX

enum { CORE_CHUNK = 256 << 10, CORE_STAGE_SIZE = 16 << 20 };

/* How to tell the pages that are worth reading. */
enum piece_kind { PIECE_WHOLE, PIECE_ANONYMOUS, PIECE_SHARED };

/* One PT_LOAD: a mapping, or a part of one. */
struct core_piece {
    const struct map_entry *entry;
    uint64_t start, saved_end, end;
    uint64_t offset; /* from the first piece's place in the file */
    enum piece_kind kind;
};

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

    /* holding.c */
    uint32_t pause_us; /* of all holds together */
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

    /* watch.c */
    pthread_mutex_t lock; /* for `error` */
    bool abandoned;       /* a thread got stuck in some step */
    atomic_bool failed, exited;
    struct error error;
    char **warnings;
    size_t warning_count;
    struct deadline next_progress;
    bool progress_shown; /* on the terminal, so it must be erased */
};

/* watch.c */

/* Fails the job, which makes every loop end. Only the first reason is kept. Always returns
 * false. */
bool core_fail(struct core_job *job, const char *format, ...) PRINTF_LIKE(2, 3);
/* Takes over the text. Only one thread at a time may warn. */
void core_warn(struct core_job *job, char *text);
void core_warn_of_thread(struct core_job *job, int32_t tid, const char *what);
bool core_fail_exited(struct core_job *job);
bool core_fail_stalled(struct core_job *job);
/* Fails the job if it was interrupted or its deadline has come. */
bool core_may_go_on(struct core_job *job);
/* Long loops call this to report progress and to learn whether to go on. Like pool_beat(), it does
 * not return in a thread that was abandoned. */
bool core_beat(struct core_job *job);
/* Runs a step in the pool, on that many threads at once. Returns soon after the job fails, even if
 * the step is stuck. */
bool core_watch(struct core_job *job, void (*step)(struct core_job *), size_t threads,
                int64_t patience);

/* plan.c */

/* Decides what is saved of each of the job's mappings. */
bool core_plan(struct core_job *job);

/* head.c */

/* Sets `head_offset` and `data_offset` from the plan and the notes. */
bool core_head_place(struct core_job *job);
bool core_head_write(struct core_job *job);

/* output.c */

bool core_output_open(struct core_job *job);
/* Makes a spool with room for that many bytes the sink, if the output has a reader that could keep
 * the target waiting. */
bool core_output_spool(struct core_job *job, uint64_t size);
/* Checks that the planned core fits, and sets `expected` and `unknown_size`. */
bool core_output_reserve(struct core_job *job);
/* A file takes writes from several threads; a stream takes them in order. */
bool core_output_write(struct core_job *job, uint64_t offset, struct span bytes);
/* These two are for a file only. They leave `stored` to the caller. */
bool core_output_overwrite(struct core_job *job, uint64_t offset, struct span bytes);
bool core_output_erase(struct core_job *job, uint64_t offset, uint64_t size);
bool core_output_rewind(struct core_job *job);
/* Sends the spool if there is one, and gives a file its name. */
bool core_output_finish(struct core_job *job);

/* copy.c */

/* Tells whether the plan is small enough to wait in memory until the target is released. */
bool core_fits_stage(const struct core_job *job);
/* Gets memory ready for such a plan, or for the last pass of a precopy. */
void core_stage_prepare(struct core_job *job);
/* The step before core_copy(). It writes the head of a stream. */
bool core_copy_prepare(struct core_job *job);
/* Copies the pieces to the stage if they fit, and else to the output. Call it outside any step. It
 * returns early when the turn ends, and the next call goes on from there. */
bool core_copy(struct core_job *job, struct deadline turn_ends);
bool core_copy_is_done(const struct core_job *job);
bool core_copy_is_cheap_to_repeat(const struct core_job *job);
/* A step that drops what was copied, if that is cheap to repeat. */
void core_copy_discard(struct core_job *job);
/* Writes what the stage holds. */
bool core_stage_write(struct core_job *job);
void core_copy_free(struct core_job *job);

#endif
