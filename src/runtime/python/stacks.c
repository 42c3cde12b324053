/* Native stacks were copied earlier, and no thread is held now. So there are three cases: a thread
 * has not run since; it has, but rests in the same native calls again; or it is running. */
#include "runtime/python/stacks.h"

#include "runtime/python/interleave.h"
#include "runtime/python/window.h"

enum { ATTEMPTS_AT_REST = 3, ATTEMPTS_WHILE_RUNNING = 16 };
/* A frame of a running thread is believed if this many more readings show it at the same call. */
enum { CONFIRMATIONS = 10 };

static void read_chain(struct python *python, const struct python_thread *thread,
                       struct python_frames *frames)
{
    for (size_t i = 0; i < thread->state_count; i++)
        python_read_frames(python, thread->states[i].address, frames);
}

static void read_named_chain(struct python *python, const struct python_thread *thread,
                             struct python_frames *frames)
{
    object_work_on(python->inspection->object, STAGE_NONE, 0);
    python_frames_deinit(frames);
    read_chain(python, thread, frames);
    python_name_frames(python, frames);
}

/* The thread did not change its frames during the reading, so a failure is real damage. */
static void settle(struct python *python, struct python_thread *thread,
                   struct python_frames *frames)
{
    thread->is_at_rest = true;
    if (python->heap.failed) {
        python_note_damage(python);
        return;
    }
    thread->resting_frame = frames->count ? frames->items[0].address : 0;
    python_interleave(python, thread->thread, frames, (struct python_certainty){0});
}

/* Every page in the cache was read after the capture, so all sleepers can share it. */
static void read_if_still(struct python *python, struct python_thread *thread)
{
    struct page_supply *supply = python->inspection->supply;
    if (!thread_has(thread->thread, GIVES_UNBROKEN_SLEEP | GIVES_WHOLE_PROCESS))
        return;
    AUTO_FRAMES struct python_frames frames = {0};
    python->heap.failed = false;
    read_named_chain(python, thread, &frames);
    if (supply->is_still(supply, thread->thread))
        settle(python, thread, &frames);
}

/* Python frees a thread's states when the thread ends. */
static bool has_ended(struct python *python, const struct python_thread *thread)
{
    python_read_afresh(python);
    for (size_t i = 0; i < thread->state_count; i++)
        if (python_word(python, thread->states[i].address, PY_STATE_PTHREAD) != thread->pthread)
            return true;
    return false;
}

static void read_if_at_rest(struct python *python, struct python_thread *thread)
{
    const struct python_window window = python_window_open(python, thread);
    if (!window.sleep_number && !window.lacks_gil)
        return;
    if (python_count_returned(python, thread->thread))
        return;
    AUTO_FRAMES struct python_frames frames = {0};
    read_named_chain(python, thread, &frames);
    if (python_window_close(python, thread, &window))
        settle(python, thread, &frames);
}

static bool is_same_call(const struct python_frame *a, const struct python_frame *b)
{
    return a->address == b->address && a->code == b->code && a->instruction == b->instruction;
}

static size_t count_shared_callers(const struct python_frames *a, const struct python_frames *b)
{
    size_t shared = 0;
    while (shared < a->count && shared < b->count &&
           is_same_call(&a->items[a->count - 1 - shared], &b->items[b->count - 1 - shared]))
        shared++;
    return shared;
}

/* A torn reading is no evidence for or against a frame, so it is taken again. */
static size_t count_steady_callers(struct python *python, const struct python_thread *thread,
                                   const struct python_frames *frames)
{
    size_t steady = frames->count;
    int agreed = 0;
    for (int attempt = 0; steady && agreed < CONFIRMATIONS && attempt < 3 * CONFIRMATIONS;
         attempt++) {
        AUTO_FRAMES struct python_frames again = {0};
        python_read_afresh(python);
        read_chain(python, thread, &again);
        if (python->heap.failed)
            continue;
        steady = min_size(steady, count_shared_callers(frames, &again));
        agreed++;
    }
    return agreed == CONFIRMATIONS ? steady : 0;
}

/* The innermost frame is never confirmed: nothing shows that it called the native frames above it.
 */
static bool read_while_running(struct python *python, const struct python_thread *thread)
{
    AUTO_FRAMES struct python_frames frames = {0};
    python_read_afresh(python);
    read_named_chain(python, thread, &frames);
    if (python->heap.failed)
        return false;
    const size_t returned = python_count_returned(python, thread->thread);
    const size_t steady = count_steady_callers(python, thread, &frames);
    python_interleave(
        python, thread->thread, &frames,
        (struct python_certainty){steady < frames.count ? frames.count - steady : 1, returned});
    return true;
}

static void read_moved(struct python *python, struct python_thread *thread)
{
    for (int attempt = 0; attempt < ATTEMPTS_AT_REST && !thread->is_at_rest; attempt++)
        read_if_at_rest(python, thread);
    if (thread->is_at_rest)
        return;
    for (int attempt = 0; attempt < ATTEMPTS_WHILE_RUNNING; attempt++)
        if (has_ended(python, thread) || read_while_running(python, thread))
            return;
    python_note(python, "the Python frames of a running thread could not be read");
}

void python_read_stacks(struct python *python, struct python_threads *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        if (!threads->items[i].thread->hidden)
            read_if_still(python, &threads->items[i]);
    for (size_t i = 0; i < threads->count; i++)
        if (!threads->items[i].thread->hidden && !threads->items[i].is_at_rest)
            read_moved(python, &threads->items[i]);
}
