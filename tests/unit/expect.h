/* Checks that report their line and let the test go on. */
#ifndef EXPECT_H
#define EXPECT_H

#include <stdio.h>

#include "base/bytes.h"

static int expect_failures;

#define EXPECT(ok) expect(ok, #ok, __FILE__, __LINE__)
#define TEXT_SPAN(text) ((struct span){(const uint8_t *)(text), sizeof(text) - 1})

static inline bool expect(bool ok, const char *what, const char *file, int line)
{
    if (!ok && expect_failures++ < 20)
        fprintf(stderr, "%s:%d: not true: %s\n", file, line, what);
    return ok;
}

/* The same sequence on every run. */
static inline uint64_t next_random(void)
{
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

#endif
