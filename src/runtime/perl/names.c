/* The names of subs, as `caller` gives them, and of files. */
#include "runtime/perl/reader.h"

/* Every value has this head, which points to a body that depends on its type. */
enum { VALUE_BODY = 0, VALUE_FLAGS = 12, VALUE_BUCKETS = 16 };
enum { TYPE_MASK = 0xff, TYPE_GLOB = 9, TYPE_HASH = 12, TYPE_CODE = 13, TYPE_FORMAT = 14 };
enum { CODE_PACKAGE = 32, CODE_GLOB_OR_NAME = 56, CODE_FLAGS = 92 };
enum { CODE_IS_C = 8, CODE_RUNS_ONCE = 0x100, CODE_HAS_NAME = 0x8000, CODE_IS_LEXICAL = 0x10000 };
enum { GLOB_NAME = 32, GLOB_PACKAGE = 40, GLOB_PACKAGE_IF_WIDE = 48 };
enum {
    HASH_LAST_BUCKET = 24,
    HASH_EXTRAS = 32,
    HASH_HAS_EXTRAS = 0x2000000,
    EXTRAS_NAME_COUNT = 28
};
enum { KEY_LENGTH = 4, KEY_TEXT = 8, KEY_IS_UTF8 = 1 };
enum { COP_FILE = 48 };

static uint64_t flags_of(struct heap *heap, uint64_t value)
{
    return heap_integer(heap, value + VALUE_FLAGS, 4);
}

static uint64_t body_of(struct heap *heap, uint64_t value, uint64_t type)
{
    heap_require(heap, (flags_of(heap, value) & TYPE_MASK) == type);
    return heap_word(heap, value + VALUE_BODY);
}

/* A key's text is followed by a zero and its flags. Unless it is UTF-8 or a path, it is Latin-1. */
static void add_key(struct heap *heap, uint64_t key, bool is_path, struct buffer *text)
{
    const uint64_t length = heap_integer(heap, key + KEY_LENGTH, 4), start = key + KEY_TEXT;
    heap_require(heap, !heap_integer(heap, start + length, 1));
    const bool is_raw = is_path || heap_integer(heap, start + length + 1, 1) & KEY_IS_UTF8;
    for (uint64_t i = 0; i < min_u64(length, HEAP_LONGEST_NAME) && heap_spend(heap, 1); i++) {
        const uint8_t byte = (uint8_t)heap_integer(heap, start + i, 1);
        if (is_raw && byte)
            buffer_add_integer(text, byte, 1);
        else
            add_utf8(text, byte);
    }
}

/* Returns 0 for a package that has been deleted. One with aliases has an array of names. */
static uint64_t key_of_package(const struct perl *perl, uint64_t hash)
{
    struct heap *heap = perl->heap;
    if (!hash)
        return 0;
    const uint64_t body = body_of(heap, hash, TYPE_HASH);
    if (!(flags_of(heap, hash) & HASH_HAS_EXTRAS))
        return 0;
    const uint64_t extras =
        perl->version >= 36 ? body + HASH_EXTRAS
                            : heap_word(heap, hash + VALUE_BUCKETS) +
                                  (heap_word(heap, body + HASH_LAST_BUCKET) + 1) * sizeof(uint64_t);
    const uint64_t name = heap_word(heap, extras);
    return name && heap_integer(heap, extras + EXTRAS_NAME_COUNT, 4) ? heap_word(heap, name) : name;
}

static void add_name(struct heap *heap, uint64_t key, struct buffer *text)
{
    if (key)
        add_key(heap, key, false, text);
    else
        buffer_add_text(text, "__ANON__");
}

char *perl_name_of(const struct perl *perl, uint64_t sub, bool *runs_once)
{
    struct heap *heap = perl->heap;
    const bool is_format = (flags_of(heap, sub) & TYPE_MASK) == TYPE_FORMAT;
    const uint64_t body = body_of(heap, sub, is_format ? TYPE_FORMAT : TYPE_CODE);
    const uint64_t flags = heap_integer(heap, body + CODE_FLAGS, 4);
    if (flags & CODE_IS_C)
        return NULL;
    *runs_once = flags & CODE_RUNS_ONCE;
    uint64_t key = heap_word(heap, body + CODE_GLOB_OR_NAME);
    uint64_t package = heap_word(heap, body + CODE_PACKAGE);
    if (key && !(flags & CODE_HAS_NAME)) {
        const uint64_t glob = body_of(heap, key, TYPE_GLOB);
        key = heap_word(heap, glob + GLOB_NAME);
        package =
            heap_word(heap, glob + (perl->has_wide_numbers ? GLOB_PACKAGE_IF_WIDE : GLOB_PACKAGE));
    }
    struct buffer text = {0};
    if (!(flags & CODE_IS_LEXICAL)) {
        add_name(heap, key_of_package(perl, package), &text);
        buffer_add_text(&text, "::");
    }
    add_name(heap, key, &text);
    return buffer_take_text(&text);
}

/* Without threads, a cop points to a glob whose name is the file's, after "_<". */
char *perl_file_of(const struct perl *perl, uint64_t cop)
{
    struct heap *heap = perl->heap;
    AUTO_BUFFER struct buffer text = {0};
    const uint64_t file = heap_word(heap, cop + COP_FILE);
    if (!file)
        return NULL;
    if (!perl->has_threads) {
        add_key(heap, heap_word(heap, body_of(heap, file, TYPE_GLOB) + GLOB_NAME), true, &text);
        const char *name = buffer_text(&text);
        return heap_require(heap, text_starts_with(name, "_<")) ? text_copy(name + 2) : NULL;
    }
    for (uint64_t byte; text.size < HEAP_LONGEST_NAME && heap_spend(heap, 1) &&
                        (byte = heap_integer(heap, file + text.size, 1));)
        buffer_add_integer(&text, byte, 1);
    return buffer_take_text(&text);
}
