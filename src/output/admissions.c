#include "output/admissions.h"

#include <inttypes.h>

#include "base/error.h"

const char *spared_in_words(const struct thread *thread)
{
    static const char *const reasons[SPARED_COUNT] = {
        [SPARED_SANDBOXED] = "not stopped, since its seccomp filter could kill it for that; --stop "
                             "each forces a stop",
        [SPARED_IN_CALLS] = "not stopped, since it is busy in system calls that a stop could cut "
                            "short; --stop each forces a stop",
        [SPARED_STARVED] = "it got no CPU while ustack waited for it",
        [SPARED_PTRACE_REFUSED] =
            "it could not be stopped: ptrace was refused, by a seccomp filter or a security module",
    };
    return stack_is_perfect(&thread->stack) ? NULL : reasons[thread->capture.spared];
}

char *unfairness_in_words(const struct snapshot *snapshot)
{
    uint64_t missed = 0;
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        missed += thread->capture.missed_running ? thread_weight(thread) : 0;
    /* Chance moves a profile's shares further than a few missed samples do. */
    enum { SAMPLES_PER_HARMLESS_MISS = 25 };
    if (!missed || missed * SAMPLES_PER_HARMLESS_MISS < snapshot->hosts->sample_count)
        return NULL;
    return text_format("This profile is biased: for lack of perf events or of a free CPU, %" PRIu64
                       " sample%s of running threads could not be taken where they were.",
                       missed, missed == 1 ? "" : "s");
}

void admit_disturbed_calls(const struct snapshot *snapshot, bool only_hidden)
{
    for (size_t p = 0; p < snapshot->process_count; p++) {
        const struct process *process = &snapshot->processes[p];
        for (size_t t = 0; t < process->thread_count; t++) {
            const struct thread *thread = &process->threads[t];
            if (!thread->capture.call_disturbed || (only_hidden && !thread->hidden))
                continue;
            AUTO_FREE char *times = thread_weight(thread) > 1
                                        ? text_format(", %" PRIu64 " times", thread_weight(thread))
                                        : NULL;
            complain("warning: stopping LWP %" PRId32 " of process %" PRId32
                     " interrupted its system call%s",
                     thread->tid, process->pid, times ? times : "");
        }
    }
}
