#include "capture/deaths.h"

#include "capture/remote.h"
#include "capture/visits.h"

static bool is_alive(int folder, int32_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(folder, tid, &stat) && !stat.is_exiting && !strchr("ZX", stat.state);
}

static void check_process(struct visits *visits, const struct visit *visit)
{
    (void)visits;
    struct process *process = visit->process;
    AUTO_REMOTE struct remote remote;
    struct id_list tids = {0};
    bool alive = remote_reopen_lazily(&remote, process) && is_alive(remote.folder, process->pid);
    if (!alive)
        proc_list((struct proc_path){remote.folder, "."}, LIMIT_THREADS, &tids);
    for (size_t i = 0; !alive && i < tids.count; i++)
        alive = is_alive(remote.folder, tids.ids[i]);
    free(tids.ids);
    if (!alive && !live_process(process)->proc_stuck && !proc_shortage())
        process_mark_partial(process, "it died during the dump");
}

void mark_deaths(struct snapshot *snapshot, bool unnamed_too, struct deadline deadline)
{
    struct visits visits = {0};
    for (size_t i = 0; i < snapshot->process_count; i++) {
        struct process *process = &snapshot->processes[i];
        if (process->status == PROCESS_OK && (process->named || unnamed_too))
            visits_add(&visits, process, WHOLE_PROCESS);
    }
    visits_run(&visits, check_process, deadline);
}
