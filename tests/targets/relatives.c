/* usage: relatives SCENE. A parent and a child that wait for each other through the kernel. */
#include "target.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

static char bytes[1 << 20];

static FRAME void *bystander(void *unused)
{
    CALL(pause());
    return unused;
}

static pid_t start_child(void)
{
    const pid_t child = fork();
    CHECK(child >= 0);
    if (!child)
        name_thread("child");
    allow_tracing();
    return child;
}

/* The classic: the parent waits for the child before it reads the child's output. */
static void full_pipe(int with_bystander, int with_sibling)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    const pid_t child = start_child();
    close(ends[child != 0]);
    if (!child)
        _exit(write(ends[1], bytes, sizeof bytes) < 0);
    if (with_bystander)
        start_worker(bystander);
    if (with_sibling && !fork())
        _exit(close(ends[0]) + pause());
    ready();
    CALL(waitpid(with_sibling ? -1 : child, NULL, 0));
}

static void both_read(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    const pid_t child = start_child();
    close(ends[child != 0]);
    if (child)
        ready();
    CHECK(read(ends[child == 0], bytes, 1) == 1);
}

static void lock(const char *kind, int which)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = 10L * which, .l_len = 10};
    const int whole_file = strcmp(kind, "flock") == 0;
    const int fd = open(whole_file && which ? "second.lock" : "first.lock", O_RDWR | O_CREAT, 0600);
    if (whole_file)
        CHECK(flock(fd, LOCK_EX) == 0);
    else
        CHECK(fcntl(fd, strcmp(kind, "ofd") == 0 ? F_OFD_SETLKW : F_SETLKW, &range) == 0);
}

/* The kernel itself refuses a cycle of POSIX locks, so there the parent only holds. */
static void cross_locks(const char *kind)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    const int is_child = start_child() == 0;
    lock(kind, is_child);
    CHECK(write(ends[is_child], bytes, 1) == 1 && read(ends[is_child], bytes, 1) == 1);
    if (!is_child)
        ready();
    if (!is_child && strcmp(kind, "posix") == 0)
        pause();
    lock(kind, !is_child);
}

/* The parent holds bytes 90 to 99. The child asks for the five before 100, which is both its
 * position and the file's end. */
static void relative_range(short whence)
{
    const int fd = memfd_create("locked", 0);
    CHECK(ftruncate(fd, 100) == 0 && lseek(fd, 100, SEEK_SET) == 100 &&
          lockf(fd, F_LOCK, -10) == 0);
    const pid_t child = start_child();
    if (!child)
        _exit(fcntl(fd, F_SETLKW,
                    &(struct flock){.l_type = F_WRLCK, .l_whence = whence, .l_len = -5}));
    ready();
    CALL(waitpid(child, NULL, 0));
}

static void own_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (!start_child()) {
        CHECK(read(ends[0], bytes, 1) == 1);
        _exit(0);
    }
    close(ends[1]);
    ready();
    CALL(wait(NULL));
}

static void loopback(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(server, (struct sockaddr *)&address, size) == 0 && listen(server, 1) == 0);
    CHECK(getsockname(server, (struct sockaddr *)&address, &size) == 0);
    CHECK(connect(client, (struct sockaddr *)&address, size) == 0);
    dprintf(1, "port %d\n", ntohs(address.sin_port));
    ready();
    CHECK(recv(client, bytes, 1, 0) == 1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "pipe") == 0 || strcmp(argv[1], "bystander") == 0 ||
        strcmp(argv[1], "sibling") == 0)
        full_pipe(*argv[1] == 'b', *argv[1] == 's');
    else if (strcmp(argv[1], "lockf") == 0 || strcmp(argv[1], "from-end") == 0)
        relative_range(*argv[1] == 'l' ? SEEK_CUR : SEEK_END);
    else if (strcmp(argv[1], "socket") == 0)
        both_read();
    else if (strcmp(argv[1], "own-pipe") == 0)
        own_pipe();
    else if (strcmp(argv[1], "tcp") == 0)
        loopback();
    else
        cross_locks(argv[1]);
}
