/* The threads that the VM knows, their names, and the locks that they wait for. */
#ifndef USTACK_RUNTIME_HOTSPOT_THREADS_H
#define USTACK_RUNTIME_HOTSPOT_THREADS_H

#include "model/lock.h"
#include "runtime/hotspot/java_heap.h"

struct java_thread {
    uint64_t address; /* of the JavaThread */
    int32_t tid;      /* in the target's own PID namespace */
};

struct java_threads {
    struct java_heap heap;
    struct java_thread *items;
    size_t count;
    struct table by_tid;
    struct table by_owner_word; /* by what a monitor holds when the thread owns it */
};

/* `captured` is how many threads the process had when it was captured. */
void java_threads_read(struct java_threads *threads, struct vm *vm, size_t captured);
void java_threads_deinit(struct java_threads *threads);
const struct java_thread *java_thread_by_tid(const struct java_threads *threads, int32_t tid);
/* The caller frees the name. It is NULL if it cannot be read. */
char *java_thread_name(struct java_threads *threads, const struct java_thread *thread);
/* Returns false, and changes nothing, unless the thread waits for a monitor or an owned lock. */
bool java_thread_lock(struct java_threads *threads, const struct java_thread *thread,
                      struct lock *lock);

#endif
