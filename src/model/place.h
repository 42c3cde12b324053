/* A function and a line in the source, with what a runtime says of them.
 *
 * A place owns its two texts. Labels are arrays, so that copying a value copies them too. They come
 * from workers and from files: each ends with a zero, but is otherwise untrusted text. */
#ifndef USTACK_MODEL_PLACE_H
#define USTACK_MODEL_PLACE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { LABEL_SIZE = 16 };

/* Whose code it is. Snapshots store these values, so new ones go at the end. */
enum code_origin {
    ORIGIN_UNKNOWN,
    ORIGIN_OWN,
    ORIGIN_DEPENDENCY, /* a third party's package */
    ORIGIN_LIBRARY,    /* a standard library */
    ORIGIN_RUNTIME,
    ORIGIN_COUNT,
};

struct place {
    char *function; /* NULL if unknown, like `source` */
    char *source;
    uint32_t line;
    uint8_t origin;           /* an enum code_origin */
    bool guessed;             /* it was read from a running thread, and could not be confirmed */
    char runtime[LABEL_SIZE]; /* the keyword of the runtime that named it; empty for native code */
};

static inline void place_deinit(const struct place *place)
{
    free(place->function);
    free(place->source);
}

#endif
