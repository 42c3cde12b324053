/* Finds who keeps a thread waiting, where the object that it sleeps on does not say. locks.c calls
 * these. None fails: a wait whose holder is not found keeps none, and a search that stops at a
 * limit leaves a note. */
#ifndef USTACK_RUNTIME_PYTHON_HOLDERS_H
#define USTACK_RUNTIME_PYTHON_HOLDERS_H

#include "runtime/kit/locks.h"
#include "runtime/python/objects.h"

#define SEMLOCK_TYPE "_multiprocessing.SemLock"

/* Tells whether the thread's frame with this index, counted from the innermost, is sure and is in
 * that function of the file whose path ends so. A method's name is given without its class. */
bool python_rests_in(const struct known_thread *known, size_t index, const char *file,
                     const char *function);

/* holders.c has Lock and the locks of imports. */

/* Calls `read` with the frames of each thread, until a limit on all frames together. They are read
 * afresh, a few times, while `read` returns false or fails the heap. */
struct frame_visitor {
    struct python *python;
    bool (*read)(struct frame_visitor *visitor, const struct known_thread *known,
                 const struct chain *frames);
};

void python_visit_frames(struct frame_visitor *visitor);
/* Gives each thread that waits for a lock of this kind the thread that claims it. */
void python_match_claims(struct python *python, const struct lock_kind *kind);
/* Returns false, and changes nothing, unless the thread waits for a module to be imported. */
bool python_read_import_wait(struct python *python, const struct known_thread *waiter);

/* futures.c names each wait for a future of `concurrent.futures`, and the thread that runs it or
 * the pool in whose queue it lies. */
void python_read_future_waits(struct python *python);

/* semlocks.c has the locks of `multiprocessing`. Each process has its own object for such a lock,
 * which says whether that process has taken it. */

/* Names the wait, unless the object is a semaphore or the thread only waits its turn for work. */
void python_read_semlock_wait(struct python *python, const struct known_thread *waiter,
                              uint64_t object);
/* Adds to the process's claims the locks that it has taken and that anyone waits for. */
void python_read_semlock_claims(struct python *python);

#endif
