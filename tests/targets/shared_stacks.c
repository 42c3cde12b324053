/* Thread stacks that share one mapping, with guard pages inside it, as glibc 2.42 lays them out.
 * Exits with 3 if the kernel cannot make such pages. */
#include "target.h"

#include <sys/syscall.h>

enum { INSTALL_GUARD = 102, STACK = 256 << 10, STACKS = 6 };

__thread int local_value;
static pthread_barrier_t in_place;

static void *brief(void *unused)
{
    return unused;
}

/* The variable-sized frame can be left only with a register that a peek lacks. */
FRAME static void sleep_above(const char *floor)
{
    char *bulk = __builtin_alloca((size_t)((char *)__builtin_frame_address(0) - floor));
    KEEP(bulk);
    /* pause() needs more stack in some C libraries than in others. */
    CALL(syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0));
}

FRAME static void *idle(void *unused)
{
    name_thread("idle");
    local_value = 22;
    pthread_barrier_wait(&in_place);
    CALL(sleep_above((char *)__builtin_frame_address(0) - 512));
    return unused;
}

/* Sleeps so near its guard page that the red zone reaches into it. */
FRAME static void *full(void *bottom)
{
    name_thread("full");
    pthread_barrier_wait(&in_place);
    CALL(sleep_above((char *)bottom + 160));
    return NULL;
}

int main(void)
{
    static void *(*const bodies[STACKS])(void *) = {brief, idle, brief, brief, full, idle};
    const size_t page = (size_t)getpagesize();
    char *stacks = mmap(NULL, (size_t)STACKS * STACK, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    CHECK(stacks != MAP_FAILED);
    pthread_barrier_init(&in_place, NULL, 4);
    for (size_t i = 0; i < STACKS; i++) {
        char *guard = stacks + i * STACK;
        if (madvise(guard, page, INSTALL_GUARD) != 0)
            return 3;
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, guard + page, STACK - page);
        CHECK(pthread_create(&thread, &attributes, bodies[i], guard + page) == 0);
    }
    pthread_barrier_wait(&in_place);
    PARK();
    return 0;
}
