/* JSON syntax: commas, line breaks and escaping. `key` is NULL for an element of an array.
 * Values are escaped and keys are not, so a key must be one of ours. Nothing checks that
 * brackets match. */
#ifndef USTACK_OUTPUT_JSON_WRITER_H
#define USTACK_OUTPUT_JSON_WRITER_H

#include "output/printer.h"

struct json {
    struct printer *printer;
    bool needs_comma;
    bool needs_line; /* the next value starts a new line, to keep lines short enough for grep */
};

/* `bracket` is "{" or "[" to open, and "}" or "]" to close. */
void json_open(struct json *json, const char *key, const char *bracket);
void json_close(struct json *json, const char *bracket);
void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_number(struct json *json, const char *key, int64_t value);
/* These write null if the text is NULL, the value is 0, or `known` is false. */
void json_text(struct json *json, const char *key, const char *text);
void json_nonzero(struct json *json, const char *key, int64_t value);
void json_time(struct json *json, const char *key, int64_t time);
void json_address(struct json *json, const char *key, bool known, uint64_t address);

/* Writes a value with json_bool, json_number or json_text, or leaves the key out if the value is
 * false, 0 or NULL. The value is evaluated twice. */
#define JSON_OPTIONAL(write, json, key, value) ((value) ? (write)(json, key, value) : (void)0)

static inline const char *json_name_or_null(const char *name)
{
    return name && *name ? name : NULL;
}

#endif
