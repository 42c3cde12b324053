#include "core/write/threads.h"

#include <elf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/own_filter.h"
#include "capture/fragile.h"
#include "capture/peek.h"
#include "capture/perf.h"
#include "capture/process.h"
#include "capture/stop.h"
#include "core/write/notes.h"

/* How long a running thread is watched for a nap, while others are paused and while none is. */
#define SHORT_WATCH (10 * MILLISECOND)
#define LONG_WATCH (250 * MILLISECOND)
#define WATCH_PAUSE (40 * MICROSECOND)

/* The core is worth more than further registers, so walking gets this long, and this share of what
 * is left of --timeout. */
#define WALK_TIME (10 * SECOND)
enum { WALK_PERCENT = 30 };

enum { PEEK_ATTEMPTS = 8 };

void threads_clear(struct core_job *job)
{
    for (size_t i = 0; i < job->thread_count; i++)
        buffer_deinit(&job->threads[i].other_notes);
    free(job->threads);
    free(job->absent_threads);
    job->threads = job->absent_threads = NULL;
    job->thread_count = job->absent_count = 0;
    memory_deinit(&job->unheld_stacks);
}

static bool is_held(struct thread_hold *own)
{
    return hold_poll(&own->hold) == HOLD_STOPPED;
}

static bool has_stack_copy(const struct thread *thread)
{
    return thread_has(thread, GIVES_STACK) && thread->capture.stack_copy.count;
}

/* Keeps in the list those that were running. Each has what an earlier capture gave it, if any. */
static size_t peek_each(struct remote *remote, struct thread **threads, size_t count)
{
    size_t running = 0;
    for (size_t i = 0; i < count; i++) {
        const enum peek_result result = peek_repeatedly(remote, threads[i], PEEK_ATTEMPTS);
        peek_note_result(remote, threads[i], result);
        if (result == PEEK_RUNNING || result == PEEK_MOVED)
            threads[running++] = threads[i];
    }
    return running;
}

static size_t sample_each(struct remote *remote, struct thread **threads, size_t count)
{
    AUTO_FREE enum spared *reasons = ALLOCATE(enum spared, count);
    for (size_t i = 0; i < count; i++)
        reasons[i] = threads[i]->capture.spared;
    perf_threads(remote, threads, count);
    size_t lacking = 0;
    for (size_t i = 0; i < count; i++) {
        threads[i]->capture.spared = reasons[i];
        if (!has_stack_copy(threads[i]))
            threads[lacking++] = threads[i];
    }
    return lacking;
}

/* They are captured anew because their registers must match the memory that is about to be copied.
 */
static void capture_unheld(struct holding *holding)
{
    struct remote *remote = holding->remote;
    AUTO_FREE struct thread **threads = ALLOCATE(struct thread *, holding->count);
    size_t count = 0;
    bool any_held = false;
    for (size_t i = 0; i < holding->count; i++) {
        struct thread *thread = &remote->process->threads[i];
        if (is_held(&holding->threads[i]))
            any_held = true;
        else if (thread->capture.obstacle != OBSTACLE_KERNEL_ONLY && thread->state != 'Z')
            threads[count++] = thread;
    }
    count = peek_each(remote, threads, count);
    if (count)
        count = sample_each(remote, threads, count);
    const struct deadline deadline = deadline_after(any_held ? SHORT_WATCH : LONG_WATCH);
    while (count && !deadline_passed(deadline)) {
        clock_sleep(WATCH_PAUSE);
        count = peek_each(remote, threads, count);
    }
}

/* glibc registers a list of robust mutexes for each thread, and the list's head lies in the
 * thread's descriptor. On x86-64 the thread pointer is the descriptor's address, which its first
 * and third words hold. Returns 0 for any other thread. */
static uint64_t find_thread_pointer(struct remote *remote, int32_t tid)
{
    enum { REACH = 1024, WORD = 8, SELF_AT = 2 * WORD };
    uintptr_t head = 0;
    size_t size;
    uint8_t bytes[REACH];
    if (remote->process->arch != &arch_x86_64 || !own_filter_allows(RISK_ROBUST_LIST) ||
        syscall(SYS_get_robust_list, tid, &head, &size) != 0 || head < REACH)
        return 0;
    const uint64_t start = head - REACH;
    const struct span before = {bytes, remote_read(remote, start, bytes, REACH)};
    for (size_t at = 0; at + SELF_AT < before.size; at += WORD)
        if (span_integer(before, at, WORD) == start + at &&
            span_integer(before, at + SELF_AT, WORD) == start + at)
            return start + at;
    return 0;
}

