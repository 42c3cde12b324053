/* usage: waking write FIFO | loop
 * Has a heap of 32 MiB, and a thread named "waker" that keeps two counts far apart within one of
 * each other. It prints a line for each call that fails or returns short.
 *
 * write  sleeps in one large write to FIFO, and counts from when that is done.
 * loop   is an event loop that counts for a moment between short waits. */
#include "target.h"

#include <fcntl.h>
#include <sys/epoll.h>

enum { HEAP_WORDS = 8 << 20, ROWS = 1 << 20, COUNTS_PER_TURN = 20000 };

volatile unsigned first_count, *heap;
__thread int local_value;

static INLINE void count(void)
{
    heap[HEAP_WORDS - 1] = ++first_count;
}

FRAME static void *write_then_count(void *path)
{
    static char rows[ROWS];
    const int fifo = open(path, O_RDWR);
    name_thread("waker");
    local_value = 22;
    /* With no signal to fear for this thread, the main one can be held. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (write(fifo, rows, sizeof rows) != sizeof rows)
        dprintf(1, "short\n");
    for (;;)
        count();
    return NULL;
}

FRAME static void *event_loop(void *unused)
{
    const int events = epoll_create1(0);
    name_thread("waker");
    for (struct epoll_event event;;) {
        if (epoll_wait(events, &event, 1, 1) < 0)
            dprintf(1, "failed\n");
        for (int i = 0; i < COUNTS_PER_TURN; i++)
            count();
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    heap = memset(malloc(HEAP_WORDS * sizeof *heap), 1, HEAP_WORDS * sizeof *heap);
    heap[HEAP_WORDS - 1] = 0;
    start_thread_with(argc > 2 ? write_then_count : event_loop, argv[2]);
    PARK();
}
