/* What stands behind an address space: a live process or a core. capture/ and core/ each fill
 * these tables, so that the rest need not know which it has. Whoever made a source owns it, and
 * keeps it for as long as its process points to it. Workers have none, and use a page_supply
 * instead. */
#ifndef USTACK_TARGET_SOURCE_H
#define USTACK_TARGET_SOURCE_H

#include "model/snapshot.h"

/* An open source. Use it from an item of the pool, since any read may get stuck. */
struct memory_reader {
    /* Returns how many bytes at the start of the range could be read. */
    size_t (*read)(struct memory_reader *reader, uint64_t address, uint8_t *out, size_t size);
    /* Tells whether the thread has not run since its registers were taken. */
    bool (*is_still)(struct memory_reader *reader, const struct thread *thread);
    /* Returns 0 for a thread that is running, or that has left the call in which it was captured
     * for another. Otherwise it returns a number that changes whenever the thread runs. */
    uint64_t (*sleep_number)(struct memory_reader *reader, const struct thread *thread);
    /* Samples the thread anew. The result is all zeros unless it runs within moments. */
    struct whereabouts (*sample)(struct memory_reader *reader, const struct thread *thread);
};

struct source {
    int32_t tid; /* a live thread through which /proc shows the process's files; 0 for a core */
    /* With the effective user and the PID namespace, this tells whose process it is. It is 0 for a
     * core. */
    uint32_t real_uid;
    /* How many bytes may yet be copied for all stacks together. */
    int64_t budget;

    /* Returns NULL if the process has gone, or runs another program by now. */
    struct memory_reader *(*open)(struct process *process);
    void (*close)(struct memory_reader *reader);

    /* A source that cannot capture a thread again leaves the next two NULL. */

    /* Returns the capture_gives bits that capturing this thread again could bring. */
    unsigned (*offers)(const struct process *process, const struct thread *thread);
    /* Captures threads again, each for its `request`. Where that works, the request and the
     * stack are dropped. Where it fails, offers() no longer promises it. GIVES_HEAP_COPY is
     * the exception: it is asked of all the threads or of none, and may be worth another try. */
    void (*recapture)(struct process *process, struct thread **threads, size_t count);
};

#endif
