/* Usage: waits fragile|vfork|locks|clock|busy [private]
 * Threads in calls whose numbers and data layouts differ between CPUs. With "private" it does not
 * tell Yama that it may be traced. */
#include "../targets/target.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both_hold_one;
static pthread_t forward;

static void *report_return(long result)
{
    dprintf(1, "returned %ld\n", result);
    return NULL;
}

FRAME static void *in_epoll(void *unused)
{
    struct epoll_event event;
    name_thread("epoll");
    report_return(epoll_wait(epoll_create1(0), &event, 1, 3600 * 1000));
    return unused;
}

FRAME static void *in_recv(void *unused)
{
    int ends[2];
    char data[100] = "";
    name_thread("recv");
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && send(ends[1], data, 10, 0) == 10);
    report_return(recv(ends[0], data, sizeof data, MSG_WAITALL));
    return unused;
}

FRAME static void *in_write(void *unused)
{
    static char data[1 << 20];
    int ends[2];
    name_thread("write");
    CHECK(pipe(ends) == 0);
    report_return(write(ends[1], data, sizeof data));
    return unused;
}

FRAME static void *in_vfork(void *unused)
{
    name_thread("vfork");
    /* NOLINTBEGIN: the child never execs, so that its parent stays in state D. */
    if (vfork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            pause();
    }
    /* NOLINTEND */
    return unused;
}

FRAME static void *in_clock(void *unused)
{
    struct timespec now;
    name_thread("clock");
    while (clock_gettime(CLOCK_MONOTONIC, &now) == 0)
        ;
    return unused;
}

static int compare_text(const void *left, const void *right)
{
    return strcmp(left, right);
}

FRAME static void *in_busy(void *unused)
{
    name_thread("busy");
    for (unsigned round = 0; round != -1U; round++) {
        char(*rows)[48] = calloc(16 + round % 64, sizeof *rows);
        CHECK(rows);
        for (unsigned i = 0; i < 16; i++)
            snprintf(rows[i], sizeof *rows, "%g %llu", 1.0 / (round + i), round * 77777777777ULL);
        qsort(rows, 16, sizeof *rows, compare_text);
        memmove(rows[1], rows[0], (size_t)strtod(rows[round % 16], NULL) % 8 + 500);
        KEEP(rows);
        free(rows);
    }
    return unused;
}

/* On 32-bit ARM these two are ARM code in a library of Thumb code. */
FRAME static void *in_copying(void *unused)
{
    static char from[1 << 14], to[sizeof from];
    name_thread("copying");
    for (volatile size_t size = sizeof from; size;) {
        memset(from, 1, size);
        KEEP(from);
        memcpy(to, from, size);
        KEEP(to);
    }
    return unused;
}

FRAME static void *lock_forward(void *unused)
{
    name_thread("forward");
    pthread_rwlock_wrlock(&table_lock);
    pthread_mutex_lock(&first_lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&second_lock);
    return unused;
}

FRAME static void *lock_backward(void *unused)
{
    name_thread("backward");
    pthread_mutex_lock(&second_lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&first_lock);
    return unused;
}

FRAME static void *read_table(void *unused)
{
    name_thread("reader");
    pthread_rwlock_rdlock(&table_lock);
    return unused;
}

FRAME static void *write_table(void *unused)
{
    name_thread("writer");
    pthread_rwlock_wrlock(&table_lock);
    return unused;
}

FRAME static void *join_forward(void *unused)
{
    name_thread("joiner");
    pthread_join(forward, NULL);
    return unused;
}

static void start_lockers(void)
{
    pthread_barrier_init(&both_hold_one, NULL, 3);
    forward = start_worker(lock_forward);
    start_worker(lock_backward);
    pthread_barrier_wait(&both_hold_one);
    start_worker(read_table);
    start_worker(write_table);
    start_worker(join_forward);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    if (strcmp(argv[1], "fragile") == 0) {
        start_worker(in_epoll);
        start_worker(in_recv);
        start_worker(in_write);
    } else if (strcmp(argv[1], "locks") == 0) {
        start_lockers();
    } else if (strcmp(argv[1], "busy") == 0) {
        start_worker(in_busy);
    } else if (strcmp(argv[1], "copying") == 0) {
        start_worker(in_copying);
    } else {
        start_worker(strcmp(argv[1], "vfork") == 0 ? in_vfork : in_clock);
    }
    usleep(300000);
    if (argc == 2)
        allow_tracing();
    dprintf(1, "ready\n");
    for (;;)
        pause();
}
