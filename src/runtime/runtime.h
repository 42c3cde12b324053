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
    struct page_supply *supply;
};

struct inspection;

struct runtime {
    const char *title; /* the language, as sentences name it */

    /* Tells whether this file holds the runtime's own kind of code. The naming and unwinding hooks
     * are called only for such files. */
    bool (*claims)(const struct object *object);
    struct naming_hooks naming;
    struct unwind_hooks unwinding;
    /* Identifies the lock behind a futex wait. Returns false if it is none of this runtime's. */
    bool (*identify_lock)(const struct examination *examination, struct lock *lock);
    /* Reads the runtime's heap. It may change each thread's `stack`, `runtime` and `wait.lock`, and
     * the process's `runtime_note`. It runs only while the process or its core can be read. */
    void (*inspect)(struct inspection *inspection);

    /* The next two judge a file by its description alone. */

    /* Tells whether `inspect` walks the frames of code that this file generates. */
    bool (*generates_code)(const struct file *file);
    /* Returns advice for a process that maps this file and has generated code without names, or
     * NULL. This hook alone runs in the parent. */
    const char *(*explain_unnamed_code)(const struct file *file);
};

extern const struct runtime runtime_glibc, runtime_go, runtime_hotspot, runtime_node,
    runtime_python;

/* These pass each call on to the runtime that claims the file. */
extern const struct naming_hooks runtime_naming;
extern const struct unwind_hooks runtime_unwinding;

void runtime_inspect(struct unwinder_state *unwinder, struct process *process,
                     struct page_supply *supply);
bool runtime_generates_code(const struct file *file);
const char *runtime_explain_unnamed_code(const struct file *file);
struct lock runtime_identify_lock(const struct examination *examination);

#endif
