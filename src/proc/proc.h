/* Reads /proc. Any read may get stuck on a sick process, so each is a call in the sense of
 * base/pool.h, and may not return. Failures leave errno set. */
#ifndef USTACK_PROC_PROC_H
#define USTACK_PROC_PROC_H

#include <fcntl.h>
#include <sys/stat.h>

#include "base/id_list.h"
#include "target/maps.h"

/* A file of one thread, `folder` being a descriptor for /proc/PID/task. */
struct proc_path {
    int folder;
    char text[48];
};

#define PROC_ROOT ((struct proc_path){AT_FDCWD, "/proc"})

struct proc_path proc_path(int folder, int32_t tid, const char *name);
struct proc_path proc_descriptor_path(int folder, int32_t tid, const char *name,
                                      int32_t descriptor);

/* /proc/PID/task. The descriptor stays with this process even if its pid is used again. */
int proc_open_threads(int32_t pid);
/* Opens /proc/PID/task only if the pid still belongs to that process. */
int proc_reopen_threads(const struct process *process, uint64_t known_inode);
/* The inode number of an open folder, or 0. */
uint64_t proc_inode(int folder);

int proc_open(struct proc_path path);
/* Returns a sentence if any file could not be opened for lack of descriptors or memory, or NULL. */
const char *proc_shortage(void);
/* Reads from the start of the file, and adds a final zero. */
bool proc_read_open(int fd, char *text, size_t size);
bool proc_read(struct proc_path path, char *text, size_t size);
/* Appends at most `limit` bytes. */
bool proc_read_all(struct proc_path path, struct buffer *out, size_t limit);
/* Returns the number that follows `key` in a file's text, or 0. */
uint64_t proc_field(const char *text, const char *key, int base);
char *proc_read_link(struct proc_path path);
/* What a link leads to, without asking a network or FUSE file system. */
bool proc_stat_target(struct proc_path path, struct stat *status);
/* Tells whether two links are proven to lead to the same namespace. */
bool proc_same_namespace(struct proc_path one, struct proc_path other);

/* The entries of a folder whose names are numbers. */
bool proc_list(struct proc_path path, size_t limit, struct id_list *list);

/* Adds the processes that this thread started or adopted. */
void proc_list_children(int folder, int32_t tid, struct id_list *list);
/* Whether the kernel function that the thread sleeps in has one of these prefixes. */
bool proc_sleeps_in(int folder, int32_t tid, const char *const *prefixes);

/* `name` is "maps" or "smaps". */
bool proc_read_maps(int folder, int32_t tid, const char *name, struct maps *maps);

struct proc_stat {
    char name[NAME_SIZE];
    char state;
    int32_t parent, group, cpu;
    bool is_kernel_thread, is_kernel_helper, is_exiting;
    uint64_t user_ticks, system_ticks, start_time;
    uint64_t faults;
    uint64_t start_code, start_stack; /* they change when the process execs */
};

/* Returns the flags that mark a thread which the kernel of that release has added to a process. */
uint32_t proc_helper_flags(const char *release);
bool proc_stat_parse(const char *text, struct proc_stat *stat);
bool proc_read_stat(int folder, int32_t tid, struct proc_stat *stat);

/* Here the times and the faults are the sums over all threads. */
bool proc_read_process_stat(int folder, struct proc_stat *stat);
/* gVisor shows no process's start_stack. Linux hides it only during an exec. */
bool proc_shows_start_stack(void);

struct proc_status {
    int32_t pid, parent, tracer, inner_id;
    uint32_t uids[3], gids[3]; /* real, effective, saved */
    uint64_t permitted_capabilities, caught_signals, blocked_signals, descriptor_slots;
    uint64_t code_kib, stack_kib, pinned_kib;
    bool has_seccomp;
    uint32_t seccomp_filters; /* 0 before Linux 5.9 */
    uint64_t voluntary_switches, switches;
};

bool proc_read_status(int folder, int32_t tid, struct proc_status *status);
/* Reads the status of the calling thread. */
bool proc_read_own_status(struct proc_status *status);

#endif
