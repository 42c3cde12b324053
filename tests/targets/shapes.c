/* usage: shapes SHAPE [sleep|spin [DEPTH]]. Stacks of awkward shapes, each ending in `rest`. */
#include "target.h"

#include <stdint.h>
#include <time.h>
#include <ucontext.h>

static int spinning;
static void (*volatile bad_pointer)(void);

static FRAME void rest(void)
{
    ready();
    while (spinning)
        KEEP(0);
    CALL(pause());
}

static FRAME void descend(long depth)
{
    if (depth > 1)
        CALL(descend(depth - 1));
    else
        CALL(rest());
}

static FRAME void bulky(long depth)
{
    char buffer[1 << 20];
    KEEP(buffer);
    if (depth > 1)
        CALL(bulky(depth - 1));
    else
        CALL(rest());
}

/* Its frame is found through a register, and on i386 through an expression. */
static FRAME void realigned(long size)
{
    _Alignas(256) char aligned[256];
    char variable[size];
    KEEP(aligned);
    KEEP(variable);
    CALL(rest());
}

static FRAME void handler(int number)
{
    KEEP(number);
    CALL(rest());
}

static FRAME void first_handler(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    CALL(raise(SIGUSR1));
}

static FRAME void interrupted(int number)
{
    CALL(raise(number));
}

static FRAME void call_nowhere(void)
{
    CALL(bad_pointer());
}

/* Faults at its very first instruction, where "the address before" is another function's. */
static FRAME int load(const volatile int *pointer)
{
    return *pointer; /* NOLINT */
}

static FRAME void overflow(void)
{
    char buffer[4000];
    buffer[0] = 1;
    KEEP(buffer);
    if (!bad_pointer)
        CALL(overflow());
}

static void use_alternate_stack(void)
{
    static char memory[1 << 17];
    const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    CHECK(sigaltstack(&stack, NULL) == 0);
}

static FRAME void *worker(void *unused)
{
    use_alternate_stack();
    CALL(interrupted(SIGUSR2));
    return unused;
}

static FRAME void fiber_entry(void)
{
    CALL(descend(3));
}

static void enter_fiber(void)
{
    static ucontext_t scheduler, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    fiber.uc_link = &scheduler;
    for (int i = 0; i < 1000; i++)
        KEEP(malloc(1 << 16)); /* NOLINT: the heap is to be much larger than the stack */
    makecontext(&fiber, fiber_entry, 0);
    swapcontext(&scheduler, &fiber);
}

static FRAME void smash(void)
{
    memset(__builtin_frame_address(0), 'A', 128);
    CALL(rest());
}

/* Makes its frame record name itself as its caller. */
static FRAME void tie_knot(uintptr_t *record)
{
    record[0] = (uintptr_t)record;
    record[1] = (uintptr_t)__builtin_return_address(0);
    CALL(rest());
}

static FRAME void knot(void)
{
    CALL(tie_knot(__builtin_frame_address(0)));
}

static FRAME void read_clock(void)
{
    struct timespec now;
    ready();
    while (clock_gettime(CLOCK_MONOTONIC, &now) == 0)
        continue;
}

int main(int count, char **words)
{
    CHECK(count > 1);
    spinning = count > 2 && strcmp(words[2], "spin") == 0;
    const long depth = count > 3 ? strtol(words[3], NULL, 10) : 4;
    /* One handler of each sort, since i386 has a signal frame for each. */
    const struct sigaction plain = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    const struct sigaction with_info = {.sa_sigaction = first_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &plain, NULL);
    sigaction(SIGSEGV, &plain, NULL);
    sigaction(SIGUSR2, &with_info, NULL);

#define SHAPE(name, call)                                                                          \
    if (strcmp(words[1], name) == 0)                                                               \
    CALL(call)
    SHAPE("deep", descend(depth));
    SHAPE("bulky", bulky(depth));
    SHAPE("realigned", realigned(depth * 100));
    SHAPE("signal", interrupted(SIGUSR1));
    SHAPE("nested", interrupted(SIGUSR2));
    SHAPE("alternate", pthread_join(start_worker(worker), NULL));
    SHAPE("null-call", call_nowhere());
    SHAPE("wild-call", (bad_pointer = (void (*)(void))words, call_nowhere()));
    SHAPE("first-instruction", load(NULL));
    SHAPE("overflow", (use_alternate_stack(), overflow()));
    SHAPE("fiber", enter_fiber());
    SHAPE("smashed", smash());
    SHAPE("knot", knot());
    SHAPE("clock", read_clock());
    return 2;
}
