/* JSON syntax. `key` is NULL for an element of an array. */
#ifndef USTACK_OUTPUT_JSON_WRITER_H
#define USTACK_OUTPUT_JSON_WRITER_H

#include "output/printer.h"

struct json {
    struct printer *printer;
    bool needs_comma;
    bool needs_line; /* the next value starts one, which keeps lines short enough for grep */
};

/* `bracket` is "{" or "[", and its partner to close. */
void json_open(struct json *json, const char *key, const char *bracket);
void json_close(struct json *json, const char *bracket);
void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_number(struct json *json, const char *key, int64_t value);
/* These write null for NULL, for 0, or unless `known`. */
void json_text(struct json *json, const char *key, const char *text);
void json_nonzero(struct json *json, const char *key, int64_t value);
void json_time(struct json *json, const char *key, int64_t time);
void json_address(struct json *json, const char *key, bool known, uint64_t address);

#endif
