#include "runtime/python/window.h"

/* A free-threaded build has a GIL too, but holds it only if it was told to. */
static bool must_wait_for_gil(struct python *python, const struct python_state *state)
{
    return python_word(python, state->gil, PY_GIL_HOLDER) != state->address &&
           (!python->free_threaded || python_integer(python, state->gil, PY_GIL_LOCKED, 4) == 1) &&
           !python->heap.failed;
}

/* A thread that waits for the GIL wakes every 5 ms, so its sleep often proves nothing. But it
 * cannot run Python code without taking the GIL, and each change of the GIL's holder is counted. */
struct python_window python_window_open(struct python *python, const struct python_thread *thread)
{
    struct page_supply *supply = python->inspection->supply;
    struct python_window window = {.sleep_number = supply->sleep_number(supply, thread->thread),
                                   .lacks_gil = true};
    python_read_afresh(python);
    for (size_t i = 0; window.lacks_gil && i < thread->state_count; i++) {
        const struct python_state *state = &thread->states[i];
        window.gil_switches += python_word(python, state->gil, PY_GIL_SWITCHES);
        window.lacks_gil = must_wait_for_gil(python, state);
    }
    python_read_afresh(python);
    return window;
}

bool python_window_close(struct python *python, const struct python_thread *thread,
                         const struct python_window *window)
{
    const bool failed = python->heap.failed;
    const struct python_window now = python_window_open(python, thread);
    python->heap.failed = failed;
    return (now.sleep_number && now.sleep_number == window->sleep_number) ||
           (now.lacks_gil && window->lacks_gil && now.gil_switches == window->gil_switches);
}
