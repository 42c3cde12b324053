#include "runtime/python/objects.h"

#include "runtime/kit/gather.h"

enum {
    TYPE_HAS_INLINE_VALUES = 1 << 2,
    TYPE_HAS_MANAGED_DICT = 1 << 4,
    TYPE_IS_BYTES = 1 << 27,
    TYPE_IS_STRING = 1 << 28,
    TYPE_IS_DICT = 1 << 29,
};
enum { MOST_BASES = 8, LONGEST_TYPE_NAME = 31, KEYS_AT_ONCE = 64 };

static uint64_t type_flags(struct python *python, uint64_t object)
{
    return python_integer(python, python_word(python, object, PY_OBJECT_TYPE), PY_TYPE_FLAGS, 4);
}

/* The interpreter's own texts are constants of its file, which a core leaves out. */
bool python_constant_is(struct python *python, uint64_t address, const char *text)
{
    const struct inspection *inspection = python->inspection;
    if (text_equal(inspection_constant(inspection, address), text))
        return true;
    const struct module *module = process_module_at(inspection->process, address);
    uint8_t bytes[LONGEST_TYPE_NAME + 1];
    const size_t size = min_size(strlen(text) + 1, sizeof bytes);
    const bool failed_before = python->heap->failed;
    const bool is_equal = (!module || module->file != inspection->object->index) &&
                          heap_read(python->heap, address, bytes, size) &&
                          memcmp(bytes, text, size) == 0;
    python->heap->failed = failed_before;
    return is_equal;
}

static bool has_name(struct python *python, uint64_t type, const char *name)
{
    return python_constant_is(python, python_word(python, type, PY_TYPE_NAME), name);
}

bool python_is_a(struct python *python, uint64_t object, const char *type_name)
{
    const bool failed_before = python->heap->failed;
    uint64_t type = python_word(python, object, PY_OBJECT_TYPE);
    int depth = 0;
    while (type && depth < MOST_BASES && !has_name(python, type, type_name)) {
        type = python_word(python, type, PY_TYPE_BASE);
        depth++;
    }
    python->heap->failed = failed_before;
    return type && depth < MOST_BASES;
}

/* Python keeps each byte of a file name that is not UTF-8 as one of these lone surrogates. */
static bool is_escaped_byte(uint32_t code)
{
    return code >= 0xdc80 && code <= 0xdcff;
}

struct characters {
    uint64_t address, count;
    size_t width;
};

static struct characters characters_of(struct python *python, uint64_t string)
{
    enum { WIDTH_MASK = 7, IS_COMPACT = 8, IS_ASCII = 16 };
    const unsigned shift = python->free_threaded && python->minor >= 14 ? 8 : 2;
    const uint64_t state = python_integer(python, string, PY_STRING_STATE, 4) >> shift;
    const uint64_t address =
        state & IS_COMPACT
            ? string +
                  python->offsets[state & IS_ASCII ? PY_STRING_ASCII_DATA : PY_STRING_WIDE_DATA]
            : python_word(python, string, PY_STRING_WIDE_DATA);
    return (struct characters){address, python_word(python, string, PY_STRING_LENGTH),
                               (size_t)(state & WIDTH_MASK)};
}

static size_t count_plain_bytes(const uint8_t *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && bytes[count] && bytes[count] < 0x80)
        count++;
    return count;
}

char *python_string(struct python *python, uint64_t object)
{
    const struct characters from = characters_of(python, object);
    const size_t size = min_size(from.count, HEAP_LONGEST_NAME) * from.width;
    uint8_t bytes[HEAP_LONGEST_NAME * sizeof(uint32_t)];
    if (!heap_require(python->heap, (type_flags(python, object) & TYPE_IS_STRING) &&
                                        (from.width == 1 || from.width == 2 || from.width == 4)) ||
        !heap_spend(python->heap, size) || !heap_read(python->heap, from.address, bytes, size))
        return NULL;
    struct buffer text = {0};
    const size_t plain = from.width == 1 ? count_plain_bytes(bytes, size) : 0;
    buffer_add(&text, bytes, plain);
    for (size_t at = plain; at < size; at += from.width) {
        const uint32_t code = (uint32_t)load_integer(bytes + at, from.width);
        if (is_escaped_byte(code))
            buffer_add_integer(&text, code & 0xff, 1);
        else
            add_utf8(&text, code);
    }
    buffer_add_text(&text, from.count > HEAP_LONGEST_NAME ? "..." : "");
    return buffer_take_text(&text);
}

