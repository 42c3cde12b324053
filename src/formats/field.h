/* Tables of fields. A table says once what a stored record holds, and both its writer and its
 * reader follow it: codec.h for bytes, and raw_fields.h for the words of a raw report.
 *
 *     static TABLE(sighting_fields, struct sighting,
 *         {NUMBER(count)},
 *         {NUMBER(cpu_ns), .since = 2});
 *
 * A row names a member of the table's struct, or a path such as `wait.timeout_ms`. It does not
 * compile unless that member has the type that the row is for. Rows are stored in their order. */
#ifndef USTACK_FORMATS_FIELD_H
#define USTACK_FORMATS_FIELD_H

#include "model/snapshot.h"

enum field_kind {
    FIELD_NUMBER,
    FIELD_DIFFERENCE,
    FIELD_RISING,
    FIELD_LETTER,
    FIELD_TEXT,
    FIELD_NAME,
    FIELD_BYTES,
    FIELD_BUILD_ID,
    FIELD_ARCH,
    FIELD_MEMORY,
    FIELD_FLAGS,
    FIELD_RECORD,
    FIELD_LIST,
    FIELD_COLUMN,
    FIELD_OPTIONAL_REST,
};

struct field {
    enum field_kind kind;
    size_t offset, size;
    uint64_t most;                            /* the largest value, length or count that is read */
    size_t more;                              /* an array's elements after the first */
    size_t count_offset;                      /* of a list's count */
    const struct field_table *(*table)(void); /* for flags, a record, or a list's items */

    /* These are for bytes. */
    uint8_t since, until; /* the first and the last format that has the row; 0 for no bound */
    uint8_t more_bits;    /* among flags, what the value takes beyond one bit */

    /* These are for raw reports. */
    const char *key;
    bool hex;
    const char *(*keyword)(uint64_t value); /* spells an enum; returns NULL to leave it out */
    uint64_t unknown;                       /* what any other keyword is read as */
};

struct decoder;

/* A table has either rows, or functions for a layout that rows cannot express. */
struct field_table {
    size_t record_size;
    const struct field *rows;
    size_t count;
    void (*encode)(struct buffer *out, const uint8_t *record);
    void (*decode)(const struct decoder *from, uint8_t *record);
};

/* A table is a function, so that its rows have a scope in which `this_record` is its struct. */
#define TABLE(name, type, ...)                                                                     \
    const struct field_table *name(void)                                                           \
    {                                                                                              \
        typedef type this_record;                                                                  \
        static const struct field rows[] = {__VA_ARGS__};                                          \
        static const struct field_table table = {sizeof(this_record), rows, COUNT_OF(rows), 0, 0}; \
        return &table;                                                                             \
    }                                                                                              \
    typedef type name##_record

#define DECLARE_TABLE(name, type)                                                                  \
    const struct field_table *name(void);                                                          \
    typedef type name##_record

