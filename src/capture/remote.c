#include "capture/remote.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/own_filter.h"
#include "base/pool.h"
#include "base/privilege.h"

static size_t read_for_reader(struct memory_reader *reader, uint64_t address, uint8_t *out,
                              size_t size)
{
    return remote_read(CONTAINER_OF(reader, struct remote, reader), address, out, size);
}

bool remote_still_sleeps(const struct remote *remote, const struct thread *thread)
{
    const uint64_t number = proc_sleep_number(remote->folder, thread->tid);
    return number && number == live_thread(remote->process, thread)->run_count;
}

static bool is_still(struct memory_reader *reader, const struct thread *thread)
{
    return thread_has(thread, GIVES_UNBROKEN_SLEEP) &&
           remote_still_sleeps(CONTAINER_OF(reader, struct remote, reader), thread);
}

static bool is_in_captured_call(const struct remote *remote, const struct thread *thread)
{
    enum { COMPARED_ARGUMENTS = 3 };
    const struct arch *arch = remote->process->arch;
    const uint64_t *captured = thread->capture.registers.value;
    struct syscall_line line = {0};
    bool same = proc_read_syscall(remote->folder, thread->tid, &line) &&
                arch_wrap(arch, line.sp) == captured[arch->sp];
    for (size_t i = 0; i < COMPARED_ARGUMENTS; i++) {
        const unsigned number = arch->syscall_arguments[i];
        same &= number == arch->syscall_result ||
                arch_wrap(arch, line.arguments[i]) == captured[number];
    }
    return same;
}

/* The thread may wake just before it is counted, so it must be seen asleep once more after that. */
static uint64_t sleep_number(struct memory_reader *reader, const struct thread *thread)
{
    const struct remote *remote = CONTAINER_OF(reader, struct remote, reader);
    const uint64_t number = proc_sleep_number(remote->folder, thread->tid);
    const bool was_in_call = thread->wait.in_call && thread_has(thread, GIVES_STACK);
    const bool sleeps =
        number && (was_in_call ? is_in_captured_call(remote, thread)
                               : proc_sleep_number(remote->folder, thread->tid) == number);
    return sleeps ? number : 0;
}

static struct whereabouts sample(struct memory_reader *reader, const struct thread *thread)
{
    const struct arch *arch = CONTAINER_OF(reader, struct remote, reader)->process->arch;
    if (!own_filter_allows(RISK_PERF))
        return (struct whereabouts){0};
    const struct registers now = perf_event_sample_once(thread->tid, arch);
    return (struct whereabouts){now.pc, now.value[arch->sp]};
}

/* The caller may have moved `tid` to a thread that has exited, whose file would not open. */
static void open_pending_mem(struct remote *remote)
{
    const int32_t tid = remote->process->space.source->tid;
    if (remote->mem_is_pending)
        remote->mem = proc_open(proc_path(remote->folder, tid, "mem"));
    remote->mem_is_pending = false;
}

static void init_lazily(struct remote *remote, struct process *process, int folder)
{
    *remote = (struct remote){.reader = {read_for_reader, is_still, sleep_number, sample},
                              .process = process,
                              .folder = folder,
                              .tid = process->space.source->tid,
                              .mem = -1,
                              .mem_is_pending = folder >= 0};
}

void remote_init(struct remote *remote, struct process *process, int folder)
{
    init_lazily(remote, process, folder);
    open_pending_mem(remote);
}

void remote_deinit(struct remote *remote)
{
    close_at_scope_end(&remote->folder);
    close_at_scope_end(&remote->mem);
}

bool remote_reopen_lazily(struct remote *remote, struct process *process)
{
    privilege_raise();
    struct live_process *live = live_process(process);
    pool_blame(&live->proc_stuck);
    init_lazily(remote, process,
                live->proc_stuck ? -1 : proc_reopen_threads(process, live->folder_inode));
    return remote->folder >= 0;
}

bool remote_reopen(struct remote *remote, struct process *process)
{
    const bool present = remote_reopen_lazily(remote, process);
    open_pending_mem(remote);
    return present;
}

