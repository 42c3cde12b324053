#include "formats/encoding_fields.h"

void encode_difference(struct buffer *out, uint64_t value, uint64_t previous)
{
    const uint64_t difference = value - previous;
    buffer_add_varint(out, difference << 1 ^ (0 - (difference >> 63)));
}

uint64_t decode_difference(struct reader *in, uint64_t previous)
{
    const uint64_t zigzag = reader_varint(in);
    return previous + (zigzag >> 1 ^ (0 - (zigzag & 1)));
}

uint64_t decode_at_most(struct reader *in, uint64_t most)
{
    const uint64_t value = reader_varint(in);
    decode_require(in, value <= most);
    return in->failed ? 0 : value;
}

uint32_t decode_u32(struct reader *in)
{
    return (uint32_t)decode_at_most(in, UINT32_MAX);
}

void encode_id(struct buffer *out, int32_t id)
{
    buffer_add_varint(out, (uint32_t)id);
}

int32_t decode_id(struct reader *in)
{
    return (int32_t)decode_u32(in);
}

unsigned decode_choice(struct reader *in, unsigned count, unsigned fallback)
{
    const uint64_t value = reader_varint(in);
    return value < count ? (unsigned)value : fallback;
}

void encode_bytes(struct buffer *out, struct span bytes)
{
    buffer_add_varint(out, bytes.size);
    buffer_add(out, bytes.data, bytes.size);
}

struct span decode_bytes(struct reader *in, size_t limit)
{
    return reader_bytes(in, decode_at_most(in, limit));
}

void *decode_list(struct reader *in, size_t *count, size_t item_size, size_t limit, size_t least)
{
    *count = (size_t)decode_at_most(in, min_size(in->rest.size / least, limit));
    size_t capacity = 2;
    while (capacity < *count)
        capacity *= 2;
    return *count ? allocate_zeroed(capacity, item_size) : NULL;
}
