/* A thread asleep in epoll_wait under each shape of frame. The first three frames have a fixed
 * size. */
#include "target.h"

#include <alloca.h>
#include <sys/epoll.h>

#define AWAIT_EVENTS()                                                                             \
    do {                                                                                           \
        struct epoll_event event;                                                                  \
        CALL(epoll_wait(epoll_create1(0), &event, 1, -1));                                         \
    } while (0)

/* Enough different cases to make a jump table. */
#define OTHER_CASES                                                                                \
    case 0:                                                                                        \
        CALL(getpid());                                                                            \
        break;                                                                                     \
    case 1:                                                                                        \
        CALL(getuid());                                                                            \
        break;                                                                                     \
    case 2:                                                                                        \
        CALL(getgid());                                                                            \
        break;                                                                                     \
    case 3:                                                                                        \
        CALL(getppid());                                                                           \
        break;                                                                                     \
    case 4:                                                                                        \
        CALL(geteuid());                                                                           \
        break;

static volatile size_t five = 5;

static FRAME void fixed(void)
{
    AWAIT_EVENTS();
}

static FRAME void in_switch(void)
{
    switch (five) {
        OTHER_CASES
    case 5:
        AWAIT_EVENTS();
        break;
    default:
        break;
    }
}

static FRAME void large(void)
{
    char buffer[20000];
    KEEP(buffer);
    AWAIT_EVENTS();
}

static FRAME void with_alloca(void)
{
    KEEP(alloca(five * 16));
    AWAIT_EVENTS();
}

/* Only a jump table leads to the alloca, and the call can also be reached without it. */
static FRAME void alloca_in_case(void)
{
    switch (five) {
        OTHER_CASES
    case 5:
        KEEP(alloca(five * 16));
        break;
    default:
        break;
    }
    AWAIT_EVENTS();
}

static FRAME void calls_directly(void)
{
    CALL(alloca_in_case());
}

static FRAME void aligned(void)
{
    _Alignas(256) char buffer[256];
    KEEP(buffer);
    AWAIT_EVENTS();
}

static struct shape {
    const char *name;
    void (*function)(void);
} shapes[] = {{"fixed", fixed},          {"switch", in_switch},    {"large", large},
              {"alloca", with_alloca},   {"case", alloca_in_case}, {"aligned", aligned},
              {"direct", calls_directly}};

static FRAME void *worker(void *argument)
{
    const struct shape *shape = argument;
    name_thread(shape->name);
    CALL(shape->function());
    CHECK(write(1, "returned\n", 9) == 9);
    return NULL;
}

int main(void)
{
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        start_thread_with(worker, &shapes[i]);
    PARK();
}
