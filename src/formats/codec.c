#include "formats/codec.h"

#include <ctype.h>

/* Most numbers take one byte, and are not worth a call. */
static inline uint64_t take_number(struct reader *in)
{
    if (!in->rest.size || *in->rest.data >= 0x80)
        return reader_varint(in);
    in->rest.size--;
    return *in->rest.data++;
}

uint64_t decode_at_most(struct reader *in, uint64_t most)
{
    const uint64_t value = take_number(in);
    decode_require(in, value <= most);
    return in->failed ? 0 : value;
}

/* Zigzag encoding keeps small differences of either sign short. */
void encode_difference(struct buffer *out, uint64_t value, uint64_t previous)
{
    const uint64_t difference = value - previous;
    buffer_add_varint(out, difference << 1 ^ (0 - (difference >> 63)));
}

uint64_t decode_difference(struct reader *in, uint64_t previous)
{
    const uint64_t zigzag = take_number(in);
    return previous + (zigzag >> 1 ^ (0 - (zigzag & 1)));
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

void encode_text(struct buffer *out, const char *text)
{
    const size_t length = text ? strnlen(text, LIMIT_TEXT) : 0;
    buffer_add_varint(out, text ? length + 1 : 0);
    buffer_add_chars(out, text, length);
}

char *decode_text(struct reader *in)
{
    const uint64_t length_plus_one = decode_at_most(in, LIMIT_TEXT + 1);
    if (!length_plus_one)
        return NULL;
    const struct span bytes = reader_bytes(in, length_plus_one - 1);
    return in->failed ? NULL : text_copy_part((const char *)bytes.data, bytes.size);
}

void encode_memory(struct buffer *out, const struct memory *memory, size_t most_segments)
{
    const size_t count = min_size(most_segments, memory->count);
    size_t room = LIMIT_STACK_BYTES;
    buffer_add_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        const struct segment *segment = &memory->segments[i];
        const size_t size = min_size(segment->size, room);
        buffer_add_varint(out, segment->address);
        encode_bytes(out, (struct span){segment->data, size});
        room -= size;
    }
}

void decode_memory(struct reader *in, struct memory *memory, size_t most_segments)
{
    size_t room = LIMIT_STACK_BYTES;
    uint64_t end = 0;
    for (uint64_t left = decode_at_most(in, most_segments); left && !in->failed; left--) {
        const uint64_t address = reader_varint(in);
        const struct span bytes = decode_bytes(in, room);
        /* Segments must not touch, because merging them would copy the same bytes again and
         * again. */
        decode_require(in, (!end || address > end) && address + bytes.size >= address);
        if (!in->failed)
            memory_add(memory, address, bytes);
        end = address + bytes.size;
        room -= bytes.size;
    }
}

static bool is_in_format(const struct field *field, unsigned version)
{
    return version >= field->since && (!field->until || version <= field->until);
}

static uint64_t pack_flags(const struct field_table *table, const uint8_t *record)
{
    uint64_t flags = 0;
    for (size_t i = table->count; i-- > 0;) {
        const struct field *field = &table->rows[i];
        flags = flags << (1 + field->more_bits) | field_load(field, record + field->offset);
    }
    return flags;
}

static void unpack_flags(struct reader *in, const struct field_table *table, uint8_t *record)
{
    uint64_t flags = take_number(in);
    /* The record is zeroed, so the work ends with the last bit that is set. */
    const struct field *const end = table->rows + table->count;
    for (const struct field *field = table->rows; flags && field < end; field++) {
        const uint64_t value = flags & ((UINT64_C(2) << field->more_bits) - 1);
        if (value > field->most)
            in->failed = true;
        else if (value)
            field_store(field, record + field->offset, value);
        flags >>= 1 + field->more_bits;
    }
}

/* In both directions, `previous` is the list's last DIFFERENCE or RISING value. The recursion goes
 * only as deep as the tables nest, whatever the input. */
static void encode_rows(struct buffer *out, const struct field_table *table, const uint8_t *record,
                        uint64_t *previous);
static void decode_rows(const struct decoder *from, const struct field_table *table,
                        struct field_list records, uint64_t *previous);

static void encode_items(struct buffer *out, const struct field *field, const uint8_t *record)
{
    const struct field_table *table = field->table();
    const struct field_list list = field_load_list(field, record);
    if (field->kind == FIELD_LIST)
        buffer_add_varint(out, list.count);
    uint64_t previous = 0;
    for (size_t i = 0; i < list.count; i++)
        encode_rows(out, table, list.items + i * table->record_size, &previous);
}

static bool takes_bytes(const struct field *field)
{
    return field->kind != FIELD_RECORD && field->kind != FIELD_COLUMN &&
           field->kind != FIELD_OPTIONAL_REST;
}

/* The count is held to what the remaining bytes have room for, so that a short input cannot ask
 * for much memory. */
static struct field_list allocate_items(const struct decoder *from, const struct field *field)
{
    const struct field_table *table = field->table();
    size_t least = 0, capacity = 2;
    for (size_t i = 0; i < table->count; i++)
        least += is_in_format(&table->rows[i], from->version) && takes_bytes(&table->rows[i]);
    const uint64_t room = from->in->rest.size / max_u64(least, 1);
    const size_t count = (size_t)decode_at_most(from->in, min_u64(room, field->most));
    /* PUSH takes the capacity for the next power of two. */
    while (capacity < count)
        capacity *= 2;
    return (struct field_list){count ? allocate_zeroed(capacity, table->record_size) : NULL, count};
}

