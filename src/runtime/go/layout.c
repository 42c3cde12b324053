#include "runtime/go/layout.h"

enum {
    KIND_MASK = 31,
    KIND_POINTER = 22,
    KIND_STRUCT = 25,
    MOST_FIELDS = 256,
    LARGEST_STRUCT = 1 << 14
};
enum { LONGEST_WAIT_REASON = 64, MOST_TRIES = 64 };

/* Each field is reached from `g` by up to two names. */
static const struct field_path {
    const char *first, *second;
    bool is_optional;
} paths[GO_FIELD_COUNT] = {
    [G_STACK_LOW] = {"stack", "lo", false},
    [G_STACK_HIGH] = {"stack", "hi", false},
    [G_THREAD] = {"m", NULL, false},
    [G_LOCKED_THREAD] = {"lockedm", NULL, true},
    [G_SP] = {"sched", "sp", false},
    [G_PC] = {"sched", "pc", false},
    [G_SELF] = {"sched", "g", false},
    [G_LINK] = {"sched", "lr", false},
    [G_SYSCALL_SP] = {"syscallsp", NULL, false},
    [G_SYSCALL_PC] = {"syscallpc", NULL, false},
    [G_STATUS] = {"atomicstatus", NULL, false},
    [G_ID] = {"goid", NULL, false},
    [G_WAIT_SINCE] = {"waitsince", NULL, true},
    [G_WAIT_REASON] = {"waitreason", NULL, true},
    [G_RUN_COUNT] = {"trackingSeq", NULL, false},
    [G_CREATOR_PC] = {"gopc", NULL, true},
    [G_START_PC] = {"startpc", NULL, true},
    [G_PARENT] = {"parentGoid", NULL, true},
    [G_DEFERS] = {"_defer", NULL, true},
    [G_QUEUE_ENTRIES] = {"waiting", NULL, true},
    [M_SYSTEM_GOROUTINE] = {"m", "g0", false},
    [M_GOROUTINE] = {"m", "curg", false},
    [M_TID] = {"m", "procid", false},
    [M_SIGNAL_PENDING] = {"m", "signalPending", true},
    [DEFER_CLOSURE] = {"_defer", "fn", true},
    [DEFER_NEXT] = {"_defer", "link", true},
    [DEFER_OLD_FRAME] = {"_defer", "varp", true},
    [SUDOG_GOROUTINE] = {"waiting", "g", true},
    [SUDOG_ELEMENT] = {"waiting", "elem", true},
    [SUDOG_CHANNEL] = {"waiting", "c", true},
    [SUDOG_NEXT] = {"waiting", "waitlink", true},
};

struct member {
    uint64_t type, offset; /* the type is 0 if there is no such member */
};

static struct span bytes_at(const struct go_image *image, uint64_t address)
{
    return object_bytes(image->binary->object, address);
}

static uint64_t word_at(const struct go_image *image, uint64_t address)
{
    return span_integer(bytes_at(image, address), 0, image->binary->word_size);
}

/* The file has zeros in place of pointers that its linker left to the loader. */
static uint64_t pointer_at(struct go_image *image, uint64_t address)
{
    const uint64_t in_file = word_at(image, address);
    return in_file ? in_file : heap_word(image->heap, address + image->bias) - image->bias;
}

static bool is_text(struct span bytes, const char *text)
{
    return span_equal(bytes, (struct span){(const uint8_t *)text, strlen(text)});
}

static uint64_t kind_of(const struct go_image *image, uint64_t type)
{
    return span_integer(bytes_at(image, type), 2U * image->binary->word_size + 7, 1) & KIND_MASK;
}

/* Returns the address of what follows the part that all type descriptions share. */
static uint64_t details_of(const struct go_image *image, uint64_t type)
{
    return type + 4U * image->binary->word_size + 16;
}

static struct member find_member(struct go_image *image, uint64_t type, const char *name)
{
    const uint64_t word = image->binary->word_size, details = details_of(image, type);
    const uint64_t count =
        kind_of(image, type) == KIND_STRUCT ? word_at(image, details + 2 * word) : 0;
    for (uint64_t i = 0, at = pointer_at(image, details + word); i < min_u64(count, MOST_FIELDS);
         i++, at += 3 * word) {
        /* A name has a byte of flags and then its length. */
        const struct span text = bytes_at(image, pointer_at(image, at));
        if (is_text(span_part(text, 2, span_integer(text, 1, 1)), name))
            return (struct member){pointer_at(image, at + word), word_at(image, at + 2 * word)};
    }
    return (struct member){0};
}

static struct member follow_path(struct go_image *image, uint64_t type,
                                 const struct field_path *path)
{
    struct member outer = find_member(image, type, path->first);
    if (!path->second || !outer.type)
        return outer;
    if (kind_of(image, outer.type) == KIND_POINTER)
        outer = (struct member){pointer_at(image, details_of(image, outer.type)), 0};
    const struct member inner = find_member(image, outer.type, path->second);
    return (struct member){inner.type, outer.offset + inner.offset};
}

/* From Go 1.26 some pointers are wrapped, once or twice, so that the collector can be kept from
 * following them. */
