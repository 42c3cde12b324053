#include "capture/watch.h"

#include "base/pool.h"
#include "capture/peek.h"
#include "capture/sandbox.h"

#define WATCH_PAUSE (40 * MICROSECOND)
#define SHORT_WATCH MILLISECOND
#define KERNEL_WATCH (2 * MILLISECOND)
#define LONGEST_WATCH (40 * MILLISECOND)
/* A thread is watched for long if a stop would probably lose its data. */
#define WRITER_WATCH (250 * MILLISECOND)

enum { PEEKS_PER_VISIT = 4 };

struct watch {
    bool active;
    bool sleeps; /* the thread has been seen to give up its CPU */
    uint64_t switches, cpu_ns;
};

static uint64_t voluntary_switches(const struct remote *remote, const struct thread *thread)
{
    struct proc_status status;
    return proc_read_status(remote->folder, thread->tid, &status) ? status.voluntary_switches : 0;
}

/* Interrupts or a wait for a CPU can spoil the proof that a thread only computes, so one that is
 * not known for its time in the kernel gets more tries. */
static bool may_yet_prove_harmless(const struct remote *remote, const struct thread *thread,
                                   int64_t elapsed)
{
    const struct live_thread *live = live_thread(remote->process, thread);
    return live->past.busy_spell.since && !live->often_in_kernel &&
           !live_process(remote->process)->options->sampling && elapsed < 4 * SANDBOX_WATCH &&
           !sandbox_only_computes(remote, thread->tid, voluntary_switches(remote, thread));
}

/* Elapsed time alone is no test: a thread that waits for a CPU may well be inside a large write. */
static bool seen_enough(const struct remote *remote, const struct thread *thread,
                        struct watch *watch, int64_t elapsed)
{
    const struct live_thread *live = live_thread(remote->process, thread);
    if (thread->capture.spared == SPARED_SANDBOXED)
        return elapsed >= SANDBOX_WATCH && !may_yet_prove_harmless(remote, thread, elapsed);
    if (live->seen_writing)
        return elapsed >= WRITER_WATCH;
    if (elapsed >= LONGEST_WATCH)
        return true;
    if (!live->often_in_kernel && !live->is_young)
        return elapsed >= SHORT_WATCH;
    if (watch->sleeps || elapsed < KERNEL_WATCH ||
        (thread->cpu_ns && thread->cpu_ns - watch->cpu_ns < (uint64_t)MILLISECOND))
        return false;
    watch->sleeps = voluntary_switches(remote, thread) != watch->switches;
    return !watch->sleeps;
}

static void visit(struct remote *remote, struct thread *thread, struct watch *watch,
                  int64_t elapsed)
{
    const enum peek_result result = peek_repeatedly(remote, thread, PEEKS_PER_VISIT);
    peek_note_result(remote, thread, result);
    watch->sleeps |= result == PEEK_MOVED;
    watch->active = (result == PEEK_RUNNING || result == PEEK_MOVED) &&
                    !seen_enough(remote, thread, watch, elapsed);
}

void watch_threads(struct remote *remote, struct thread **threads, size_t count)
{
    AUTO_FREE struct watch *watches = ALLOCATE(struct watch, count);
    for (size_t i = 0; i < count; i++)
        watches[i] =
            (struct watch){true, false, voluntary_switches(remote, threads[i]), threads[i]->cpu_ns};

    const int64_t start = clock_now();
    for (size_t active = count; active;) {
        if (clock_now() - start > KERNEL_WATCH)
            pool_expect_long_wait();
        clock_sleep(WATCH_PAUSE);
        active = 0;
        for (size_t i = 0; i < count; i++) {
            if (watches[i].active)
                visit(remote, threads[i], &watches[i], clock_now() - start);
            active += watches[i].active;
        }
    }
}
