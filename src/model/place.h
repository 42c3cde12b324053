/* A function and a line in the source. */
#ifndef USTACK_MODEL_PLACE_H
#define USTACK_MODEL_PLACE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Snapshots store these values, so new ones go at the end. */
enum runtime_id { RUNTIME_NONE, RUNTIME_GO, RUNTIME_PYTHON, RUNTIME_JAVA, RUNTIME_COUNT };

struct place {
    char *function; /* NULL if unknown, like `source` */
    char *source;
    uint32_t line;
    uint8_t runtime; /* an enum runtime_id */
    bool guessed;    /* it was read from a running thread, and could not be confirmed */
};

static inline void place_deinit(const struct place *place)
{
    free(place->function);
    free(place->source);
}

/* Returns the keyword of JSON and raw reports, or NULL for native code. */
static inline const char *runtime_keyword(enum runtime_id runtime)
{
    static const char *const keywords[RUNTIME_COUNT] = {
        [RUNTIME_GO] = "go", [RUNTIME_PYTHON] = "python", [RUNTIME_JAVA] = "java"};
    return keywords[runtime];
}

#endif
