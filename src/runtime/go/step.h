/* Steps out of a Go frame whose sp is known.
 *
 * Where a peek lacks the link register, the caller is worked out from the code, and is marked as a
 * guess if several calls fit. */
#ifndef USTACK_RUNTIME_GO_STEP_H
#define USTACK_RUNTIME_GO_STEP_H

#include "runtime/go/site.h"
#include "unwind/site.h"

/* One frame of a thread's walk. */
struct go_frame {
    struct walk *walk;
    const struct cursor *cursor;
    const struct position *position;
    struct go_binary *binary;
    struct go_site site;
};

/* `sp` differs from the cursor's if the function has switched stacks. */
enum step_status go_step_from(const struct go_frame *frame, uint64_t sp, struct cursor *to);
/* Tells whether `caller` returns from a direct call to the frame's function. */
bool go_is_called_by(const struct go_frame *frame, const struct cursor *caller);

#endif
