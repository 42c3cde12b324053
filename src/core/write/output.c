#include "core/write/output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/io.h"
#include "base/pool.h"
#include "base/spare_file.h"
#include "base/sparse.h"
#include "core/write/scanner.h"
#include "core/write/size_text.h"

enum { PIPE_SIZE = 1 << 20, SMALLEST_RESERVATION = 1 << 20, NOTES_PER_THREAD = 4096 };

static bool fail_with_errno(struct core_job *job)
{
    if (errno == ETIMEDOUT && !job->seekable)
        return job_fail_stalled(job);
    if (job->sink != job->file.fd)
        return job_fail(job, "cannot write %s: %s", job->sink_name, strerror(errno));
    struct error error;
    new_file_failed(&job->file, &error);
    return job_fail(job, "%s", error.text);
}

/* Every write is checked, since the target may have grown after its pages were counted. */
static bool check_memory(struct core_job *job, uint64_t size)
{
    return budget_file_fits(job->sink, job->file_budget, size) ||
           job_fail(job,
                    "%s would be kept in memory, of which only %s can be spared; write it to a "
                    "disk or a pipe, or use --core-mode mini",
                    job->sink_name, size_in_words(job->file_budget).text);
}

static void set_sink(struct core_job *job, int fd, const char *name, bool seekable)
{
    job->sink = fd;
    job->sink_name = name;
    job->seekable = seekable;
    job->file_budget = budget_for_file(fd);
}

bool output_open(struct core_job *job)
{
    struct error error;
    if (!new_file_open(&job->file, job->request.path, &error))
        return job_fail(job, "%s", error.text);
    const int fd = job->file.fd;
    if (isatty(fd))
        return job_fail(job, "will not write a core to a terminal");
    struct stat status = {0};
    job->is_stream = fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size != 0 ||
                     (fcntl(fd, F_GETFL) & O_APPEND);
    job->wants_spool =
        (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) && !job->request.no_spool;
    set_sink(job, fd, job->file.path, !job->is_stream);
    if (!job->seekable && job->request.precopy)
        return job_fail(job,
                        "--precopy needs a file, since it overwrites what it copied first; "
                        "%s takes bytes only in order",
                        job->file.path);
    /* A larger pipe means fewer waits for its reader. */
    if (!job->seekable && fcntl(fd, F_GETPIPE_SZ) < PIPE_SIZE)
        fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    return true;
}

/* Adds the reason to `reasons` if the folder will not do. */
static bool spool_in(struct core_job *job, const char *folder, uint64_t size,
                     struct buffer *reasons)
{
    const int fd = spare_file_open(folder);
    buffer_format(reasons, "%s%s", reasons->size ? ", " : "", folder);
    if (fd < 0) {
        buffer_format(reasons, ": %s", strerror(errno));
        return false;
    }
    const uint64_t on_disk = disk_room(fd);
    const uint64_t room = min_u64(on_disk - min_u64(on_disk, SPARE_DISK), budget_for_file(fd));
    if (room < size) {
        buffer_format(reasons, " can spare %s", size_in_words(room).text);
        close(fd);
        return false;
    }
    job->spool = fd;
    job->spool_name = text_format("the spool in %s", folder);
    set_sink(job, fd, job->spool_name, true);
    return true;
}

bool output_spool(struct core_job *job, uint64_t size)
{
    if (!job->wants_spool || job->spool >= 0)
        return true;
    const char *chosen = secure_getenv("TMPDIR");
    AUTO_BUFFER struct buffer reasons = {0};
    job->writers++;
    const bool opened = chosen && *chosen ? spool_in(job, chosen, size, &reasons)
                                          : spool_in(job, "/var/tmp", size, &reasons) ||
                                                spool_in(job, "/tmp", size, &reasons);
    job->writers--;
    return opened ||
           job_fail(job,
                    "no room to spool %s (%s); name another folder in TMPDIR, or use "
                    "--no-spool, which pauses the process for as long as the reader takes",
                    size_in_words(size).text, buffer_text(&reasons));
}

/* Blocks are reserved in steps, because a memory file system is slow at it and one long call would
 * look like a stall. */
static void reserve_blocks(struct core_job *job, uint64_t offset, uint64_t size)
{
    enum { STEP = 64 << 20 };
    job->writers++;
    for (uint64_t done = 0; done < size && job_beat(job); done += STEP)
        job->reserved |=
            fallocate(job->sink, 0, (off_t)(offset + done), (off_t)min_u64(STEP, size - done)) == 0;
    job->writers--;
}

/* Adds up the pages that will be read. With `reserve`, has the file system set blocks aside. */
static uint64_t measure_pages(struct core_job *job, uint64_t data_offset, bool reserve)
{
    AUTO_SCANNER struct page_scanner scanner;
    scanner_init(&scanner, job);
    uint64_t total = 0;
    job->unknown_size = 0;
    for (size_t i = 0; i < job->piece_count; i++) {
        const struct core_piece *piece = &job->pieces[i];
        const uint64_t before = total;
        scanner_start(&scanner, piece);
        for (struct range run; !scanner.is_blind && scanner_next(&scanner, &run);) {
            total += run.end - run.start;
            if (reserve && run.end - run.start >= SMALLEST_RESERVATION)
                reserve_blocks(job, data_offset + piece->offset + (run.start - piece->start),
                               run.end - run.start);
        }
        if (scanner.may_miss)
            job->unknown_size += piece->saved_end - piece->start - (total - before);
    }
    return total;
}

