/* Messages between ustack and its workers: a 32-bit length, then the body.
 *
 * A request is a list of file definitions, whether the worker may work ahead, whether it may use
 * debuginfod, a request_kind and that kind's payload. The worker may then ask for memory any number
 * of times. Its reply is that kind's result, followed by updates on files. Whatever a worker sends
 * is as untrusted as the files that it has read, so a decoder here fails its reader on bad input.
 */
#ifndef USTACK_WORKER_PROTOCOL_MESSAGES_H
#define USTACK_WORKER_PROTOCOL_MESSAGES_H

#include "model/snapshot.h"

enum request_kind {
    REQUEST_EXAMINE,
    REQUEST_INSPECT,
    REQUEST_ARGUMENTS,
    REQUEST_FIRST_REGISTERS,
    REQUEST_WALK_HELD,
    REQUEST_INFLATE, /* only starts on a file's debug data, and has no result */
    REQUEST_NAMES,
    REQUEST_LINES, /* and whatever else needs a fuller look at the debug data */
    REQUEST_CHECKSUM,
    REQUEST_JIT_NAMES,
    REQUEST_JIT_MODULES,
};

enum thread_job_flags {
    JOB_WALK = 1,
    JOB_MAY_GET_REGISTERS = 2,
    JOB_FIND_CALL = 4,
    JOB_INSPECTION_FOLLOWS = 8,
};

/* Each message from a worker starts with one of these. A want goes on with the thread's index in
 * the request, an address and a size. */
enum message_kind {
    MESSAGE_REPLY,
    MESSAGE_WANT_STACK,
    MESSAGE_WANT_STILLNESS,
    MESSAGE_WANT_SLEEP_NUMBER,
    MESSAGE_WANT_SAMPLE,
    MESSAGE_WANT_RANGES, /* then an address and a size for each */
    MESSAGE_WANT_IMAGE,  /* a file instead of a thread; answered as the opener would */
    MESSAGE_KIND_COUNT,
};

enum { LENGTH_SIZE = 4 };

/* Leaves room for the length, which message_finish() fills in. */
void message_begin(struct buffer *message);
void message_finish(struct buffer *message);
/* Waits for a message from the parent, and replaces the buffer's contents with its body. */
bool message_read(int socket, struct buffer *body);

void encode_file_definition(struct buffer *out, const struct file *file);
bool decode_file_definition(struct reader *in, struct file *file);
/* What a worker has learnt about a file. The link address is taken only where nothing else gave
 * one, as for a core that lacks the file's headers. */
void encode_file_update(struct buffer *out, const struct file *file);
void decode_file_update(struct reader *in, struct file *file);
/* The thread's `heap_offer` and its `heap_copy`, neither of which a snapshot has. */
void encode_heap_offer(struct buffer *out, const struct thread *thread);
void decode_heap_offer(struct reader *in, struct thread *thread);
/* These start the reply to an inspection, and are all of it if there are any. */
void encode_heap_plans(struct buffer *out, const struct process *process);
/* Tells whether there were any. A plan for a thread that had no offer is bad input. */
bool decode_heap_plans(struct reader *in, struct process *process);
void encode_places(struct buffer *out, const struct symbol *symbol);
/* Replaces the symbol's places, unless the message has none. */
void decode_places(struct reader *in, struct symbol *symbol);

#endif
