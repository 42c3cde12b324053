#include "capture/sandbox.h"

#include <unistd.h>

#include "base/own_filter.h"

enum { MOST_ANCESTORS = 256 };
/* Lists the process and its ancestors for as long as they have that many filters. A last id of 0
 * stands for a parent outside our PID namespace. */
static struct id_list ancestors_with(uint32_t filters, int32_t pid)
{
    struct id_list list = {0};
    for (struct proc_status status; list.count < MOST_ANCESTORS; pid = status.parent) {
        AUTO_CLOSE const int task = pid ? proc_open_task(pid) : -1;
        if (pid && (!proc_read_status(task, pid, &status) || status.seccomp_filters != filters))
            break;
        *PUSH(list.ids, list.count) = pid;
        if (!pid)
            break;
    }
    return list;
}

/* Filters are inherited and can only be added to. So two processes have the same ones if a common
 * ancestor had as many already. A container's runtime is such an ancestor, outside the namespace.
 */
static bool shares_our_filters(int32_t pid, uint32_t filters)
{
    const struct id_list ours = ancestors_with(filters, getpid()),
                         theirs = ancestors_with(filters, pid);
    const struct id_list first = ancestors_with(filters, 1);
    bool shared = false;
    for (size_t i = 0; i < ours.count; i++)
        shared |= id_list_has(&theirs, ours.ids[i]) && (ours.ids[i] || first.count);
    free(ours.ids);
    free(theirs.ids);
    free(first.ids);
    return shared;
}

bool sandbox_could_kill(const struct remote *remote, int32_t tid)
{
    struct proc_status status;
    if (!proc_read_status(remote->task, tid, &status))
        return true;
    if (!status.has_seccomp)
        return false;
    /* Before Linux 5.9 there is no count, and so no proof. */
    return !status.seccomp_filters ||
           !shares_our_filters(remote->process->pid, status.seccomp_filters) ||
           !own_filter_allows(RISK_RESTART);
}
