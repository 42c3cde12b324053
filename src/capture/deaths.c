#include "capture/deaths.h"

#include "base/pool.h"
#include "capture/remote.h"

struct deaths_job {
    struct pool_job job;
    struct process **processes;
    size_t count;
};

static bool is_alive(int task, int32_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(task, tid, &stat) && !stat.is_exiting && !strchr("ZX", stat.state);
}

static void check_process(struct pool_job *job, size_t index)
{
    struct process *process = CONTAINER_OF(job, struct deaths_job, job)->processes[index];
    AUTO_REMOTE struct remote remote;
    struct id_list tids = {0};
    bool alive = remote_reopen(&remote, process) && is_alive(remote.task, process->pid);
    if (!alive)
        proc_list(remote.task, ".", LIMIT_THREADS, &tids);
    for (size_t i = 0; !alive && i < tids.count; i++)
        alive = is_alive(remote.task, tids.ids[i]);
    free(tids.ids);
    if (!alive && !live_process(process)->proc_stuck && !proc_shortage())
        process_mark_partial(process, "it died during the dump");
}

void mark_deaths(struct snapshot *snapshot, bool unnamed_too, struct deadline deadline)
{
    struct deaths_job job = {.job.run = check_process};
    for (size_t i = 0; i < snapshot->process_count; i++) {
        struct process *process = &snapshot->processes[i];
        if (process->status == PROCESS_OK && (process->named || unnamed_too))
            *PUSH(job.processes, job.count) = process;
    }
    pool_run(&job.job, job.count, deadline);
    free(job.processes);
}
