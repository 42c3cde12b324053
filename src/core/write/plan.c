#include "core/write/plan.h"

#include "core/write/mini.h"
#include "core/write/reading.h"
#include "core/write/scanner.h"
#include "core/write/shared.h"
#include "core/write/size_text.h"
#include "core/write/slots.h"
#include "elf/header.h"

/* The bits of /proc/PID/coredump_filter. */
enum {
    ANONYMOUS_PRIVATE = 1 << 0,
    ANONYMOUS_SHARED = 1 << 1,
    FILE_PRIVATE = 1 << 2,
    FILE_SHARED = 1 << 3,
    ELF_HEADERS = 1 << 4,
    HUGE_PRIVATE = 1 << 5,
    HUGE_SHARED = 1 << 6,
};

/* A stream cannot have holes, so there an untouched stretch of this size ends a segment. */
#define GAP_IN_STREAM (UINT64_C(1) << 20)
/* A file can have holes, but file systems limit even its apparent size, so there an untouched
 * stretch of this size ends a segment. */
#define GAP_IN_FILE (UINT64_C(128) << 30)
/* Most daemons share a little with their parent, and a copy of that is not worth a refusal. */
#define TRIFLING_COPY (UINT64_C(8) << 20)
/* The untouched parts of a few thousand threads' stacks need this much. */
#define TRIFLING_TABLES (UINT64_C(64) << 20)

static bool is_kernel_code(const struct map_entry *entry)
{
    static const char *const names[] = {"[vdso]", "[sigpage]", "[vectors]", NULL};
    return entry->readable && text_among(entry->path, names);
}

static bool is_anonymous(const struct map_entry *entry)
{
    return !map_entry_is_file(entry) && !is_kernel_code(entry);
}

static enum piece_kind kind_of(const struct core_job *job, const struct map_entry *entry)
{
    if (shared_is_behind(job, entry))
        return PIECE_SHARED;
    return is_anonymous(entry) && !entry->shared ? PIECE_ANONYMOUS : PIECE_WHOLE;
}

static bool is_off_limits(const struct core_job *job, const struct map_entry *entry)
{
    return map_entry_is_device(entry) || strcmp(entry->path, "[vsyscall]") == 0 ||
           (entry->dont_dump && job->request.mode != CORE_ALL && !is_kernel_code(entry));
}

/* The bits of the filter that ask for all of this mapping. The rules are the kernel's, except that
 * a deleted file counts as anonymous memory, since no debugger could find it. */
static unsigned filter_bits(const struct map_entry *entry)
{
    if (entry->is_hugetlb)
        return entry->shared ? HUGE_SHARED : HUGE_PRIVATE;
    if (entry->shared)
        return entry->deleted || is_anonymous(entry) ? ANONYMOUS_SHARED : FILE_SHARED;
    if (is_anonymous(entry))
        return entry->has_private_pages ? ANONYMOUS_PRIVATE : 0;
    if (!entry->readable && !entry->executable && !entry->has_private_pages)
        return 0;
    return FILE_PRIVATE | (entry->has_private_pages || entry->deleted ? ANONYMOUS_PRIVATE : 0);
}

/* A library inside an archive has its ELF header at an offset. */
static bool starts_module(const struct core_job *job, const struct map_entry *entry)
{
    const struct module *module = process_module_at(job->process, entry->start);
    return module && module->base == entry->start;
}

static uint64_t size_to_save(struct core_job *job, const struct map_entry *entry)
{
    const unsigned filter = job->request.mode == CORE_ALL ? ~0U : job->filter;
    if (is_off_limits(job, entry))
        return 0;
    if (is_kernel_code(entry) || (filter & filter_bits(entry)))
        return entry->end - entry->start;
    uint8_t magic[4];
    const bool may_be_elf = (filter & ELF_HEADERS) && map_entry_is_file(entry) && !entry->shared &&
                            entry->readable && (entry->offset == 0 || starts_module(job, entry));
    const size_t got = may_be_elf ? reading_get_bytes(job, entry, entry->start, magic, 4) : 0;
    return elf_has_magic((struct span){magic, got}) ? job->page : 0;
}

static void push_piece(struct core_job *job, struct core_piece piece)
{
    piece.offset = job->data_size;
    job->data_size += piece.saved_end - piece.start;
    *PUSH(job->pieces, job->piece_count) = piece;
}

/* What a segment has in memory beyond its size in the file reads as zeros. */
static void add_piece(struct page_scanner *scanner, const struct map_entry *entry, uint64_t start,
                      uint64_t saved_end, uint64_t end)
{
    struct core_job *job = scanner->job;
    struct core_piece piece = {entry, start, saved_end, end, 0, kind_of(job, entry)};
    const uint64_t gap =
        job->is_stream || job->request.mode == CORE_MINI ? GAP_IN_STREAM : GAP_IN_FILE;
    if (saved_end - start >= gap && piece.kind != PIECE_WHOLE &&
        (is_anonymous(entry) || entry->deleted)) {
        uint64_t touched_end = start;
        scanner_start(scanner, &piece);
        for (struct range run; scanner_next(scanner, &run); touched_end = run.end) {
            if (run.start - touched_end < gap || job->piece_count >= LIMIT_MAPPINGS / 8)
                continue;
            push_piece(job, (struct core_piece){entry, piece.start, touched_end, run.start, 0,
                                                piece.kind});
            piece.start = run.start;
        }
        if (saved_end - touched_end >= gap)
            piece.saved_end = touched_end;
    }
    push_piece(job, piece);
}

