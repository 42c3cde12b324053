#include "core/write/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/budget.h"
#include "base/pool.h"
#include "core/write/head.h"
#include "core/write/output.h"
#include "core/write/precopy.h"
#include "core/write/reading.h"
#include "core/write/scanner.h"
#include "core/write/step.h"

/* Writes to one file take turns in the kernel, so more than a few threads gain nothing. */
enum { MOST_COPIERS = 8, STAGE_MARGIN = 256 << 10 };

_Static_assert((size_t)CORE_CHUNK <= POOL_SCRATCH_SIZE,
               "a chunk must fit a thread's scratch buffer");

struct copy {
    struct core_job *job;
    pthread_mutex_t lock;
    struct page_scanner scanner;
    size_t next_piece;
    struct range run;          /* what is left of the scanner's last run of pages */
    struct copy_chunk *staged; /* by a precopy, in their order on the stage */
    size_t staged_count, staged_size;
    struct deadline turn_ends;
    bool has_progressed, is_done;
};

static uint8_t *map_memory(size_t size)
{
    uint8_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

bool stage_fits(const struct core_job *job)
{
    return job->data_size <= budget_allows(CORE_STAGE_SIZE);
}

void stage_prepare(struct core_job *job)
{
    const bool fits =
        job->precopy ? budget_allows(CORE_STAGE_SIZE) == CORE_STAGE_SIZE : stage_fits(job);
    const uint64_t expected =
        job->precopy ? job->precopy->written_size + STAGE_MARGIN : job->data_size;
    job->stage = fits ? map_memory(CORE_STAGE_SIZE) : NULL;
    /* The stage is touched now, because page faults during the copy would lengthen the pause. */
    if (job->stage)
        memset(job->stage, 0, min_size(expected + STAGE_MARGIN, CORE_STAGE_SIZE));
}

bool stage_write(struct core_job *job)
{
    if (job->staged)
        return output_write(job, job->data_offset,
                            (struct span){job->stage, (size_t)job->data_size});
    const struct copy *copy = job->copy;
    for (size_t i = 0, at = 0; i < copy->staged_count; at += copy->staged[i++].size)
        if (!precopy_store(job, copy->staged[i].offset,
                           (struct span){job->stage + at, copy->staged[i].size}))
            return false;
    return true;
}

static void end_pass(struct copy *copy)
{
    if (!copy)
        return;
    scanner_deinit(&copy->scanner);
    free(copy->staged);
    free(copy);
}

void copy_free(struct core_job *job)
{
    end_pass(job->copy);
    if (job->stage)
        munmap(job->stage, CORE_STAGE_SIZE);
}

static bool next_piece(struct copy *copy, struct core_piece *piece)
{
    if (copy->job->precopy)
        return precopy_next_piece(copy->job, piece);
    if (copy->next_piece == copy->job->piece_count)
        return false;
    *piece = copy->job->pieces[copy->next_piece++];
    return true;
}

static bool find_run(struct copy *copy)
{
    while (copy->run.start == copy->run.end && !scanner_next(&copy->scanner, &copy->run)) {
        struct core_piece piece;
        if (!job_beat(copy->job) || !next_piece(copy, &piece))
            return false;
        scanner_start(&copy->scanner, &piece);
    }
    return true;
}

/* Returns where on the stage the chunk goes, or NULL if it is written at once. */
static uint8_t *room_on_stage(struct copy *copy, const struct copy_chunk *chunk)
{
    const struct core_job *job = copy->job;
    if (job->staged)
        return job->stage + (chunk->offset - job->data_offset);
    if (!job->precopy || job->precopy->target_runs || !job->stage ||
        copy->staged_size + chunk->size > CORE_STAGE_SIZE)
        return NULL;
    *PUSH(copy->staged, copy->staged_count) = *chunk;
    copy->staged_size += chunk->size;
    return job->stage + copy->staged_size - chunk->size;
}

static bool take_chunk(struct copy *copy, struct copy_chunk *chunk, uint8_t **on_stage)
{
    pthread_mutex_lock(&copy->lock);
    const bool has_time = !deadline_passed(copy->turn_ends) || !copy->has_progressed;
    const bool found = has_time && job_beat(copy->job) && find_run(copy);
    copy->is_done |= has_time && !found;
    copy->has_progressed = true;
    if (found) {
        const struct core_piece *piece = &copy->scanner.piece;
        const uint64_t offset =
            copy->job->data_offset + piece->offset + (copy->run.start - piece->start);
        /* Aligned writes let the page cache use large folios. */
        const uint64_t size =
            min_u64(copy->run.end - copy->run.start, CORE_CHUNK - offset % CORE_CHUNK);
        /* The scanner may close its descriptor before this chunk is read. */
        const int file = piece->entry->shared && copy->scanner.shared_file >= 0
                             ? fcntl(copy->scanner.shared_file, F_DUPFD_CLOEXEC, 0)
                             : -1;
        *chunk = (struct copy_chunk){piece->entry, copy->run.start, offset, (size_t)size, file};
        copy->run.start += size;
        *on_stage = room_on_stage(copy, chunk);
    }
    pthread_mutex_unlock(&copy->lock);
    return found;
}

/* Returns how much to skip where a read has failed. Guard pages hold nothing, so only other pages
 * count as lost. */
static size_t unreadable_size(struct core_job *job, uint64_t address, size_t most)
{
    const struct range guard =
        pagemap_find_guard(&job->pagemap, (struct range){address, address + most});
    if (guard.end && guard.start == address)
        return min_size(range_size(guard), most);
    job->unreadable += min_size(job->page, most);
    return min_size(job->page, most);
}

/* A thread that is not held may have run on since its registers were taken. */
static void restore_unheld_stacks(const struct core_job *job, const struct copy_chunk *chunk,
                                  uint8_t *out)
{
    for (size_t i = 0; i < job->unheld_stacks.count; i++) {
        const struct segment *saved = &job->unheld_stacks.segments[i];
        const uint64_t start = max_u64(saved->address, chunk->address);
        const uint64_t end = min_u64(saved->address + saved->size, chunk->address + chunk->size);
        if (start < end)
            memcpy(out + (start - chunk->address), saved->data + (start - saved->address),
                   (size_t)(end - start));
    }
}

/* A page that cannot be read, such as one past the end of its file, becomes zeros. */
static bool read_chunk(struct core_job *job, const struct copy_chunk *chunk, uint8_t *out)
{
    for (size_t done = 0; done < chunk->size && job_beat(job);) {
        errno = 0;
        const size_t got = reading_get_chunk(job, chunk, done, out);
        done += got;
        if (got)
            continue;
        if (errno == ESRCH)
            return job_fail_exited(job);
        if (errno && errno != EFAULT && errno != EIO)
            return job_fail(job, "cannot read its memory: %s", strerror(errno));
        const size_t skipped = unreadable_size(job, chunk->address + done, chunk->size - done);
        memset(out + done, 0, skipped);
        done += skipped;
    }
    restore_unheld_stacks(job, chunk, out);
    job->copied += chunk->size;
    return job_beat(job);
}

static void run_copier(struct core_job *job)
{
    uint8_t *on_stage;
    for (struct copy_chunk chunk; take_chunk(job->copy, &chunk, &on_stage);) {
        const struct span bytes = {pool_scratch(), chunk.size};
        if (on_stage)
            read_chunk(job, &chunk, on_stage);
        else if (job->precopy && job->precopy->target_runs)
            precopy_copy_running(job, &chunk);
        else if (read_chunk(job, &chunk, pool_scratch()))
            (job->precopy ? precopy_store : output_write)(job, chunk.offset, bytes);
        close_at_scope_end(&chunk.shared_file);
    }
}

bool copy_prepare(struct core_job *job)
{
    job->staged = !job->precopy && job->stage && job->data_size <= CORE_STAGE_SIZE;
    if (job->precopy)
        job->precopy->next_offset = job->precopy->next_piece = 0;
    end_pass(job->copy);
    job->copy = ALLOCATE(struct copy, 1);
    *job->copy = (struct copy){.job = job, .lock = PTHREAD_MUTEX_INITIALIZER};
    scanner_init(&job->copy->scanner, job);
    if (job->staged || job->precopy)
        return true;
    /* The core may have outgrown the stage since the trial plan. */
    return head_lay_out(job) && output_spool(job, job->data_offset + job->data_size) &&
           (job->seekable || head_write(job));
}

bool copy_go_on(struct core_job *job, struct deadline turn_ends)
{
    const size_t copiers = job->staged || !job->seekable ? 1 : min_size(cpu_count(), MOST_COPIERS);
    job->copy->turn_ends = turn_ends;
    job->copy->has_progressed = false;
    return step_run(job, run_copier, copiers, CORE_PATIENCE);
}

bool copy_is_done(const struct core_job *job)
{
    return job->copy->is_done;
}

bool copy_is_cheap_to_repeat(const struct core_job *job)
{
    return job->staged || (!job->precopy && job->seekable && job->copied < job->expected / 2);
}

void copy_discard(struct core_job *job)
{
    job->copied = job->unreadable = 0;
    if (job->staged)
        memset(job->stage, 0, (size_t)job->data_size);
    else
        output_rewind(job);
}
