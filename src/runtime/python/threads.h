/* Lists Python's thread states, and ties them to the process's threads. */
#ifndef USTACK_RUNTIME_PYTHON_THREADS_H
#define USTACK_RUNTIME_PYTHON_THREADS_H

#include "runtime/python/reader.h"

/* A thread has one state in each interpreter that it has entered. */
struct python_state {
    uint64_t address;
    uint64_t gil;
};

struct python_thread {
    struct thread *thread;
    struct python_state *states; /* the newest interpreter's first */
    size_t state_count;
    uint64_t pthread;
    /* It is known to be in the calls in which it was captured, and its frames are confirmed. */
    bool is_at_rest;
    uint64_t resting_frame; /* the innermost one of such a thread, or 0 */
};

struct python_threads {
    struct python_thread *items;
    size_t count;
    uint64_t *interpreters;
    size_t interpreter_count;
    struct table by_pthread, by_state;
    struct table by_object; /* by the address of the threading.Thread */
    uint32_t tid_offset;    /* in the C library's descriptor of a thread */
};

void python_threads_deinit(struct python_threads *threads);
/* Returns false if the lists could not be followed to their ends. */
bool python_list_threads(struct python *python, struct python_threads *threads);
/* Gives each thread the name that the module `threading` has for it. */
void python_name_threads(struct python *python, struct python_threads *threads);
/* Returns the first module whose file name starts with `prefix`, or NULL. */
const struct module *python_module_named(const struct inspection *inspection, const char *prefix);
/* `index` is one of the tables of `threads`. Returns NULL if it lacks the key. */
struct python_thread *python_thread_by(const struct python_threads *threads,
                                       const struct table *index, uint64_t key);

/* Returns the id by which the thread's own PID namespace knows it. */
static inline int32_t python_own_tid(const struct thread *thread)
{
    return thread->inner_tid ? thread->inner_tid : thread->tid;
}

#endif
