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

enum { LARGEST_FRAME = 16 << 20, RECORD_OWNER_SEARCH = 2048 };

/* Finds the caller of code that has not touched the stack since it was called. */
enum step_status step_from_entry(struct walk *walk, const struct cursor *from, struct cursor *to);

/* Tells whether the call before the caller's pc leads to the callee, with at least that verdict. */
bool is_caller_of(struct walk *walk, const struct position *callee, const struct cursor *caller,
                  enum link_verdict least);
/* Steps to the function that built the frame record at fp, looking at most `reach` bytes below it.
 */
enum step_status step_to_owner_of_record(struct walk *walk, const struct cursor *from,
                                         const struct position *position, enum link_verdict least,
                                         uint64_t reach, struct cursor *to);

#endif
