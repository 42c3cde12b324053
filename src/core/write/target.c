#include "core/write/target.h"

#include <elf.h>

bool target_look(struct core_job *job)
{
    struct process *process = job->process;
    capture_processes(&job->capture, job->request.deadline);
    /* If the id was a thread's, capture again: a core always covers the whole process. */
    if (process->named_tid && process_has_stacks(process)) {
        process->named_tid = 0;
        capture_processes(&job->capture, job->request.deadline);
    }
    capture_finish(&job->capture);
    for (size_t i = 0; i < process->thread_count; i++)
        memory_deinit(&process->threads[i].capture.stack_copy);
    if (!job_may_go_on(job))
        return false;
    if (process->status == PROCESS_KERNEL)
        return job_fail(job, "it is a kernel thread, which has no memory of its own");
    if (live_process(process)->loading)
        return job_fail(job, "it is inside an exec, and has no program yet");
    if (!process_has_stacks(process) || !process->arch || live_process(process)->memory_stuck ||
        live_process(process)->proc_stuck || live_process(process)->replaced)
        return job_fail(job, "%s", process->problem ? process->problem : "it cannot be read");
    return true;
}

bool target_look_again(struct core_job *job)
{
    struct live_process *live = live_process(job->process);
    const uint64_t first_frame = job->process->space.first_frame, start_code = live->start_code;
    return target_look(job) &&
           ((job->process->space.first_frame == first_frame && live->start_code == start_code) ||
            job_fail(job, "it replaced its program during the dump"));
}

bool target_find_reader(struct core_job *job)
{
    const struct process *process = job->process;
    struct proc_stat stat;
    for (size_t i = 0; i < process->thread_count; i++) {
        job->remote.tid = process->threads[i].tid;
        if (proc_read_stat(job->remote.folder, job->remote.tid, &stat) && !stat.is_exiting)
            return true;
    }
    return job_fail_exited(job);
}

bool target_check_unchanged(struct core_job *job, const struct remote *remote,
                            const struct hold *held)
{
    uint8_t registers[MAX_REGSET_SIZE];
    struct proc_stat stat;
    if ((held && !hold_read_regset(held, NT_PRSTATUS, registers, sizeof registers)) ||
        !proc_read_stat(remote->folder, job->remote.tid, &stat) || stat.is_exiting)
        return job_fail_exited(job);
    live_process(job->process)->replaced =
        stat.start_stack != job->process->space.first_frame ||
        stat.start_code != live_process(job->process)->start_code;
    return !live_process(job->process)->replaced ||
           job_fail(job, "it replaced its program during the dump");
}
