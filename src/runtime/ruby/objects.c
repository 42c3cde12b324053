/* The few kinds of object that are read: strings, arrays, wrapped structures and the names of IDs.
 */
#include "runtime/ruby/reader.h"

/* With this flag, a string's text is elsewhere, but an array's elements are in the object. */
enum { STORAGE_FLAG = 1 << 13 };
enum { LENGTH = 16, STRING_TEXT = 24, EMBEDDED = 16, ARRAY_ELEMENTS = 32 };
enum { DATA_FLAGS = 24, TYPED_AND_EMBEDDED = 3 };

static uint64_t word_or_zero(struct ruby *ruby, uint64_t address)
{
    const bool failed = ruby->heap->failed;
    const uint64_t word = heap_word(ruby->heap, address);
    ruby->heap->failed = failed;
    return word;
}

bool ruby_is_a(struct ruby *ruby, uint64_t value, enum ruby_type type)
{
    return value % RUBY_WORD == 0 && (word_or_zero(ruby, value) & RUBY_TYPE_MASK) == type;
}

uint64_t ruby_unwrap(struct ruby *ruby, uint64_t value, const char *type_name)
{
    if (!ruby_is_a(ruby, value, RUBY_DATA))
        return 0;
    const uint64_t type = word_or_zero(ruby, value + ruby->layout.of[RB_DATA_TYPE]);
    const char *name = inspection_constant(ruby->inspection, word_or_zero(ruby, type - type % 2));
    if (!text_equal(name, type_name))
        return 0;
    /* A structure may be in the object itself. From 4.0 the type's lowest bit says so. */
    const bool is_embedded =
        type % 2 || word_or_zero(ruby, value + DATA_FLAGS) == TYPED_AND_EMBEDDED;
    return is_embedded ? value + RUBY_DATA_POINTER : word_or_zero(ruby, value + RUBY_DATA_POINTER);
}

uint64_t ruby_element(struct ruby *ruby, uint64_t array, uint64_t index)
{
    struct heap *heap = ruby->heap;
    if (!heap_require(heap, ruby_is_a(ruby, array, RUBY_ARRAY)))
        return 0;
    const uint64_t elements = heap_word(heap, array) & STORAGE_FLAG
                                  ? array + EMBEDDED
                                  : heap_word(heap, array + ARRAY_ELEMENTS);
    return heap_word(heap, elements + index * RUBY_WORD);
}

/* Before 3.2, a short string has its length among its flags. */
static struct range find_text(struct ruby *ruby, uint64_t string)
{
    enum { LENGTH_SHIFT = 14, LENGTH_MASK = 0x1f };
    const uint64_t flags = heap_word(ruby->heap, string);
    if (!(flags & STORAGE_FLAG) && ruby->layout.version < RUBY_VERSION(3, 2))
        return (struct range){string + EMBEDDED,
                              string + EMBEDDED + (flags >> LENGTH_SHIFT & LENGTH_MASK)};
    const uint64_t text =
        flags & STORAGE_FLAG ? heap_word(ruby->heap, string + STRING_TEXT) : string + STRING_TEXT;
    return (struct range){text, text + heap_word(ruby->heap, string + LENGTH)};
}

char *ruby_string(struct ruby *ruby, uint64_t string)
{
    if (!heap_require(ruby->heap, ruby_is_a(ruby, string, RUBY_STRING)))
        return NULL;
    const struct range range = find_text(ruby, string);
    const size_t length = min_size(range.end - range.start, HEAP_LONGEST_NAME);
    uint8_t text[HEAP_LONGEST_NAME];
    return heap_spend(ruby->heap, length) && heap_read(ruby->heap, range.start, text, length)
               ? text_copy_part((const char *)text, length)
               : NULL;
}

/* The table is an array of arrays, which have a string and a symbol for each ID. All but the IDs of
 * operators have their kind in the low bits. */
char *ruby_id_name(struct ruby *ruby, uint64_t id)
{
    enum { PAST_OPERATORS = 1024, KIND_BITS = 4, IDS_IN_PART = 512 };
    const uint64_t serial = id < PAST_OPERATORS ? id : id >> KIND_BITS;
    const uint64_t part =
        ruby_element(ruby, heap_word(ruby->heap, ruby->symbols), serial / IDS_IN_PART);
    return ruby_string(ruby, ruby_element(ruby, part, serial % IDS_IN_PART * 2));
}