static void decode_items(const struct decoder *from, const struct field *field, uint8_t *record)
{
    if (field->kind == FIELD_LIST)
        field_store_list(field, record, allocate_items(from, field));
    decode_rows(from, field->table(), field_load_list(field, record), &(uint64_t){0});
}

static void encode_field(struct buffer *out, const struct field *field, const uint8_t *record,
                         uint64_t *previous)
{
    const uint8_t *at = record + field->offset;
    switch (field->kind) {
    case FIELD_NUMBER:
    case FIELD_LETTER:
        for (size_t i = 0; i <= field->more; i++)
            buffer_add_varint(out, field_load(field, at + i * field->size));
        break;
    case FIELD_DIFFERENCE:
        encode_difference(out, field_load(field, at), *previous);
        *previous = field_load(field, at);
        break;
    case FIELD_RISING:
        /* Mappings that change while they are listed can overlap. */
        buffer_add_varint(out, max_u64(field_load(field, at), *previous) - *previous);
        *previous = max_u64(field_load(field, at), *previous);
        break;
    case FIELD_TEXT:
        encode_text(out, *(char *const *)at);
        break;
    case FIELD_NAME:
        encode_bytes(out, (struct span){at, strnlen((const char *)at, field->size - 1)});
        break;
    case FIELD_BYTES:
        encode_bytes(out, buffer_span((const struct buffer *)at));
        break;
    case FIELD_BUILD_ID: {
        const struct build_id *id = (const struct build_id *)at;
        encode_bytes(out, (struct span){id->bytes, id->size});
        break;
    }
    case FIELD_ARCH: {
        const struct arch *arch = *(const struct arch *const *)at;
        buffer_add_varint(out, arch ? arch->id : ARCH_UNKNOWN);
        break;
    }
    case FIELD_MEMORY:
        encode_memory(out, (const struct memory *)at, (size_t)field->most);
        break;
    case FIELD_FLAGS:
        buffer_add_varint(out, pack_flags(field->table(), record));
        break;
    case FIELD_RECORD:
        encode_rows(out, field->table(), at, previous);
        break;
    case FIELD_LIST:
    case FIELD_COLUMN:
        encode_items(out, field, record);
        break;
    case FIELD_OPTIONAL_REST:
        break;
    }
}

/* Returns false if the record ends here. */
static bool decode_field(const struct decoder *from, const struct field *field, uint8_t *record,
                         uint64_t *previous)
{
    struct reader *in = from->in;
    uint8_t *at = record + field->offset;
    struct span bytes;
    switch (field->kind) {
    case FIELD_NUMBER:
        for (size_t i = 0; i <= field->more; i++)
            field_store(field, at + i * field->size, decode_at_most(in, field->most));
        break;
    case FIELD_LETTER:
        *at = (uint8_t)decode_at_most(in, UINT8_MAX);
        *at = isalpha(*at) ? *at : 0;
        break;
    case FIELD_DIFFERENCE:
        *previous = decode_difference(in, *previous);
        field_store(field, at, *previous);
        break;
    case FIELD_RISING:
        *previous += decode_at_most(in, UINT64_MAX - *previous);
        field_store(field, at, *previous);
        break;
    case FIELD_TEXT:
        text_replace((char **)at, decode_text(in));
        break;
    case FIELD_NAME:
        field_store_name(field, at, decode_bytes(in, LIMIT_TEXT));
        break;
    case FIELD_BYTES:
        bytes = decode_bytes(in, (size_t)field->most);
        buffer_add((struct buffer *)at, bytes.data, bytes.size);
        break;
    case FIELD_BUILD_ID:
        build_id_set((struct build_id *)at, decode_bytes(in, LIMIT_BUILD_ID));
        break;
    case FIELD_ARCH:
        *(const struct arch **)at = arch_by_id((enum arch_id)decode_at_most(in, ARCH_COUNT - 1));
        break;
    case FIELD_MEMORY:
        decode_memory(in, (struct memory *)at, (size_t)field->most);
        break;
    case FIELD_FLAGS:
        unpack_flags(in, field->table(), record);
        break;
    case FIELD_RECORD:
        decode_rows(from, field->table(), (struct field_list){at, 1}, previous);
        break;
    case FIELD_LIST:
    case FIELD_COLUMN:
        decode_items(from, field, record);
        break;
    case FIELD_OPTIONAL_REST:
        return in->rest.size != 0;
    }
    return true;
}

static void encode_rows(struct buffer *out, const struct field_table *table, const uint8_t *record,
                        uint64_t *previous)
{
    if (table->encode)
        table->encode(out, record);
    for (size_t i = 0; i < table->count; i++)
        if (is_in_format(&table->rows[i], FORMAT_VERSION))
            encode_field(out, &table->rows[i], record, previous);
}

static void decode_rows(const struct decoder *from, const struct field_table *table,
                        struct field_list records, uint64_t *previous)
{
    const unsigned version = from->version;
    const struct field *const end = table->count ? table->rows + table->count : NULL;
    for (size_t i = 0; i < records.count && !from->in->failed; i++) {
        uint8_t *record = records.items + i * table->record_size;
        if (table->decode)
            table->decode(from, record);
        for (const struct field *field = table->rows; field != end; field++)
            if (is_in_format(field, version) && !decode_field(from, field, record, previous))
                break;
    }
}

void encode_record(struct buffer *out, const struct field_table *table, const uint8_t *record)
{
    encode_rows(out, table, record, &(uint64_t){0});
}

bool decode_record(const struct decoder *from, const struct field_table *table, uint8_t *record)
{
    decode_rows(from, table, (struct field_list){record, 1}, &(uint64_t){0});
    return !from->in->failed;
}
