#include "object/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/budget.h"
#include "base/cpu_move.h"
#include "object/elf_builder.h"

enum { BEST_ZLIB_RATIO = 1100, BEST_ZSTD_RATIO = 1 << 15 };
enum { WORTH_A_THREAD = 256 << 10, HUGE_PAGE = 2 << 20 };
#define LARGEST_IMAGE (UINT64_C(4) << 30)
#define LARGEST_MINI_FILE ((size_t)256 << 20)

/* These are the values of a compressed section's ch_type. */
enum compression { COMPRESSION_NONE, COMPRESSION_ZLIB, COMPRESSION_ZSTD };

struct part {
    struct span input;
    enum compression compression;
    uint64_t size;
    uint8_t *output;
    atomic_bool is_taken;
    bool is_whole;
};

struct inflation {
    const struct elf_file *file;
    struct part parts[MOST_NEW_SECTIONS];
    struct new_section sections[MOST_NEW_SECTIONS];
    size_t count;
    uint64_t size;
    bool any_compressed;
    uint8_t *image;
    struct part *in_thread; /* the first that `thread` takes; no result is read before the join */
    pthread_t thread;
    int creator_cpu;
    const char *problem;
};

static bool is_needed(const char *name, enum dwarf_need need)
{
    static const char *const for_lines[] = {".debug_info",     ".debug_types",
                                            ".debug_abbrev",   ".debug_aranges",
                                            ".debug_line",     ".debug_line_str",
                                            ".debug_str",      ".debug_str_offsets",
                                            ".debug_addr",     ".debug_ranges",
                                            ".debug_rnglists", ".gnu_debugaltlink",
                                            ".debug_sup",      NULL};
    if (need == NEED_SPLIT_UNITS)
        return text_ends_with(name, ".dwo") || strcmp(name, ".debug_cu_index") == 0;
    if (need == NEED_FRAMES)
        return strcmp(name, ".debug_frame") == 0;
    return text_among(name, for_lines) ||
           (need == NEED_VARIABLES && text_starts_with(name, ".debug_loc"));
}

static const char *plan_part(const struct elf_section *section, size_t word, struct part *part)
{
    *part = (struct part){.input = section->bytes, .size = section->bytes.size};
    if (!(section->header.sh_flags & SHF_COMPRESSED))
        return NULL;
    const uint64_t type = span_integer(section->bytes, 0, 4);
    if (type != COMPRESSION_ZLIB && type != COMPRESSION_ZSTD)
        return "it is compressed in an unknown way";
    part->compression = (enum compression)type;
    part->size = span_integer(section->bytes, word, word);
    part->input = span_from(section->bytes, 3 * word);
    const uint64_t best_ratio = type == COMPRESSION_ZLIB ? BEST_ZLIB_RATIO : BEST_ZSTD_RATIO;
    return part->size / best_ratio > part->input.size ? "a section claims an impossible size"
                                                      : NULL;
}

/* Huge pages save thousands of faults. */
static uint8_t *allocate_image(size_t size)
{
    uint8_t *region =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        return NULL;
    region += -(uintptr_t)region % HUGE_PAGE;
    if (size >= HUGE_PAGE)
        madvise(region, size, MADV_HUGEPAGE);
    return region;
}

/* Like the next function, this returns what is wrong, or NULL. */
static const char *make_plan(const struct elf_file *file, enum dwarf_need need,
                             struct inflation *plan)
{
    for (struct elf_section section = {0};
         plan->count < MOST_NEW_SECTIONS && elf_file_next_section(file, &section);) {
        plan->any_compressed |= (section.header.sh_flags & SHF_COMPRESSED) != 0;
        if (!section.bytes.size || !is_needed(section.name, need))
            continue;
        struct part *part = &plan->parts[plan->count];
        const char *problem = plan_part(&section, file->header.word_size, part);
        if (problem)
            return problem;
        plan->sections[plan->count++] = (struct new_section){section.name, plan->size, part->size};
        plan->size += align_up(part->size, 8);
    }
    return NULL;
}

static const char *make_room(struct inflation *plan)
{
    plan->image = plan->size < min_u64(LARGEST_IMAGE, SIZE_MAX / 2)
                      ? allocate_image((size_t)plan->size)
                      : NULL;
    if (!plan->image)
        return budget_is_tight() ? "it needs more memory than ustack's cgroup can spare"
                                 : "it is too large";
    for (size_t i = 0; i < plan->count; i++)
        plan->parts[i].output = plan->image + plan->sections[i].offset;
    return NULL;
}

