/* The model as bytes, for snapshot files and for messages to and from workers.
 * A decoder fills a zeroed value, checks every size against the limits before it allocates, and
 * on failure leaves a value that can be given to its deinit. */
#ifndef USTACK_FORMATS_ENCODING_H
#define USTACK_FORMATS_ENCODING_H

#include "model/snapshot.h"

/* NULL is decoded as NULL again. Text longer than LIMIT_TEXT is cut. */
void encode_text(struct buffer *out, const char *text);
char *decode_text(struct reader *in);
void encode_name(struct buffer *out, const char *name);
void decode_name(struct reader *in, char name[NAME_SIZE]);
void encode_channel(struct buffer *out, const struct channel *channel);
void decode_channel(struct reader *in, struct channel *channel);

/* Encodes the path, `deleted`, arch, link address, build-id, sizes, checksums and image. Fields
 * that apply only to a live process, or that are learnt later, are left out. */
void encode_file(struct buffer *out, const struct file *file);
bool decode_file(struct reader *in, struct file *file);

/* Everything but the threads, `host`, `named`, `hidden` and `live`. Modules keep their file
 * numbers, which must be below `file_count`. */
void encode_process(struct buffer *out, const struct process *process);
bool decode_process(struct reader *in, struct process *process, size_t file_count);

/* Everything but `arguments`, `diagnosis` and `live`. */
void encode_thread(struct buffer *out, const struct thread *thread);
bool decode_thread(struct reader *in, struct thread *thread);
/* Whether the thread's sightings are in order and lie within `sample_count` samples. */
bool sightings_fit(const struct thread *thread, size_t sample_count);

void encode_stack(struct buffer *out, const struct stack *stack);
bool decode_stack(struct reader *in, struct stack *stack);
/* The frames' stack pointers stand apart from the stack, because release 1.0 did not store them. */
void encode_frame_sps(struct buffer *out, const struct stack *stack);
void decode_frame_sps(struct reader *in, struct stack *stack);

void encode_wait(struct buffer *out, const struct wait *wait);
void decode_wait(struct reader *in, struct wait *wait);
/* What release 1.0 did not record of a wait. */
void encode_wait_details(struct buffer *out, const struct thread *thread);
void decode_wait_details(struct reader *in, struct thread *thread);

/* These are the fields that follow a thread's record of release 1.0. The thread's stack must be
 * decoded first. */
void encode_thread_additions(struct buffer *out, const struct thread *thread);
void decode_thread_additions(struct reader *in, struct thread *thread);
/* What a language runtime has found in a process. Decoding replaces what the process had. */
void encode_process_runtime(struct buffer *out, const struct process *process);
void decode_process_runtime(struct reader *in, struct process *process);

/* Decoding replaces the tasks, and sorts them. */
void encode_tasks(struct buffer *out, const struct tasks *tasks);
void decode_tasks(struct reader *in, struct tasks *tasks);

void encode_place(struct buffer *out, const struct place *place);
void decode_place(struct reader *in, struct place *place);

void encode_runtime_places(struct buffer *out, const struct stack *stack);
void decode_runtime_places(struct reader *in, struct stack *stack);
void encode_runtime_thread(struct buffer *out, const struct runtime_thread *thread);
void decode_runtime_thread(struct reader *in, struct runtime_thread *thread);

void encode_lock(struct buffer *out, const struct lock *lock);
void decode_lock(struct reader *in, struct lock *lock);

void encode_memory(struct buffer *out, const struct memory *memory, size_t most_segments);
/* Adds to `memory`. */
void decode_memory(struct reader *in, struct memory *memory, size_t most_segments);

#endif
