/* The words of one record of a raw report. A getter that meets a bad value notes the first such
 * problem and returns zero, so that callers check once. */
#ifndef USTACK_FORMATS_RAW_FIELDS_H
#define USTACK_FORMATS_RAW_FIELDS_H

#include "base/error.h"
#include "model/snapshot.h"

struct raw_field {
    const char *key; /* NULL for a bare word */
    const char *value;
};

struct raw_record {
    const char *keyword;
    struct raw_field *fields;
    size_t count;
    bool failed;
    struct error problem;
};

#define RAW_NO_COUNT UINT64_MAX

/* The fields point into `text`. Reuses the memory that `record` already has. */
void raw_record_split(struct raw_record *record, char *text);
void raw_record_deinit(struct raw_record *record);
void raw_reject(struct raw_record *record, const char *what, const char *value);

/* A hex number may start with 0x. */
uint64_t raw_parse_number(struct raw_record *record, const char *text, unsigned base,
                          uint64_t most);
/* The bare word after the keyword. */
uint64_t raw_subject(struct raw_record *record, unsigned base, uint64_t most);
/* Rejects the record if it has any bare word after its subject. */
void raw_expect_no_list(struct raw_record *record);

/* These return NULL or zero if the key is absent. */
const char *raw_text(struct raw_record *record, const char *key);
uint64_t raw_number(struct raw_record *record, const char *key, uint64_t most);
uint64_t raw_hex(struct raw_record *record, const char *key, uint64_t most);
int32_t raw_id(struct raw_record *record, const char *key);
void raw_name(struct raw_record *record, char name[NAME_SIZE]);
void raw_build_id(struct raw_record *record, struct build_id *id);
/* RAW_NO_COUNT if the key is absent. */
uint64_t raw_count(struct raw_record *record, const char *key, uint64_t most);

struct frame raw_parse_frame(struct raw_record *record, const char *word, bool innermost);
struct sighting raw_parse_sighting(struct raw_record *record, const char *value);

#endif
