/* The model as bytes, for snapshot files and for messages to and from workers. encoding.c has one
 * table for each record, and codec.h says what decoding checks and who owns the result.
 *
 * To store another field, add a row to its table, with today's format as its `since`. What is
 * known only of a live process, or is learnt by naming and analysis, is in no table. */
#ifndef USTACK_FORMATS_ENCODING_H
#define USTACK_FORMATS_ENCODING_H

#include "formats/codec.h"

/* Declares the table NAME_fields, and for messages, which are always in today's format, the
 * functions encode_NAME() and decode_NAME(). */
#define STORED(name, type)                                                                         \
    DECLARE_TABLE(name##_fields, type);                                                            \
    static inline void encode_##name(struct buffer *out, const name##_fields_record *record)       \
    {                                                                                              \
        ENCODE(out, name##_fields, record);                                                        \
    }                                                                                              \
    static inline bool decode_##name(struct reader *in, name##_fields_record *record)              \
    {                                                                                              \
        const struct decoder from = {in, FORMAT_VERSION};                                          \
        return DECODE(&from, name##_fields, record);                                               \
    }                                                                                              \
    typedef type name##_fields_record

DECLARE_TABLE(host_fields, struct host);
/* Its identity and its image. */
STORED(file, struct file);
/* Without its threads. Modules keep their file numbers, which the caller must check. */
STORED(process, struct process);
/* What a language runtime has found in a process. Decoding replaces that, and sorts the tasks. */
STORED(process_runtime, struct process);
STORED(thread, struct thread);
STORED(runtime_thread, struct runtime_thread);
/* Its frames and its runtime places, but not `code_moved`. */
STORED(stack, struct stack);
STORED(place, struct place);
STORED(lock, struct lock);

/* Tells whether the thread's sightings are in order and lie within `sample_count` samples. */
bool sightings_fit(const struct thread *thread, size_t sample_count);

#endif
