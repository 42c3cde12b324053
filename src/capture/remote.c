#include "capture/remote.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/privilege.h"

static size_t read_for_reader(struct memory_reader *reader, uint64_t address, uint8_t *out,
                              size_t size)
{
    return remote_read(CONTAINER_OF(reader, struct remote, reader), address, out, size);
}

bool remote_still_sleeps(const struct remote *remote, const struct thread *thread)
{
    const uint64_t number = proc_sleep_number(remote->task, thread->tid);
    return number && number == live_thread(remote->process, thread)->run_count;
}

static bool is_still(struct memory_reader *reader, const struct thread *thread)
{
    return thread_has(thread, GIVES_UNBROKEN_SLEEP) &&
           remote_still_sleeps(CONTAINER_OF(reader, struct remote, reader), thread);
}

static uint64_t sleep_number(struct memory_reader *reader, const struct thread *thread)
{
    return proc_sleep_number(CONTAINER_OF(reader, struct remote, reader)->task, thread->tid);
}

void remote_init(struct remote *remote, struct process *process, int task)
{
    *remote = (struct remote){
        {read_for_reader, is_still, sleep_number}, process, task, process->space.source->tid, -1};
    if (task >= 0 && live_process(process)->use_proc_mem)
        remote->mem = proc_open(proc_path(task, remote->tid, "mem"));
}

void remote_deinit(struct remote *remote)
{
    close_at_scope_end(&remote->task);
    close_at_scope_end(&remote->mem);
}

bool remote_reopen(struct remote *remote, struct process *process)
{
    privilege_raise();
    struct live_process *live = live_process(process);
    pool_blame(&live->proc_stuck);
    remote_init(remote, process,
                live->proc_stuck ? -1 : proc_reopen_task(process, live->task_inode));
    return remote->task >= 0;
}

bool remote_runs_same_program(const struct remote *remote)
{
    struct proc_stat stat;
    return proc_read_stat(remote->task, remote->tid, &stat) &&
           stat.start_stack == remote->process->space.first_frame;
}

static ssize_t read_once(const struct remote *remote, uint64_t address, uint8_t *out, size_t size)
{
    const struct iovec here = {out, size};
    const struct iovec there = {(uint8_t *)(uintptr_t)address, size};
    pool_call_begin();
    const ssize_t got = remote->mem >= 0 ? pread(remote->mem, out, size, (off_t)address)
                                         : process_vm_readv(remote->tid, &here, 1, &there, 1, 0);
    pool_call_end();
    return got;
}

bool remote_probe(struct remote *remote)
{
    /* The kernel checks the right to read before it looks at the address. */
    uint8_t byte;
    if (remote->mem >= 0 || read_once(remote, 0, &byte, 1) == 1 || errno == EFAULT)
        return true;
    if (errno == ESRCH)
        return false;
    remote->mem = proc_open(proc_path(remote->task, remote->tid, "mem"));
    live_process(remote->process)->use_proc_mem = remote->mem >= 0;
    return remote->mem >= 0;
}

size_t remote_read(struct remote *remote, uint64_t address, uint8_t *out, size_t size)
{
    struct process *process = remote->process;
    if (live_process(process)->memory_stuck || address > UINTPTR_MAX)
        return 0;
    for (size_t i = 0; i < live_process(process)->device_count; i++) {
        const struct range *device = &live_process(process)->devices[i];
        if (address < device->end && address + size > device->start)
            size = address < device->start ? (size_t)(device->start - address) : 0;
    }
    /* If the read gets stuck, all memory is to blame, unless the caller has named one file. */
    atomic_bool *before = pool_blame(&live_process(process)->memory_stuck);
    if (before != &live_process(process)->proc_stuck)
        pool_blame(before);
    const ssize_t got = size ? read_once(remote, address, out, size) : 0;
    pool_blame(before);
    return got < 0 ? 0 : (size_t)got;
}
