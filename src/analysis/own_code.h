/* Picks the frames that a programmer wants to see first. It goes by the origins that
 * runtime_label_origins() has given. Every result points into the backtrace, which should omit no
 * frame. */
#ifndef USTACK_ANALYSIS_OWN_CODE_H
#define USTACK_ANALYSIS_OWN_CODE_H

#include "analysis/backtrace.h"

enum { OWN_FRAMES = 4 };

struct own_code {
    /* The innermost own frames that have names, innermost first, with recursion folded. Where there
     * is none, the one frame that says most: what a stripped program has called, or the innermost
     * of a dependency or a standard library (for a task, that library's outermost). Its `origin`
     * tells. `count` is 0 if the stack has only a runtime's and the C library's frames. */
    const struct named_frame *frames[OWN_FRAMES];
    size_t count;
    const char *through; /* the package that the first frame has called into, or NULL */
    const char *callee;  /* the library's function that it has called, or NULL */
};

struct own_code own_code_find(const struct backtrace *backtrace);
/* Returns the first of those frames, or NULL. */
const struct named_frame *own_code_frame(const struct backtrace *backtrace);
/* Returns the innermost frame that is the program's own, with or without a name, or NULL. */
const struct named_frame *own_code_innermost(const struct backtrace *backtrace);
/* Tells whether the frame is in a language's runtime, a standard library or one of the system's. */
bool is_library_frame(const struct named_frame *named);

#endif
