/* Proves that a thread ran no Python code while its frames were being read. */
#ifndef USTACK_RUNTIME_PYTHON_WINDOW_H
#define USTACK_RUNTIME_PYTHON_WINDOW_H

#include "runtime/python/threads.h"

struct python_window {
    uint64_t sleep_number;
    uint64_t gil_switches;
    bool lacks_gil;
};

/* Both drop the heap's cache. Closing keeps its `failed`, and tells whether the proof holds. */
struct python_window python_window_open(struct python *python, const struct python_thread *thread);
bool python_window_close(struct python *python, const struct python_thread *thread,
                         const struct python_window *window);

#endif
