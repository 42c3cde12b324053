/* Picks the offsets for a version, and searches the interpreter's variables for its roots. */
#include "object/dynamic.h"
#include "runtime/ruby/reader.h"

/* Up to 3.2, the installed rb_mjit_min_header has these. The columns are those of `enum
 * ruby_field`. */
/* clang-format off */
#define ROW(major, minor, ...) {RUBY_VERSION(major, minor), 0, LAYOUT_ON(X86_64), {__VA_ARGS__}}
static const struct layout layouts[] = {
    /*        nil type main  vm  ec  nt pthread node name gvl thread frame lines line parent */
    ROW(2, 7,   8,  16, 192, 24, 32,  0,     72,  88, 200,  0,    56,   56,  120,   8,   168),
    ROW(3, 0,   8,  16,  40, 32, 40,  0,     80,  96, 216, 32,    56,   56,  120,   8,   168),
    ROW(3, 1,   8,  16,  40, 32, 40,  0,     80, 104, 176, 32,    48,   64,  120,  12,   168),
    ROW(3, 2,   4,  16,  40, 32, 48, 40,      8,  56, 176, 32,    48,   64,  112,  12,   160),
    ROW(3, 3,   4,  16,  40, 32, 48, 40,     16,  72, 176, 72,    48,   56,  112,  12,   160),
    ROW(3, 4,   4,  16,  40, 32, 48, 40,     16,  72, 192, 72,    48,   56,  112,  12,   160),
    ROW(4, 0,   4,  24,  40, 32, 48, 40,     16,  72, 184, 72,    48,   56,  112,  12,   168),
};
/* clang-format on */

enum { LARGEST_SEARCH = 4 << 20 };

/* Where a file keeps these two variables. A search is needed only once for all its processes. */
struct runtime_cache {
    uint64_t vm, symbols;
};

static struct span exported_constant(const struct object *object, const char *name)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, name, &symbol) ? object_bytes(object, symbol.value)
                                                      : (struct span){0};
}

/* Layouts still change between the previews of a version, whose patch level is -1. */
static bool load_layout(struct ruby *ruby)
{
    struct inspection *inspection = ruby->inspection;
    const struct span version = exported_constant(inspection->object, "ruby_api_version");
    const uint32_t major = (uint32_t)span_integer(version, 0, 4),
                   minor = (uint32_t)span_integer(version, 4, 4);
    const bool is_released =
        span_integer(exported_constant(inspection->object, "ruby_patchlevel"), 0, 4) != UINT32_MAX;
    ruby->layout.version = RUBY_VERSION(major, minor);
    if (inspection->process->arch->id != ARCH_X86_64)
        inspection_note(inspection, "Ruby is read only on x86-64" ONLY_NATIVE);
    else if (!is_released || !layout_load(inspection, layouts, COUNT_OF(layouts), 0, &ruby->layout))
        inspection_note(inspection, "Ruby %u.%u%s is not a known version" ONLY_NATIVE, major, minor,
                        is_released ? "" : " before its release");
    else
        return true;
    return false;
}

/* No allocator gives out lower addresses, and most smaller numbers are IDs. */
static bool may_be_allocated(const struct ruby *ruby, uint64_t word)
{
    return word % RUBY_WORD == 0 && word >= 4 << 20 && word >> 47 == 0 &&
           !process_module_at(ruby->inspection->process, word);
}

/* The VM starts with the object that wraps it. */
static bool is_vm(struct ruby *ruby, uint64_t vm)
{
    return vm && ruby_unwrap(ruby, heap_word(ruby->heap, vm), "VM") == vm;
}

/* An operator of one character is its own ID. */
static bool points_to_symbols(struct ruby *ruby, uint64_t variable)
{
    ruby->heap->failed = false;
    ruby->symbols = variable;
    AUTO_FREE char *name = ruby_id_name(ruby, '!');
    return text_equal(name, "!");
}

/* The table's variable follows the number of IDs and one other pointer. */
static uint64_t search_symbols(struct ruby *ruby, struct span data, uint64_t start)
{
    enum { FEWEST_IDS = 1000, MOST_IDS = 1 << 28 };
    for (size_t at = 0; at + 3 * (size_t)RUBY_WORD <= data.size; at += RUBY_WORD) {
        const uint64_t ids = span_integer(data, at, RUBY_WORD), variable = at + 2 * RUBY_WORD;
        if (ids >= FEWEST_IDS && ids < MOST_IDS &&
            may_be_allocated(ruby, span_integer(data, at + RUBY_WORD, RUBY_WORD)) &&
            may_be_allocated(ruby, span_integer(data, variable, RUBY_WORD)) &&
            points_to_symbols(ruby, start + variable))
            return start + variable;
    }
    return 0;
}

