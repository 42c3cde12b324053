/* Steps that need no table and no search. step_without_tables() marks its result as guessed
 * unless it is certain. The others only apply what their caller assumes, and mark nothing. */
#ifndef USTACK_UNWIND_FALLBACK_H
#define USTACK_UNWIND_FALLBACK_H

#include "unwind/link.h"

/* Finds the caller by the frame pointer, by the state just after a call, or by reading the
 * function's code. */
enum step_status step_without_tables(struct walk *walk, const struct cursor *from,
                                     const struct position *position, struct cursor *to);
/* A frame record is a saved frame pointer with the return address after it. This finds the
 * caller by the one at `record`. */
enum step_status step_by_frame_record(struct walk *walk, const struct cursor *from, uint64_t record,
                                      struct cursor *to);

enum { LARGEST_FRAME = 16 << 20, RECORD_OWNER_SEARCH = 2048 };

/* Finds the caller of code that has not touched the stack since it was called. */
enum step_status step_from_entry(struct walk *walk, const struct cursor *from, struct cursor *to);

/* Steps to the function that built the frame record at fp, looking at most `reach` bytes below it.
 */
enum step_status step_to_owner_of_record(struct walk *walk, const struct cursor *from,
                                         const struct position *position, enum link_verdict least,
                                         uint64_t reach, struct cursor *to);

#endif