static struct core_thread outline(const struct holding *holding, size_t index)
{
    const struct process *process = holding->remote->process;
    const struct thread *thread = &process->threads[index];
    return (struct core_thread){
        .index = index,
        .is_main = thread->tid == process->pid,
        .standing = STANDING_SLEPT,
        .was_interrupted = holding->threads[index].is_interrupted,
        .takes_signals = holding->threads[index].takes_signals,
        .pc = arch_code_address(process->arch, thread->capture.registers.pc),
        .sp = thread->capture.registers.value[process->arch->sp],
        .thread_pointer = thread->capture.thread_pointer,
    };
}

static void set_general_registers(const struct process *process, struct core_thread *recorded,
                                  const struct registers *registers)
{
    enum { FS_BASE_AT = 21 * 8 };
    registers_to_regset(registers, process->arch, recorded->general);
    if (process->arch == &arch_x86_64)
        store_integer(recorded->general + FS_BASE_AT, recorded->thread_pointer, 8);
}

static void record_unheld(struct holding *holding, size_t index)
{
    struct core_job *job = job_of(holding);
    struct remote *remote = holding->remote;
    struct thread *thread = &remote->process->threads[index];
    struct proc_stat stat;
    if (thread->capture.obstacle == OBSTACLE_KERNEL_ONLY ||
        !proc_read_stat(remote->folder, thread->tid, &stat) || stat.is_exiting)
        return;
    if (!has_stack_copy(thread)) {
        struct core_thread *absent = PUSH(job->absent_threads, job->absent_count);
        *absent = outline(holding, index);
        absent->sleeps = proc_count_sleeps(remote->folder, thread->tid);
        thread->state = stat.state;
        return;
    }
    if (stat.state == 'D' || thread->tracer)
        thread->state = stat.state;
    thread->capture.thread_pointer = find_thread_pointer(remote, thread->tid);
    memory_merge(&job->unheld_stacks, &thread->capture.stack_copy);
    struct core_thread *recorded = PUSH(job->threads, job->thread_count);
    *recorded = outline(holding, index);
    set_general_registers(remote->process, recorded, &thread->capture.registers);
    /* An interrupt keeps a thread from running on, but its peek may be from before that. */
    if (recorded->was_interrupted && !remote_still_sleeps(remote, thread))
        recorded->standing = STANDING_RAN;
}

static bool record_held(struct holding *holding, size_t index)
{
    struct thread_hold *own = &holding->threads[index];
    struct thread *thread = &holding->remote->process->threads[index];
    if (!is_held(own) || !stop_take_registers(holding->remote, thread, own))
        return false;
    struct core_thread *recorded = PUSH(job_of(holding)->threads, job_of(holding)->thread_count);
    *recorded = outline(holding, index);
    recorded->standing = STANDING_HELD;
    hold_read_regset(&own->hold, NT_PRSTATUS, recorded->general, sizeof recorded->general);
    notes_take_other_registers(job_of(holding), recorded, &own->hold);
    return true;
}

const struct hold *threads_record(struct holding *holding)
{
    const struct remote *remote = holding->remote;
    threads_clear(job_of(holding));
    job_of(holding)->has_unlisted_threads = false;
    capture_unheld(holding);
    /* The peeks may have waited for a thread to fall asleep, where it can be held after all. */
    if (holding_is_open(holding))
        holding_catch(holding);
    const struct hold *held = NULL;
    for (size_t i = 0; i < holding->count; i++) {
        struct thread *thread = &remote->process->threads[i];
        struct proc_status status;
        if (remote->process->inner_pid && !thread->inner_tid &&
            proc_read_status(remote->folder, thread->tid, &status))
            thread->inner_tid = status.inner_id;
        if (!record_held(holding, i))
            record_unheld(holding, i);
        else if (!held)
            held = &holding->threads[i].hold;
    }
    return held;
}

static bool has_run(struct holding *holding, const struct core_thread *recorded)
{
    const struct remote *remote = holding->remote;
    const struct thread *thread = &remote->process->threads[recorded->index];
    if (recorded->standing != STANDING_SLEPT || recorded->was_interrupted)
        return recorded->standing == STANDING_RAN;
    if (!has_stack_copy(thread))
        return !recorded->sleeps ||
               recorded->sleeps != proc_count_sleeps(remote->folder, thread->tid);
    return !thread_has(thread, GIVES_UNBROKEN_SLEEP) || !remote_still_sleeps(remote, thread);
}

