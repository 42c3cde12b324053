#include "runtime/hotspot/java_heap.h"

enum { MOST_SUPERCLASSES = 64, MOST_FIELDS = 1 << 10, LONGEST_TEXT = 1024 };

static struct compression read_compression(struct vm *vm, bool is_used, const char *base,
                                           const char *shift)
{
    return (struct compression){is_used, vm_read_static(vm, base), vm_read_static(vm, shift) % 32};
}

void java_heap_init(struct java_heap *heap, struct vm *vm)
{
    *heap = (struct java_heap){.vm = vm,
                               .compact_headers = vm_option(vm, "UseCompactObjectHeaders", false),
                               .zgc = zgc_read(vm)};
    heap->references = read_compression(
        vm, vm_option(vm, "UseCompressedOops", false),
        "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base",
        "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._shift");
    heap->classes = read_compression(
        vm, vm_option(vm, "UseCompressedClassPointers", true),
        "CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|"
        "Universe::_narrow_klass._base",
        "CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|"
        "Universe::_narrow_klass._shift");
}

void java_heap_deinit(struct java_heap *heap)
{
    table_deinit(&heap->offset_by_field);
}

uint64_t java_root(struct java_heap *heap, uint64_t address)
{
    return zgc_follow(&heap->zgc, heap->vm, heap_word(heap->vm->heap, address));
}

uint64_t java_handle(struct java_heap *heap, uint64_t address, bool is_indirect)
{
    return java_root(heap, is_indirect ? heap_word(heap->vm->heap, address) : address);
}

uint8_t java_reference_size(const struct java_heap *heap)
{
    return heap->references.is_used ? 4 : VM_WORD;
}

static uint64_t expand(const struct compression *compression, uint64_t pointer)
{
    return pointer ? compression->base + (pointer << compression->shift) : 0;
}

uint64_t java_reference(struct java_heap *heap, uint64_t address)
{
    return heap->references.is_used
               ? expand(&heap->references, heap_integer(heap->vm->heap, address, 4))
               : java_root(heap, address);
}

static uint64_t class_of(struct java_heap *heap, uint64_t object)
{
    struct vm *vm = heap->vm;
    if (!heap->classes.is_used)
        return heap_word(vm->heap, object + VM_WORD);
    return expand(&heap->classes,
                  heap->compact_headers
                      ? heap_word(vm->heap, object) >> vm_value(vm, "markWord::klass_shift") % 64
                      : heap_integer(vm->heap, object + VM_WORD, 4));
}

bool java_class_is_named(struct vm *vm, uint64_t class, const char *name)
{
    AUTO_FREE char *actual = vm_symbol(vm, vm_read(vm, class, "Klass::_name"));
    return text_equal(actual, name);
}

static bool field_is_named(struct vm *vm, uint64_t class, uint64_t index, const char *wanted)
{
    AUTO_FREE char *name = vm_pool_text(vm, vm_read(vm, class, "InstanceKlass::_constants"), index);
    return text_equal(name, wanted);
}

/* Up to Java 20, a field is six 16-bit numbers. */
static uint32_t offset_from_array(struct vm *vm, uint64_t class, const char *field)
{
    enum { NAME_AT = 2, OFFSET_AT = 8, ENTRY_SIZE = 12, TAG_BITS = 2 };
    const uint64_t count = vm_read(vm, class, "InstanceKlass::_java_fields_count");
    uint64_t entry =
        vm_read(vm, class, "InstanceKlass::_fields") + vm_value(vm, "Array<u2>::_data");
    for (uint64_t i = 0; i < min_u64(count, MOST_FIELDS); i++, entry += ENTRY_SIZE)
        if (field_is_named(vm, class, heap_integer(vm->heap, entry + NAME_AT, 2), field))
            return (uint32_t)heap_integer(vm->heap, entry + OFFSET_AT, 4) >> TAG_BITS;
    return 0;
}

/* A field that the VM adds has its name among the VM's own symbols. */
static bool added_field_is_named(struct vm *vm, uint64_t index, const char *wanted)
{
    AUTO_FREE char *name = vm_symbol(
        vm, heap_word(vm->heap, vm_value(vm, "Symbol::_vm_symbols[0]") + index * VM_WORD));
    return text_equal(name, wanted);
}

/* Later it is five packed numbers, and one more for each of three flags that is set. */
static uint32_t offset_from_stream(struct vm *vm, uint64_t class, const char *field)
{
    enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, NUMBERS, FLAGS_WITH_NUMBER = 0x15 };
    uint64_t at =
        vm_read(vm, class, "InstanceKlass::_fieldinfo_stream") + vm_value(vm, "Array<u1>::_data");
    const uint64_t declared = vm_read_packed(vm, &at), added = vm_read_packed(vm, &at);
    for (uint32_t i = 0; i < min_u64(declared + added, MOST_FIELDS); i++) {
        uint32_t numbers[NUMBERS];
        for (size_t n = 0; n < NUMBERS; n++)
            numbers[n] = vm_read_packed(vm, &at);
        if (i < declared ? field_is_named(vm, class, numbers[NAME], field)
                         : added_field_is_named(vm, numbers[NAME], field))
            return numbers[OFFSET];
        for (uint32_t flags = numbers[FLAGS] & FLAGS_WITH_NUMBER; flags; flags &= flags - 1)
            vm_read_packed(vm, &at);
    }
    return 0;
}

static uint32_t find_offset(struct vm *vm, uint64_t class, const char *field)
{
    if (!class)
        return 0;
    return vm_has(vm, "InstanceKlass::_fields") ? offset_from_array(vm, class, field)
                                                : offset_from_stream(vm, class, field);
}