struct pointer {
    uint64_t value, variable;
};

static int compare_pointers(const void *a, const void *b)
{
    return compare_u64(((const struct pointer *)a)->value, ((const struct pointer *)b)->value);
}

/* There are hundreds of pointers. The VM is among the first allocations, so low ones go first. */
static uint64_t search_vm(struct ruby *ruby, struct span data, uint64_t start)
{
    AUTO_FREE struct pointer *pointers = NULL;
    size_t count = 0;
    for (size_t at = 0; at + RUBY_WORD <= data.size; at += RUBY_WORD)
        if (may_be_allocated(ruby, span_integer(data, at, RUBY_WORD)))
            *PUSH(pointers, count) =
                (struct pointer){span_integer(data, at, RUBY_WORD), start + at};
    SORT(pointers, count, compare_pointers);
    for (size_t i = 0; i < count; i++) {
        inspection_beat(ruby->inspection);
        if (is_vm(ruby, pointers[i].value))
            return pointers[i].variable;
    }
    return 0;
}

/* The variables are in the last segment, from the section .data on if the file still says so. */
static bool search_variables(struct ruby *ruby, struct runtime_cache *found)
{
    const struct inspection *inspection = ruby->inspection;
    const struct object *object = inspection->object;
    if (!object->load_count)
        return false;
    const struct elf_segment *last = &object->loads[object->load_count - 1];
    struct elf_section section;
    const uint64_t first = elf_file_find_section(&object->binary, ".data", &section)
                               ? section.header.sh_addr
                               : last->address;
    const uint64_t start = align_up(inspection->bias + first, RUBY_WORD);
    const uint64_t size = min_u64(last->address + last->memory_size - first, LARGEST_SEARCH);
    AUTO_BUFFER struct buffer data = {0};
    gather_range(inspection->supply, (struct range){start, start + size}, &data);
    const uint64_t vm = search_vm(ruby, buffer_span(&data), start);
    const uint64_t symbols = vm ? search_symbols(ruby, buffer_span(&data), start) : 0;
    if (symbols)
        *found = (struct runtime_cache){vm - inspection->bias, symbols - inspection->bias};
    return symbols != 0;
}

static bool use_variables(struct ruby *ruby, const struct runtime_cache *cache)
{
    const uint64_t bias = ruby->inspection->bias;
    ruby->vm = cache->vm ? heap_word(ruby->heap, bias + cache->vm) : 0;
    return is_vm(ruby, ruby->vm) && points_to_symbols(ruby, bias + cache->symbols);
}

static bool find_variables(struct ruby *ruby)
{
    struct object *object = ruby->inspection->object;
    if (!object->runtime_cache)
        object->runtime_cache = ALLOCATE(struct runtime_cache, 1);
    struct runtime_cache *cache = object->runtime_cache;
    return use_variables(ruby, cache) ||
           (search_variables(ruby, cache) && use_variables(ruby, cache));
}

/* The scheduler's members come before the group, and change even between patch releases. */
static bool find_group(struct ruby *ruby)
{
    enum { FIRST = 112, LAST = 512 };
    const uint64_t thread = ruby_word(ruby, ruby->vm, RB_VM_MAIN_THREAD);
    const uint64_t context = ruby_word(ruby, thread, RB_THREAD_CONTEXT);
    if (ruby_word(ruby, thread, RB_THREAD_VM) != ruby->vm ||
        ruby_word(ruby, context, RB_CONTEXT_THREAD) != thread)
        return false;
    for (ruby->group_offset = FIRST; ruby->group_offset <= LAST; ruby->group_offset += RUBY_WORD)
        if (ruby_unwrap(ruby, heap_word(ruby->heap, thread + ruby->group_offset), "thgroup"))
            return true;
    return false;
}

/* A program may link the library and never start it. This is one of the last classes to be made. */
static bool is_untouched(struct ruby *ruby)
{
    const uint64_t variable = inspection_export(ruby->inspection, "rb_cUnboundMethod");
    return !heap_word(ruby->heap, variable) && !ruby->heap->failed;
}

bool ruby_find_roots(struct ruby *ruby)
{
    if (is_untouched(ruby))
        return false;
    ruby->heap->failed = false;
    if (!load_layout(ruby))
        return false;
    if (find_variables(ruby) && find_group(ruby))
        return true;
    inspection_note(ruby->inspection,
                    "Ruby's memory is damaged, missing or of an unknown layout" ONLY_NATIVE);
    return false;
}
