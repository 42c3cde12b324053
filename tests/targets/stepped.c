/* What tools/single_step.c walks through: PLT stubs, lazy binding, hand-written library code, a
 * callback, the vDSO, odd frames and both sorts of signal handler. SIGUSR2 marks the end. */
#include "target.h"

#include <sys/time.h>
#include <time.h>

static char text[256];

static FRAME int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static FRAME void use_library(int seed)
{
    int numbers[] = {seed, 9, 4, 7, 1, 8};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    snprintf(text, sizeof text, "%d %s %.3f", numbers[0], "apples", seed / 7.0);
    char *copy = strdup(text);
    CHECK(copy && strchr(copy, 'p') && strtol(copy, NULL, 10) == 1);
    memmove(text + 1, text, strlen(copy));
    free(copy);
}

static FRAME void use_vdso(void)
{
    struct timespec now;
    struct timeval day;
    clock_gettime(CLOCK_MONOTONIC, &now);
    gettimeofday(&day, NULL);
    KEEP(time(NULL));
    KEEP(getppid());
}

static FRAME void odd_frame(size_t size)
{
    _Alignas(64) char aligned[64];
    char variable[size];
    memset(variable, 1, size);
    KEEP(aligned);
    KEEP(variable);
}

static FRAME void tail_call(size_t size)
{
    odd_frame(size + 1);
}

static FRAME void plain_handler(int number)
{
    CALL(tail_call((size_t)number));
}

static FRAME void info_handler(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    use_vdso();
    CALL(raise(SIGHUP));
}

int main(int count, char **words)
{
    (void)words;
    const struct sigaction with_info = {.sa_sigaction = info_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &with_info, NULL);
    signal(SIGHUP, plain_handler);
    use_library(count + 4);
    use_vdso();
    tail_call(100);
    raise(SIGUSR1);
    raise(SIGUSR2);
}
