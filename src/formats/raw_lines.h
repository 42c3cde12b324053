/* The text layer of a raw report: records of words, folded into short marked lines. The scanner
 * skips whatever else a log or a paste has added, and never fails. */
#ifndef USTACK_FORMATS_RAW_LINES_H
#define USTACK_FORMATS_RAW_LINES_H

#include "base/bytes.h"

enum { RAW_VERSION = 1 };

/* Appends text as part of one word. */
void raw_escape(struct buffer *out, const char *text, size_t length);
/* Unescapes `word` in place. Returns false if an escape is malformed or stands for a zero byte. */
bool raw_unescape(char *word);
/* Appends the lines for a record, whose words are separated by single spaces. */
void raw_fold(struct buffer *out, const char *record);

struct raw_scanner {
    struct span rest;
    size_t lines_read;
    struct buffer line;
    char *ahead; /* in `line`: the start of the next record */
    struct buffer record;
    size_t record_line;
};

/* A quick look that rules out most other files, however large. */
bool raw_has_marker(struct span bytes);
/* Returns the next record, unfolded, or NULL. The caller may change it, until the next call. */
char *raw_next_record(struct raw_scanner *scanner);
void raw_scanner_deinit(struct raw_scanner *scanner);

#endif
