/* The numbers, texts and lists that encoded values are made of. A decoder that meets a bad one
 * fails the reader and returns zero. */
#ifndef USTACK_FORMATS_ENCODING_FIELDS_H
#define USTACK_FORMATS_ENCODING_FIELDS_H

#include "base/bytes.h"

/* Differences use zigzag encoding, so that small ones of either sign stay short. */
void encode_difference(struct buffer *out, uint64_t value, uint64_t previous);
uint64_t decode_difference(struct reader *in, uint64_t previous);

uint64_t decode_at_most(struct reader *in, uint64_t most);
uint32_t decode_u32(struct reader *in);
void encode_id(struct buffer *out, int32_t id);
int32_t decode_id(struct reader *in);
/* A value that a later release appended to the enum becomes `fallback`. */
unsigned decode_choice(struct reader *in, unsigned count, unsigned fallback);

void encode_bytes(struct buffer *out, struct span bytes);
struct span decode_bytes(struct reader *in, size_t limit);

/* Reads a list's length into `count` and allocates its zeroed items, which PUSH can add to. An
 * item takes at least `least` bytes, so a short input cannot ask for much memory. */
#define DECODE_LIST(in, items, count, limit, least)                                                \
    ((items) = decode_list(in, &(count), sizeof *(items), limit, least))
void *decode_list(struct reader *in, size_t *count, size_t item_size, size_t limit, size_t least);

static inline unsigned flag_if(bool condition, unsigned flag)
{
    return condition ? flag : 0;
}

static inline void decode_require(struct reader *in, bool condition)
{
    in->failed |= !condition;
}

#endif