bool remote_runs_same_program(const struct remote *remote)
{
    struct proc_stat stat;
    return proc_read_stat(remote->folder, remote->tid, &stat) &&
           stat.start_stack == remote->process->space.first_frame;
}

static ssize_t read_pinned(const struct remote *remote, uint64_t address, uint8_t *out, size_t size)
{
    const struct iovec here = {out, size};
    const struct iovec there = {(uint8_t *)(uintptr_t)address, size};
    pool_call_begin();
    const ssize_t got = process_vm_readv(remote->tid, &here, 1, &there, 1, 0);
    pool_call_end();
    return got;
}

static ssize_t read_forced(const struct remote *remote, uint64_t address, uint8_t *out, size_t size)
{
    pool_call_begin();
    const ssize_t got = pread(remote->mem, out, size, (off_t)address);
    pool_call_end();
    return got;
}

static ssize_t read_either_way(const struct remote *remote, enum remote_way way, uint64_t address,
                               uint8_t *out, size_t size)
{
    if (remote->mem >= 0 && way == REMOTE_FORCED) {
        /* The file reads as empty if the thread that it was opened through was exiting. */
        const ssize_t got = read_forced(remote, address, out, size);
        return got ? got : read_pinned(remote, address, out, size);
    }
    const ssize_t got = read_pinned(remote, address, out, size);
    const bool is_filtered = got < 0 && errno != EFAULT && errno != ESRCH;
    return is_filtered && remote->mem >= 0 ? read_forced(remote, address, out, size) : got;
}

bool remote_probe(struct remote *remote)
{
    close_at_scope_end(&remote->mem);
    remote->mem = proc_open(proc_path(remote->folder, remote->tid, "mem"));
    /* The kernel checks the right to read before it looks at the address. */
    uint8_t byte;
    return remote->mem >= 0 || read_pinned(remote, 0, &byte, 1) == 1 || errno == EFAULT;
}

size_t remote_read_by(const struct remote *remote, enum remote_way way, uint64_t address,
                      uint8_t *out, size_t size)
{
    struct live_process *live = live_process(remote->process);
    if (!size || live->memory_stuck || address > UINTPTR_MAX)
        return 0;
    /* If the read gets stuck, all memory is to blame, unless the caller has named one file. */
    atomic_bool *before = pool_blame(&live->memory_stuck);
    if (before != &live->proc_stuck)
        pool_blame(before);
    const ssize_t got = read_either_way(remote, way, address, out, size);
    pool_blame(before);
    return got < 0 ? 0 : (size_t)got;
}

static size_t size_before_device(const struct live_process *live, uint64_t address, size_t size)
{
    for (size_t i = 0; i < live->device_count; i++) {
        const struct range *device = &live->devices[i];
        if (address < device->end && address + size > device->start)
            size = address < device->start ? (size_t)(device->start - address) : 0;
    }
    return size;
}

size_t remote_read(struct remote *remote, uint64_t address, uint8_t *out, size_t size)
{
    const struct address_space *space = &remote->process->space;
    open_pending_mem(remote);
    size = size_before_device(live_process(remote->process), address, size);
    size_t done = 0;
    for (bool whole = true; whole && done < size;) {
        /* Force is for mappings that are known to be readable. Anything else may be a guard, which
         * must end the read, or lie just below a stack, which force would grow. */
        const uint64_t at = address + done;
        const struct range *known = range_find(space->readable, space->readable_count, at);
        const size_t wanted =
            min_size(known ? known->end - at : SMALLEST_PAGE - at % SMALLEST_PAGE, size - done);
        const size_t got =
            remote_read_by(remote, known ? REMOTE_FORCED : REMOTE_PINNED, at, out + done, wanted);
        done += got;
        whole = got == wanted;
    }
    return done;
}

bool remote_shows(struct remote *remote, const struct lock_evidence *evidence)
{
    uint8_t bytes[LONGEST_EVIDENCE];
    return !evidence->size ||
           (remote_read(remote, evidence->address, bytes, evidence->size) == evidence->size &&
            evidence_value((struct span){bytes, evidence->size}) == evidence->value);
}