enum stillness threads_check(struct holding *holding)
{
    struct core_job *job = job_of(holding);
    enum stillness stillness = NONE_RAN;
    bool all_held = true;
    struct core_thread *recorded;
    for (size_t i = 0; (recorded = job_recorded(job, i)); i++) {
        all_held &= recorded->standing == STANDING_HELD;
        if (!has_run(holding, recorded))
            continue;
        recorded->standing = STANDING_RAN;
        const bool rests =
            is_held(&holding->threads[recorded->index]) ||
            proc_sleep_number(holding->remote->folder, job->process->threads[recorded->index].tid);
        stillness = rests && stillness != SOME_RUN_ON ? SOME_RAN_AND_REST : SOME_RUN_ON;
    }
    /* A thread that was not held may have started another just before its peek. */
    job->has_unlisted_threads |= !all_held && process_add_new_threads(holding->remote, false);
    return stillness == NONE_RAN && job->has_unlisted_threads ? SOME_RAN_AND_REST : stillness;
}

bool threads_have_settled(struct holding *holding)
{
    const struct core_thread *recorded;
    bool settled = false;
    for (size_t i = 0; !settled && (recorded = job_recorded(job_of(holding), i)); i++)
        settled = recorded->standing != STANDING_HELD && !recorded->was_interrupted &&
                  is_held(&holding->threads[recorded->index]);
    for (size_t i = 0; settled && (recorded = job_recorded(job_of(holding), i)); i++)
        settled = is_held(&holding->threads[recorded->index]) || !has_run(holding, recorded);
    return settled;
}

/* The caller frees the text. */
static char *why_not_held(const struct core_job *job, const struct core_thread *recorded)
{
    const struct thread *thread = &job->process->threads[recorded->index];
    if (thread->capture.spared == SPARED_SANDBOXED)
        return text_copy(
            "has a seccomp filter that could kill it for a stop (--stop all forces one)");
    if (thread->capture.spared == SPARED_PTRACE_REFUSED)
        return text_copy("could not be stopped, since ptrace was refused");
    if (thread->tracer)
        return text_copy("is traced by another process");
    if (thread->frozen)
        return text_copy("is frozen");
    if (thread->state == 'D')
        return text_copy("is in uninterruptible sleep");
    if (recorded->was_interrupted)
        return text_copy("did not stop");
    if (wait_is_fragile(&thread->wait) && thread->wait.call)
        return text_format("is in %s, which a stop could break (--stop all forces one)",
                           thread->wait.call->name);
    if (recorded->takes_signals)
        return text_copy("takes the signals that could break another thread's call (--stop all "
                         "forces a stop)");
    return text_copy("may be in a call that a stop could break (--stop all forces one)");
}

static void warn_of_unheld(struct core_job *job, const struct core_thread *recorded,
                           const char *outcome)
{
    AUTO_FREE char *why = why_not_held(job, recorded);
    AUTO_FREE char *what = text_format("%s, %s", why, outcome);
    job_warn_of_thread(job, job->process->threads[recorded->index].tid, what);
}

static void walk_peeked(struct core_job *job)
{
    AUTO_FREE struct peeked_thread *peeked = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->thread_count; i++) {
        struct thread *thread = &job->process->threads[job->threads[i].index];
        if (!thread_has(thread, GIVES_ALL_REGISTERS))
            PUSH(peeked, count)->index = job->threads[i].index;
    }
    if (!count)
        return;
    const struct deadline deadline = deadline_earlier(
        deadline_after(WALK_TIME), deadline_share(job->request.deadline, WALK_PERCENT));
    job->request.walker->complete_registers(job->request.walker, &job->snapshot, peeked, count,
                                            deadline);
    for (size_t i = 0, next = 0; next < count; i++) {
        struct core_thread *recorded = &job->threads[i];
        if (recorded->index != peeked[next].index)
            continue;
        struct registers *registers = &job->process->threads[recorded->index].capture.registers;
        set_general_registers(job->process, recorded, registers);
        recorded->has_guess = peeked[next].guessed;
        /* ustack's own reader takes only proven registers, and marks what it must guess. */
        registers->known &= ~peeked[next].guessed;
        next++;
    }
}

void threads_complete(struct core_job *job)
{
    walk_peeked(job);
    for (size_t i = 0; i < job->absent_count; i++)
        warn_of_unheld(job, &job->absent_threads[i], "and cannot be peeked, so it is left out");
    for (size_t i = 0; i < job->thread_count; i++) {
        const struct core_thread *recorded = &job->threads[i];
        if (recorded->standing == STANDING_HELD)
            continue;
        warn_of_unheld(job, recorded,
                       thread_has(&job->process->threads[recorded->index], GIVES_ALL_REGISTERS)
                           ? "so it is included from a perf sample"
                       : recorded->has_guess
                           ? "so it is included from a peek, and a guess leads to its callers"
                           : "so it is included from a peek, with only some of its registers");
    }
}
