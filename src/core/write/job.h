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
#include "capture/stop.h"
#include "core/write/writer.h"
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
};

struct core_thread {
    bool is_main;
    uint64_t pc, sp;
    uint64_t thread_pointer; /* 0 if unknown */
};

struct core_job {
    struct core_request request;
    struct snapshot snapshot;
    struct capture capture; /* owns the process's source */
    struct process *process;
    struct remote remote;
    struct remote forced; /* through the mem file, which also reads PROT_NONE pages */
    uint64_t page;
    struct precopy *precopy;     /* NULL if everything is copied during the hold */
    struct memory unheld_stacks; /* as they were when their threads' registers were taken */

    /* notes.c */
    struct buffer auxv;
    uint32_t gid;
    int32_t ids[3]; /* parent, group and session */
    struct core_thread *threads;
    size_t thread_count;
    struct buffer first_status;
    struct buffer thread_notes; /* packed, because vector registers are large and mostly zero */
    uint64_t thread_notes_size;
    struct buffer thread_records, absent_records;

    /* plan.c */
    unsigned filter;
    struct maps maps;
    struct core_piece *pieces;
    size_t piece_count;
    uint64_t data_size;

    /* head.c */
    struct buffer head; /* everything before `thread_notes` */
    uint64_t head_offset, data_offset;

    /* output.c */
    struct new_file file;
    bool seekable, reserved;
    uint64_t position;    /* in a stream */
    uint64_t file_budget; /* from budget_for_file() */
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
};

/* watch.c */

/* Fails the job, which makes every loop end. Only the first reason is kept. Always returns
 * false. */
bool core_fail(struct core_job *job, const char *format, ...) PRINTF_LIKE(2, 3);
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

/* pages.c */

enum { SCANNER_RUNS = 256 };

/* Yields the runs of a piece's pages that may hold something, without reading them. */
struct page_scanner {
    struct core_job *job;
    int pagemap, shared_file;
    bool lacks_ioctl;
    bool is_blind; /* untouched pages cannot be detected in this piece, so all of it is yielded */
    struct core_piece piece;
    uint64_t scanned;
    struct range runs[SCANNER_RUNS];
    size_t next, count;
};

#define AUTO_SCANNER __attribute__((cleanup(scanner_deinit)))
void scanner_init(struct page_scanner *scanner, struct core_job *job);
void scanner_deinit(struct page_scanner *scanner);
void scanner_start(struct page_scanner *scanner, const struct core_piece *piece);
bool scanner_next(struct page_scanner *scanner, struct range *run);
/* Returns the first run of guard pages in a range, or an empty one. MADV_GUARD_INSTALL makes such
 * pages inside a mapping, and they hold nothing. Any thread may call this at any time. */
struct range scanner_find_guard(const struct page_scanner *scanner, struct range within);

/* plan.c */

/* Reads the mappings afresh, and decides what is saved of each. */
bool core_plan(struct core_job *job);
const struct map_entry *core_mapping_at(const struct core_job *job, uint64_t address);

/* Returns the way to read this mapping. */
struct remote *core_remote_for(struct core_job *job, const struct map_entry *entry);

/* mini.c */

struct range_list {
    struct range *ranges;
    size_t count;
};

/* Returns the memory that a mini core holds, as whole pages, sorted and without overlaps. */
struct range_list core_mini_ranges(const struct page_scanner *scanner);

/* notes.c */

/* Gathers the facts for the notes that stopping the process does not change. */
void core_notes_prepare(struct core_job *job);
/* Adds a thread that has registers. `hold` is NULL if they come from a peek. */
void core_notes_add_thread(struct core_job *job, const struct thread *thread,
                           const struct hold *hold);
/* Adds a thread that could be neither stopped nor peeked. */
void core_notes_add_absent_thread(struct core_job *job, const struct thread *thread);
/* Adds the notes that stand before `thread_notes`. */
void core_notes_add_process(const struct core_job *job, struct buffer *out);
/* Moves the next part of packed notes to `out`. False at the end. */
bool core_notes_unpack(struct reader *packed, struct buffer *out);

/* head.c */

/* Sets `head` and `data_offset` from the plan and the notes. */
bool core_head_build(struct core_job *job);
bool core_head_write(struct core_job *job);

/* output.c */

bool core_output_open(struct core_job *job);
/* Checks that the planned core fits, and sets `expected`. */
bool core_output_reserve(struct core_job *job);
/* A file takes writes from several threads; a stream takes them in order. */
bool core_output_write(struct core_job *job, uint64_t offset, struct span bytes);
/* These two are for a file only. They leave `stored` to the caller. */
bool core_output_overwrite(struct core_job *job, uint64_t offset, struct span bytes);
bool core_output_erase(struct core_job *job, uint64_t offset, uint64_t size);
bool core_output_finish(struct core_job *job);

/* copy.c */

/* Tells whether the plan is small enough to wait in memory until the target is released. */
bool core_fits_stage(const struct core_job *job);
/* Gets memory ready for such a plan, or for the last pass of a precopy. */
void core_stage_prepare(struct core_job *job);
/* The step before core_copy(). It writes the head of a stream. */
bool core_copy_prepare(struct core_job *job);
/* Copies the pieces to the stage if they fit, and else to the output. Call it outside any step. */
bool core_copy(struct core_job *job);
/* Writes what the stage holds. */
bool core_stage_write(struct core_job *job);
void core_copy_free(struct core_job *job);

#endif
