#include "core/link_map.h"

#include <elf.h>
#include <limits.h>

#include "core/format.h"
#include "elf/header.h"

/* The fields of r_debug and link_map, in words. glibc and musl agree on them. */
enum { DEBUG_MAP = 1, DEBUG_LOADER_BASE = 4, DEBUG_NEXT = 5 };
enum { MAP_BIAS, MAP_NAME, MAP_DYNAMIC, MAP_NEXT, MAP_PREVIOUS };

enum { MOST_FILES = 4096, MOST_NAMESPACES = 16, MOST_SEGMENTS = 16, LOADER_DATA = 1 << 20 };

struct linked_file {
    uint64_t base;
    size_t path_at; /* in the text of the list */
};

struct link_scan {
    const struct core_memory *memory;
    const struct arch *arch;
    struct maps *files;
    struct linked_file *linked;
    size_t count;
    uint64_t loader, vdso;
};

static uint64_t field(const struct link_scan *scan, uint64_t address, size_t index)
{
    const size_t word = scan->arch->word_size;
    return span_integer(core_bytes_at(scan->memory, address), index * word, word);
}

static const char *text_at(const struct link_scan *scan, uint64_t address)
{
    struct span bytes = core_bytes_at(scan->memory, address);
    bytes.size = min_size(PATH_MAX, bytes.size);
    const char *text = span_text(bytes, 0);
    return text && text[0] ? text : NULL;
}

static void add_file(struct link_scan *scan, uint64_t base, const char *path)
{
    if (!path || base == scan->vdso || !core_load_at(scan->memory, base))
        return;
    *PUSH(scan->linked, scan->count) = (struct linked_file){base, scan->files->text.size};
    buffer_add_chars(&scan->files->text, path, strlen(path) + 1);
}

static bool is_debug_record(const struct link_scan *scan, uint64_t address)
{
    const uint32_t version = (uint32_t)field(scan, address, 0);
    const uint64_t first = field(scan, address, DEBUG_MAP);
    return (version == 1 || version == 2) && field(scan, first, MAP_DYNAMIC) &&
           !field(scan, first, MAP_PREVIOUS);
}

/* The program's DT_DEBUG points at this record, but the headers that lead there may not be in the
 * core. So it is found in the loader's data, by the loader's base, which it holds. */
static uint64_t find_debug_record(const struct link_scan *scan)
{
    const size_t word = scan->arch->word_size, base_at = DEBUG_LOADER_BASE * word;
    const struct core_load *load = core_load_at(scan->memory, scan->loader);
    if (!load)
        return 0;
    const struct core_load *past = scan->memory->loads + scan->memory->load_count;
    for (size_t i = 0; load != past && i < MOST_SEGMENTS; i++, load++) {
        const size_t size = load->flags & PF_W ? min_size(LOADER_DATA, load->bytes.size) : 0;
        for (size_t at = 0; at < size; at += word)
            if (span_integer(load->bytes, at + base_at, word) == scan->loader &&
                is_debug_record(scan, load->range.start + at))
                return load->range.start + at;
    }
    return 0;
}

/* The loader's name lies in the program's code, which a core often lacks. */
static const char *usual_loader(const struct arch *arch)
{
    static const char *const paths[ARCH_COUNT] = {
        [ARCH_X86_64] = "/lib64/ld-linux-x86-64.so.2",
        [ARCH_I386] = "/lib/ld-linux.so.2",
        [ARCH_AARCH64] = "/lib/ld-linux-aarch64.so.1",
        [ARCH_ARM] = "/lib/ld-linux-armhf.so.3",
    };
    return paths[arch->id];
}

static void add_libraries(struct link_scan *scan)
{
    size_t left = MOST_FILES;
    uint64_t record = find_debug_record(scan);
    for (int space = 0; record && space < MOST_NAMESPACES; space++) {
        for (uint64_t map = field(scan, record, DEBUG_MAP); map && left; left--) {
            const uint64_t base = field(scan, map, MAP_BIAS);
            const char *path = text_at(scan, field(scan, map, MAP_NAME));
            add_file(scan, base, !path && base == scan->loader ? usual_loader(scan->arch) : path);
            map = field(scan, map, MAP_NEXT);
        }
        record = (uint32_t)field(scan, record, 0) == 2 ? field(scan, record, DEBUG_NEXT) : 0;
    }
}

