/* Picks the frame that a programmer wants to see first. It goes by the origins that runtimes have
 * given, and for native code by well-known names and paths. The result points into the backtrace.
 */
#ifndef USTACK_ANALYSIS_OWN_CODE_H
#define USTACK_ANALYSIS_OWN_CODE_H

#include "analysis/backtrace.h"

/* Tells whether the frame is in a language's runtime or one of the system's libraries. */
bool is_library_frame(const struct named_frame *named);
/* The innermost frame outside the C and language runtimes, or NULL. */
const struct named_frame *own_code_frame(const struct backtrace *backtrace);

#endif
