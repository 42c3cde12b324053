/* The table of hooks through which ustack knows C libraries and language runtimes.
 *
 * No code outside this folder names one. A runtime labels the frames, threads, tasks and locks that
 * it returns, and the rest of ustack goes by those labels. Any hook may be NULL. A hook that reads
 * the target runs in a worker, which is killed if it hangs or crashes. docs/architecture.md says
 * how to add a runtime. */
#ifndef USTACK_RUNTIME_HOOKS_H
#define USTACK_RUNTIME_HOOKS_H

#include "object/function.h"
#include "unwind/site.h"

/* A thread whose stack has been walked, and the means to look at it. */
struct examination {
    struct objects *objects;
    const struct process *process;
    const struct thread *thread;
    struct page_supply *supply;
};

struct inspection;

struct runtime {
    char keyword[LABEL_SIZE]; /* for JSON and raw reports: lower-case letters and digits */
    char title[LABEL_SIZE];   /* the language, as sentences name it */

    /* Tells whether this file holds the runtime's own kind of code. The naming, unwinding and
     * inspecting hooks are called only for such files. */
    bool (*claims)(const struct object *object);
    struct naming_hooks naming;
    struct unwind_hooks unwinding;
    /* Identifies the lock behind a futex wait. Returns false if it is none of this runtime's. */
    bool (*identify_lock)(const struct examination *examination, struct lock *lock);
    /* Reads the runtime's heap. It may change each thread's `stack`, `runtime` and `wait.lock`, and
     * the process's tasks. It runs only while the process or its core can be read. */
    void (*inspect)(struct inspection *inspection);

    /* The rest judge by names alone, so they also serve snapshots and raw reports. They may run in
     * the parent. */

    /* Tells whether `inspect` walks the frames of code that this file generates. */
    bool (*generates_code)(const struct file *file);
    /* Gives a place its origin, package and purpose, or leaves it to the next runtime. The place is
     * of any runtime or of none, and has no origin yet. `module` is the path of the file whose
     * symbols named it, or NULL. A place without a function stands for that whole file. */
    void (*label_place)(struct place *place, const char *module);
    /* Adds what only a whole process shows, such as its `own_packages`. Its places have labels. */
    void (*label_process)(struct process *process);
    /* Returns advice for a process that maps this file and has generated code without names, or
     * NULL. */
    const char *(*explain_unnamed_code)(const struct file *file);
};

#endif
