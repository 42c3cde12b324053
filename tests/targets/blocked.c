/* Threads blocked in calls that a ptrace stop cuts short. None returns by itself; one that does
 * prints "returned NAME". */
#include "target.h"

#include <sys/epoll.h>
#include <sys/socket.h>

static FRAME void in_epoll_wait(void)
{
    struct epoll_event event;
#ifdef VARIABLE_FRAME
    /* Without the frame pointer, nothing proves where such a frame ends. */
    KEEP(__builtin_alloca((size_t)getpagesize() / 64));
#endif
    CALL(epoll_wait(epoll_create1(0), &event, 1, 3600 * 1000));
}

static FRAME void in_sigwaitinfo(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    CALL(sigwaitinfo(&signals, NULL));
}

static FRAME void in_timed_read(void)
{
    int ends[2];
    char byte;
    const struct timeval hour = {.tv_sec = 3600};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour) == 0);
    KEEP(read(ends[0], &byte, 1));
}

static FRAME void in_large_write(void)
{
    static char data[4 << 20];
    int ends[2];
    CHECK(pipe(ends) == 0);
    KEEP(write(ends[1], data, sizeof data));
}

static FRAME void in_partial_recv(void)
{
    int ends[2];
    char data[100] = "";
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(send(ends[1], data, 10, 0) == 10);
    CALL(recv(ends[0], data, sizeof data, MSG_WAITALL));
}

static struct call {
    const char *name;
    void (*block)(void);
} calls[] = {{"epoll", in_epoll_wait},
             {"sigwait", in_sigwaitinfo},
             {"read", in_timed_read},
             {"write", in_large_write},
             {"recv", in_partial_recv}};

/* Leaves frame records that look real in what becomes relay's buffer. */
static FRAME void stale(int depth)
{
    if (depth > 0)
        CALL(stale(depth - 1));
}

static FRAME void relay(const struct call *call)
{
    char buffer[256];
    KEEP(buffer);
    CALL(call->block());
}

static FRAME void *worker(void *argument)
{
    const struct call *call = argument;
    name_thread(call->name);
    CALL(stale(40));
    CALL(relay(call));
    dprintf(1, "returned %s\n", call->name);
    pause();
    return NULL;
}

int main(void)
{
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        start_thread_with(worker, &calls[i]);
    PARK();
}
