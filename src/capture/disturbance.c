#include "capture/disturbance.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "target/call.h"

enum { MOST_VECTORS = 1024, UNKNOWN_DESCRIPTOR = -1 };

/* Where a call says how much it wants. */
enum amount_form { AMOUNT_PLAIN, AMOUNT_VECTORS, AMOUNT_MESSAGE };
/* When the call would have gone on to the end, had no signal come. */
enum completion {
    COMPLETES,
    COMPLETES_IF_BLOCKING,
    COMPLETES_WITH_WAITALL,
    COMPLETES_ON_MEMORY_DEVICE,
    COMPLETES_UNLESS_AT_END
};

static const struct transfer {
    const char *name;
    enum completion completion;
    enum amount_form form;
    uint8_t amount_argument;
    uint8_t flags_argument; /* 0 if it has no MSG_ flags */
} transfers[] = {
    {"write", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 2, 0},
    {"pwrite64", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 2, 0},
    {"send", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 2, 3},
    {"sendto", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 2, 3},
    {"writev", COMPLETES_IF_BLOCKING, AMOUNT_VECTORS, 1, 0},
    {"pwritev", COMPLETES_IF_BLOCKING, AMOUNT_VECTORS, 1, 0},
    {"pwritev2", COMPLETES_IF_BLOCKING, AMOUNT_VECTORS, 1, 0},
    {"vmsplice", COMPLETES_IF_BLOCKING, AMOUNT_VECTORS, 1, 0},
    {"sendmsg", COMPLETES_IF_BLOCKING, AMOUNT_MESSAGE, 1, 2},
    {"sendmmsg", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 2, 3},
    {"sendfile", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 3, 0},
    {"sendfile64", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 3, 0},
    {"recv", COMPLETES_WITH_WAITALL, AMOUNT_PLAIN, 2, 3},
    {"recvfrom", COMPLETES_WITH_WAITALL, AMOUNT_PLAIN, 2, 3},
    {"recvmsg", COMPLETES_WITH_WAITALL, AMOUNT_MESSAGE, 1, 2},
    {"recvmmsg", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 2, 3},
    {"recvmmsg_time64", COMPLETES_IF_BLOCKING, AMOUNT_PLAIN, 2, 3},
    {"read", COMPLETES_ON_MEMORY_DEVICE, AMOUNT_PLAIN, 2, 0},
    {"pread64", COMPLETES_ON_MEMORY_DEVICE, AMOUNT_PLAIN, 2, 0},
    {"readv", COMPLETES_ON_MEMORY_DEVICE, AMOUNT_VECTORS, 1, 0},
    {"preadv", COMPLETES_ON_MEMORY_DEVICE, AMOUNT_VECTORS, 1, 0},
    {"preadv2", COMPLETES_ON_MEMORY_DEVICE, AMOUNT_VECTORS, 1, 0},
    {"getrandom", COMPLETES, AMOUNT_PLAIN, 1, 0},
    {"splice", COMPLETES_UNLESS_AT_END, AMOUNT_PLAIN, 4, 0},
    {"copy_file_range", COMPLETES_UNLESS_AT_END, AMOUNT_PLAIN, 4, 0},
    {"io_getevents", COMPLETES, AMOUNT_PLAIN, 1, 0},
    {"io_pgetevents", COMPLETES, AMOUNT_PLAIN, 1, 0},
};

static const struct transfer *transfer_of(const struct syscall *call)
{
    for (size_t i = 0; call && i < COUNT_OF(transfers); i++)
        if (strcmp(call->name, transfers[i].name) == 0)
            return &transfers[i];
    return NULL;
}

static uint64_t sum_vectors(struct remote *remote, uint64_t address, uint64_t count)
{
    const size_t word = remote->process->arch->word_size;
    uint8_t bytes[MOST_VECTORS * 16];
    const struct span vectors = {
        bytes, remote_read(remote, address, bytes, min_size(count, MOST_VECTORS) * 2 * word)};
    uint64_t sum = 0;
    for (size_t at = word; at < vectors.size; at += 2 * word)
        sum += span_integer(vectors, at, word);
    return sum;
}

static uint64_t amount_wanted(struct remote *remote, const struct transfer *transfer,
                              const uint64_t *arguments)
{
    const uint64_t value = arguments[transfer->amount_argument];
    if (transfer->form != AMOUNT_MESSAGE)
        return transfer->form == AMOUNT_PLAIN
                   ? value
                   : sum_vectors(remote, value, arguments[transfer->amount_argument + 1]);
    /* In a msghdr, the vectors and their count follow the address and its length. */
    const size_t word = remote->process->arch->word_size;
    uint8_t bytes[16];
    const struct span fields = {bytes, remote_read(remote, value + 2 * word, bytes, 2 * word)};
    return sum_vectors(remote, span_integer(fields, 0, word), span_integer(fields, word, word));
}