static struct member unwrap_pointer(struct go_image *image, struct member member)
{
    static const char *const wrappers[] = {"maybeTraceablePtr", "vu"};
    for (size_t i = 0; member.type && i < COUNT_OF(wrappers); i++) {
        const struct member inner = find_member(image, member.type, wrappers[i]);
        if (inner.type)
            member = (struct member){inner.type, member.offset + inner.offset};
    }
    return member;
}

static bool read_fields(struct go_image *image, uint64_t type, struct go_layout *layout)
{
    /* Go 1.18 doubles each offset, to keep a flag in its lowest bit. */
    const uint64_t word = image->binary->word_size;
    const unsigned shift = follow_path(image, type, &paths[G_STACK_HIGH]).offset == 2 * word;
    *layout = (struct go_layout){.offset_shift = shift};
    for (size_t i = 0; i < GO_FIELD_COUNT; i++) {
        const struct member member = unwrap_pointer(image, follow_path(image, type, &paths[i]));
        const uint64_t size = member.type ? word_at(image, member.type) : 0,
                       offset = member.offset >> shift;
        if (size && size <= sizeof(uint64_t) && offset < LARGEST_STRUCT)
            layout->fields[i] = (struct heap_field){offset, (uint8_t)size};
        else if (!paths[i].is_optional)
            return false;
        if (i < G_FIELD_COUNT && layout->fields[i].size)
            layout->goroutine_size = (uint32_t)max_u64(layout->goroutine_size, offset + size);
    }
    return true;
}

/* A type refers to its name by an offset, and a structure shares its name with the pointer to it.
 * Returns the first structure after `previous` that seems to have the name, or 0. */
static uint64_t next_structure(const struct go_image *image, const char *name, uint64_t previous)
{
    const struct range range = image->binary->types;
    const struct span types = span_part(bytes_at(image, range.start), 0, range.end - range.start);
    AUTO_FREE char *stored = text_format("%c*%s", (char)(strlen(name) + 1), name);
    const uint8_t *found =
        types.size ? memmem(types.data, types.size, stored, strlen(stored)) : NULL;
    if (!found)
        return 0;
    const size_t word = image->binary->word_size, name_at = 4 * word + 8;
    const uint32_t offset = (uint32_t)(found - types.data) - 1;
    for (size_t at = previous ? (size_t)(previous - range.start) + word : 0;
         at + name_at + sizeof offset <= types.size; at += word)
        if (memcmp(types.data + at + name_at, &offset, sizeof offset) == 0 &&
            kind_of(image, range.start + at) == KIND_STRUCT)
            return range.start + at;
    return 0;
}

static bool find_goroutine_type(struct go_image *image, struct go_layout *layout)
{
    uint64_t type = 0;
    for (size_t i = 0; i < MOST_TRIES && (type = next_structure(image, "runtime.g", type)); i++)
        if (read_fields(image, type, layout))
            return true;
    return false;
}

struct go_poll_layout go_poll_layout_find(struct go_image *image, const struct go_layout *layout)
{
    const uint8_t word = image->binary->word_size;
    const unsigned shift = layout->offset_shift;
    uint64_t type = 0;
    for (size_t i = 0; i < MOST_TRIES && (type = next_structure(image, "runtime.pollDesc", type));
         i++) {
        const struct member descriptor = find_member(image, type, "fd"),
                            reader = find_member(image, type, "rg"),
                            writer = find_member(image, type, "wg");
        if (descriptor.type && reader.type && writer.type)
            return (struct go_poll_layout){true,
                                           {descriptor.offset >> shift, word},
                                           {reader.offset >> shift, word},
                                           {writer.offset >> shift, word}};
    }
    return (struct go_poll_layout){.was_sought = true};
}

static struct span string_at(struct go_image *image, uint64_t address)
{
    const uint64_t length = word_at(image, address + image->binary->word_size);
    return span_part(bytes_at(image, pointer_at(image, address)), 0,
                     length <= LONGEST_WAIT_REASON ? length : 0);
}

/* The names are an array of strings, each a pointer and a length. The first is empty. */
static uint64_t find_wait_reasons(struct go_image *image)
{
    static const char second[] = "GC assist marking";
    const struct range range = image->binary->data;
    const struct span data = span_part(bytes_at(image, range.start), 0, range.end - range.start);
    const size_t word = image->binary->word_size;
    for (size_t at = 0; at + 4 * word <= data.size; at += word)
        if (load_integer(data.data + at + 3 * word, word) == strlen(second) &&
            load_integer(data.data + at + word, word) == 0 &&
            is_text(string_at(image, range.start + at + 2 * word), second))
            return range.start + at;
    return 0;
}

bool go_layout_find(struct go_image *image, struct go_layout *layout)
{
    if (!find_goroutine_type(image, layout))
        return false;
    layout->wait_reasons = find_wait_reasons(image);
    return true;
}

char *go_wait_reason(struct go_image *image, const struct go_layout *layout, uint64_t reason)
{
    const uint64_t size = 2U * image->binary->word_size;
    if (!layout->wait_reasons || !reason || reason > UINT8_MAX)
        return NULL;
    /* The array's length is recorded nowhere, but an empty string can only lie beyond its end. */
    struct span name = {0};
    for (uint64_t i = 1; i <= reason && (i == 1 || name.size); i++)
        name = string_at(image, layout->wait_reasons + i * size);
    return name.size ? text_copy_part((const char *)name.data, name.size) : NULL;
}
