/* Makes a target's strings safe in each kind of output, so that they cannot start a line, move a
 * cursor or become markup. Each function appends to `out`, and none fails. */
#ifndef USTACK_BASE_ESCAPE_H
#define USTACK_BASE_ESCAPE_H

#include "base/bytes.h"

/* Control characters, bidirectional overrides and bytes that are not UTF-8 become \xNN.
 * Backslashes stay as they are, so escaping twice changes nothing. `text` must not be NULL. */
void escape_for_terminal(struct buffer *out, const char *text);
/* Does the same in double quotes, and escapes quotes and backslashes too. NULL gives "". */
void escape_quoted(struct buffer *out, const char *text);
/* Adds a JSON string, or null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void escape_for_json(struct buffer *out, const char *text);
/* Escapes the markup characters of XML text and attributes, and nothing else. `text` must have
 * been escaped for a terminal already. */
void escape_for_xml(struct buffer *out, const char *text, size_t length);

#endif
