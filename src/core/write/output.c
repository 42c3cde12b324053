/* Where a core goes: a file with holes, or a stream. */
#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/io.h"
#include "base/sparse.h"
#include "core/write/job.h"

enum { PIPE_SIZE = 1 << 20, SMALLEST_RESERVATION = 1 << 20, NOTES_PER_THREAD = 4096 };

static bool fail_with_errno(struct core_job *job)
{
    if (errno == ETIMEDOUT && !job->seekable)
        return core_fail_stalled(job);
    struct error error;
    new_file_failed(&job->file, &error);
    return core_fail(job, "%s", error.text);
}

/* Every write is checked, since the target may have grown after its pages were counted. */
static bool check_memory(struct core_job *job, uint64_t size)
{
    return budget_file_fits(job->file.fd, job->file_budget, size) ||
           core_fail(job,
                     "%s would be kept in memory, of which only %s can be spared; write it to a "
                     "disk or a pipe, or use --core-mode mini",
                     job->file.path, size_in_words(job->file_budget).text);
}

bool core_output_open(struct core_job *job)
{
    struct error error;
    if (!new_file_open(&job->file, job->request.path, &error))
        return core_fail(job, "%s", error.text);
    const int fd = job->file.fd;
    if (isatty(fd))
        return core_fail(job, "will not write a core to a terminal");
    job->file_budget = budget_for_file(fd);
    struct stat status;
    job->seekable = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
                    !(fcntl(fd, F_GETFL) & O_APPEND);
    if (!job->seekable && job->request.precopy)
        return core_fail(job,
                         "--precopy needs a file, since it overwrites what it copied first; "
                         "%s takes bytes only in order",
                         job->file.path);
    /* A larger pipe means fewer waits for its reader, which shortens the target's pause. */
    if (!job->seekable && fcntl(fd, F_GETPIPE_SZ) < PIPE_SIZE)
        fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    return true;
}

/* Blocks are reserved in steps, because a memory file system is slow at it and one long call would
 * look like a stall. */
static void reserve_blocks(struct core_job *job, uint64_t offset, uint64_t size)
{
    enum { STEP = 64 << 20 };
    job->writers++;
    for (uint64_t done = 0; done < size && core_beat(job); done += STEP)
        job->reserved |= fallocate(job->file.fd, 0, (off_t)(offset + done),
                                   (off_t)min_u64(STEP, size - done)) == 0;
    job->writers--;
}

/* Adds up the pages that will be read. With `reserve`, has the file system set blocks aside. */
static uint64_t measure_pages(struct core_job *job, uint64_t data_offset, bool reserve)
{
    AUTO_SCANNER struct page_scanner scanner;
    scanner_init(&scanner, job);
    uint64_t total = 0;
    for (size_t i = 0; i < job->piece_count; i++) {
        const struct core_piece *piece = &job->pieces[i];
        scanner_start(&scanner, piece);
        for (struct range run; !scanner.is_blind && scanner_next(&scanner, &run);) {
            total += run.end - run.start;
            if (reserve && run.end - run.start >= SMALLEST_RESERVATION)
                reserve_blocks(job, data_offset + piece->offset + (run.start - piece->start),
                               run.end - run.start);
        }
    }
    return total;
}

