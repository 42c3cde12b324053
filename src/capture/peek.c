#include "capture/peek.h"

#include <errno.h>

#include "capture/waits.h"

enum { FIRST_COPY = 32 << 10, THUMB_SVC = 0xdf00 };

bool syscall_line_parse(const char *text, struct syscall_line *line)
{
    *line = (struct syscall_line){.running = text_starts_with(text, "running")};
    if (line->running)
        return true;
    char *next;
    line->number = strtoll(text, &next, 10);
    uint64_t values[SYSCALL_ARGUMENTS + 2];
    size_t count = 0;
    while (count < COUNT_OF(values) && text_starts_with(next, " 0x"))
        values[count++] = strtoull(next, &next, 16);
    if (count != (line->number < 0 ? 2 : COUNT_OF(values)))
        return false;
    memcpy(line->arguments, values, (count - 2) * sizeof *values);
    line->sp = values[count - 2];
    line->pc = values[count - 1];
    return true;
}

/* A number that changes whenever the thread runs. */
struct run_counter {
    int schedstat;
    bool from_status;
    uint64_t count, cpu_ns;
};

static bool read_counter(const struct remote *remote, int32_t tid, struct run_counter *counter)
{
    char text[96], *next;
    if (counter->schedstat >= 0 && proc_read_open(counter->schedstat, text, sizeof text)) {
        counter->cpu_ns = strtoull(text, &next, 10);
        strtoull(next, &next, 10);
        counter->count = strtoull(next, NULL, 10);
        if (counter->count)
            return true;
    }
    /* A kernel without schedstat still counts switches, though only as the thread leaves its CPU.
     */
    struct proc_status status;
    counter->from_status = true;
    counter->count = proc_read_status(remote->task, tid, &status) ? status.switches + 1 : 0;
    return counter->count != 0;
}

static enum peek_result read_line(const struct remote *remote, int32_t tid,
                                  struct syscall_line *line)
{
    char text[256];
    if (!proc_read(proc_path(remote->task, tid, "syscall"), text, sizeof text)) {
        const bool absent = errno == ENOENT || errno == ESRCH;
        struct proc_stat stat;
        const bool alive = proc_read_stat(remote->task, tid, &stat) && (absent || !stat.is_exiting);
        return alive ? PEEK_DENIED : PEEK_GONE;
    }
    if (!syscall_line_parse(text, line))
        return PEEK_DENIED;
    return line->running ? PEEK_RUNNING : PEEK_CONFIRMED;
}

/* The kernel shows the line only for a thread that is off its CPU. If it has not been switched in
 * since before that, it has been off ever since. */
static enum peek_result confirm(const struct remote *remote, int32_t tid,
                                struct run_counter *counter)
{
    const uint64_t before = counter->count;
    struct syscall_line line;
    if (counter->from_status && read_line(remote, tid, &line) != PEEK_CONFIRMED)
        return PEEK_MOVED;
    if (!read_counter(remote, tid, counter))
        return PEEK_GONE;
    return counter->count == before ? PEEK_CONFIRMED : PEEK_MOVED;
}

static struct registers registers_from_line(struct remote *remote, const struct syscall_line *line)
{
    const struct arch *arch = remote->process->arch;
    struct registers registers = {.pc = arch_wrap(arch, line->pc)};
    register_set(&registers, arch->sp, arch_wrap(arch, line->sp));
    if (line->number < 0)
        return registers;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        register_set(&registers, arch->syscall_arguments[i], arch_wrap(arch, line->arguments[i]));
    uint8_t before[2];
    if (arch->has_thumb && remote_read(remote, registers.pc - 2, before, 2) == 2 &&
        load_integer(before, 2) == THUMB_SVC)
        registers.pc |= 1;
    return registers;
}

static void keep_wait(struct thread *thread, struct wait *wait, const struct run_counter *counter)
{
    free(thread->wait.object);
    thread->wait = *wait;
    thread->live.run_count = counter->count;
}

static bool is_write(const struct arch *arch, int64_t number)
{
    const struct syscall *call = arch ? syscall_by_number(arch, number) : NULL;
    return call && (call->kind == CALL_WRITE || call->kind == CALL_WRITE_MANY);
}

static enum peek_result peek(struct remote *remote, struct thread *thread, bool with_stack)
{
    AUTO_CLOSE const int schedstat = proc_open(proc_path(remote->task, thread->tid, "schedstat"));
    struct run_counter counter = {.schedstat = schedstat};
    if (!read_counter(remote, thread->tid, &counter))
        return PEEK_GONE;
    thread->cpu_ns = max_u64(thread->cpu_ns, counter.cpu_ns);
    struct syscall_line line;
    enum peek_result result = read_line(remote, thread->tid, &line);
    if (result != PEEK_CONFIRMED)
        return result;

    thread->live.seen_writing |= is_write(remote->process->arch, line.number);
    remote->tid = thread->tid;
    struct memory memory = {0};
    uint64_t top = 0;
    with_stack = with_stack && remote->process->arch && line.sp;
    if (with_stack) {
        const struct range window = remote_stack_window(
            remote->process, arch_wrap(remote->process->arch, line.sp), FIRST_COPY, &top);
        remote_copy(remote, window.start, (size_t)(window.end - window.start), &memory);
    }
    result = confirm(remote, thread->tid, &counter);
    if (result != PEEK_CONFIRMED) {
        memory_deinit(&memory);
        return result;
    }
    /* These come after the check, to keep its window small. */
    struct wait wait = wait_from_line(remote, &line);
    keep_wait(thread, &wait, &counter);
    if (with_stack) {
        memory_deinit(&thread->memory);
        thread->memory = memory;
        thread->stack_top = top;
        thread->registers = registers_from_line(remote, &line);
        thread->source = SOURCE_PEEK;
        struct proc_stat stat;
        /* It has gone to sleep since its state was read. */
        if (thread->state == 'R')
            thread->state =
                proc_read_stat(remote->task, thread->tid, &stat) && stat.state == 'D' ? 'D' : 'S';
    }
    return PEEK_CONFIRMED;
}

enum peek_result peek_thread(struct remote *remote, struct thread *thread)
{
    return peek(remote, thread, true);
}

enum peek_result peek_wait(struct remote *remote, struct thread *thread)
{
    return peek(remote, thread, false);
}

bool peek_still_valid(struct remote *remote, const struct thread *thread)
{
    AUTO_CLOSE const int schedstat = proc_open(proc_path(remote->task, thread->tid, "schedstat"));
    struct run_counter counter = {.schedstat = schedstat};
    struct syscall_line line;
    /* The line also shows a thread that has been woken but has not yet run. */
    return read_line(remote, thread->tid, &line) == PEEK_CONFIRMED &&
           read_counter(remote, thread->tid, &counter) && counter.count == thread->live.run_count;
}

bool peek_extend(struct remote *remote, struct thread *thread, uint64_t address, size_t size)
{
    struct memory more = {0};
    remote->tid = thread->tid;
    const size_t held = memory_size(&thread->memory);
    if (held < LIMIT_STACK_BYTES - (8 << 10) && thread->memory.count < LIMIT_SEGMENTS)
        remote_copy_around(remote, address, min_size(size, LIMIT_STACK_BYTES - (8 << 10) - held),
                           &more);
    const bool valid = peek_still_valid(remote, thread);
    for (size_t i = 0; valid && i < more.count; i++)
        memory_add(&thread->memory, more.segments[i].address,
                   (struct span){more.segments[i].data, more.segments[i].size});
    memory_deinit(&more);
    return valid;
}
