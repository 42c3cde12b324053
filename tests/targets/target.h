/* What every C and C++ target uses. Include it first. */
#ifndef TARGET_H
#define TARGET_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* FRAME keeps a function whole, under its own name. INLINE does the opposite. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define INLINE inline __attribute__((always_inline))

/* A call that cannot become a jump, so the caller stays on the stack. */
#define CALL(call)                                                                                 \
    do {                                                                                           \
        call;                                                                                      \
        __asm__ volatile("");                                                                      \
    } while (0)

/* Memory that cannot be optimised away. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#define CHECK(ok)                                                                                  \
    do {                                                                                           \
        if (!(ok)) {                                                                               \
            perror(#ok);                                                                           \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

/* Under Yama only an ancestor may trace us, and the tool is a sibling. */
static INLINE void allow_tracing(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

/* Tells `start` that the process is in position. */
static INLINE void ready(void)
{
    allow_tracing();
    CHECK(write(1, "ready\n", 6) == 6);
}

/* Reports ready, then blocks in the calling function. */
#define PARK()                                                                                     \
    do {                                                                                           \
        ready();                                                                                   \
        CALL(pause());                                                                             \
    } while (0)

static INLINE pthread_t start_thread_with(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static INLINE pthread_t start_worker(void *(*function)(void *))
{
    return start_thread_with(function, NULL);
}

static INLINE void name_thread(const char *name)
{
    prctl(PR_SET_NAME, name, 0, 0, 0);
}

#endif
