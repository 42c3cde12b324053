#include "runtime/hotspot/java_heap.h"

enum { MOST_SUPERCLASSES = 64, MOST_FIELDS = 1 << 10, LONGEST_TEXT = 1024 };

void java_heap_init(struct java_heap *heap, struct vm *vm)
{
    *heap =
        (struct java_heap){.vm = vm,
                           .compressed_references = vm_option(vm, "UseCompressedOops", false),
                           .compressed_classes = vm_option(vm, "UseCompressedClassPointers", true),
                           .compact_headers = vm_option(vm, "UseCompactObjectHeaders", false),
                           .zgc = zgc_read(vm)};
}

void java_heap_deinit(struct java_heap *heap)
{
    table_deinit(&heap->offset_by_field);
}

uint64_t java_root(struct java_heap *heap, uint64_t address)
{
    return zgc_follow(&heap->zgc, heap->vm, heap_word(heap->vm->heap, address));
}

uint8_t java_reference_size(const struct java_heap *heap)
{
    return heap->compressed_references ? 4 : VM_WORD;
}

static uint64_t expand(struct vm *vm, uint64_t compressed, const char *base, const char *shift)
{
    return compressed ? vm_read_static(vm, base) + (compressed << vm_read_static(vm, shift) % 32)
                      : 0;
}

uint64_t java_reference(struct java_heap *heap, uint64_t address)
{
    if (!heap->compressed_references)
        return java_root(heap, address);
    return expand(
        heap->vm, heap_integer(heap->vm->heap, address, 4),
        "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base",
        "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._shift");
}

static uint64_t class_of(struct java_heap *heap, uint64_t object)
{
    struct vm *vm = heap->vm;
    if (!heap->compressed_classes)
        return heap_word(vm->heap, object + VM_WORD);
    const uint64_t compressed =
        heap->compact_headers
            ? heap_word(vm->heap, object) >> vm_value(vm, "markWord::klass_shift") % 64
            : heap_integer(vm->heap, object + VM_WORD, 4);
    return expand(vm, compressed,
                  "CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|"
                  "Universe::_narrow_klass._base",
                  "CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|"
                  "Universe::_narrow_klass._shift");
}

static bool class_is_named(struct vm *vm, uint64_t class, const char *wanted)
{
    AUTO_FREE char *name = vm_symbol(vm, vm_read(vm, class, "Klass::_name"));
    return text_equal(name, wanted);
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

/* Later it is five packed numbers, and one more for each of three flags that is set. */
static uint32_t offset_from_stream(struct vm *vm, uint64_t class, const char *field)
{
    enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, NUMBERS, FLAGS_WITH_NUMBER = 0x15 };
    uint64_t at =
        vm_read(vm, class, "InstanceKlass::_fieldinfo_stream") + vm_value(vm, "Array<u1>::_data");
    const uint32_t declared = vm_read_packed(vm, &at);
    vm_read_packed(vm, &at); /* This counts the fields that the VM adds after those. */
    for (uint32_t i = 0; i < min_u64(declared, MOST_FIELDS); i++) {
        uint32_t numbers[NUMBERS];
        for (size_t n = 0; n < NUMBERS; n++)
            numbers[n] = vm_read_packed(vm, &at);
        if (field_is_named(vm, class, numbers[NAME], field))
            return numbers[OFFSET];
        for (uint32_t flags = numbers[FLAGS] & FLAGS_WITH_NUMBER; flags; flags &= flags - 1)
            vm_read_packed(vm, &at);
    }
    return 0;
}

static uint32_t find_offset(struct vm *vm, uint64_t class, const char *declarer, const char *field)
{
    for (int depth = 0; class && depth < MOST_SUPERCLASSES; depth++) {
        if (class_is_named(vm, class, declarer))
            return vm_has(vm, "InstanceKlass::_fields") ? offset_from_array(vm, class, field)
                                                        : offset_from_stream(vm, class, field);
        class = vm_read(vm, class, "Klass::_super");
    }
    return 0;
}

uint64_t java_field(struct java_heap *heap, uint64_t object, const char *class, const char *field)
{
    const uint64_t actual = class_of(heap, object),
                   key = hash_text(hash_text(actual, class), field);
    size_t offset = table_find(&heap->offset_by_field, key);
    if (offset == NOT_FOUND) {
        offset = find_offset(heap->vm, actual, class, field) & INT32_MAX;
        table_add(&heap->offset_by_field, key, offset);
    }
    return offset ? object + offset : 0;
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
    const bool of_char = class_is_named(vm, class, "[C");
    const unsigned length_at = heap->compact_headers ? 8 : heap->compressed_classes ? 12 : 16;
    const uint64_t header_size = vm_read(vm, class, "Klass::_layout_helper") >> 16 & 0xff;
    uint8_t bytes[2 * LONGEST_TEXT];
    width = of_char ? 2 : width;
    const size_t size =
        min_size(heap_integer(vm->heap, array + length_at, 4) << of_char, width * LONGEST_TEXT);
    return (of_char || class_is_named(vm, class, "[B")) &&
                   heap_read(vm->heap, array + header_size, bytes, size)
               ? decode_characters((struct span){bytes, size}, width)
               : NULL;
}

char *java_text(struct java_heap *heap, uint64_t object)
{
    const uint64_t value = java_field(heap, object, "java/lang/String", "value");
    const uint64_t is_wide = java_field(heap, object, "java/lang/String", "coder");
    return array_text(heap, value ? java_reference(heap, value) : object,
                      heap_integer(heap->vm->heap, is_wide, 1) ? 2 : 1);
}
