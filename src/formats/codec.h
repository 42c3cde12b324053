/* Writes and reads the records of field.h's tables as bytes. docs/formats.md has the encodings.
 *
 * The input is untrusted. A value past its row's limit fails the reader, and so does a count that
 * the remaining bytes cannot hold, before anything is allocated. Decoding fills a zeroed record,
 * which then owns its texts and lists. Even after a failure it must be given to its deinit. */
#ifndef USTACK_FORMATS_CODEC_H
#define USTACK_FORMATS_CODEC_H

#include "formats/field.h"

/* The format that is written. Raise it in the first change to any table after a release, and give
 * each new row that number as its `since`. */
enum { FORMAT_VERSION = 2 };

struct decoder {
    struct reader *in;
    unsigned version; /* of the format that `in` is in */
};

#define ENCODE(out, table, pointer) encode_record(out, table(), RECORD_IN(table, pointer))
/* Returns false if the reader has failed, now or before. */
#define DECODE(from, table, pointer) decode_record(from, table(), RECORD_OUT(table, pointer))
void encode_record(struct buffer *out, const struct field_table *table, const uint8_t *record);
bool decode_record(const struct decoder *from, const struct field_table *table, uint8_t *record);

/* A table whose layout is given by two functions, which take pointers to `type`. */
#define CUSTOM_TABLE(name, type, encode_function, decode_function)                                 \
    DECLARE_TABLE(name, type);                                                                     \
    static void name##_encode(struct buffer *out, const uint8_t *record)                           \
    {                                                                                              \
        encode_function(out, (const type *)record);                                                \
    }                                                                                              \
    TABLE_OF_FUNCTIONS(name, type, name##_encode, decode_function)

/* A table that writes nothing. Its function checks what was read, or reads an old layout. */
#define READING_STEP(name, type, decode_function)                                                  \
    DECLARE_TABLE(name, type);                                                                     \
    TABLE_OF_FUNCTIONS(name, type, NULL, decode_function)

#define TABLE_OF_FUNCTIONS(name, type, encode, decode_function)                                    \
    static void name##_decode(const struct decoder *from, uint8_t *record)                         \
    {                                                                                              \
        decode_function(from, (type *)record);                                                     \
    }                                                                                              \
    const struct field_table *name(void)                                                           \
    {                                                                                              \
        static const struct field_table table = {sizeof(type), NULL, 0, encode, name##_decode};    \
        return &table;                                                                             \
    }                                                                                              \
    typedef type name##_record

/* Single values, for those functions and for messages. After a failure they mean nothing.
 */
uint64_t decode_at_most(struct reader *in, uint64_t most);
void encode_difference(struct buffer *out, uint64_t value, uint64_t previous);
uint64_t decode_difference(struct reader *in, uint64_t previous);
void encode_bytes(struct buffer *out, struct span bytes);
/* The result points into the reader's bytes. */
struct span decode_bytes(struct reader *in, size_t limit);
void encode_text(struct buffer *out, const char *text);
/* The caller owns the result. */
char *decode_text(struct reader *in);
/* Bytes past the limits are left out, since they would make the whole record unreadable. */
void encode_memory(struct buffer *out, const struct memory *memory, size_t most_segments);
/* Adds to `memory`. */
void decode_memory(struct reader *in, struct memory *memory, size_t most_segments);

static inline void decode_require(struct reader *in, bool condition)
{
    in->failed |= !condition;
}

#endif
