#include "capture/sandbox.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/own_filter.h"

enum { MOST_ANCESTORS = 256, USER_TICKS_FOR_A_SYSTEM_TICK = 20 };

/* Lists the process and its ancestors, for as long as they can be seen to have that many filters.
 */
static struct id_list ancestors_with(uint32_t filters, int32_t pid)
{
    struct id_list list = {0};
    for (struct proc_status status; pid && list.count < MOST_ANCESTORS; pid = status.parent) {
        AUTO_CLOSE const int folder = proc_open_threads(pid);
        if (!proc_read_status(folder, pid, &status) || status.seccomp_filters != filters)
            break;
        *PUSH(list.ids, list.count) = pid;
    }
    return list;
}

enum kinship {
    KIN_NONE,
    /* An ancestor of both has as many filters as each of us. They are inherited and can only be
     * added to, so they are the same ones, unless that ancestor added some after it forked. */
    KIN_COMMON_ANCESTOR,
    /* We started it ourselves, and it has added no filter since. */
    KIN_OUR_COMMAND,
};

static enum kinship find_kinship(const struct remote *remote, int32_t tid, uint32_t filters)
{
    /* Before Linux 5.9 there is no count. The first process of a PID namespace adopts the orphans
     * of every container that has joined it, so it passes for their ancestor. Those containers have
     * mounts of their own. */
    if (!filters || !proc_same_namespace((struct proc_path){AT_FDCWD, "/proc/self/ns/mnt"},
                                         proc_path(remote->folder, tid, "ns/mnt")))
        return KIN_NONE;
    const struct id_list ours = ancestors_with(filters, getpid()),
                         theirs = ancestors_with(filters, remote->process->pid);
    enum kinship kinship = KIN_NONE;
    for (size_t i = 0; i < ours.count; i++)
        if (id_list_has(&theirs, ours.ids[i]))
            kinship = KIN_COMMON_ANCESTOR;
    if (kinship && id_list_has(&theirs, live_process(remote->process)->options->our_command))
        kinship = KIN_OUR_COMMAND;
    free(ours.ids);
    free(theirs.ids);
    return kinship;
}

bool sandbox_only_computes(const struct remote *remote, int32_t tid, uint64_t sleeps)
{
    struct live_thread *live = live_thread_of(remote->process, tid);
    struct proc_stat stat;
    if (!live || !proc_read_stat(remote->folder, tid, &stat))
        return false;
    struct busy_spell *spell = &live->past.busy_spell;
    const uint64_t user_ticks = stat.user_ticks - spell->user_ticks;
    const uint64_t system_ticks = stat.system_ticks - spell->system_ticks;
    /* One tick may fall into a page fault or a switch. */
    const bool uses_kernel =
        system_ticks > 1 && system_ticks * USER_TICKS_FOR_A_SYSTEM_TICK > user_ticks;
    if (!spell->since || stat.state != 'R' || sleeps > spell->sleeps || uses_kernel)
        *spell = (struct busy_spell){clock_now(), sleeps, stat.user_ticks, stat.system_ticks};
    return user_ticks && clock_now() - spell->since >= SANDBOX_WATCH;
}

bool sandbox_could_kill(const struct remote *remote, int32_t tid)
{
    struct proc_status status;
    if (!proc_read_status(remote->folder, tid, &status))
        return true;
    if (!status.has_seccomp)
        return false;
    const enum kinship kinship = find_kinship(remote, tid, status.seccomp_filters);
    return kinship == KIN_NONE || !own_filter_allows(RISK_RESTART) ||
           (kinship == KIN_COMMON_ANCESTOR &&
            !sandbox_only_computes(remote, tid, status.voluntary_switches));
}
