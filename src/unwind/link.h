/* Judges whether a return address can belong to a frame: could the call before it have led there?
 */
#ifndef USTACK_UNWIND_LINK_H
#define USTACK_UNWIND_LINK_H

#include "unwind/site.h"

enum link_verdict {
    LINK_IMPOSSIBLE,
    LINK_UNLIKELY, /* it calls something else, which might have made a tail call */
    LINK_OPEN,     /* an indirect call */
    LINK_REACHES,
};

struct link {
    enum link_verdict verdict;
    bool has_layout; /* of the callee's frame, had it been entered by this call */
    struct frame_layout layout;
};

/* Whether `address` is in a file's code and just after a call, or starts a signal trampoline. */
bool is_return_address(struct walk *walk, uint64_t address);
/* As is_return_address(), but also true in code whose instructions we do not have. */
bool could_be_return_address(struct walk *walk, uint64_t address);
struct link link_judge(const struct position *callee, const struct position *caller);
/* Finds the caller by a frame layout. `*slot` is set to where the return address was saved, or to 0
 * if it was in the link register. */
enum step_status step_by_layout(struct walk *walk, const struct cursor *from,
                                const struct frame_layout *layout, struct cursor *to,
                                uint64_t *slot);

#endif
