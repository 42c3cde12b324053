#include "capture/stop_rules.h"

#include "capture/fragile.h"
#include "capture/peek.h"
#include "capture/sandbox.h"

enum { LAST_PEEKS = 8 };

bool stop_is_possible(const struct process *process, const struct thread *thread)
{
    return !thread->hidden && !thread->frozen && !thread->tracer && process->arch &&
           !live_thread(process, thread)->stop_failed && thread->state &&
           strchr("RST", thread->state) && thread->capture.obstacle != OBSTACLE_KERNEL_ONLY &&
           thread->capture.obstacle != OBSTACLE_EXITED;
}

/* Even a sleeper in a call that needs no restart_syscall may have moved on when the stop comes. */
bool spare_if_sandboxed(const struct remote *remote, struct thread *thread)
{
    if (thread->state != 'T' && sandbox_could_kill(remote, thread->tid))
        thread->capture.spared = SPARED_SANDBOXED;
    return thread->capture.spared == SPARED_SANDBOXED;
}

bool stop_is_still_allowed(struct remote *remote, struct thread *thread, bool alone)
{
    const struct capture_options *options = live_process(remote->process)->options;
    if (options->stop == STOP_AUTO && spare_if_sandboxed(remote, thread))
        return false;
    return !alone || options->stop != STOP_AUTO ||
           peek_repeatedly(remote, thread, LAST_PEEKS) != PEEK_CONFIRMED ||
           !wait_is_fragile(&thread->wait);
}
