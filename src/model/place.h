/* A function and a line in the source, with what a runtime says of them.
 *
 * A place owns its two texts. Labels are arrays, so that copying a value copies them too. They come
 * from workers and from files: each ends with a zero, but is otherwise untrusted text. */
#ifndef USTACK_MODEL_PLACE_H
#define USTACK_MODEL_PLACE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { LABEL_SIZE = 16, PACKAGE_SIZE = 48 };

/* Whose code it is. Snapshots store these values, so new ones go at the end. */
enum code_origin {
    ORIGIN_UNKNOWN,
    ORIGIN_OWN,
    ORIGIN_DEPENDENCY, /* a third party's package */
    ORIGIN_LIBRARY,    /* the system's, or a standard library */
    ORIGIN_RUNTIME,
    ORIGIN_COUNT,
};

/* What it means for a thread or a task to be asleep in a library's function. */
enum code_purpose {
    PURPOSE_UNKNOWN,
    PURPOSE_SERVES,       /* it waits for clients or events, or for the program's end */
    PURPOSE_TAKES_WORK,   /* from a queue; but a dependency may keep connections in one instead */
    PURPOSE_AWAITS,       /* a result that it needs in order to go on */
    PURPOSE_HOUSEKEEPING, /* the runtime started it for its own needs */
    PURPOSE_RECEIVES,     /* from a stream, which is idling only if a client is at the other end */
};

struct place {
    char *function; /* NULL if unknown, like `source` */
    char *source;
    uint32_t line;
    uint8_t origin;           /* an enum code_origin */
    bool guessed;             /* it was read from a running thread, and could not be confirmed */
    char runtime[LABEL_SIZE]; /* the keyword of the runtime that named it; empty for native code */
    /* These two are never stored: runtime_label_origins() finds them from the names. */
    uint8_t purpose;            /* an enum code_purpose */
    char package[PACKAGE_SIZE]; /* of a dependency, or of a library that is not a standard one */
};

static inline void place_deinit(const struct place *place)
{
    free(place->function);
    free(place->source);
}

#endif
