/* Inflates one section, on a thread of its own if asked, and tells how much of it is ready. */
#ifndef USTACK_OBJECT_INFLATER_H
#define USTACK_OBJECT_INFLATER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/bytes.h"

/* These are the values of a compressed section's ch_type. */
enum compression { COMPRESSION_NONE, COMPRESSION_ZLIB, COMPRESSION_ZSTD };

struct inflater {
    struct span input;
    enum compression compression;
    uint64_t size;
    uint8_t *output; /* all zeros at first */
    bool has_thread, failed;
    atomic_bool finished;
    pthread_t thread;
};

/* The inflater must stay where it is until inflater_finish() has returned. */
void inflater_start_thread(struct inflater *inflater);
/* Does the work, or waits for the thread to do it. False if the section is damaged. */
bool inflater_finish(struct inflater *inflater);
/* Waits for the first `size` bytes. False if there are fewer, or the section has proved to be
 * damaged. */
bool inflater_await_part(struct inflater *inflater, uint64_t size);

#endif