static bool inflate_part(const struct part *part)
{
    const struct span in = part->input;
    if (part->compression == COMPRESSION_NONE)
        return memcpy(part->output, in.data, in.size);
    if (part->compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(part->output, (size_t)part->size, in.data, in.size) == part->size;
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    const bool whole =
        state && libdeflate_zlib_decompress(state, in.data, in.size, part->output,
                                            (size_t)part->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return whole;
}

static void inflate_untaken(struct inflation *plan)
{
    for (struct part *part = plan->parts; part < plan->parts + plan->count; part++)
        if (part != plan->in_thread && !atomic_exchange(&part->is_taken, true))
            part->is_whole = inflate_part(part);
}

static void *run_thread(void *argument)
{
    struct inflation *plan = argument;
    cpu_move_away_from(plan->creator_cpu);
    plan->in_thread->is_whole = inflate_part(plan->in_thread);
    inflate_untaken(plan);
    return NULL;
}

/* The largest section is more than half of the work. */
static void start_largest(struct inflation *plan)
{
    struct part *largest = plan->parts;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->parts[i].size > largest->size)
            largest = &plan->parts[i];
    if (plan->count < 2 || largest->size < WORTH_A_THREAD)
        return;
    plan->in_thread = largest;
    plan->creator_cpu = cpu_move_origin();
    if (pthread_create(&plan->thread, NULL, run_thread, plan) != 0)
        plan->in_thread = NULL;
    else if (plan->creator_cpu >= 0)
        sched_yield(); /* A thread that was put on our CPU has to run before it can leave. */
}

struct inflation *inflation_start(const struct elf_file *file, enum dwarf_need need)
{
    struct inflation *plan = ALLOCATE(struct inflation, 1);
    plan->file = file;
    plan->size = ROOM_FOR_HEADERS;
    plan->problem = make_plan(file, need, plan);
    if (!plan->problem && plan->any_compressed && plan->count)
        plan->problem = make_room(plan);
    if (plan->image)
        start_largest(plan);
    return plan;
}

bool inflation_has_thread(const struct inflation *inflation)
{
    return inflation->in_thread;
}

/* A dump with lines ends when the thread does, so we take the thread's page faults for it. The
 * kernel only maps these pages, and leaves alone those that are in use. Before Linux 5.14 it
 * refuses. The bound keeps a damaged section from costing the memory that it merely claims. */
static void fault_in_for_thread(const struct part *part)
{
    enum { POPULATE_READ = 22, POPULATE_WRITE = 23, MOST_BYTES = 32 << 20 };
    const uintptr_t page = (uintptr_t)getpagesize();
    madvise((uint8_t *)part->input.data - (uintptr_t)part->input.data % page,
            min_size(part->input.size, MOST_BYTES), POPULATE_READ);
    madvise(part->output - (uintptr_t)part->output % page, min_size(part->size, MOST_BYTES),
            POPULATE_WRITE);
}

const char *inflation_finish(struct inflation *inflation, struct elf_file *plain)
{
    AUTO_FREE struct inflation *plan = inflation;
    *plain = *plan->file;
    if (!plan->image)
        return plan->problem;
    if (plan->in_thread)
        fault_in_for_thread(plan->in_thread);
    inflate_untaken(plan);
    bool whole = !plan->in_thread || pthread_join(plan->thread, NULL) == 0;
    for (size_t i = 0; i < plan->count; i++)
        whole &= plan->parts[i].is_whole;
    if (!whole)
        return "a compressed section is damaged";
    elf_write_headers(plan->file, plan->sections, plan->count, plan->image);
    elf_file_init(plain, (struct span){plan->image, (size_t)plan->size});
    return NULL;
}

bool inflate_mini_debug_info(struct span packed, struct elf_file *found)
{
    enum { STEP = 1 << 18 };
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, LARGEST_MINI_FILE, 0);
    stream.next_in = packed.data;
    stream.avail_in = packed.size;
    struct buffer out = {0};
    while (result == LZMA_OK && out.size < LARGEST_MINI_FILE) {
        stream.next_out = buffer_reserve(&out, STEP);
        stream.avail_out = STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        out.size += STEP - stream.avail_out;
    }
    lzma_end(&stream);
    if (result == LZMA_STREAM_END && elf_file_init(found, buffer_span(&out)))
        return true;
    buffer_deinit(&out);
    return false;
}
