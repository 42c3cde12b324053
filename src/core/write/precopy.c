#include "core/write/precopy.h"

#include <unistd.h>

#include "base/sparse.h"
#include "core/write/mini.h"
#include "core/write/output.h"
#include "core/write/slots.h"
#include "core/write/tracking.h"

/* The room is generous, since what stays unused is a hole. */
static uint64_t room_for_head(const struct core_job *job)
{
    enum { PER_THREAD = 16 << 10, PER_MAPPING = 256 };
    return align_up((uint64_t)job->process->thread_count * PER_THREAD +
                        (uint64_t)job->piece_count * PER_MAPPING + job->maps.text.size +
                        CORE_CHUNK / 2,
                    CORE_CHUNK);
}

void precopy_begin(struct core_job *job)
{
    job->precopy = ALLOCATE(struct precopy, 1);
    *job->precopy = (struct precopy){.target_runs = true,
                                     .start_time = clock_now(),
                                     .current.page = job->page,
                                     .stored.page = job->page,
                                     .witnessed.page = job->page,
                                     .clear_refs = -1};
    job->data_offset = room_for_head(job);
    slots_assign(job);
}

void precopy_free(struct precopy *precopy)
{
    if (!precopy)
        return;
    close_at_scope_end(&precopy->clear_refs);
    page_set_deinit(&precopy->witnessed);
    page_set_deinit(&precopy->current);
    page_set_deinit(&precopy->stored);
    free(precopy->slots);
    free(precopy->witnesses);
    free(precopy->sleepers);
    free(precopy);
}

static void expire_overlap(struct core_job *job, const struct core_piece *piece,
                           struct range wanted)
{
    const struct range overlap = {max_u64(wanted.start, piece->start),
                                  min_u64(wanted.end, piece->saved_end)};
    if (overlap.start < overlap.end)
        page_set_put(&job->precopy->current, core_piece_in_file(piece, overlap), false);
}

/* What a mini core would hold is what a backtrace needs. */
static void expire_stacks_and_globals(struct core_job *job)
{
    const struct range_list wanted = mini_ranges(job);
    for (size_t i = 0, first = 0; i < job->piece_count; i++) {
        const struct core_piece *piece = &job->pieces[i];
        while (first < wanted.count && wanted.ranges[first].end <= piece->start)
            first++;
        for (size_t w = first; piece->entry->writable && w < wanted.count &&
                               wanted.ranges[w].start < piece->saved_end;
             w++)
            expire_overlap(job, piece, wanted.ranges[w]);
    }
    free(wanted.ranges);
}

void precopy_expire(struct core_job *job)
{
    if (job->precopy->clear_refs >= 0)
        tracking_expire(job);
    if (job->precopy->clear_refs < 0 || job->precopy->why_unproven)
        expire_stacks_and_globals(job);
}

/* Unreadable memory is read by force, which is safe only while nothing can take its place. */
static bool belongs_in_pass(const struct precopy *precopy, const struct map_entry *entry)
{
    return !precopy->target_runs ||
           (entry->readable && (precopy->clear_refs < 0 || tracking_covers(entry)));
}

bool precopy_next_piece(struct core_job *job, struct core_piece *piece)
{
    struct precopy *precopy = job->precopy;
    for (; precopy->next_piece < job->piece_count;
         precopy->next_piece++, precopy->next_offset = 0) {
        const struct core_piece *whole = &job->pieces[precopy->next_piece];
        if (!belongs_in_pass(precopy, whole->entry))
            continue;
        const struct range rest = {whole->start + precopy->next_offset, whole->saved_end};
        const struct range stale =
            page_set_find(&precopy->current, core_piece_in_file(whole, rest), false);
        if (stale.start == stale.end)
            continue;
        precopy->next_offset = stale.end - whole->offset;
        const uint64_t start = whole->start + (stale.start - whole->offset),
                       end = whole->start + precopy->next_offset;
        *piece = (struct core_piece){whole->entry, start, end, end, stale.start, whole->kind};
        page_set_put_where(&precopy->current, stale, true, &precopy->stored, false);
        return true;
    }
    return false;
}

static bool erase_stored(struct core_job *job, struct range range)
{
    struct page_set *stored = &job->precopy->stored;
    for (struct range run = {0, range.start};
         (run = page_set_find(stored, (struct range){run.end, range.end}, true)).start <
         range.end;) {
        if (!output_erase(job, job->data_offset + run.start, run.end - run.start))
            return false;
        page_set_put(stored, run, false);
    }
    return true;
}

static uint64_t stored_size(const struct page_set *stored, struct range range)
{
    uint64_t size = 0;
    for (struct range run = {0, range.start};
         (run = page_set_find(stored, (struct range){run.end, range.end}, true)).start < range.end;)
        size += run.end - run.start;
    return size;
}

bool precopy_store(struct core_job *job, uint64_t offset, struct span bytes)
{
    struct precopy *precopy = job->precopy;
    for (bool zeros = false; bytes.size; zeros = !zeros) {
        const size_t size = span_count_blocks(bytes, (size_t)job->page, zeros);
        const struct range range = {offset - job->data_offset, offset - job->data_offset + size};
        if (!(zeros ? erase_stored(job, range)
                    : output_overwrite(job, offset, span_part(bytes, 0, size))))
            return false;
        page_set_put(&precopy->stored, range, !zeros);
        page_set_put(&precopy->current, range, true);
        bytes = span_from(bytes, size);
        offset += size;
    }
    return true;
}

void precopy_copy_running(struct core_job *job, const struct copy_chunk *chunk)
{
    const struct span bytes = tracking_read(job, chunk);
    const uint64_t start = chunk->offset - job->data_offset;
    page_set_put(&job->precopy->current, (struct range){start + bytes.size, start + chunk->size},
                 false);
    job->copied += chunk->size;
    precopy_store(job, chunk->offset, bytes);
}

bool precopy_erase_leftovers(struct core_job *job)
{
    struct precopy *precopy = job->precopy;
    const struct range all = {0, precopy->size};
    job->stored += stored_size(&precopy->stored, all);
    for (size_t i = 0; i < job->piece_count; i++) {
        const struct core_piece *piece = &job->pieces[i];
        page_set_put_where(&precopy->stored, core_piece_in_file(piece, core_piece_saved(piece)),
                           false, &precopy->current, true);
    }
    job->stored -= stored_size(&precopy->stored, all);
    return erase_stored(job, all);
}
