#include "runtime/python/reader.h"

#include <ctype.h>

#include "object/dynamic.h"

/* From 3.13, _PyRuntime starts with this text, the version and the free-threaded flag. */
#define COOKIE "xdebugpy"
enum { VERSION_SLOT = 8, FREE_THREADED_SLOT = 16 };
enum { RELEASE_CANDIDATE = 0xc, FINAL_RELEASE = 0xf };
enum { LARGEST_SEARCH = 16 << 20 };

uint64_t python_find_runtime(const struct object *object)
{
    struct elf_symbol symbol;
    if (dynamic_find_export(object, "_PyRuntime", &symbol))
        return symbol.value;
    /* A program that links the interpreter statically need not export it. */
    struct elf_section section;
    return elf_file_find_section(&object->binary, ".PyRuntime", &section) ? section.header.sh_addr
                                                                          : 0;
}

/* Parses what Py_GetVersion() builds, such as "3.9.23 (main" or "3.9.23 | packaged by". */
static uint32_t parse_version(const char *text)
{
    char *rest;
    const unsigned long minor = strtoul(text + strlen("3."), &rest, 10);
    if (!isdigit((uint8_t)text[2]) || minor > UINT8_MAX || *rest != '.' ||
        !isdigit((uint8_t)rest[1]))
        return 0;
    rest += strspn(rest, ".0123456789");
    const bool is_early = *rest == 'a' || *rest == 'b';
    rest += strspn(rest, "abrc+0123456789");
    if (!text_starts_with(rest, " (") && !text_starts_with(rest, " |"))
        return 0;
    return 3U << 24 | (uint32_t)minor << 16 | (is_early ? 0U : FINAL_RELEASE << 4);
}

static uint32_t find_version_text(struct page_supply *supply, uint64_t start, uint64_t size)
{
    AUTO_BUFFER struct buffer bytes = {0};
    gather_range(supply, (struct range){start, start + size}, &bytes);
    const char *text = buffer_text(&bytes), *end = text + bytes.size;
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), "3.", 2)); at++)
        if (parse_version(at))
            return parse_version(at);
    return 0;
}

/* Before 3.11, only a text among the zero-initialised variables has the version. */
static uint32_t search_version(const struct inspection *inspection)
{
    uint32_t version = 0;
    for (size_t i = 0; !version && i < inspection->object->load_count; i++) {
        const struct elf_segment *load = &inspection->object->loads[i];
        if (load->memory_size > load->file_size)
            version = find_version_text(
                inspection->supply, inspection->bias + load->address + load->file_size,
                min_u64(load->memory_size - load->file_size, LARGEST_SEARCH));
    }
    return version;
}

/* Returns it in the form of sys.hexversion, or 0. */
static uint32_t read_version(struct python *python)
{
    struct heap *heap = python->heap;
    if (heap_integer(heap, python->runtime, 8) == load_integer((const uint8_t *)COOKIE, 8)) {
        python->free_threaded = heap_integer(heap, python->runtime + FREE_THREADED_SLOT, 8);
        return (uint32_t)heap_integer(heap, python->runtime + VERSION_SLOT, 8);
    }
    const struct object *object = python->inspection->object;
    struct elf_symbol symbol;
    return dynamic_find_export(object, "Py_Version", &symbol)
               ? (uint32_t)span_integer(object_bytes(object, symbol.value), 0, 4)
               : search_version(python->inspection);
}

/* Layouts still change between the alpha and beta releases of a version. */
static bool is_released(uint32_t version)
{
    return (version >> 4 & 0xf) >= RELEASE_CANDIDATE;
}

/* Older versions leave _PyRuntime zeroed until the interpreter is first set up. */
static bool is_untouched(struct python *python)
{
    static const uint8_t zeros[64];
    uint8_t head[sizeof zeros];
    return heap_read(python->heap, python->runtime, head, sizeof head) &&
           memcmp(head, zeros, sizeof head) == 0;
}

bool python_find_layout(struct python *python)
{
    if (is_untouched(python))
        return false;
    const uint32_t version = read_version(python);
    python->minor = (uint8_t)(version >> 16);
    struct layout layout = {.version = python->minor, .variant = python->free_threaded};
    if (version >> 24 == 3 && is_released(version) &&
        layout_load(python->inspection, python_offsets, python_offsets_count, python->runtime,
                    &layout)) {
        memcpy(python->offsets, layout.of, sizeof python->offsets);
        return true;
    }
    if (python->heap->failed)
        inspection_note_damage(python->inspection);
    else if (version)
        inspection_note(python->inspection, "Python %u.%u%s is not a known version" ONLY_NATIVE,
                        version >> 24, python->minor,
                        is_released(version) ? "" : " before its release");
    else
        inspection_note(python->inspection, "its Python is not a known version" ONLY_NATIVE);
    return false;
}
