#include "core/write/reading.h"

#include <errno.h>
#include <unistd.h>

#include "core/write/shared.h"

/* For less than this, asking about the pages costs more than pinning them saves. */
enum { WORTH_PINNING = 32 << 10 };

size_t reading_get_bytes(const struct core_job *job, const struct map_entry *entry,
                         uint64_t address, uint8_t *out, size_t size)
{
    /* Without the mem file, a missing page would wait for a handler that may be held. */
    if (job->remote.mem < 0 && entry->has_fault_handler)
        return 0;
    return remote_read_by(&job->remote, REMOTE_FORCED, address, out, size);
}

/* This is asked for each chunk, because a process that runs may fork at any time. */
static bool pinning_changes_nothing(const struct core_job *job, const struct copy_chunk *chunk)
{
    const struct map_entry *entry = chunk->entry;
    const uint64_t needed = PAGEMAP_PRESENT | (entry->shared ? 0 : PAGEMAP_EXCLUSIVE);
    const size_t count = (size_t)(chunk->size / job->page);
    uint64_t entries[CORE_CHUNK / SMALLEST_PAGE];
    bool harmless = entry->readable && !entry->has_fault_handler &&
                    pagemap_read(&job->pagemap, chunk->address, entries, count);
    for (size_t i = 0; harmless && i < count; i++)
        harmless = (entries[i] & needed) == needed;
    return harmless;
}

/* Reading the file maps nothing into the target. The end of its last page holds zeros. */
static size_t read_shared_file(const struct copy_chunk *chunk, size_t done, uint8_t *out)
{
    const uint64_t offset = chunk->entry->offset + (chunk->address - chunk->entry->start) + done;
    const ssize_t got = pread(chunk->shared_file, out + done, chunk->size - done, (off_t)offset);
    if (got == 0)
        memset(out + done, 0, chunk->size - done);
    return got < 0 ? 0 : got ? (size_t)got : chunk->size - done;
}

/* A page of a mapped file that the target has not touched is still the file's. Reading it through
 * the target would add it to the target's resident memory. This reads from the file or the target,
 * as far as one of them serves, or returns 0. */
static size_t read_around_target(const struct core_job *job, const struct copy_chunk *chunk,
                                 size_t done, uint8_t *out)
{
    const struct map_entry *entry = chunk->entry;
    const uint64_t address = chunk->address + done, in_use = PAGEMAP_PRESENT | PAGEMAP_SWAPPED;
    const size_t count = (size_t)((chunk->size - done) / job->page);
    uint64_t pages[CORE_CHUNK / SMALLEST_PAGE];
    if (!count || address % job->page || !map_entry_is_file(entry) ||
        !pagemap_read(&job->pagemap, address, pages, count))
        return 0;
    size_t alike = 1;
    while (alike < count && !(pages[alike] & in_use) == !(pages[0] & in_use))
        alike++;
    const size_t size = alike * (size_t)job->page;
    if (pages[0] & in_use)
        return alike < count
                   ? remote_read_by(&job->remote, REMOTE_FORCED, address, out + done, size)
                   : 0;
    AUTO_CLOSE const int file = shared_open_on_disk(job, entry);
    const ssize_t got =
        file < 0 ? 0
                 : pread(file, out + done, size, (off_t)(entry->offset + address - entry->start));
    return got < 0 ? 0 : (size_t)got;
}

size_t reading_get_chunk(const struct core_job *job, const struct copy_chunk *chunk, size_t done,
                         uint8_t *out)
{
    if (chunk->shared_file >= 0)
        return read_shared_file(chunk, done, out);
    const size_t got = read_around_target(job, chunk, done, out);
    if (got)
        return got;
    errno = 0;
    const bool pins = !done && chunk->size >= WORTH_PINNING && pinning_changes_nothing(job, chunk);
    return remote_read_by(&job->remote, pins ? REMOTE_PINNED : REMOTE_FORCED, chunk->address + done,
                          out + done, chunk->size - done);
}
