/* Walks a thread through Go's code, and across the runtime's switches between stacks. These are
 * Go's unwind_hooks.
 *
 * A switch that neither a frame pointer nor the heap explains ends the walk. */
#ifndef USTACK_RUNTIME_GO_UNWIND_H
#define USTACK_RUNTIME_GO_UNWIND_H

#include "unwind/site.h"

/* Where the runtime has recorded a thread's two stacks. The walk needs these only where no frame
 * pointer leads from one to the other. */
struct go_thread_state {
    uint64_t goroutine_sp; /* at the switch to the system stack */
    uint64_t callback_sp; /* on the system stack, at the next call from C that the walk will meet */
    uint64_t parked_pc;   /* of a goroutine that waits within a call from C, or 0 */
};

enum site_role go_site_role(const struct module_rules *rules, const struct site *site);
enum step_status go_step(struct walk *walk, const struct cursor *from,
                         const struct position *position, struct cursor *to);

#endif
