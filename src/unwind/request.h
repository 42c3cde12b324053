/* What a walk is given: the state that all walks of a worker share, and the request for one. Both
 * only borrow what they point to, but for the fields that say otherwise. */
#ifndef USTACK_UNWIND_REQUEST_H
#define USTACK_UNWIND_REQUEST_H

#include "model/snapshot.h"
#include "object/object.h"
#include "unwind/settings.h"

/* What has been learnt about each address of each file, for every process that maps it. Set the
 * first three fields and zero the rest. It only grows, is never freed, and serves one thread. */
struct unwinder_state {
    struct objects *objects;
    struct unwind_settings settings;
    const struct unwind_hooks *hooks;
    struct module_rules **by_file;
    size_t file_count;
    uint64_t libunwind_steps, libdw_steps;
};

struct walk_request {
    const struct process *process;
    struct thread *thread;
    /* The thread can still be captured with all its registers, so a missing one ends the walk with
     * END_REGISTER_UNKNOWN instead of starting a search of the stack. */
    bool may_get_registers;
    /* The process's runtime is read afterwards, so code that it will walk itself ends this walk. */
    bool inspection_follows;
    struct page_supply *supply;   /* extends the thread's stack copy; may be NULL */
    struct traced_thread *traced; /* if the thread is held, for libunwind-ptrace to read */
    const struct cursor *start;   /* the first frame, if it is not that of the thread's registers */
    bool ends_in_generated_code;  /* the first frame in such code is the last */
    /* With `keep_registers`, `frame_registers` gets each frame's registers. The caller frees it. */
    bool keep_registers;
    struct registers *frame_registers;
    size_t frame_register_count;
};

#endif
