/* A child queues real-time signals to each thread until the file "enough" appears. Then the
 * process prints "sent N received M". */
#include "target.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { THREADS = 4, MOST_IN_FLIGHT = 200 };

static struct {
    atomic_long sent, received;
    atomic_int tids[THREADS], started;
} * shared;

static void count(int number)
{
    (void)number;
    shared->received++;
}

static void *receive(void *unused)
{
    static atomic_int next;
    shared->tids[next++] = (int)syscall(SYS_gettid);
    shared->started++;
    for (;;)
        pause();
    return unused;
}

static void send_until_enough(pid_t parent)
{
    while (shared->sent < 5000 || access("enough", F_OK) != 0) {
        for (int i = 0; i < 10 * THREADS && shared->sent - shared->received < MOST_IN_FLIGHT; i++)
            if (syscall(SYS_tgkill, parent, shared->tids[i % THREADS], SIGRTMIN) == 0)
                shared->sent++;
        usleep(50);
    }
}

int main(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    signal(SIGRTMIN, count);
    for (int i = 0; i < THREADS; i++)
        start_worker(receive);
    while (shared->started < THREADS)
        usleep(1000);
    ready();
    if (fork() == 0) {
        send_until_enough(getppid());
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    for (int i = 0; i < 500 && shared->received != shared->sent; i++)
        usleep(10000);
    printf("sent %ld received %ld\n", (long)shared->sent, (long)shared->received);
}
