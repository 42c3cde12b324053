/* Judges whether a return address can belong to a frame: could the call before it have led
 * there? A stack is full of stale return addresses, and this is what tells them from the true
 * one. Verdicts are ordered from worst to best, so they can be compared. */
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

/* Tells whether `address` is in a file's code and follows a call, starts a signal trampoline, or
 * is a thread's outermost frame. */
bool is_return_address(struct walk *walk, uint64_t address);
/* As is_return_address(), but also true in code whose instructions we do not have. */
bool could_be_return_address(struct walk *walk, uint64_t address);
/* The verdict is LINK_OPEN where no call can be read before the caller's pc. */
struct link link_judge(const struct position *callee, const struct position *caller);
/* As link_judge(), but LINK_IMPOSSIBLE unless could_be_return_address() accepts `pc`. */
enum link_verdict link_judge_return(struct walk *walk, const struct position *callee, uint64_t pc);
/* Finds the caller by a frame layout, and does not mark it as guessed: that is for the caller to
 * decide. Unless `slot` is NULL, it gets the address at which the return address was saved, or 0
 * if that was in the link register. */
enum step_status step_by_layout(struct walk *walk, const struct cursor *from,
                                const struct frame_layout *layout, struct cursor *to,
                                uint64_t *slot);

#endif
