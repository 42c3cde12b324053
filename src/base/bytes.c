#include "base/bytes.h"

#include <stdio.h>

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->data || size > buffer->capacity - buffer->size) {
        const uint64_t wanted =
            max_u64((uint64_t)buffer->size + size, (uint64_t)buffer->capacity * 2);
        buffer->capacity = min_size(max_u64(wanted, 64), SIZE_MAX);
        buffer->data = reallocate(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->size;
}

void buffer_add(struct buffer *buffer, const uint8_t *data, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_add_zeros(struct buffer *buffer, size_t size)
{
    memset(buffer_reserve(buffer, size), 0, size);
    buffer->size += size;
}

void buffer_add_chars(struct buffer *buffer, const char *text, size_t length)
{
    buffer_add(buffer, (const uint8_t *)text, length);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add_chars(buffer, text, strlen(text));
}

void buffer_add_integer(struct buffer *buffer, uint64_t value, size_t size)
{
    store_integer(buffer_reserve(buffer, size), value, size);
    buffer->size += size;
}

void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *next = buffer_reserve(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    buffer->size = (size_t)(next - buffer->data);
}

static inline void add_digits(struct buffer *buffer, uint64_t value, unsigned base, unsigned least)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = "0123456789abcdef"[value % base];
        value /= base;
    } while (first > 0 && (value || sizeof digits - first < least));
    buffer_add_chars(buffer, digits + first, sizeof digits - first);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value, unsigned digits)
{
    add_digits(buffer, value, 16, digits);
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    add_digits(buffer, value, 10, 1);
}

void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments)
{
    for (size_t room = 128;;) {
        va_list copy;
        va_copy(copy, arguments);
        const int length = vsnprintf((char *)buffer_reserve(buffer, room), room, format, copy);
        va_end(copy);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(buffer, format, arguments);
    va_end(arguments);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->data;
}

char *buffer_take_text(struct buffer *buffer)
{
    char *text = buffer_text(buffer);
    *buffer = (struct buffer){0};
    return text;
}

struct span span_part(struct span span, uint64_t offset, uint64_t size)
{
    if (!span.data || offset > span.size || size > span.size - offset)
        return (struct span){0};
    return (struct span){span.data + offset, (size_t)size};
}

struct span span_from(struct span span, uint64_t offset)
{
    return span_part(span, offset, span.size - offset);
}

const char *span_text(struct span span, uint64_t offset)
{
    const struct span rest = span_from(span, offset);
    return rest.size && memchr(rest.data, 0, rest.size) ? (const char *)rest.data : NULL;
}

uint64_t span_integer(struct span span, uint64_t offset, size_t size)
{
    const struct span part = span_part(span, offset, size);
    return part.data ? load_integer(part.data, size) : 0;
}

struct span reader_bytes(struct reader *reader, uint64_t size)
{
    if (reader->failed || size > reader->rest.size) {
        reader->failed = true;
        return (struct span){0};
    }
    const struct span part = span_part(reader->rest, 0, size);
    reader->rest = span_from(reader->rest, size);
    return part;
}

uint64_t reader_integer(struct reader *reader, size_t size)
{
    return span_integer(reader_bytes(reader, size), 0, size);
}

uint64_t reader_varint(struct reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->rest.size && !reader->failed; shift += 7) {
        const uint8_t byte = *reader->rest.data++;
        reader->rest.size--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->failed = true;
    return 0;
}

int hex_digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    const int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}
