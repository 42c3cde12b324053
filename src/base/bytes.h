/* Bytes in memory: a span borrows them, a buffer owns them and grows, and a reader takes them
 * off a span.
 *
 * Spans and readers check every bound, so they are the way to parse untrusted input. What lies
 * out of bounds reads as empty or as zero, and is no error by itself. Integers are
 * little-endian, as on every supported CPU, and their `size` is in bytes, at most 8. */
#ifndef USTACK_BASE_BYTES_H
#define USTACK_BASE_BYTES_H

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"

/* Bytes that belong to someone else. */
struct span {
    const uint8_t *data;
    size_t size;
};

/* A zeroed buffer is empty. Adding to it never fails, but may move `data`. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_deinit)))
#define BUFFER_ADD_OBJECT(buffer, object)                                                          \
    buffer_add(buffer, (const uint8_t *)&(object), sizeof(object))

void buffer_deinit(struct buffer *buffer);
/* Makes room for `size` more bytes. The caller fills them and then raises `buffer->size`. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const uint8_t *data, size_t size);
void buffer_add_zeros(struct buffer *buffer, size_t size);
void buffer_add_chars(struct buffer *buffer, const char *text, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_integer(struct buffer *buffer, uint64_t value, size_t size);
/* Adds an unsigned LEB128 number. */
void buffer_add_varint(struct buffer *buffer, uint64_t value);
/* Adds lower-case digits without "0x", padded with zeros to `digits`. */
void buffer_add_hex(struct buffer *buffer, uint64_t value, unsigned digits);
void buffer_add_decimal(struct buffer *buffer, uint64_t value);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);
/* Returns the contents as a string, which is valid until the buffer changes. */
char *buffer_text(struct buffer *buffer);
/* Returns the contents as a string that the caller owns, and leaves the buffer empty. */
char *buffer_take_text(struct buffer *buffer);

static inline struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer->data, buffer->size};
}

/* Returns a span whose `data` is NULL unless the whole part lies inside `span`. */
struct span span_part(struct span span, uint64_t offset, uint64_t size);
/* Returns the part from `offset` to the end. */
struct span span_from(struct span span, uint64_t offset);
/* Returns the string at `offset`, or NULL if it does not end inside the span. */
const char *span_text(struct span span, uint64_t offset);
/* Returns the integer at `offset`, or 0 if any of it lies outside. */
uint64_t span_integer(struct span span, uint64_t offset, size_t size);

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* This and store_integer() check no bounds. */
static inline uint64_t load_integer(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    if (size == 8)
        memcpy(&value, bytes, 8);
    else if (size == 4)
        memcpy(&value, bytes, 4);
    else
        for (size_t i = 0; i < size; i++)
            value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static inline void store_integer(uint8_t *bytes, uint64_t value, size_t size)
{
    memcpy(bytes, &value, size);
}

/* `bits` is from 1 to 64. */
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* A read past the end yields zeros and sets `failed`, so callers check once. */
struct reader {
    struct span rest;
    bool failed;
};

struct span reader_bytes(struct reader *reader, uint64_t size);
uint64_t reader_integer(struct reader *reader, size_t size);
/* Takes an unsigned LEB128 number. */
uint64_t reader_varint(struct reader *reader);

/* Returns the digit's value, or -1 if it is not a hex digit. */
int hex_digit_value(char digit);

#endif
