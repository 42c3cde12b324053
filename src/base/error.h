/* A failure in words, for the user. */
#ifndef USTACK_BASE_ERROR_H
#define USTACK_BASE_ERROR_H

#include "base/alloc.h"

struct error {
    char text[1024];
};

/* Always false, so that a caller can `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints one line on stderr after the program's name, with control characters escaped. */
void complain(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
