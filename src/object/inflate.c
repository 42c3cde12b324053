#include "object/inflate.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/budget.h"
#include "object/elf_builder.h"
#include "object/inflater.h"

enum { BEST_ZLIB_RATIO = 1100, BEST_ZSTD_RATIO = 1 << 15 };
enum { WORTH_A_THREAD = 256 << 10, WORTH_READING_EARLY = 2 << 20, HUGE_PAGE = 2 << 20 };
/* A step cannot be interrupted, so a larger one would keep the next request waiting. */
enum { LARGEST_DONE_IN_STEPS = 16 << 20 };
#define LARGEST_IMAGE (UINT64_C(4) << 30)
#define LARGEST_MINI_FILE ((size_t)256 << 20)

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

static const char *plan_part(const struct elf_section *section, size_t word, struct inflater *part)
{
    *part = (struct inflater){.input = section->bytes, .size = section->bytes.size};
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

struct inflation {
    const struct elf_file *file;
    struct inflater parts[MOST_NEW_SECTIONS];
    struct new_section sections[MOST_NEW_SECTIONS];
    size_t count;
    uint64_t size;
    bool any_compressed;
    uint8_t *image;
    struct inflater *units; /* that of .debug_info, if its thread may outlast inflation_open() */
    bool faulted_in_units;
    size_t view_count;
    const char *problem;
};

/* Like the next function, this returns what is wrong, or NULL. */
static const char *make_plan(const struct elf_file *file, enum dwarf_need need,
                             struct inflation *plan)
{
    for (struct elf_section section = {0};
         plan->count < MOST_NEW_SECTIONS && elf_file_next_section(file, &section);) {
        plan->any_compressed |= (section.header.sh_flags & SHF_COMPRESSED) != 0;
        if (!section.bytes.size || !is_needed(section.name, need))
            continue;
        struct inflater *part = &plan->parts[plan->count];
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

/* The largest section is about half of the work. */
static void start_largest(struct inflation *plan, enum dwarf_need need)
{
    size_t largest = 0;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->parts[i].size > plan->parts[largest].size)
            largest = i;
    if (plan->count < 2 || plan->parts[largest].size < WORTH_A_THREAD)
        return;
    inflater_start_thread(&plan->parts[largest]);
    /* The location of a variable can name an entry in any unit. */
    if (need == NEED_LINES && plan->parts[largest].size >= WORTH_READING_EARLY &&
        text_equal(plan->sections[largest].name, ".debug_info"))
        plan->units = &plan->parts[largest];
}

struct inflation *inflation_start(const struct elf_file *file, enum dwarf_need need)
{
    struct inflation *plan = ALLOCATE(struct inflation, 1);
    plan->file = file;
    plan->size = (uint64_t)(1 + MOST_UNIT_VIEWS) * ROOM_FOR_HEADERS;
    plan->problem = make_plan(file, need, plan);
    if (!plan->problem && plan->any_compressed && plan->count)
        plan->problem = make_room(plan);
    if (plan->image)
        start_largest(plan, need);
    return plan;
}

bool inflation_has_thread(const struct inflation *inflation)
{
    for (size_t i = 0; i < inflation->count; i++)
        if (inflation->parts[i].has_thread)
            return true;
    return false;
}

/* Clearing fresh memory is work that the busiest thread can be spared. Old kernels refuse this. */
static void fault_in_units(struct inflation *inflation)
{
    enum { POPULATE_WRITE = 23 };
    const struct inflater *part = inflation->units;
    const size_t skipped = HUGE_PAGE - (uintptr_t)part->output % HUGE_PAGE;
    if (part->size > skipped)
        madvise(part->output + skipped, (size_t)part->size - skipped, POPULATE_WRITE);
    inflation->faulted_in_units = true;
}

static void finish_part(struct inflation *inflation, struct inflater *part)
{
    if (!inflater_finish(part))
        inflation->problem = "a compressed section is damaged";
}

bool inflation_take_step(struct inflation *inflation)
{
    if (!inflation->image || inflation->size > LARGEST_DONE_IN_STEPS)
        return false;
    if (inflation->units && !inflation->faulted_in_units) {
        fault_in_units(inflation);
        return true;
    }
    for (struct inflater *part = inflation->parts; part < inflation->parts + inflation->count;
         part++) {
        if (!part->has_thread && !part->finished) {
            finish_part(inflation, part);
            return true;
        }
    }
    return false;
}

const char *inflation_open(struct inflation *inflation, struct elf_file *plain)
{
    *plain = *inflation->file;
    if (!inflation->image)
        return inflation->problem;
    if (inflation->units && !inflation->faulted_in_units)
        fault_in_units(inflation);
    for (size_t i = 0; i < inflation->count; i++)
        if (!inflation->parts[i].has_thread)
            finish_part(inflation, &inflation->parts[i]);
    for (size_t i = 0; i < inflation->count; i++)
        if (&inflation->parts[i] != inflation->units)
            finish_part(inflation, &inflation->parts[i]);
    if (inflation->problem)
        return inflation->problem;
    elf_write_headers(inflation->file, inflation->sections, inflation->count, inflation->image);
    elf_file_init(plain, (struct span){inflation->image, (size_t)inflation->size});
    return NULL;
}

struct span inflation_section(const struct inflation *inflation, const char *name)
{
    for (size_t i = 0; i < inflation->count; i++)
        if (text_equal(inflation->sections[i].name, name))
            return (struct span){inflation->parts[i].output, (size_t)inflation->parts[i].size};
    return (struct span){0};
}

bool inflation_await_units(struct inflation *inflation, uint64_t size)
{
    return inflation->units && inflater_await_part(inflation->units, size);
}

bool inflation_view_unit(struct inflation *inflation, struct range unit, struct elf_file *view)
{
    if (inflation->view_count == MOST_UNIT_VIEWS)
        return false;
    const size_t start = ++inflation->view_count * ROOM_FOR_HEADERS;
    struct new_section sections[MOST_NEW_SECTIONS];
    for (size_t i = 0; i < inflation->count; i++) {
        const bool narrowed = &inflation->parts[i] == inflation->units;
        sections[i] = inflation->sections[i];
        sections[i].offset += (narrowed ? unit.start : 0) - start;
        sections[i].size = narrowed ? unit.end - unit.start : sections[i].size;
    }
    elf_write_headers(inflation->file, sections, inflation->count, inflation->image + start);
    return elf_file_init(view,
                         (struct span){inflation->image + start, (size_t)inflation->size - start});
}

const char *inflation_finish(struct inflation *inflation)
{
    if (inflation->units)
        finish_part(inflation, inflation->units);
    const char *problem = inflation->problem;
    free(inflation);
    return problem;
}

bool inflate_dwarf_sections(const struct elf_file *file, enum dwarf_need need,
                            struct elf_file *plain, const char **problem)
{
    struct inflation *inflation = inflation_start(file, need);
    inflation_open(inflation, plain);
    *problem = inflation_finish(inflation);
    return !*problem;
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