/* The path that was executed is a script's, if the program is its interpreter. */
static void add_program(struct link_scan *scan, struct span auxv, uint64_t base)
{
    const char *path = text_at(scan, auxv_value(auxv, scan->arch, AT_EXECFN));
    add_file(scan, base, path ? path : "program");
}

static void add_entry(struct link_scan *scan, const struct linked_file *file, struct range range,
                      uint64_t offset)
{
    struct maps *files = scan->files;
    range.start = max_u64(range.start, files->count ? files->entries[files->count - 1].end : 0);
    if (range.start < range.end)
        *PUSH(files->entries, files->count) =
            (struct map_entry){.start = range.start,
                               .end = range.end,
                               .offset = offset,
                               .path = (const char *)files->text.data + file->path_at};
}

static bool add_from_headers(struct link_scan *scan, const struct linked_file *file, uint64_t limit)
{
    const struct span head = core_bytes_at(scan->memory, file->base);
    struct elf_header header;
    if (!elf_header_parse(head, &header))
        return false;
    uint64_t bias = 0;
    struct elf_segment segment;
    for (size_t i = 0, loads = 0;
         i < (size_t)2 * MOST_SEGMENTS && elf_segment_parse(head, &header, i, &segment); i++) {
        if (segment.type != PT_LOAD)
            continue;
        if (loads++ == 0)
            bias = file->base - (segment.address - segment.offset);
        const uint64_t start = bias + segment.address, slack = start % SMALLEST_PAGE;
        const uint64_t end = min_u64(align_up(start + segment.file_size, SMALLEST_PAGE), limit);
        add_entry(scan, file, (struct range){start - slack, end}, segment.offset - slack);
    }
    return true;
}

/* Without its headers, a file is taken to end with the first writable segment. */
static void add_from_segments(struct link_scan *scan, const struct linked_file *file,
                              uint64_t limit)
{
    const struct core_load *load = core_load_at(scan->memory, file->base);
    const struct core_load *past = scan->memory->loads + scan->memory->load_count;
    for (size_t i = 0; load != past && i < MOST_SEGMENTS; i++, load++) {
        const uint64_t start = max_u64(load->range.start, file->base);
        add_entry(scan, file, (struct range){start, min_u64(load->range.end, limit)},
                  start - file->base);
        if (load->flags & PF_W)
            break;
    }
}

static int compare_bases(const void *a, const void *b)
{
    const struct linked_file *one = a, *other = b;
    return one->base != other->base ? compare_u64(one->base, other->base)
                                    : compare_u64(one->path_at, other->path_at);
}

void core_list_linked_files(const struct core_memory *memory, const struct arch *arch,
                            struct span auxv, struct maps *files)
{
    const uint64_t program = auxv_value(auxv, arch, AT_PHDR) / SMALLEST_PAGE * SMALLEST_PAGE;
    const uint64_t loader = auxv_value(auxv, arch, AT_BASE);
    struct link_scan scan = {.memory = memory,
                             .arch = arch,
                             .files = files,
                             .loader = loader ? loader : program,
                             .vdso = auxv_value(auxv, arch, AT_SYSINFO_EHDR)};
    add_program(&scan, auxv, program);
    add_libraries(&scan);
    SORT(scan.linked, scan.count, compare_bases);
    for (size_t i = 0, next = 0; i < scan.count; i = next) {
        while (next < scan.count && scan.linked[next].base == scan.linked[i].base)
            next++;
        const uint64_t limit = next < scan.count ? scan.linked[next].base : UINT64_MAX;
        if (!add_from_headers(&scan, &scan.linked[i], limit))
            add_from_segments(&scan, &scan.linked[i], limit);
    }
    free(scan.linked);
}
