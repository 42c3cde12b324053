/* Messages between ustack and its workers: a 32-bit length, then the body.
 *
 * A request is a list of file definitions, a request_kind and that kind's payload. The reply is
 * that kind's result, then news about files. Replies are as untrusted as the files that shaped
 * them. */
#ifndef USTACK_WORKER_PROTOCOL_H
#define USTACK_WORKER_PROTOCOL_H

#include "model/snapshot.h"

enum request_kind {
    REQUEST_UNWIND,
    REQUEST_UNWIND_INHERITED, /* threads that the worker has had since its fork */
    REQUEST_ARGUMENTS,
    REQUEST_WALK_IN_PLACE,
    REQUEST_NAMES,
    REQUEST_LINES, /* and whatever else needs a fuller look at the debug data */
    REQUEST_CHECKSUM,
    REQUEST_JIT_NAMES,
};

enum { LENGTH_SIZE = 4 };

/* Leaves room for the length, which message_finish() fills in. */
void message_begin(struct buffer *message);
void message_finish(struct buffer *message);

void encode_file_definition(struct buffer *out, const struct file *file);
bool decode_file_definition(struct reader *in, struct file *file);
/* What a worker has learnt about a file. */
void encode_file_news(struct buffer *out, const struct file *file);
void decode_file_news(struct reader *in, struct file *file);
void encode_places(struct buffer *out, const struct symbol *symbol);
/* Replaces the symbol's places, unless the message has none. */
void decode_places(struct reader *in, struct symbol *symbol);

#endif