static bool is_memory_device(const struct remote *remote, int32_t descriptor)
{
    enum {
        MEMORY_DEVICES = 1,
        NULL_DEVICE = 3
    }; /* the numbers of /dev/zero, /dev/urandom and /dev/null */
    struct stat status;
    return proc_stat_target(proc_descriptor_path(remote->folder, remote->tid, "fd", descriptor),
                            &status) &&
           S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES &&
           minor(status.st_rdev) != NULL_DEVICE;
}

static bool may_be_memory_device(const struct remote *remote, int32_t descriptor)
{
    enum { MOST_TRIED = 64 };
    bool found = descriptor != UNKNOWN_DESCRIPTOR && is_memory_device(remote, descriptor);
    for (int32_t other = 0; descriptor == UNKNOWN_DESCRIPTOR && !found && other < MOST_TRIED;
         other++)
        found = is_memory_device(remote, other);
    return found;
}

static bool is_nonblocking(const struct remote *remote, int32_t descriptor)
{
    char info[128];
    return proc_read(proc_descriptor_path(remote->folder, remote->tid, "fdinfo", descriptor), info,
                     sizeof info) &&
           (proc_field(info, "flags:", 8) & O_NONBLOCK);
}

static bool would_have_completed(const struct remote *remote, const struct transfer *transfer,
                                 const uint64_t *arguments, uint64_t result)
{
    const uint64_t flags = transfer->flags_argument ? arguments[transfer->flags_argument] : 0;
    const int32_t descriptor = (int32_t)arguments[0];
    switch (transfer->completion) {
    case COMPLETES_ON_MEMORY_DEVICE:
        return result % SMALLEST_PAGE == 0 && may_be_memory_device(remote, descriptor);
    case COMPLETES_UNLESS_AT_END:
        return result % SMALLEST_PAGE == 0;
    case COMPLETES_WITH_WAITALL:
    case COMPLETES_IF_BLOCKING:
        return (transfer->completion == COMPLETES_IF_BLOCKING || (flags & MSG_WAITALL)) &&
               !(flags & (MSG_DONTWAIT | MSG_WAITFORONE)) && !is_nonblocking(remote, descriptor);
    default:
        return true;
    }
}

bool call_may_return_short(const struct remote *remote, const struct wait *wait)
{
    const struct transfer *transfer = wait->in_call ? transfer_of(wait->call) : NULL;
    /* Only a fatal signal ends a write to an ordinary file. */
    const bool writes_file = wait->channel.writes && wait->channel.kind == CHANNEL_NONE &&
                             !text_starts_with(wait->object, "/dev/");
    return transfer && (!writes_file || text_starts_with(transfer->name, "sendfile")) &&
           would_have_completed(remote, transfer, wait->arguments, 0);
}

bool call_was_disturbed(struct remote *remote, const struct thread *thread, struct span regset,
                        const struct registers *registers)
{
    const struct arch *arch = remote->process->arch;
    const size_t word = arch->word_size;
    const int64_t number = sign_extend(span_integer(regset, arch->syscall_number_word * word, word),
                                       (unsigned)word * 8);
    const int64_t result = sign_extend(registers->value[arch->syscall_result], (unsigned)word * 8);
    const struct syscall *call = syscall_by_number(arch, number);
    const bool may_be_short =
        result >= 0 && call && (transfer_of(call) || call->kind == CALL_SOCKETCALL);
    remote->tid = thread->tid;
    if (thread->state == 'T' || number < 0 || (result != -EINTR && !may_be_short) ||
        /* ARM kernels forget the call before the stop, but leave pc just past it. */
        (!arch->syscall_number_is_exact && !call_ends_at(&remote->reader, arch, registers->pc)))
        return false;
    if (result == -EINTR)
        return true;

    uint64_t arguments[SYSCALL_ARGUMENTS];
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = registers->value[arch->syscall_arguments[i]];
    struct wait ended =
        call_decode(&remote->reader, arch, &remote->process->clocks, number, arguments);
    /* On ARM the result has taken the place of the descriptor. */
    if (arch->syscall_arguments[0] == arch->syscall_result)
        ended.arguments[0] = thread->wait.in_call && thread->wait.call == call
                                 ? thread->wait.arguments[0]
                                 : (uint64_t)UNKNOWN_DESCRIPTOR;
    const struct transfer *transfer = transfer_of(ended.call);
    return transfer && result > 0 &&
           (uint64_t)result < amount_wanted(remote, transfer, ended.arguments) &&
           would_have_completed(remote, transfer, ended.arguments, (uint64_t)result);
}
