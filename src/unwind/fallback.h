/* Steps that need no table and no search. Each marks the caller as guessed unless it is certain. */
#ifndef USTACK_UNWIND_FALLBACK_H
#define USTACK_UNWIND_FALLBACK_H

#include "unwind/link.h"

/* Finds the caller by the frame pointer, by the state just after a call, or by reading the
 * function's code. */
enum step_status step_without_tables(struct walk *walk, const struct cursor *from,
                                     const struct position *position, struct cursor *to);
/* The caller's registers as the frame record at `record` gives them. */
enum step_status step_by_frame_record(struct walk *walk, const struct cursor *from, uint64_t record,
                                      struct cursor *to);

#endif
