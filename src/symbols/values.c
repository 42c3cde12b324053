#include "symbols/values.h"

#include <dwarf.h>
#include <inttypes.h>

#include "object/function.h"
#include "symbols/resolve.h"

/* One read of this size holds the longest string that is printed. */
enum { FETCH_SIZE = 256 };

struct span value_source_at(struct value_source *source, uint64_t address)
{
    struct memory *saved = &source->process->space.saved;
    const struct span on_stack = memory_at(&source->thread->capture.stack_copy, address);
    if (on_stack.size)
        return on_stack;
    if (memory_at(saved, address).size >= LARGEST_SCALAR)
        return memory_at(saved, address);
    uint64_t in_file = address;
    const struct object *object = object_at(source->objects, source->process, &in_file);
    if (object && object_constants(object, in_file).size)
        return object_constants(object, in_file);
    uint8_t bytes[FETCH_SIZE];
    memory_add(
        saved, address,
        (struct span){bytes, source->supply->read(source->supply, address, bytes, sizeof bytes)});
    return memory_at(saved, address);
}

static int peel(Dwarf_Die *type, Dwarf_Die *bare)
{
    return dwarf_peel_type(type, bare) == 0 ? dwarf_tag(bare) : 0;
}

static bool is_reference(int tag)
{
    return tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

size_t value_scalar_size(const struct arch *arch, Dwarf_Die *type)
{
    Dwarf_Die bare, target;
    const int tag = peel(type, &bare);
    if (is_reference(tag))
        return die_reference(&bare, DW_AT_type, &target) && !is_reference(peel(&target, &bare)) &&
                       value_scalar_size(arch, &target)
                   ? arch->word_size
                   : 0;
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_unspecified_type)
        return arch->word_size;
    const int size =
        tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type ? dwarf_bytesize(&bare) : 0;
    return size > 0 && size <= LARGEST_SCALAR &&
                   die_number(&bare, DW_AT_encoding) != DW_ATE_complex_float
               ? (size_t)size
               : 0;
}

static void add_character(struct buffer *out, uint8_t character, uint8_t quote)
{
    static const char specials[] = "\a\b\f\n\r\t\v", letters[] = "abfnrtv";
    const char *special = character ? strchr(specials, character) : NULL;
    if (special)
        buffer_format(out, "\\%c", letters[special - specials]);
    else if (character < ' ' || character > '~')
        buffer_format(out, "\\%03o", character);
    else
        buffer_format(out, character == quote || character == '\\' ? "\\%c" : "%c", character);
}

static void add_string(struct value_source *source, uint64_t address, struct buffer *out)
{
    struct span rest = value_source_at(source, address);
    if (!rest.size)
        return;
    buffer_add_text(out, " \"");
    for (size_t length = 1; rest.size && *rest.data && length <= LONGEST_STRING; length++) {
        add_character(out, *rest.data, '"');
        rest = rest.size > 1 ? span_from(rest, 1) : value_source_at(source, address + length);
    }
    buffer_add_text(out, rest.size && !*rest.data ? "\"" : "\"...");
}

static bool is_character(Dwarf_Die *type)
{
    const uint64_t encoding = die_number(type, DW_AT_encoding);
    return dwarf_bytesize(type) == 1 &&
           (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char);
}

static void add_pointer(struct value_source *source, Dwarf_Die *type, uint64_t address,
                        struct buffer *out)
{
    buffer_format(out, "0x%" PRIx64, address);
    uint64_t in_file = address;
    struct object *object = object_at(source->objects, source->process, &in_file);
    AUTO_FREE char *name = object ? symbol_describe_address(object, in_file) : NULL;
    if (name)
        buffer_format(out, " <%s>", name);
    Dwarf_Die target;
    if (address && die_reference(type, DW_AT_type, &target) &&
        peel(&target, &target) == DW_TAG_base_type && is_character(&target))
        add_string(source, address, out);
}

static void add_reference(struct value_source *source, Dwarf_Die *type, uint64_t address,
                          struct buffer *out)
{
    Dwarf_Die target;
    buffer_format(out, "@0x%" PRIx64, address);
    if (!die_reference(type, DW_AT_type, &target))
        return;
    const struct span bytes = span_part(value_source_at(source, address), 0,
                                        value_scalar_size(source->process->arch, &target));
    if (bytes.size) {
        buffer_add_text(out, ": ");
        value_format(source, &target, bytes, out);
    }
}

