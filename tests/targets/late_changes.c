/* usage: late_changes [deadlock]
 * Sleeps until SIGUSR1, then changes every kind of memory from 1 to 2 and starts many threads. On
 * SIGUSR2 it runs another program. */
#include "target.h"

enum { PAGE = 4096, HEAP = 24 << 20, NEWCOMERS = 300 };

volatile int global = 1, *on_stack, *heap, *fresh, *gone, *secret;
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;

static int *map(size_t size, unsigned long address)
{
    int *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

/* The text is put together here, so that no other memory holds it. */
static int *map_with_text(unsigned long address)
{
    char *page = (char *)map(PAGE, address);
    for (const volatile char *from = "ylrae oot deipoc"; *from; from++)
        page[strlen((const char *)from) - 1] = *from;
    return (int *)page;
}

FRAME static void *newcomer(void *unused)
{
    CALL(pause());
    return unused;
}

static void *lock_twice(void *unused)
{
    pthread_mutex_lock(&held_lock);
    pthread_mutex_lock(&held_lock);
    return unused;
}

static void change(int newcomers)
{
    global = *on_stack = heap[0] = *(fresh = map(PAGE, 0x18000000)) = 2;
    CHECK(munmap((void *)gone, PAGE) == 0 && madvise((void *)secret, PAGE, MADV_DONTDUMP) == 0);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    for (int i = 0; i < newcomers; i++)
        CHECK(pthread_create(&thread, &attributes, newcomer, NULL) == 0);
    puts("changed");
    fflush(stdout);
}

int main(int count, char **arguments)
{
    (void)arguments;
    volatile int local = 1;
    on_stack = &local;
    /* Low addresses are copied first. */
    gone = map_with_text(0x10000000);
    secret = map_with_text(0x14000000);
    heap = memset(map(HEAP, 0x20000000), 1, HEAP);
    heap[0] = 1;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (count > 1)
        start_worker(lock_twice);
    ready();
    for (int number; sigwait(&signals, &number) == 0;) {
        if (number == SIGUSR2)
            execlp("sleep", "sleep", "1000", NULL);
        change(count > 1 ? 0 : NEWCOMERS);
    }
    return 1;
}
