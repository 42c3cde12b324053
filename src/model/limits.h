/* Bounds on everything whose size a target or a file chooses. Nothing enforces them centrally:
 * each reader checks the ones that concern it. pstack.1 lists them, so change the two together. */
#ifndef USTACK_MODEL_LIMITS_H
#define USTACK_MODEL_LIMITS_H

enum {
    LIMIT_THREADS = 1 << 20,       /* in a process */
    LIMIT_TASKS = 1 << 20,         /* in a process */
    LIMIT_FRAMES = 1 << 20,        /* in a stack */
    LIMIT_STACK_BYTES = 64 << 20,  /* saved for a thread */
    LIMIT_SEGMENTS = 1 << 12,      /* of a thread's stack copy */
    LIMIT_SAVED_PIECES = 1 << 16,  /* of a process's other saved memory, LIMIT_STACK_BYTES in all */
    LIMIT_STACK_REQUESTS = 16,     /* that a worker may make for one walk */
    LIMIT_PAGE_REQUESTS = 1 << 18, /* that a worker may make in one job */
    LIMIT_PAGE_REQUEST_SIZE = 256 << 10,
    LIMIT_PAGE_REQUEST_RANGES = 1024,
    LIMIT_PAGE_BYTES = 1 << 30, /* that a worker may ask for in one job */
    LIMIT_MAPPINGS = 1 << 20,   /* in a process */
    LIMIT_FILES = 1 << 20,      /* in a snapshot */
    LIMIT_SAMPLES = 1000000,
    LIMIT_TEXT = 1 << 16,     /* a name, a path or a command line */
    LIMIT_IMAGE = 32 << 20,   /* the vDSO, or generated code with its symbol file */
    LIMIT_RECORD = 128 << 20, /* in a snapshot, and in a worker's reply */
    LIMIT_STREAM = 1 << 30,   /* input that is read into memory */
    LIMIT_INLINE_DEPTH = 256,
    LIMIT_DESCRIPTORS = 1 << 14,           /* looked at in a process */
    LIMIT_DESCRIPTORS_FOR_PROOF = 1 << 20, /* the same, once a deadlock is suspected */
    LIMIT_ENDPOINTS = 64,                  /* described of those that one thread polls */
    LIMIT_FOLLOWED = 256,                  /* processes that --follow adds */
    LIMIT_SEMAPHORES = 4096,               /* named ones that are looked at in a process */
    LIMIT_BUILD_ID = 64,
};

#endif