/* These give the bytes of a record, and do not compile unless the table is for its type. */
#define RECORD_IN(table, pointer)                                                                  \
    ((const uint8_t *)_Generic(*(pointer), table##_record : (pointer)))
#define RECORD_OUT(table, pointer) ((uint8_t *)_Generic(pointer, table##_record * : (pointer)))

#define MEMBER(member) (((this_record *)0)->member)
#define OFFSET_OF_TYPE(member, type)                                                               \
    _Generic(&MEMBER(member), __typeof__(type) * : offsetof(this_record, member))
#define TYPED(of_kind, member, type) .kind = (of_kind), .offset = OFFSET_OF_TYPE(member, type)
/* This is 1, or does not compile. */
#define REQUIRE_THAT(condition) sizeof(char[(condition) ? 1 : -1])
#define IS_INTEGER(member) REQUIRE_THAT(sizeof(MEMBER(member) & 1) && sizeof MEMBER(member) != 2)
#define INTEGER(of_kind, member, largest)                                                          \
    .kind = (of_kind), .offset = offsetof(this_record, member), .size = sizeof MEMBER(member),     \
    .most = (largest)*IS_INTEGER(member)

/* This enum is compatible with uint32_t and with no other enum, so LARGEST refuses those. */
enum only_uint32 { ONLY_UINT32 };
// clang-format off
#define LARGEST(member) _Generic(MEMBER(member), bool: 1, uint8_t: UINT8_MAX, int32_t: UINT32_MAX,  \
    enum only_uint32: UINT32_MAX, int64_t: INT64_MAX, uint64_t: UINT64_MAX)
// clang-format on

/* A bool or an integer. An int32_t is an id and may be negative; an int64_t may not. */
#define NUMBER(member) INTEGER(FIELD_NUMBER, member, LARGEST(member))
#define NUMBER_UP_TO(member, largest) INTEGER(FIELD_NUMBER, member, largest)
// NOLINTNEXTLINE(bugprone-macro-parentheses): offsetof takes no parentheses.
#define NUMBERS(array) NUMBER(array[0]), .more = COUNT_OF(MEMBER(array)) - 1
#define CHOICE(member, count) NUMBER_UP_TO(member, (count)-1)
/* These two are stored relative to the last such value in their list. A RISING one never falls. */
#define DIFFERENCE(member) INTEGER(FIELD_DIFFERENCE, member, UINT64_MAX)
#define RISING(member) TYPED(FIELD_RISING, member, uint64_t), .size = sizeof(uint64_t)
/* Anything but a letter is read as 0. */
#define LETTER(member) TYPED(FIELD_LETTER, member, char), .size = 1
/* The record owns it. NULL stays NULL, and a text longer than LIMIT_TEXT is cut. */
#define TEXT(member) TYPED(FIELD_TEXT, member, char *)
/* A text in an array of its own. One that is too long for it is cut. */
#define NAME(member)                                                                               \
    TYPED(FIELD_NAME, member, char[sizeof MEMBER(member)]), .size = sizeof MEMBER(member)
#define BYTES(member, limit) TYPED(FIELD_BYTES, member, struct buffer), .most = (limit)
#define BUILD_ID(member) TYPED(FIELD_BUILD_ID, member, struct build_id)
#define ARCH(member) TYPED(FIELD_ARCH, member, const struct arch *)
#define MEMORY(member, segments) TYPED(FIELD_MEMORY, member, struct memory), .most = (segments)
#define RECORD(member, name) TYPED(FIELD_RECORD, member, name##_record), .table = (name)

#define SAME_RECORD(of_kind, name)                                                                 \
    .kind = (of_kind), .table = _Generic((this_record *)0, name##_record * : (name))
/* The rows of another table for the same struct. */
#define INCLUDE(name) SAME_RECORD(FIELD_RECORD, name)
/* The same, packed into one number from its lowest bit up. Such a table has only BIT and BITS rows.
 * A row at its end needs no `since`, because older files have zeros there. */
#define FLAGS(name) SAME_RECORD(FIELD_FLAGS, name)
#define BIT(member) TYPED(FIELD_NUMBER, member, bool), .size = sizeof(bool), .most = 1
#define BITS(member, count, bits)                                                                  \
    CHOICE(member, count), .more_bits = (bits)-REQUIRE_THAT((count) <= 1 << (bits))

#define ITEMS(of_kind, items, count, name)                                                         \
    TYPED(of_kind, items, name##_record *), .count_offset = OFFSET_OF_TYPE(count, size_t),         \
                                            .table = (name)
/* An array and its count. PUSH can add to one that was read. */
#define LIST(items, count, name, limit) ITEMS(FIELD_LIST, items, count, name), .most = (limit)
/* More fields for each item of a list that an earlier row stored. */
#define COLUMN(items, count, name) ITEMS(FIELD_COLUMN, items, count, name)
/* The record may end here. */
#define OPTIONAL_REST .kind = FIELD_OPTIONAL_REST

/* For the readers and writers: the integer of a row, whose first byte is `at`. */
static inline uint64_t field_load(const struct field *field, const uint8_t *at)
{
    return field->size == 1 ? *at : field->size == 4 ? load_integer(at, 4) : load_integer(at, 8);
}

static inline void field_store(const struct field *field, uint8_t *at, uint64_t value)
{
    if (field->size == 1)
        store_integer(at, value, 1);
    else if (field->size == 4)
        store_integer(at, value, 4);
    else
        store_integer(at, value, 8);
}

static inline void field_store_name(const struct field *field, uint8_t *at, struct span text)
{
    memset(at, 0, field->size);
    if (text.size)
        memcpy(at, text.data, min_size(text.size, field->size - 1));
}

struct field_list {
    uint8_t *items;
    size_t count;
};

static inline struct field_list field_load_list(const struct field *field, const uint8_t *record)
{
    struct field_list list = {.count = *(const size_t *)(record + field->count_offset)};
    memcpy(&list.items, record + field->offset, sizeof list.items);
    return list;
}

static inline void field_store_list(const struct field *field, uint8_t *record,
                                    struct field_list list)
{
    *(size_t *)(record + field->count_offset) = list.count;
    memcpy(record + field->offset, &list.items, sizeof list.items);
}

#endif
