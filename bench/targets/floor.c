/* usage: floor PID. Asks the kernel, on one CPU, for the least that a dump of sleeping threads
 * needs, and prints how many stacks it got. It unwinds nothing and names nothing. */
#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096 };

static char text[1 << 20];

static int open_of_thread(int folder, const char *tid, const char *name)
{
    char path[300];
    snprintf(path, sizeof path, "%s/%s", tid, name);
    return openat(folder, path, O_RDONLY);
}

static void read_text(int file)
{
    const ssize_t size = pread(file, text, PAGE - 1, 0);
    text[size > 0 ? size : 0] = '\0';
}

/* The line of a sleeping thread ends with its sp and its pc. */
static bool copy_stack(pid_t pid, char *line)
{
    static _Alignas(PAGE) char stack[PAGE];
    char *pc = strrchr(line, ' ');
    if (!pc)
        return false;
    *pc = '\0';
    const char *sp = strrchr(line, ' ');
    const struct iovec here = {stack, sizeof stack};
    const struct iovec there = {(char *)(uintptr_t)(sp ? strtoull(sp, NULL, 16) : 0), sizeof stack};
    return process_vm_readv(pid, &here, 1, &there, 1, 0) > 0;
}

/* The two readings of schedstat prove that the thread did not run in between. */
static bool peek(pid_t pid, int folder, const char *tid)
{
    static const char *const names[] = {"stat", "sched", "syscall"};
    const int run_count = open_of_thread(folder, tid, "schedstat");
    read_text(run_count);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const int file = open_of_thread(folder, tid, names[i]);
        read_text(file);
        close(file);
    }
    const bool copied = copy_stack(pid, text);
    read_text(run_count);
    close(run_count);
    return copied;
}

int main(int count, char **words)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/task", count == 2 ? words[1] : "");
    DIR *threads = opendir(path);
    if (!threads)
        return 1;
    const int maps = open_of_thread(dirfd(threads), words[1], "maps");
    while (read(maps, text, sizeof text) > 0)
        continue;
    close(maps);
    long stacks = 0;
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            stacks += peek((pid_t)strtol(words[1], NULL, 10), dirfd(threads), entry->d_name);
    closedir(threads);
    printf("%ld\n", stacks);
}
