/* System calls for which musl or an older glibc has no function, or one that does not suit us.
 * Each sets errno when it fails. */
#ifndef USTACK_BASE_SYSTEM_CALLS_H
#define USTACK_BASE_SYSTEM_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>

/* musl's gettid() gives a cached answer, which in a process that shares our memory is another
 * thread's. */
pid_t system_thread_id(void);
/* Sends a signal to one thread, as tgkill(2) does. */
bool system_signal_thread(pid_t pid, pid_t tid, int number);
/* Returns the CPU that we run on, or -1. glibc's sched_getcpu() gives a cached answer too. */
int system_current_cpu(void);

/* A record that getdents64(2) writes has its size and its name at these offsets. */
enum { FOLDER_ENTRY_SIZE_AT = 16, FOLDER_ENTRY_NAME_AT = 19 };
ssize_t system_read_folder(int fd, char *entries, size_t size);

/* Gives a file's type, inode, owner, size and devices without asking its server, which may hang.
 * The other fields are zero. A kernel without statx(2) gets a plain stat, which does ask. */
bool system_stat_cached(int folder, const char *path, struct stat *status);

#endif
