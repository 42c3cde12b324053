/* Bounds on everything whose size a target or a file chooses. pstack.1 lists them. */
#ifndef USTACK_MODEL_LIMITS_H
#define USTACK_MODEL_LIMITS_H

enum {
    LIMIT_THREADS = 1 << 20,      /* in a process */
    LIMIT_FRAMES = 1 << 20,       /* in a stack */
    LIMIT_STACK_BYTES = 64 << 20, /* saved for a thread */
    LIMIT_SEGMENTS = 1 << 12,     /* of a thread's saved memory */
    LIMIT_MAPPINGS = 1 << 20,     /* in a process */
    LIMIT_FILES = 1 << 20,        /* in a snapshot */
    LIMIT_SAMPLES = 1000000,
    LIMIT_TEXT = 1 << 16,     /* a name, a path or a command line */
    LIMIT_IMAGE = 1 << 20,    /* the vDSO */
    LIMIT_RECORD = 128 << 20, /* in a snapshot, and in a worker's reply */
    LIMIT_STREAM = 1 << 30,   /* input that is read into memory */
    LIMIT_INLINE_DEPTH = 256,
    LIMIT_DESCRIPTORS = 1 << 14, /* looked at in a process */
    LIMIT_BUILD_ID = 64,
};

#endif
