#include "capture/remote.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/privilege.h"

enum { PAGE = 4096, RED_ZONE = 128 };

static size_t read_for_source(struct memory_source *source, uint64_t address, uint8_t *out,
                              size_t size)
{
    return remote_read(CONTAINER_OF(source, struct remote, source), address, out, size);
}

void remote_init(struct remote *remote, struct process *process, int task)
{
    *remote = (struct remote){{read_for_source}, process, task, process->live.reader_tid, -1};
    if (task >= 0 && process->live.use_proc_mem)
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
    pool_blame(&process->live.proc_stuck);
    remote_init(remote, process, process->live.proc_stuck ? -1 : proc_reopen_task(process));
    return remote->task >= 0;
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
    remote->process->live.use_proc_mem = remote->mem >= 0;
    return remote->mem >= 0;
}

size_t remote_read(struct remote *remote, uint64_t address, uint8_t *out, size_t size)
{
    struct process *process = remote->process;
    if (process->live.memory_stuck || address > UINTPTR_MAX)
        return 0;
    for (size_t i = 0; i < process->live.device_count; i++) {
        const struct range *device = &process->live.devices[i];
        if (address < device->end && address + size > device->start)
            size = address < device->start ? (size_t)(device->start - address) : 0;
    }
    /* A caller that has blamed something narrower, such as one file, knows better. */
    atomic_bool *before = pool_blame(&process->live.memory_stuck);
    if (before != &process->live.proc_stuck)
        pool_blame(before);
    const ssize_t got = size ? read_once(remote, address, out, size) : 0;
    pool_blame(before);
    return got < 0 ? 0 : (size_t)got;
}

size_t remote_copy(struct remote *remote, uint64_t address, size_t size, struct memory *memory)
{
    /* The kernel copies fastest between equal offsets in a page. */
    uint8_t *scratch = pool_scratch() + address % PAGE;
    const size_t step = POOL_SCRATCH_SIZE - PAGE;
    if (size <= step) {
        const size_t got = remote_read(remote, address, scratch, size);
        memory_add(memory, address, (struct span){scratch, got});
        return got;
    }
    AUTO_BUFFER struct buffer bytes = {0};
    for (size_t got = step; got == step && bytes.size < size;) {
        got = remote_read(remote, address + bytes.size, scratch, min_size(step, size - bytes.size));
        buffer_add(&bytes, scratch, got);
    }
    memory_add(memory, address, buffer_span(&bytes));
    return bytes.size;
}

struct range remote_stack_window(const struct process *process, uint64_t sp, size_t most,
                                 uint64_t *top)
{
    const struct range *mapping =
        range_find(process->live.readable, process->live.readable_count, sp);
    const uint64_t first_frame = process->live.start_stack;
    *top = mapping ? mapping->end : 0;
    /* Above the first frame lie the arguments and the environment, which are not ours to save. */
    if (mapping && first_frame >= sp && first_frame < mapping->end)
        *top = min_u64(mapping->end, first_frame + 8);
    /* An epilogue's unwind rules may still point at registers that it has popped. */
    const uint64_t start =
        max_u64(sp - min_u64(sp, RED_ZONE), mapping ? mapping->start : sp - sp % PAGE);
    return (struct range){start, *top ? min_u64(*top, sp + most) : sp + most};
}

size_t remote_copy_around(struct remote *remote, uint64_t address, size_t size,
                          struct memory *memory)
{
    const struct process *process = remote->process;
    const size_t held = memory_size(memory);
    if (held + PAGE >= LIMIT_STACK_BYTES || memory->count >= LIMIT_SEGMENTS)
        return 0;
    uint64_t top;
    struct range window = remote_stack_window(
        process, address, min_size(size, LIMIT_STACK_BYTES - PAGE - held), &top);
    /* A frame pointer points into its frame, not at the bottom. */
    const struct range *mapping =
        range_find(process->live.readable, process->live.readable_count, address);
    if (mapping)
        window.start = max_u64(mapping->start, address - min_u64(address, PAGE));
    if (!remote_copy(remote, window.start, (size_t)(window.end - window.start), memory))
        remote_copy(remote, address, (size_t)(window.end - address), memory);
    return memory_size(memory) - held;
}
