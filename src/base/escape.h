/* Makes a target's strings safe in each kind of output. */
#ifndef USTACK_BASE_ESCAPE_H
#define USTACK_BASE_ESCAPE_H

#include "base/bytes.h"

/* Control characters, bidirectional overrides and bytes that are not UTF-8 become \xNN. */
void escape_for_terminal(struct buffer *out, const char *text);
/* The same in double quotes, with quotes and backslashes escaped. */
void escape_quoted(struct buffer *out, const char *text);
/* A JSON string, or null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void escape_for_json(struct buffer *out, const char *text);
/* For XML text and attributes. `text` must have been escaped for a terminal already. */
void escape_for_xml(struct buffer *out, const char *text, size_t length);

#endif