uint64_t java_base_class(struct java_heap *heap, uint64_t object, const char *name)
{
    uint64_t class = class_of(heap, object);
    for (int depth = 0; class && depth < MOST_SUPERCLASSES; depth++) {
        if (java_class_is_named(heap->vm, class, name))
            return class;
        class = vm_read(heap->vm, class, "Klass::_super");
    }
    return 0;
}

uint64_t java_field(struct java_heap *heap, uint64_t object, const char *class, const char *field)
{
    if (!object)
        return 0;
    const uint64_t key = hash_integer(
        hash_integer(hash_integer(0, class_of(heap, object)), (uintptr_t) class), (uintptr_t)field);
    size_t offset = table_find(&heap->offset_by_field, key);
    if (offset == NOT_FOUND) {
        offset = find_offset(heap->vm, java_base_class(heap, object, class), field) & INT32_MAX;
        table_add(&heap->offset_by_field, key, offset);
    }
    return offset ? object + offset : 0;
}

uint64_t java_follow(struct java_heap *heap, uint64_t object, const char *class, const char *field)
{
    return java_reference(heap, java_field(heap, object, class, field));
}

uint64_t java_number(struct java_heap *heap, uint64_t object, const char *class, const char *field,
                     size_t size)
{
    return heap_integer(heap->vm->heap, java_field(heap, object, class, field), size);
}

struct range java_extent(struct java_heap *heap, uint64_t object)
{
    enum { SIZE_BITS = 0xfff8 };
    const uint64_t layout = vm_read(heap->vm, class_of(heap, object), "Klass::_layout_helper");
    return (struct range){object, object + (layout & SIZE_BITS)};
}

bool java_was_moved(struct java_heap *heap, uint64_t object)
{
    enum { FORWARDED = 3 };
    return (heap_word(heap->vm->heap, object) & FORWARDED) == FORWARDED;
}

uint64_t java_mirror(struct java_heap *heap, uint64_t class)
{
    enum { FIRST_WITH_HANDLE = 10 };
    return java_handle(heap, class + vm_value(heap->vm, "Klass::_java_mirror"),
                       heap->vm->version >= FIRST_WITH_HANDLE);
}

uint64_t java_static(struct java_heap *heap, uint64_t class, const char *field)
{
    const uint32_t offset = find_offset(heap->vm, class, field);
    const uint64_t mirror = offset ? java_mirror(heap, class) : 0;
    return mirror ? mirror + offset : 0;
}

static uint64_t length_of(struct java_heap *heap, uint64_t array)
{
    const unsigned length_at = heap->compact_headers ? 8 : heap->classes.is_used ? 12 : 16;
    return heap_integer(heap->vm->heap, array + length_at, 4);
}

static uint64_t first_element(struct java_heap *heap, uint64_t array)
{
    return array + (vm_read(heap->vm, class_of(heap, array), "Klass::_layout_helper") >> 16 & 0xff);
}

struct java_array java_array(struct java_heap *heap, uint64_t array)
{
    enum { TAG_SHIFT = 30, OF_REFERENCES = 2 };
    if (!array)
        return (struct java_array){0};
    const uint64_t layout = vm_read(heap->vm, class_of(heap, array), "Klass::_layout_helper");
    const bool is_array = layout >> TAG_SHIFT == OF_REFERENCES;
    heap_require(heap->vm->heap, is_array);
    return (struct java_array){first_element(heap, array), is_array ? length_of(heap, array) : 0};
}

uint64_t java_element(struct java_heap *heap, struct java_array array, uint64_t index)
{
    return java_reference(heap, array.first + index * java_reference_size(heap));
}

/* Characters of one byte are Latin-1, and those of two are UTF-16. */
static char *decode_characters(struct span bytes, size_t width)
{
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF = 0x400, REPLACEMENT = 0xfffd };
    struct buffer text = {0};
    for (size_t at = 0; at < bytes.size; at += width) {
        uint32_t code = (uint32_t)span_integer(bytes, at, width);
        const uint32_t next = (uint32_t)span_integer(bytes, at + width, width);
        if (code - HIGH < HALF && next - LOW < HALF) {
            code = 0x10000 + (code - HIGH) * HALF + (next - LOW);
            at += width;
        }
        add_utf8(&text, code - HIGH < 2 * HALF ? REPLACEMENT : code);
    }
    return buffer_take_text(&text);
}

static char *array_text(struct java_heap *heap, uint64_t array, size_t width)
{
    struct vm *vm = heap->vm;
    const uint64_t class = class_of(heap, array);
    const bool of_char = java_class_is_named(vm, class, "[C");
    uint8_t bytes[2 * LONGEST_TEXT];
    width = of_char ? 2 : width;
    const size_t size = min_size(length_of(heap, array) << of_char, width * LONGEST_TEXT);
    return (of_char || java_class_is_named(vm, class, "[B")) &&
                   heap_read(vm->heap, first_element(heap, array), bytes, size)
               ? decode_characters((struct span){bytes, size}, width)
               : NULL;
}

char *java_text(struct java_heap *heap, uint64_t object)
{
    const uint64_t value = java_field(heap, object, "java/lang/String", "value");
    const uint64_t is_wide = java_field(heap, object, "java/lang/String", "coder");
    return array_text(heap, value ? java_reference(heap, value) : object,
                      is_wide && heap_integer(heap->vm->heap, is_wide, 1) ? 2 : 1);
}