/* Data that is left out gets no segment, or a debugger would show zeros for it. Code and files
 * keep theirs, for the permissions. */
static void add_mini_pieces(struct page_scanner *scanner, const struct map_entry *entry,
                            const struct range *wanted, const struct range *past)
{
    const bool keeps_rest = entry->executable || (map_entry_is_file(entry) && !entry->writable);
    if (is_off_limits(scanner->job, entry) || !entry->readable)
        wanted = past;
    if (keeps_rest && (wanted == past || wanted->start > entry->start))
        add_piece(scanner, entry, entry->start, entry->start,
                  wanted == past ? entry->end : min_u64(wanted->start, entry->end));
    for (; wanted != past && wanted->start < entry->end; wanted++) {
        const uint64_t saved_end = min_u64(wanted->end, entry->end);
        const uint64_t next = wanted + 1 == past ? entry->end : wanted[1].start;
        add_piece(scanner, entry, max_u64(wanted->start, entry->start), saved_end,
                  keeps_rest ? min_u64(next, entry->end) : saved_end);
    }
}

static void plan_mini(struct page_scanner *scanner)
{
    struct core_job *job = scanner->job;
    const struct range_list wanted = mini_ranges(job);
    for (size_t i = 0, next = 0; wanted.count && i < job->maps.count; i++) {
        const struct map_entry *entry = &job->maps.entries[i];
        while (next < wanted.count && wanted.ranges[next].end <= entry->start)
            next++;
        const bool is_wanted = next < wanted.count && wanted.ranges[next].start < entry->end;
        if (!is_wanted && !entry->path[0] && !entry->executable)
            continue;
        if (is_kernel_code(entry))
            add_piece(scanner, entry, entry->start, entry->end, entry->end);
        else
            add_mini_pieces(scanner, entry, wanted.ranges + next, wanted.ranges + wanted.count);
    }
    free(wanted.ranges);
}

static unsigned read_filter(const struct core_job *job)
{
    char text[32];
    if (proc_read((struct proc_path){job->remote.folder, "../coredump_filter"}, text,
                  sizeof text) &&
        text[0])
        return (unsigned)strtoul(text, NULL, 16);
    /* The main thread has exited, so the filter is read under another thread's id. */
    AUTO_CLOSE const int folder = proc_open_threads(job->remote.tid);
    if (proc_read((struct proc_path){folder, "../coredump_filter"}, text, sizeof text) && text[0])
        return (unsigned)strtoul(text, NULL, 16);
    return ANONYMOUS_PRIVATE | ANONYMOUS_SHARED | ELF_HEADERS | HUGE_PRIVATE;
}

static void plan_full(struct page_scanner *scanner)
{
    struct core_job *job = scanner->job;
    job->filter = read_filter(job);
    for (size_t i = 0; i < job->maps.count && job_beat(job); i++) {
        const struct map_entry *entry = &job->maps.entries[i];
        add_piece(scanner, entry, entry->start, entry->start + size_to_save(job, entry),
                  entry->end);
    }
}

/* Without the mem file, the only way to read a page that a fork shares gives the target a copy. And
 * without the pagemap, which is closed with it, untouched pages are read and get page tables. */
static bool check_cost_to_target(struct core_job *job)
{
    uint64_t forked = 0, untouched = 0;
    for (size_t i = 0; job->remote.mem < 0 && i < job->piece_count; i++) {
        const struct core_piece *piece = &job->pieces[i];
        const uint64_t size = piece->saved_end - piece->start;
        forked += min_u64(size, piece->entry->forked_size);
        if (piece->kind == PIECE_ANONYMOUS && !piece->entry->has_fault_handler)
            untouched += size - min_u64(size, piece->entry->resident_size);
    }
    const uint64_t tables = untouched / job->page * sizeof(uint64_t);
    const bool copies = forked > TRIFLING_COPY;
    return (!copies && tables <= TRIFLING_TABLES) ||
           job_fail(job,
                    "its mem file is closed to us, and reading it otherwise would cost it up to %s "
                    "%s; add CAP_DAC_READ_SEARCH, or use --core-mode mini",
                    size_in_words(copies ? forked : tables).text,
                    copies ? "for copies of pages that it shares with a fork"
                           : "of page tables for memory that it has not touched");
}

bool plan_make(struct core_job *job)
{
    free(job->pieces);
    job->pieces = NULL;
    job->piece_count = 0;
    job->data_size = 0;
    AUTO_SCANNER struct page_scanner scanner;
    scanner_init(&scanner, job);
    (job->request.mode == CORE_MINI ? plan_mini : plan_full)(&scanner);
    if (job->precopy)
        slots_assign(job);
    return job_beat(job) && check_cost_to_target(job);
}
