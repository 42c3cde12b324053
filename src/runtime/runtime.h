/* The table of hooks through which ustack knows C libraries and language runtimes. No code outside
 * this folder names one. All hooks run in workers, and any of them may be NULL. */
#ifndef USTACK_RUNTIME_RUNTIME_H
#define USTACK_RUNTIME_RUNTIME_H

#include "object/function.h"
#include "unwind/site.h"

/* A thread whose stack has been walked, and the means to look at it. */
struct examination {
    struct objects *objects;
    const struct process *process;
    const struct thread *thread;
};

struct runtime {
    /* Tells whether this file holds the runtime's own kind of code. The naming and unwinding hooks
     * are called only for such files. */
    bool (*claims)(const struct object *object);
    struct naming_hooks naming;
    struct unwind_hooks unwinding;
    /* Identifies the lock behind a futex wait. Returns false if it is none of this runtime's. */
    bool (*identify_lock)(const struct examination *examination, struct lock *lock);
};

extern const struct runtime runtime_glibc, runtime_go;

/* These pass each call on to the runtime that claims the file. */
extern const struct naming_hooks runtime_naming;
extern const struct unwind_hooks runtime_unwinding;

struct lock runtime_identify_lock(const struct examination *examination);

#endif