bool core_output_reserve(struct core_job *job)
{
    const uint64_t notes =
        job->precopy ? job->data_offset : (uint64_t)job->process->thread_count * NOTES_PER_THREAD;
    job->expected = measure_pages(job, notes, false);
    if (!check_memory(job, job->expected + notes))
        return false;
    if (!job->seekable)
        return core_beat(job);
    job->writers++;
    struct statvfs system = {0};
    const bool knows_room = fstatvfs(job->file.fd, &system) == 0 && system.f_blocks;
    const bool sized = ftruncate(job->file.fd, (off_t)(notes + job->data_size)) == 0;
    job->writers--;
    /* The blocks kept for root do not count as free, since they let a machine with a full disk go
     * on working. */
    const uint64_t room = (uint64_t)system.f_bavail * system.f_frsize;
    if (knows_room && room < job->expected + notes)
        return core_fail(job, "no space for %s: the core needs up to %s, and %s is free",
                         job->file.path, size_in_words(job->expected + notes).text,
                         size_in_words(room).text);
    if (!sized)
        return fail_with_errno(job);
    /* Writes into reserved blocks are faster. But the layout may still change and leave some
     * unused, so they are reserved only when there is plenty of room. */
    if (job->data_size > CORE_STAGE_SIZE &&
        min_u64(room, job->file_budget) / 2 > job->expected + notes)
        measure_pages(job, notes, true);
    return core_beat(job);
}

/* This array is not const, because a const one would take room in the program's file. */
static uint8_t zeros[CORE_CHUNK];

static bool write_stream(struct core_job *job, uint64_t offset, struct span bytes)
{
    for (const uint64_t end = offset + bytes.size; job->position < end && core_beat(job);) {
        const struct span part =
            job->position < offset
                ? (struct span){zeros, min_size(offset - job->position, CORE_CHUNK)}
                : span_part(bytes, job->position - offset,
                            min_u64(end - job->position, CORE_CHUNK));
        if (!check_memory(job, part.size) ||
            !write_all_patiently(job->file.fd, part, CORE_PATIENCE, NO_DEADLINE))
            return false;
        job->position += part.size;
        job->stored += part.size;
    }
    return true;
}

static bool write_sparse(struct core_job *job, uint64_t offset, struct span bytes)
{
    uint64_t stored = 0;
    const bool written =
        check_memory(job, bytes.size) && write_sparse_at(job->file.fd, bytes, offset, &stored);
    job->stored += stored;
    return written;
}

bool core_output_write(struct core_job *job, uint64_t offset, struct span bytes)
{
    job->writers++;
    const bool written =
        job->seekable ? write_sparse(job, offset, bytes) : write_stream(job, offset, bytes);
    job->writers--;
    return written ? core_beat(job) : fail_with_errno(job);
}

bool core_output_overwrite(struct core_job *job, uint64_t offset, struct span bytes)
{
    job->writers++;
    const bool written = check_memory(job, bytes.size) && write_all_at(job->file.fd, bytes, offset);
    job->writers--;
    return written ? core_beat(job) : fail_with_errno(job);
}

bool core_output_erase(struct core_job *job, uint64_t offset, uint64_t size)
{
    job->writers++;
    const bool punched = fallocate(job->file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                   (off_t)offset, (off_t)size) == 0;
    job->writers--;
    for (uint64_t done = 0; !punched && done < size; done += CORE_CHUNK)
        if (!core_output_overwrite(job, offset + done,
                                   (struct span){zeros, min_size(size - done, CORE_CHUNK)}))
            return false;
    return core_beat(job);
}

/* Blocks that were reserved and never written count as holes, but take room until punched. */
static void return_idle_blocks(struct core_job *job, off_t size)
{
    const int fd = job->file.fd;
    for (off_t data = 0; data < size && core_beat(job);) {
        const off_t hole = lseek(fd, data, SEEK_HOLE);
        if (hole < 0 || hole >= size)
            return;
        data = lseek(fd, hole, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            data = size;
        if (data <= hole ||
            fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole, data - hole) != 0)
            return;
    }
}

bool core_output_finish(struct core_job *job)
{
    const uint64_t size = job->data_offset + job->data_size;
    if (!core_output_write(job, size, (struct span){0}))
        return false;
    if (job->seekable && ftruncate(job->file.fd, (off_t)size) != 0)
        return fail_with_errno(job);
    if (job->reserved)
        return_idle_blocks(job, (off_t)size);
    struct error error;
    return core_may_go_on(job) &&
           (new_file_commit(&job->file, false, &error) || core_fail(job, "%s", error.text));
}