static void add_enumerator(Dwarf_Die *type, uint64_t value, unsigned bits, struct buffer *out)
{
    AUTO_BUFFER struct buffer flags = {0};
    const uint64_t mask = UINT64_MAX >> (64 - bits);
    uint64_t unnamed = value;
    bool all_flags = true;
    const char *scope = dwarf_hasattr(type, DW_AT_enum_class) ? dwarf_diename(type) : NULL;
    Dwarf_Die child;
    FOR_EACH_CHILD (child, type) {
        const uint64_t constant = die_number(&child, DW_AT_const_value) & mask;
        const char *name = dwarf_diename(&child);
        if (!name || dwarf_tag(&child) != DW_TAG_enumerator)
            continue;
        if (constant == value) {
            buffer_format(out, "%s%s%s", scope ? scope : "", scope ? "::" : "", name);
            return;
        }
        all_flags &= (constant & (constant - 1)) == 0;
        if (constant & unnamed)
            buffer_format(&flags, "%s%s", flags.size ? " | " : "", name);
        unnamed &= ~constant;
    }
    if (!all_flags || !value)
        buffer_format(out, "%" PRId64, sign_extend(value, bits));
    else if (unnamed)
        buffer_format(out, "(%s%sunknown: 0x%" PRIx64 ")", buffer_text(&flags),
                      flags.size ? " | " : "", unnamed);
    else
        buffer_format(out, "(%s)", buffer_text(&flags));
}

static void add_float(const struct arch *arch, struct span bytes, struct buffer *out)
{
    union {
        float single;
        double twice;
        long double extended;
    } number = {0};
    memcpy(&number, bytes.data, min_size(bytes.size, sizeof number));
    if (bytes.size == sizeof number.single)
        buffer_format(out, "%.9g", (double)number.single);
    else if (bytes.size == sizeof number.twice)
        buffer_format(out, "%.17g", number.twice);
    else if (bytes.size > sizeof number.twice &&
             arch->has_link_register == arch_host()->has_link_register &&
             sizeof number.extended > sizeof number.twice)
        buffer_format(out, "%.21Lg", number.extended);
    else /* a format that this host has no type for */
        buffer_add_text(out, "...");
}

static void add_base_value(const struct arch *arch, Dwarf_Die *type, struct span bytes,
                           struct buffer *out)
{
    const uint64_t encoding = die_number(type, DW_AT_encoding);
    const size_t size = min_size(bytes.size, sizeof(uint64_t));
    const uint64_t value = load_integer(bytes.data, size), high = span_integer(bytes, 8, 8);
    const bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    if (encoding == DW_ATE_float)
        add_float(arch, bytes, out);
    else if (encoding == DW_ATE_boolean && value <= 1)
        buffer_add_text(out, value ? "true" : "false");
    else if (bytes.size > size && high != (is_signed && value >> 63 ? UINT64_MAX : 0))
        buffer_format(out, "0x%" PRIx64 "%016" PRIx64, high, value);
    else if (is_signed)
        buffer_format(out, "%" PRId64, sign_extend(value, (unsigned)size * 8));
    else
        buffer_add_decimal(out, value);
    if (is_character(type)) {
        buffer_add_text(out, " '");
        add_character(out, (uint8_t)value, '\'');
        buffer_add_text(out, "'");
    }
}

void value_format(struct value_source *source, Dwarf_Die *type, struct span bytes,
                  struct buffer *out)
{
    Dwarf_Die bare;
    const int tag = peel(type, &bare);
    const size_t size = min_size(bytes.size, sizeof(uint64_t));
    const uint64_t value = load_integer(bytes.data, size);
    if (tag == DW_TAG_base_type)
        add_base_value(source->process->arch, &bare, bytes, out);
    else if (tag == DW_TAG_enumeration_type)
        add_enumerator(&bare, value, (unsigned)size * 8, out);
    else if (is_reference(tag))
        add_reference(source, &bare, value, out);
    else
        add_pointer(source, &bare, value, out);
}