struct buffer python_bytes(struct python *python, uint64_t object, size_t longest)
{
    struct buffer bytes = {0};
    const uint64_t size = python_word(python, object, PY_OBJECT_SIZE);
    if (heap_require(python->heap, type_flags(python, object) & TYPE_IS_BYTES) && size &&
        size <= longest && heap_spend(python->heap, size) &&
        heap_read(python->heap, object + python->offsets[PY_BYTES_DATA],
                  buffer_reserve(&bytes, (size_t)size), (size_t)size))
        bytes.size = (size_t)size;
    return bytes;
}

/* No installed header has this layout, which held from 3.6 to 3.10. The index starts after five
 * words, and its items are just wide enough for the size of the table. */
static struct python_entries entries_before_3_11(struct python *python, uint64_t keys)
{
    enum { SIZE_WORD = 1, COUNT_WORD = 4, INDEX_WORD = 5 };
    const uint64_t word = python->heap->word_size;
    const uint64_t size = heap_word(python->heap, keys + SIZE_WORD * word);
    const uint64_t width = size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4;
    return (struct python_entries){.next = keys + INDEX_WORD * word + size * width,
                                   .left = heap_word(python->heap, keys + COUNT_WORD * word),
                                   .stride = 3 * word};
}

static struct python_entries entries_since_3_11(struct python *python, uint64_t keys)
{
    const uint64_t log2_bytes = python_integer(python, keys, PY_KEYS_LOG2_INDEX_BYTES, 1) % 64;
    const bool has_hashes = python_integer(python, keys, PY_KEYS_KIND, 1) == 0;
    return (struct python_entries){
        .next = keys + python->offsets[PY_KEYS_INDEX] + (UINT64_C(1) << log2_bytes),
        .left = python_word(python, keys, PY_KEYS_COUNT),
        .stride = (has_hashes ? 3U : 2U) * (uint64_t)python->heap->word_size};
}

static struct python_entries entries_of(struct python *python, uint64_t keys, uint64_t values)
{
    struct python_entries entries =
        python->minor < 11 ? entries_before_3_11(python, keys) : entries_since_3_11(python, keys);
    entries.left = min_u64(entries.left, PYTHON_MOST_ENTRIES);
    entries.next_value = values ? values + python->offsets[PY_VALUES_ITEMS] : 0;
    return entries;
}

struct python_entries python_dict_entries(struct python *python, uint64_t dict)
{
    if (!dict || !heap_require(python->heap, type_flags(python, dict) & TYPE_IS_DICT))
        return (struct python_entries){0};
    return entries_of(python, python_word(python, dict, PY_DICT_KEYS),
                      python_word(python, dict, PY_DICT_VALUES));
}

bool python_next_entry(struct python *python, struct python_entries *entries,
                       struct python_entry *entry)
{
    if (!entries->left || !heap_spend(python->heap, entries->stride))
        return false;
    struct heap *heap = python->heap;
    const uint64_t word = heap->word_size, end = entries->next + entries->stride;
    entry->hash = entries->stride == 3 * word ? heap_word(heap, entries->next) : 0;
    entry->key = heap_word(heap, end - 2 * word);
    entry->slot = entries->next_value ? entries->next_value : end - word;
    entry->value = heap_word(heap, entry->slot);
    entries->next = end;
    entries->next_value += entries->next_value ? word : 0;
    entries->left--;
    return !heap->failed;
}

bool python_text_is(struct python *python, uint64_t object, const char *text)
{
    if (python_word(python, object, PY_STRING_LENGTH) != strlen(text) ||
        !(type_flags(python, object) & TYPE_IS_STRING))
        return false;
    AUTO_FREE char *found = python_string(python, object);
    return text_equal(found, text);
}

/* Gives the value of the entry whose key is a plain string with this text, or 0. */
static uint64_t find_among(struct python *python, const struct python_entry *entries, size_t count,
                           const char *name)
{
    const size_t size = strlen(name) + 1;
    struct range texts[KEYS_AT_ONCE] = {0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t text = entries[i].key + python->offsets[PY_STRING_ASCII_DATA];
        texts[i] = (struct range){text, text + size};
    }
    struct gathered read = gather(python->inspection->supply, texts, count);
    uint64_t value = 0;
    for (size_t i = 0; !value && i < count; i++)
        if (read.pieces[i].size == size && memcmp(read.pieces[i].data, name, size) == 0 &&
            python_text_is(python, entries[i].key, name))
            value = entries[i].value;
    gathered_deinit(&read);
    return value;
}

