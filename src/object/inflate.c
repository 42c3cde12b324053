#include "object/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <pthread.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/library.h"

/* These are the values of a compressed section's ch_type. */
enum compression { COMPRESSION_NONE, COMPRESSION_ZLIB, COMPRESSION_ZSTD };
enum { BEST_ZLIB_RATIO = 1100, BEST_ZSTD_RATIO = 1 << 15 };
enum { MAX_PARTS = 32, WORTH_A_THREAD = 256 << 10, HUGE_PAGE = 2 << 20 };
#define LARGEST_IMAGE (UINT64_C(4) << 30)
#define LARGEST_MINI_FILE ((size_t)256 << 20)

struct part {
    const char *name;
    struct span input;
    enum compression compression;
    bool failed;
    uint64_t offset, size;
    uint8_t *output;
};

static bool is_needed(const char *name, enum dwarf_need need)
{
    static const char *const for_lines[] = {
        ".debug_info", ".debug_types",    ".debug_abbrev",   ".debug_aranges",
        ".debug_line", ".debug_line_str", ".debug_str",      ".debug_str_offsets",
        ".debug_addr", ".debug_ranges",   ".debug_rnglists", ".gnu_debugaltlink",
        NULL};
    if (need == NEED_FRAMES)
        return strcmp(name, ".debug_frame") == 0;
    return text_among(name, for_lines) ||
           (need == NEED_VARIABLES && text_starts_with(name, ".debug_loc"));
}

static bool inflate_zlib(const struct part *part)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    const bool whole =
        state && libdeflate_zlib_decompress(state, part->input.data, part->input.size, part->output,
                                            (size_t)part->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return whole;
}

static bool inflate_zstd(const struct part *part)
{
    return LIBRARY_FUNCTION(LIBRARY_ZSTD, ZSTD_decompress)(
               part->output, (size_t)part->size, part->input.data, part->input.size) == part->size;
}

static void *fill(void *argument)
{
    struct part *part = argument;
    if (part->compression == COMPRESSION_NONE)
        memcpy(part->output, part->input.data, part->input.size);
    else
        part->failed =
            !(part->compression == COMPRESSION_ZLIB ? inflate_zlib(part) : inflate_zstd(part));
    return NULL;
}

/* The largest section gets a thread of its own; it is about half of the work. */
static bool fill_all(struct part *parts, size_t count)
{
    struct part *largest = parts;
    for (size_t i = 0; i < count; i++)
        if (parts[i].size > largest->size)
            largest = &parts[i];
    pthread_t thread;
    const bool threaded = count > 1 && largest->size >= WORTH_A_THREAD &&
                          pthread_create(&thread, NULL, fill, largest) == 0;
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        if (!threaded || &parts[i] != largest)
            fill(&parts[i]);
    if (threaded)
        pthread_join(thread, NULL);
    for (size_t i = 0; i < count; i++)
        whole &= !parts[i].failed;
    return whole;
}

static const char *plan_part(const struct elf_section *section, size_t word, struct part *part)
{
    *part =
        (struct part){.name = section->name, .input = section->bytes, .size = section->bytes.size};
    if (!(section->header.sh_flags & SHF_COMPRESSED))
        return NULL;
    const uint64_t type = span_integer(section->bytes, 0, 4);
    if (type != COMPRESSION_ZLIB && type != COMPRESSION_ZSTD)
        return "it is compressed in an unknown way";
    if (type == COMPRESSION_ZSTD && !LIBRARY_FUNCTION(LIBRARY_ZSTD, ZSTD_decompress))
        return "it is compressed with zstd, and " LIBRARY_ZSTD " cannot be loaded";
    part->compression = (enum compression)type;
    part->size = span_integer(section->bytes, word, word);
    part->input = span_from(section->bytes, 3 * word);
    const uint64_t best_ratio = type == COMPRESSION_ZLIB ? BEST_ZLIB_RATIO : BEST_ZSTD_RATIO;
    return part->size / best_ratio > part->input.size ? "a section claims an impossible size"
                                                      : NULL;
}

static void add_section_header(struct buffer *out, size_t word, size_t name, uint32_t type,
                               uint64_t offset, uint64_t size)
{
    buffer_add_integer(out, name, 4);
    buffer_add_integer(out, type, 4);
    buffer_add_zeros(out, 2 * word);
    buffer_add_integer(out, offset, word);
    buffer_add_integer(out, size, word);
    buffer_add_zeros(out, 8 + 2 * word);
}

/* Builds the original file's ELF header with new section headers, followed by the section names. */
static void build_headers(const struct elf_file *file, const struct part *parts, size_t count,
                          struct buffer *out)
{
    const size_t word = file->header.word_size,
                 header_size = word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    const size_t section_size = word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    buffer_add(out, file->bytes.data, offsetof(Elf32_Ehdr, e_entry));
    buffer_add_zeros(out, 2 * word);
    buffer_add_integer(out, header_size, word);
    buffer_add_zeros(out, 4);
    const size_t sizes_and_counts[] = {header_size, 0, 0, section_size, count + 2, count + 1};
    for (size_t i = 0; i < COUNT_OF(sizes_and_counts); i++)
        buffer_add_integer(out, sizes_and_counts[i], 2);
    AUTO_BUFFER struct buffer names = {0};
    buffer_add_zeros(&names, 1);
    buffer_add_zeros(out, section_size);
    for (size_t i = 0; i < count; i++) {
        add_section_header(out, word, names.size, SHT_PROGBITS, parts[i].offset, parts[i].size);
        buffer_add_chars(&names, parts[i].name, strnlen(parts[i].name, 32));
        buffer_add_zeros(&names, 1);
    }
    add_section_header(out, word, 0, SHT_STRTAB, out->size + section_size, names.size);
    buffer_add(out, names.data, names.size);
}

/* Huge pages save thousands of faults. */
static uint8_t *allocate_image(size_t size)
{
    uint8_t *region = mmap(NULL, size + 2 * (size_t)HUGE_PAGE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        return NULL;
    region += -(uintptr_t)region % HUGE_PAGE;
    if (size >= HUGE_PAGE)
        madvise(region, (size_t)align_up(size, HUGE_PAGE), MADV_HUGEPAGE);
    return region;
}

Elf *inflate_dwarf_sections(const struct elf_file *file, enum dwarf_need need, const char **problem)
{
    enum { ROOM_FOR_HEADERS = 4096 };
    struct part parts[MAX_PARTS];
    size_t count = 0;
    uint64_t size = ROOM_FOR_HEADERS;
    bool any_compressed = false;
    for (struct elf_section section = {0};
         count < MAX_PARTS && elf_file_next_section(file, &section);) {
        any_compressed |= (section.header.sh_flags & SHF_COMPRESSED) != 0;
        if (!section.bytes.size || !is_needed(section.name, need))
            continue;
        if ((*problem = plan_part(&section, file->header.word_size, &parts[count])))
            return NULL;
        parts[count].offset = size;
        size += align_up(parts[count++].size, 8);
    }
    if (!any_compressed || count == 0)
        return file->elf;
    uint8_t *image =
        size < min_u64(LARGEST_IMAGE, SIZE_MAX / 2) ? allocate_image((size_t)size) : NULL;
    if (!image) {
        *problem = "it is too large";
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        parts[i].output = image + parts[i].offset;
    if (!fill_all(parts, count)) {
        *problem = "a compressed section is damaged";
        return NULL;
    }
    AUTO_BUFFER struct buffer headers = {0};
    build_headers(file, parts, count, &headers);
    memcpy(image, headers.data, headers.size);
    return elf_memory((char *)image, (size_t)size);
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
