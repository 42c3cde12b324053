/* The system calls in which a thread may be found waiting, on every ABI. It is not a list of all
 * calls. The rows are constants, so a pointer to one stays valid. */
#ifndef USTACK_ARCH_SYSCALLS_H
#define USTACK_ARCH_SYSCALLS_H

#include "arch/arch.h"

enum call_kind {
    CALL_OTHER,
    CALL_RESTARTS, /* known to resume unharmed after a ptrace stop */
    CALL_FUTEX,
    CALL_WAIT_PID,
    CALL_WAIT_ID,
    CALL_FLOCK,
    CALL_FCNTL,
    CALL_READ,       /* from the descriptor in its first argument */
    CALL_WRITE,      /* to that descriptor, with the size in its third */
    CALL_WRITE_MANY, /* to that descriptor */
    CALL_DESCRIPTOR, /* some other use of that descriptor */
    CALL_OPEN,       /* of the path in its first argument */
    CALL_OPEN_AT,    /* of the path in its second */
    CALL_SOCKETCALL, /* i386: the real call and its arguments are behind the first two */
};

/* How a call is given its timeout. A plain timespec and a timeval have words of the CPU's size. */
enum time_form { TIME_NONE, TIME_MILLISECONDS, TIME_TIMESPEC, TIME_TIMESPEC_64, TIME_TIMEVAL };

struct syscall {
    const char *name;
    enum call_kind kind;
    int16_t number[ARCH_COUNT - 1]; /* by arch_id, from ARCH_X86_64; -1 where it is absent */
    enum time_form timeout;
    uint8_t timeout_argument;
};

/* These return NULL for a call that is not listed. The caller must treat such a call as fragile. */
const struct syscall *syscall_by_number(const struct arch *arch, int64_t number);
const struct syscall *syscall_by_name(const char *name);
/* Returns the call that socketcall's first argument selects, or NULL. */
const struct syscall *syscall_behind_socketcall(uint64_t selector);

#endif
