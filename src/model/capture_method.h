/* How a thread's registers and stack were obtained, and what each way of doing so gives. */
#ifndef USTACK_MODEL_CAPTURE_METHOD_H
#define USTACK_MODEL_CAPTURE_METHOD_H

#include <stdbool.h>

/* Snapshots store these values, so new ones go at the end. */
enum capture_method {
    CAPTURE_NONE,
    CAPTURE_PEEK,
    CAPTURE_STOP,
    CAPTURE_IN_PLACE,
    CAPTURE_CORE,
    CAPTURE_CORE_IN_PARTS, /* the heap is older than the stacks, or this thread was not held */
    CAPTURE_PERF,
    CAPTURE_METHOD_COUNT,
};

/* Code outside capture/ asks about these bits, and never about the method. */
enum capture_gives {
    GIVES_STACK = 1, /* sp, pc and the top of the stack */
    GIVES_ALL_REGISTERS = 2,
    GIVES_DEEP_STACK = 4,     /* as much of the stack as is asked for */
    GIVES_UNBROKEN_SLEEP = 8, /* the thread was asleep, and was not woken */
    GIVES_WHOLE_PROCESS = 16, /* every thread and all memory  are of one moment */
    GIVES_CPU_MODE = 32,      /* on ARM, the pc's Thumb bit is known, and not merely likely */
    GIVES_HEAP_COPY = 64,     /* only asked for: whether a capture gave it shows in `heap_copy` */
};

static inline unsigned capture_method_gives(enum capture_method method)
{
    enum { HELD = GIVES_STACK | GIVES_DEEP_STACK | GIVES_ALL_REGISTERS | GIVES_CPU_MODE };
    static const unsigned gives[CAPTURE_METHOD_COUNT] = {
        [CAPTURE_PEEK] = GIVES_STACK | GIVES_DEEP_STACK | GIVES_UNBROKEN_SLEEP | GIVES_CPU_MODE,
        [CAPTURE_PERF] = GIVES_STACK | GIVES_ALL_REGISTERS,
        [CAPTURE_STOP] = HELD,
        [CAPTURE_IN_PLACE] = HELD,
        [CAPTURE_CORE] = HELD | GIVES_WHOLE_PROCESS,
        [CAPTURE_CORE_IN_PARTS] = HELD,
    };
    return gives[method];
}

/* Returns the keyword of JSON reports, or NULL for a thread that was not captured. */
static inline const char *capture_method_name(enum capture_method method)
{
    static const char *const names[CAPTURE_METHOD_COUNT] = {
        [CAPTURE_PEEK] = "peek",     [CAPTURE_PERF] = "perf", [CAPTURE_STOP] = "stop",
        [CAPTURE_IN_PLACE] = "stop", [CAPTURE_CORE] = "core", [CAPTURE_CORE_IN_PARTS] = "core",
    };
    return names[method];
}

#endif
