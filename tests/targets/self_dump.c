/* usage: self_dump USTACK [OPTION...]. Dumps itself, and copies the report from a small pipe to
 * its standard output. */
#include "target.h"

#include <fcntl.h>
#include <sys/wait.h>

static FRAME void *sleeper(void *unused)
{
    CALL(pause());
    return unused;
}

static FRAME void read_report(int fd)
{
    char data[512];
    for (ssize_t size; (size = read(fd, data, sizeof data)) > 0;)
        CHECK(write(1, data, (size_t)size) == size);
}

int main(int count, char **words)
{
    char pid[16];
    int ends[2], status;
    allow_tracing();
    for (int i = 0; i < 100; i++)
        start_worker(sleeper);
    snprintf(pid, sizeof pid, "%d", getpid());
    memmove(words, words + 1, (size_t)(count - 1) * sizeof *words);
    words[count - 1] = pid;
    CHECK(pipe(ends) == 0 && fcntl(ends[0], F_SETPIPE_SZ, 4096) > 0);
    if (fork() == 0) {
        dup2(ends[1], 1);
        execv(words[0], words);
        _exit(127);
    }
    close(ends[1]);
    CALL(read_report(ends[0]));
    CHECK(wait(&status) > 0);
    return status != 0;
}
