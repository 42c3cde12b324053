/* Threads that are seldom asleep.
 *
 * usage: restless random|zero|writev|epoll|sandbox|duty|spinners COUNT|sockets COUNT
 *
 * It prints "ready". For each line on standard input it prints how many calls were broken, the
 * microseconds spent in work(), and the microseconds since it started. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static atomic_long broken, worked_us, started;
static char block[16 << 20];
static const char *mode;
static int ends[2];

static long now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000L + time.tv_nsec / 1000;
}

__attribute__((noinline)) static void work(long microseconds)
{
    const long start = now_us();
    while (now_us() - start < microseconds)
        continue;
    worked_us += now_us() - start;
}

static void enter_sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
        exit(1);
}

static void *drain(void *unused)
{
    static char sink[1 << 16];
    while (read(ends[0], sink, sizeof sink) > 0)
        continue;
    return unused;
}

static void *await_socket(void *unused)
{
    int pair[2];
    char byte;
    const int made = socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    started++;
    if (made != 0 || read(pair[0], &byte, 1) != 1)
        exit(1);
    return unused;
}

static void *restless(void *unused)
{
    const int zero = open("/dev/zero", O_RDONLY), events = epoll_create1(0);
    const struct iovec halves[] = {{block, 1 << 19}, {block, 1 << 19}};
    if (strcmp(mode, "sandbox") == 0)
        enter_sandbox();
    for (started++;;) {
        if (strcmp(mode, "random") == 0) {
            broken += syscall(SYS_getrandom, block, sizeof block, 0) != sizeof block;
        } else if (strcmp(mode, "zero") == 0) {
            broken += read(zero, block, sizeof block) != sizeof block;
        } else if (strcmp(mode, "writev") == 0) {
            broken += writev(ends[1], halves, 2) != 1 << 20;
        } else {
            work(strcmp(mode, "duty") == 0 ? 2000 : 200);
            if (strcmp(mode, "sandbox") == 0)
                broken += poll(NULL, 0, 1) != 0;
            else if (strcmp(mode, "spinners") != 0)
                broken += epoll_wait(events, &(struct epoll_event){0}, 1, 1) != 0;
        }
    }
    return unused;
}

int main(int count, char **words)
{
    const long threads = count > 2 ? strtol(words[2], NULL, 10) : 1, start = now_us();
    pthread_t thread;
    pthread_attr_t small;
    struct rlimit descriptors;
    mode = words[1];
    if (count < 2 || pipe(ends) || getrlimit(RLIMIT_NOFILE, &descriptors))
        return 1;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_create(&thread, &small, drain, NULL);
    for (long i = 0; i < threads; i++)
        if (pthread_create(&thread, &small, strcmp(mode, "sockets") == 0 ? await_socket : restless,
                           NULL))
            return 1;
    while (started < threads)
        usleep(1000);

    char line[16];
    puts("ready");
    for (fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout))
        printf("%ld %ld %ld\n", broken, worked_us, now_us() - start);
    return 0;
}
