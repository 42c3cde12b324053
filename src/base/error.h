/* Failures in words, for the user. A function that can fail takes a `struct error`, fills it and
 * returns false; whoever knows that the failure matters prints it with complain(). Both cut a
 * text that is longer than `error.text` without saying so. */
#ifndef USTACK_BASE_ERROR_H
#define USTACK_BASE_ERROR_H

#include "base/alloc.h"

struct error {
    char text[1024];
};

/* Always returns false, so that a caller can `return error_set(...)`. No argument may point into
 * `error` itself. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints one line on stderr after the program's name, with control characters escaped. */
void complain(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
