/* The words of one record of a raw report, and field.h's tables as such words.
 *
 * A reader that meets a bad value notes the record's first problem and yields zero, so that its
 * caller checks `failed` once. */
#ifndef USTACK_FORMATS_RAW_FIELDS_H
#define USTACK_FORMATS_RAW_FIELDS_H

#include "base/error.h"
#include "formats/field.h"

struct raw_word {
    const char *key; /* NULL for a bare word */
    const char *value;
};

struct raw_record {
    const char *keyword;
    struct raw_word *words;
    size_t count;
    bool failed;
    struct error problem;
};

/* Stands for a count that a record does not give. */
#define RAW_NO_COUNT UINT64_MAX

/* Changes `text`, which the words then point into. Reuses the memory that `record` already has. */
void raw_record_split(struct raw_record *record, char *text);
void raw_record_deinit(struct raw_record *record);
void raw_reject(struct raw_record *record, const char *what, const char *value);

/* Steps over digits, and in hex over a 0x before them. Fails if there are none, or too many. */
bool raw_take_number(const char **text, unsigned base, uint64_t *value);
uint64_t raw_parse_number(struct raw_record *record, const char *text, unsigned base,
                          uint64_t most);
/* Returns the number that follows the keyword. */
uint64_t raw_subject(struct raw_record *record, unsigned base, uint64_t most);
/* Rejects the record if it has any bare word after its subject. */
void raw_expect_no_list(struct raw_record *record);
/* Returns NULL if the key is absent. */
const char *raw_text(struct raw_record *record, const char *key);
uint64_t raw_number(struct raw_record *record, const char *key, uint64_t most, uint64_t absent);

/* Each row is a word `key=value`. Zero and NULL are not written, and a member whose key is absent
 * keeps its value. The rows may be NUMBER, CHOICE, LETTER, TEXT, NAME, ARCH, BUILD_ID and RECORD.
 * A LIST repeats its key for each item, whose numbers, and at last perhaps a text, are joined by
 * commas. The value owns the texts and lists that are read, even if the record is rejected. */
#define RAW_WRITE(out, table, pointer) raw_write_fields(out, table(), RECORD_IN(table, pointer))
#define RAW_READ(record, table, pointer)                                                           \
    raw_read_fields(record, table(), RECORD_OUT(table, pointer))
void raw_write_fields(struct buffer *out, const struct field_table *table, const uint8_t *value);
void raw_read_fields(struct raw_record *record, const struct field_table *table, uint8_t *value);

#endif