bool output_reserve(struct core_job *job)
{
    const uint64_t notes =
        job->precopy ? job->data_offset : (uint64_t)job->process->thread_count * NOTES_PER_THREAD;
    job->expected = measure_pages(job, notes, false);
    if ((!job->stage && !output_spool(job, job->expected + notes)) ||
        !check_memory(job, job->expected + notes))
        return false;
    if (!job->seekable)
        return job_beat(job);
    job->writers++;
    const uint64_t room = disk_room(job->sink);
    const bool sized = ftruncate(job->sink, (off_t)(notes + job->data_size)) == 0;
    job->writers--;
    if (room < job->expected + notes)
        return job_fail(job, "no space for %s: the core needs up to %s, and %s is free",
                        job->sink_name, size_in_words(job->expected + notes).text,
                        size_in_words(room).text);
    if (!sized)
        return fail_with_errno(job);
    /* Writes into reserved blocks are faster. But the layout may still change and leave some
     * unused, so they are reserved only when there is plenty of room. */
    if (job->data_size > CORE_STAGE_SIZE &&
        min_u64(room, job->file_budget) / 2 > job->expected + notes)
        measure_pages(job, notes, true);
    return job_beat(job);
}

/* This array is not const, because a const one would take room in the program's file. */
static uint8_t zeros[CORE_CHUNK];

static bool write_stream(struct core_job *job, uint64_t offset, struct span bytes)
{
    for (const uint64_t end = offset + bytes.size; job->position < end && job_beat(job);) {
        const struct span part =
            job->position < offset
                ? (struct span){zeros, min_size(offset - job->position, CORE_CHUNK)}
                : span_part(bytes, job->position - offset,
                            min_u64(end - job->position, CORE_CHUNK));
        if (!check_memory(job, part.size) ||
            !write_all_patiently(job->sink, part, CORE_PATIENCE, NO_DEADLINE))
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
        check_memory(job, bytes.size) && write_sparse_at(job->sink, bytes, offset, &stored);
    job->stored += stored;
    return written;
}

bool output_write(struct core_job *job, uint64_t offset, struct span bytes)
{
    job->writers++;
    const bool written =
        job->seekable ? write_sparse(job, offset, bytes) : write_stream(job, offset, bytes);
    job->writers--;
    return written ? job_beat(job) : fail_with_errno(job);
}

bool output_overwrite(struct core_job *job, uint64_t offset, struct span bytes)
{
    job->writers++;
    const bool written = check_memory(job, bytes.size) && write_all_at(job->sink, bytes, offset);
    job->writers--;
    return written ? job_beat(job) : fail_with_errno(job);
}

bool output_erase(struct core_job *job, uint64_t offset, uint64_t size)
{
    job->writers++;
    const bool punched = fallocate(job->sink, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                   (off_t)offset, (off_t)size) == 0;
    job->writers--;
    for (uint64_t done = 0; !punched && done < size; done += CORE_CHUNK)
        if (!output_overwrite(job, offset + done,
                              (struct span){zeros, min_size(size - done, CORE_CHUNK)}))
            return false;
    return job_beat(job);
}

/* Blocks that were reserved and never written count as holes, but take room until punched. */
static void return_idle_blocks(struct core_job *job, off_t size)
{
    const int fd = job->sink;
    for (off_t data = 0; data < size && job_beat(job);) {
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

bool output_rewind(struct core_job *job)
{
    job->writers++;
    const bool emptied = ftruncate(job->sink, 0) == 0;
    job->writers--;
    job->stored = 0;
    job->reserved = false;
    return emptied || fail_with_errno(job);
}

static bool send_spool(struct core_job *job, uint64_t size)
{
    set_sink(job, job->file.fd, job->file.path, false);
    job->stored = job->copied = 0;
    job->expected = size;
    for (uint64_t offset = 0; offset < size;) {
        const ssize_t got = pread(job->spool, pool_scratch(), CORE_CHUNK, (off_t)offset);
        if (got <= 0)
            return job_fail(job, "cannot read %s: %s", job->spool_name,
                            strerror(got ? errno : EIO));
        if (!output_write(job, offset, (struct span){pool_scratch(), (size_t)got}))
            return false;
        job->copied = offset += (uint64_t)got;
    }
    return true;
}

bool output_finish(struct core_job *job)
{
    const uint64_t size = job->data_offset + job->data_size;
    if (!output_write(job, size, (struct span){0}))
        return false;
    if (job->seekable && ftruncate(job->sink, (off_t)size) != 0)
        return fail_with_errno(job);
    if (job->spool >= 0 && !send_spool(job, size))
        return false;
    if (job->reserved && job->spool < 0)
        return_idle_blocks(job, (off_t)size);
    struct error error;
    return job_may_go_on(job) &&
           (new_file_commit(&job->file, false, &error) || job_fail(job, "%s", error.text));
}

void output_close(struct core_job *job, bool is_stuck)
{
    if (is_stuck) {
        if (job->file.fd >= 0 && job->file.temporary)
            unlinkat(job->file.folder, job->file.temporary, 0);
        return;
    }
    /* The shell made this file for our standard output, so all we can do is to empty it. */
    if (job->failed && job->sink >= 0 && !job->is_stream && job->file.folder < 0 &&
        ftruncate(job->file.fd, 0) != 0)
        complain("a partial core remains in %s", job->file.path);
    new_file_deinit(&job->file);
    close_at_scope_end(&job->spool);
    free(job->spool_name);
}
