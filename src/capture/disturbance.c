#include "capture/disturbance.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "capture/fragile.h"
#include "capture/proc.h"

static bool is_memory_device(int32_t tid, int32_t descriptor)
{
    enum { MEMORY_DEVICES = 1 }; /* the major number of /dev/zero and /dev/urandom */
    struct proc_path path = {.task = AT_FDCWD};
    struct stat status;
    snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid, descriptor);
    return proc_stat_target(path, &status) && S_ISCHR(status.st_mode) &&
           major(status.st_rdev) == MEMORY_DEVICES;
}

/* Some calls copy for long without ever sleeping, and look for signals between pages. */
static bool long_copy_was_cut(const struct arch *arch, int32_t tid, const struct syscall *call,
                              const struct registers *registers, uint64_t result)
{
    static const struct {
        const char *name;
        uint8_t size_argument;
    } copies[] = {{"read", 2},       {"pread64", 2}, {"getrandom", 1},      {"sendfile", 3},
                  {"sendfile64", 3}, {"splice", 4},  {"copy_file_range", 4}};
    for (size_t i = 0; result % SMALLEST_PAGE == 0 && i < COUNT_OF(copies); i++)
        if (strcmp(call->name, copies[i].name) == 0)
            return result < registers->value[arch->syscall_arguments[copies[i].size_argument]] &&
                   (call->kind != CALL_READ ||
                    is_memory_device(tid, (int32_t)registers->value[arch->syscall_arguments[0]]));
    return false;
}

bool call_was_disturbed(const struct arch *arch, const struct thread *thread, struct span regset,
                        const struct registers *registers)
{
    const size_t word = arch->word_size;
    const int64_t number = sign_extend(span_integer(regset, arch->syscall_number_word * word, word),
                                       (unsigned)word * 8);
    const int64_t result = sign_extend(registers->value[arch->syscall_result], (unsigned)word * 8);
    const struct syscall *call = syscall_by_number(arch, number);
    if (thread->state == 'T' || number < 0 || (!call && !arch->syscall_number_is_exact))
        return false;
    if (result == -EINTR)
        return true;
    const bool surely_in_call = arch->syscall_number_is_exact ||
                                (thread->wait.in_call && thread->registers.pc == registers->pc);
    if (!call || !surely_in_call || result <= 0)
        return false;
    if (call->kind == CALL_WRITE)
        return (uint64_t)result < registers->value[arch->syscall_arguments[2]];
    if (long_copy_was_cut(arch, thread->tid, call, registers, (uint64_t)result))
        return true;
    /* The call was blocked a moment ago, and now returns what it had so far. */
    return thread->wait.in_call && thread->wait.call == call &&
           (call->kind == CALL_WRITE_MANY || call->kind == CALL_READ) &&
           wait_is_fragile(&thread->wait);
}
