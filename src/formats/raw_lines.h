/* The text layer of a raw report: records of words, folded into short marked lines. */
#ifndef USTACK_FORMATS_RAW_LINES_H
#define USTACK_FORMATS_RAW_LINES_H

#include "base/bytes.h"
#include "model/stack.h"

enum { RAW_VERSION = 1 };

/* One letter for each frame_method. None is a hex digit, so a tool that changes the case of
 * addresses leaves them alone. */
#define RAW_METHOD_LETTERS "rtxsplohunj"
_Static_assert(sizeof RAW_METHOD_LETTERS == METHOD_COUNT + 1, "a method has no letter");

enum { RAW_GUESSED = '?', RAW_EXACT = '!', RAW_SIGNAL = '^' };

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
/* The next record, unfolded, or NULL. The caller may change it. */
char *raw_next_record(struct raw_scanner *scanner);
void raw_scanner_deinit(struct raw_scanner *scanner);

#endif
