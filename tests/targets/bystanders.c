/* usage: bystanders lease FILE | file FILE | children | sender
 * What a core could harm without stopping it. It prints a line for each harm that it survives.
 *
 * lease     maps FILE and holds a write lease on it.
 * file      maps 64 MiB of FILE privately as `table`, and changes one word.
 * children  gets SIGCHLD all the time, while another thread sleeps in a large write.
 * sender    blocks every signal, and streams large sends between spells of work. */
#include "target.h"

#include <fcntl.h>
#include <sys/socket.h>

enum { MIB = 1 << 20, CHANGED_INDEX = 5000 };

int *table;
static char block[MIB];

static void map_file(const char *path, size_t size, int flags)
{
    const int file = open(path, O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, (off_t)size) == 0);
    table = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(table != MAP_FAILED);
    table[CHANGED_INDEX] = 7;
    CHECK(flags == MAP_PRIVATE || fcntl(file, F_SETLEASE, F_WRLCK) == 0);
}

static void *write_for_ever(void *unused)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    dprintf(1, "wrote %zd\n", write(ends[1], block, sizeof block));
    return unused;
}

/* A child's stops and continuations send SIGCHLD too, and that is ignored by default. */
static void have_restless_children(void)
{
    const pid_t victim = fork();
    if (victim == 0)
        for (;;)
            pause();
    table = memset(malloc(32 * MIB), 1, 32 * MIB);
    start_worker(write_for_ever);
    /* A signal that came while pthread_create() or fork() blocks them would be kept, so none is
     * sent before both have returned. */
    int gate[2];
    char byte = 0;
    CHECK(pipe(gate) == 0);
    if (fork() == 0 && read(gate[0], &byte, 1) == 1)
        for (int turn = 0; kill(victim, turn % 2 ? SIGCONT : SIGSTOP) == 0; turn ^= 1)
            usleep(500);
    CHECK(write(gate[1], &byte, 1) == 1);
}

static void send_for_ever(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (fork() == 0)
        while (read(ends[0], block, sizeof block) > 0)
            continue;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    ready();
    for (;;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        if (send(ends[1], block, sizeof block, 0) != sizeof block)
            dprintf(1, "short\n");
    }
}

int main(int count, char **words)
{
    CHECK(count > 1);
    if (strcmp(words[1], "sender") == 0)
        send_for_ever();
    else if (strcmp(words[1], "children") == 0)
        have_restless_children();
    else if (strcmp(words[1], "lease") == 0)
        map_file(words[2], MIB, MAP_SHARED);
    else
        map_file(words[2], 64 * MIB, MAP_PRIVATE);
    PARK();
}
