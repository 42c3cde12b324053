#include "core/write/tracking.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/sparse.h"
#include "core/write/reading.h"
#include "core/write/scanner.h"

/* mremap() moves whole page tables without marking their pages, so other memory can take a copied
 * range's place unseen. To notice that, one page of each chunk of the file serves as a witness: its
 * contents must still be what they were, and so must its page frame if the kernel tells us that. */
struct witness {
    /* The page's fingerprint in the upper half, and one more than its offset in the chunk below. */
    _Alignas(8) _Atomic uint64_t value;
};

#define NO_WITNESS UINT64_C(0)
#define FAILED_WITNESS UINT64_MAX

/* Returns the entry of a page that we have just written, which shows what the kernel tells us. */
static uint64_t own_page_entry(uint64_t page)
{
    AUTO_CLOSE const int fd = openat(AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entry = 0;
    pagemap_read(&(struct pagemap){.fd = fd, .page = page}, (uintptr_t)&entry, &entry, 1);
    return entry;
}

/* A garbage collector that goes by these bits would free live objects if we cleared them. */
static bool target_uses_bits(const struct remote *remote)
{
    struct id_list descriptors = {0};
    bool uses =
        !proc_list(proc_path(remote->folder, remote->tid, "fd"), LIMIT_MAPPINGS, &descriptors);
    for (size_t i = 0; !uses && i < descriptors.count; i++) {
        AUTO_FREE char *path = proc_read_link(
            proc_descriptor_path(remote->folder, remote->tid, "fd", descriptors.ids[i]));
        uses = path && (text_ends_with(path, "/clear_refs") || text_ends_with(path, "/pagemap"));
    }
    free(descriptors.ids);
    return uses;
}

static const char *start_tracking(struct core_job *job)
{
    const struct remote *remote = &job->remote;
    const uint64_t entry = own_page_entry(job->page);
    job->precopy->sees_frames = entry & PAGEMAP_FRAME;
    if (!(entry & PAGEMAP_SOFT_DIRTY))
        return "this kernel does not track written pages";
    const struct proc_path path = proc_path(remote->folder, remote->tid, "clear_refs");
    job->precopy->clear_refs = openat(path.folder, path.text, O_WRONLY | O_CLOEXEC);
    if (job->pagemap.fd < 0 || job->precopy->clear_refs < 0)
        return "its pagemap or clear_refs is closed to us, so written pages cannot be tracked";
    if (target_uses_bits(remote))
        return "it may use the kernel's record of written pages itself";
    if (flock(job->precopy->clear_refs, LOCK_EX | LOCK_NB) != 0)
        return "another process is tracking its written pages";
    return tracking_restart(job) ? NULL : "the kernel refused to track its written pages";
}

void tracking_open(struct core_job *job)
{
    struct precopy *precopy = job->precopy;
    precopy->why_untracked = start_tracking(job);
    if (!precopy->why_untracked)
        return;
    close_at_scope_end(&precopy->clear_refs);
    precopy->clear_refs = -1;
}

bool tracking_restart(struct core_job *job)
{
    pool_call_begin();
    const bool cleared = write(job->precopy->clear_refs, "4", 1) == 1;
    pool_call_end();
    return cleared;
}

static bool has_pinned_pages(const struct remote *remote)
{
    struct proc_status status;
    return proc_read_status(remote->folder, remote->tid, &status) && status.pinned_kib;
}

/* A direct read marks its pages when it starts, and the device fills them later. If the bits are
 * cleared in between, only the open file tells of it, since VmPin does not count those pages. */
static bool may_read_directly(struct core_job *job)
{
    const struct remote *remote = &job->remote;
    struct id_list descriptors = {0};
    bool may =
        !proc_list(proc_path(remote->folder, remote->tid, "fdinfo"), LIMIT_MAPPINGS, &descriptors);
    for (size_t i = 0; !may && i < descriptors.count && job_beat(job); i++) {
        char info[128];
        may = proc_read(
                  proc_descriptor_path(remote->folder, remote->tid, "fdinfo", descriptors.ids[i]),
                  info, sizeof info) &&
              (proc_field(info, "\nflags:", 8) & O_DIRECT);
    }
    free(descriptors.ids);
    return may;
}

void tracking_look_for_devices(struct core_job *job)
{
    job->precopy->device_may_write |= has_pinned_pages(&job->remote) || may_read_directly(job);
}

bool tracking_covers(const struct map_entry *entry)
{
    return !entry->shared && !entry->inode && !entry->is_hugetlb && !entry->has_fault_handler;
}

void tracking_grow(struct precopy *precopy)
{
    page_set_grow(&precopy->witnessed, precopy->size);
    const size_t count = (size_t)(precopy->size / CORE_CHUNK) + 1;
    precopy->witnesses = reallocate(precopy->witnesses, count, sizeof *precopy->witnesses);
    while (precopy->witness_count < count)
        atomic_init(&precopy->witnesses[precopy->witness_count++].value, NO_WITNESS);
}

static uint64_t witness_offset(uint64_t witness, uint64_t offset_in_same_chunk)
{
    return offset_in_same_chunk / CORE_CHUNK * CORE_CHUNK + (uint32_t)witness - 1;
}

/* The kernel gives 0 to a caller without CAP_SYS_ADMIN. */
static uint64_t frame_of(uint64_t entry)
{
    return entry & PAGEMAP_PRESENT ? entry & PAGEMAP_FRAME : 0;
}

static uint64_t fingerprint(struct span page, uint64_t frame)
{
    return checksum(span_part(page, 0, SMALLEST_PAGE)) ^ (uint32_t)frame;
}

/* `address` is that of the file's page at `offset`. */
static bool witness_agrees(struct core_job *job, const struct map_entry *entry, uint64_t witness,
                           uint64_t address, uint64_t offset)
{
    uint8_t bytes[SMALLEST_PAGE];
    address += witness_offset(witness, offset) - offset;
    if (witness == NO_WITNESS || witness == FAILED_WITNESS || address < entry->start ||
        address >= entry->end)
        return false;
    uint64_t page_entry;
    pagemap_read(&job->pagemap, address, &page_entry, 1);
    /* A page that is swapped out has no frame, and so proves nothing. */
    const uint64_t usable = PAGEMAP_PRESENT | (job->precopy->sees_frames ? 0 : PAGEMAP_SWAPPED);
    return (page_entry & usable) &&
           reading_get_bytes(job, entry, address, bytes, sizeof bytes) == sizeof bytes &&
           fingerprint((struct span){bytes, sizeof bytes}, frame_of(page_entry)) == witness >> 32;
}

/* Zeros are too common to tell mappings apart, so they serve only with a frame of their own. */
static uint64_t choose_witness(const struct core_job *job, uint64_t offset, struct span bytes,
                               const uint64_t *entries)
{
    const size_t zeros = span_count_blocks(bytes, (size_t)job->page, true), at = zeros % bytes.size;
    const uint64_t entry = entries[at / job->page], frame = frame_of(entry);
    if (zeros == bytes.size && !(frame && (entry & PAGEMAP_EXCLUSIVE)))
        return NO_WITNESS;
    return fingerprint(span_from(bytes, at), frame) << 32 | ((offset + at) % CORE_CHUNK + 1);
}

static void note_copy(struct core_job *job, const struct copy_chunk *chunk, struct span bytes,
                      const uint64_t *entries)
{
    const uint64_t offset = chunk->offset - job->data_offset;
    struct witness *witness = &job->precopy->witnesses[offset / CORE_CHUNK];
    const uint64_t fresh = choose_witness(job, offset, bytes, entries);
    uint64_t old = NO_WITNESS;
    const bool is_first = atomic_compare_exchange_strong(&witness->value, &old, fresh);
    /* Memory that was moved here during the reading may be moved back before the next check. So
     * the fresh witness, which ties the bytes to the frames from before them, is checked last. */
    if ((!is_first && !witness_agrees(job, chunk->entry, old, chunk->address, offset)) ||
        (fresh != NO_WITNESS && !witness_agrees(job, chunk->entry, fresh, chunk->address, offset)))
        witness->value = FAILED_WITNESS;
    page_set_put(&job->precopy->witnessed, (struct range){offset, offset + bytes.size},
                 fresh != NO_WITNESS);
}

struct span tracking_read(struct core_job *job, const struct copy_chunk *chunk)
{
    const bool needs_witness = job->precopy->clear_refs >= 0;
    /* The frames come first, so that a move between the two reads makes the witness disagree. */
    uint64_t entries[CORE_CHUNK / SMALLEST_PAGE] = {0};
    if (needs_witness)
        pagemap_read(&job->pagemap, chunk->address, entries, (size_t)(chunk->size / job->page));
    const size_t got = reading_get_chunk(job, chunk, 0, pool_scratch());
    const struct span bytes = {pool_scratch(), got - got % (size_t)job->page};
    if (needs_witness && bytes.size)
        note_copy(job, chunk, bytes, entries);
    return bytes;
}

static void expire(struct core_job *job, const struct core_piece *piece, struct range addresses)
{
    const struct range in_file = core_piece_in_file(piece, addresses);
    page_set_put(&job->precopy->current, in_file, false);
    page_set_put(&job->precopy->witnessed, in_file, false);
    job->precopy->written_size += addresses.end - addresses.start;
}

/* A page that was given up and then read is the kernel's page of zeros, and is not marked. Only
 * PAGEMAP_SCAN tells that page from one that is shared with a child. */
static bool has_changed(const struct page_scanner *scanner, uint64_t entry, uint64_t offset)
{
    if ((entry & (PAGEMAP_SOFT_DIRTY | PAGEMAP_GUARD)) ||
        !(entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
        return true;
    /* Such a page was untouched, or only zeros, in what may have been another mapping. */
    if (!page_set_has(&scanner->job->precopy->witnessed, offset))
        return true;
    return scanner->job->pagemap.lacks_scan && (entry & PAGEMAP_PRESENT) &&
           !(entry & PAGEMAP_EXCLUSIVE) && page_set_has(&scanner->job->precopy->stored, offset);
}

static void expire_written(const struct page_scanner *scanner, struct range run)
{
    struct core_job *job = scanner->job;
    const struct core_piece *piece = &scanner->piece;
    uint64_t entries[PAGEMAP_BATCH];
    for (uint64_t address = run.start; address < run.end && job_beat(job);) {
        const size_t count = min_size((run.end - address) / job->page, PAGEMAP_BATCH);
        pagemap_read(&job->pagemap, address, entries, count);
        for (size_t i = 0; i < count; i++, address += job->page)
            if (has_changed(scanner, entries[i], piece->offset + (address - piece->start)))
                expire(job, piece, (struct range){address, address + job->page});
    }
}

/* Checks the chunks of the file that the run reaches, unless they lie below the address `checked`.
 * Returns the address up to which the piece is now checked. */
static uint64_t expire_moved(struct core_job *job, const struct core_piece *piece, struct range run,
                             uint64_t checked)
{
    const struct range in_file = core_piece_in_file(piece, core_piece_saved(piece));
    for (uint64_t address = max_u64(run.start, checked); address < run.end; address = checked) {
        const uint64_t offset = piece->offset + (address - piece->start);
        const uint64_t chunk = offset / CORE_CHUNK * CORE_CHUNK;
        struct witness *witness = &job->precopy->witnesses[offset / CORE_CHUNK];
        const uint64_t value = witness->value, at = witness_offset(value, offset);
        const struct range own = {max_u64(chunk, in_file.start),
                                  min_u64(chunk + CORE_CHUNK, in_file.end)};
        checked = address + (own.end - offset);
        const bool is_ours = value != FAILED_WITNESS && at >= own.start && at < own.end;
        if (is_ours && witness_agrees(job, piece->entry, value, address, offset))
            continue;
        expire(job, piece, (struct range){address, checked});
        /* The witness of a neighbouring piece is still needed. */
        if (is_ours || own.end - own.start == CORE_CHUNK)
            witness->value = NO_WITNESS;
    }
    return checked;
}

static void expire_untouched(struct precopy *precopy, const struct core_piece *piece,
                             struct range addresses)
{
    const struct range in_file = core_piece_in_file(piece, addresses);
    page_set_put_where(&precopy->current, in_file, false, &precopy->stored, true);
    page_set_put(&precopy->witnessed, in_file, false);
}

static void expire_piece(struct page_scanner *scanner, const struct core_piece *piece)
{
    struct core_job *job = scanner->job;
    uint64_t done = piece->start, checked = piece->start;
    scanner_start(scanner, piece);
    for (struct range run; scanner_next(scanner, &run); done = run.end) {
        expire_untouched(job->precopy, piece, (struct range){done, run.start});
        expire_written(scanner, run);
        checked = expire_moved(job, piece, run, checked);
    }
    expire_untouched(job->precopy, piece, (struct range){done, piece->saved_end});
}

void tracking_expire(struct core_job *job)
{
    AUTO_SCANNER struct page_scanner scanner;
    scanner_init(&scanner, job);
    job->precopy->written_size = 0;
    job->precopy->device_may_write |= has_pinned_pages(&job->remote);
    job->precopy->why_unproven =
        !job->precopy->sees_frames
            ? "only page frames show every move by mremap, and they take CAP_SYS_ADMIN to see"
        : job->precopy->device_may_write
            ? "it has pinned pages or direct I/O, so a device may write to its memory unseen"
            : NULL;
    for (size_t i = 0; i < job->piece_count; i++) {
        const struct core_piece *piece = &job->pieces[i];
        if (tracking_covers(piece->entry))
            expire_piece(&scanner, piece);
        else
            page_set_put(&job->precopy->current, core_piece_in_file(piece, core_piece_saved(piece)),
                         false);
    }
}