uint64_t python_namespace_find(struct python *python, uint64_t dict, const char *name)
{
    struct python_entries entries = python_dict_entries(python, dict);
    uint64_t value = 0;
    while (!value && entries.left && !python->heap->failed) {
        struct python_entry batch[KEYS_AT_ONCE], entry;
        size_t count = 0;
        while (count < KEYS_AT_ONCE && python_next_entry(python, &entries, &entry))
            if (entry.key && entry.value)
                batch[count++] = entry;
        value = find_among(python, batch, count, name);
    }
    return value;
}

/* A module's first member is its dict. */
uint64_t python_module_member(struct python *python, uint64_t interpreter, const char *module_name,
                              const char *name)
{
    const uint64_t modules = python_word(python, interpreter, PY_INTERPRETER_MODULES);
    const uint64_t module = python_namespace_find(python, modules, module_name);
    return module && python_is_a(python, module, "module")
               ? python_namespace_find(python, python_member(python, module, 0), name)
               : 0;
}

/* From 3.11 an instance gets a dict only when one is asked for. Until then it has just an array of
 * values, whose keys its type keeps. Returns that array, or 0 if `dict` is a real dict. */
static uint64_t bare_values(struct python *python, uint64_t instance, uint64_t dict)
{
    const uint64_t word = python->heap->word_size;
    if (python->minor == 12)
        return dict & 1 ? dict + 1 : 0;
    if (dict)
        return 0;
    if (python->minor == 11)
        return heap_word(python->heap, instance - python->offsets[PY_MANAGED_DICT_DISTANCE] - word);
    const uint64_t type = python_word(python, instance, PY_OBJECT_TYPE);
    return type_flags(python, instance) & TYPE_HAS_INLINE_VALUES
               ? instance + python_word(python, type, PY_TYPE_BASIC_SIZE)
               : 0;
}

struct python_entries python_attributes(struct python *python, uint64_t instance)
{
    struct heap *heap = python->heap;
    const uint64_t type = python_word(python, instance, PY_OBJECT_TYPE);
    if (python->minor < 11 || !(type_flags(python, instance) & TYPE_HAS_MANAGED_DICT)) {
        const int32_t offset = (int32_t)python_integer(python, type, PY_TYPE_DICT_OFFSET, 4);
        return python_dict_entries(python,
                                   offset > 0 ? heap_word(heap, instance + (uint64_t)offset) : 0);
    }
    const uint64_t dict = heap_word(heap, instance - python->offsets[PY_MANAGED_DICT_DISTANCE]);
    const uint64_t values = bare_values(python, instance, dict);
    return values ? entries_of(python, python_word(python, type, PY_TYPE_SHARED_KEYS), values)
                  : python_dict_entries(python, dict);
}

uint64_t python_attribute_slot(struct python *python, uint64_t instance, const char *name)
{
    struct python_entries entries = python_attributes(python, instance);
    for (struct python_entry entry; python_next_entry(python, &entries, &entry);)
        if (entry.key && entry.value && python_text_is(python, entry.key, name))
            return entry.slot;
    return 0;
}

uint64_t python_attribute(struct python *python, uint64_t instance, const char *name)
{
    const uint64_t slot = python_attribute_slot(python, instance, name);
    return slot ? heap_word(python->heap, slot) : 0;
}

/* An int has digits of 30 bits in 4 bytes, or of 15 in 2, as its type says after its basic size.
 * Their count is in the word before them, from 3.12 above 3 flags. */
uint64_t python_number(struct python *python, uint64_t object)
{
    enum { FLAG_BITS = 3, WIDE_BITS = 30 };
    const uint64_t word = python->heap->word_size;
    const uint64_t type = python_word(python, object, PY_OBJECT_TYPE);
    const bool is_narrow = python_word(python, type + word, PY_TYPE_BASIC_SIZE) == 2;
    const size_t size = is_narrow ? 2 : 4, bits = is_narrow ? WIDE_BITS / 2 : WIDE_BITS;
    const uint64_t count = python_member(python, object, 0) >> (python->minor < 12 ? 0 : FLAG_BITS);
    uint64_t number = 0;
    for (uint64_t i = 0; i < count && heap_require(python->heap, i * bits < 64); i++)
        number |= python_integer(python, object + word + size * i, PY_OBJECT_SIZE, size)
                  << (bits * i);
    return number;
}
