/* What a runtime's `inspect` hook is given: one process, one file that the runtime has claimed in
 * it, and the means to read them.
 *
 * runtime.c owns the inspection, and frees its heap and its roster when the hook returns. The hook
 * leaves its results in the process. It cannot fail: it says in a note what it could not read. */
#ifndef USTACK_RUNTIME_KIT_INSPECTION_H
#define USTACK_RUNTIME_KIT_INSPECTION_H

#include "runtime/hooks.h"
#include "runtime/kit/heap.h"
#include "runtime/kit/roster.h"

struct inspection {
    struct unwinder_state *unwinder; /* its `objects` open the other modules */
    struct process *process;         /* with hidden threads too, which have no stacks */
    struct page_supply *supply;
    struct object *object; /* the file that the runtime has claimed */
    uint64_t bias;         /* what turns that file's addresses into the process's */
    struct heap heap;
    struct roster roster;
    uint32_t tid_offset; /* in the C library's descriptor of a thread; 0 until it is needed */
};

/* Ends the note of a runtime that cannot be read at all. */
#define ONLY_NATIVE ", so only native frames are shown"

/* Tells the user what is missing. A process's notes are joined, and each is said once. */
void inspection_note(const struct inspection *inspection, const char *format, ...)
    PRINTF_LIKE(2, 3);
/* Notes that frames are missing because the heap has failed, or has exceeded a limit. */
void inspection_note_damage(const struct inspection *inspection);
/* Reports progress. A worker that reports none for a second is killed. */
void inspection_beat(const struct inspection *inspection);
/* Returns the address in the process of a symbol that the claimed file exports, or 0. */
uint64_t inspection_export(const struct inspection *inspection, const char *name);
/* Returns the text at an address in a mapped file, which a core leaves out, or NULL. */
const char *inspection_constant(const struct inspection *inspection, uint64_t address);
/* Opens the first module whose file name starts with `prefix`. Returns NULL if there is none. */
const struct object *inspection_module(const struct inspection *inspection, const char *prefix);
/* Returns where the C library keeps the 32-bit id of the thread with this pthread_t. Unlike a
 * runtime's own record of the id, it is right after a fork. The kernel clears it when the thread
 * ends. */
uint64_t inspection_tid_in(struct inspection *inspection, uint64_t pthread);

#endif
