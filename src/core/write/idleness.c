#include "core/write/idleness.h"

#include "core/format.h"
#include "proc/scheduler.h"

struct sleeper {
    int32_t tid;
    uint64_t sleeps;
};

static bool count_sleeps(const struct remote *remote, const struct thread *thread, uint64_t *sleeps)
{
    struct proc_status status;
    if (!proc_read_status(remote->folder, thread->tid, &status))
        return false;
    *sleeps = status.voluntary_switches;
    return true;
}

static bool is_asleep(struct remote *remote, const struct thread *thread)
{
    return thread->state == 'Z' || proc_sleep_number(remote->folder, thread->tid);
}

void idleness_begin(struct core_job *job)
{
    struct precopy *precopy = job->precopy;
    for (size_t i = 0; i < job->process->thread_count; i++) {
        const struct thread *thread = &job->process->threads[i];
        struct sleeper *sleeper = PUSH(precopy->sleepers, precopy->sleeper_count);
        sleeper->tid = thread->tid;
        if (!count_sleeps(&job->remote, thread, &sleeper->sleeps) ||
            !is_asleep(&job->remote, thread)) {
            precopy->sleeper_count = 0;
            return;
        }
    }
}

/* A thread that had woken by itself would be stopped with its call's result, or elsewhere. */
static bool was_woken_by_us(const struct arch *arch, const struct thread *thread,
                            const struct hold *hold)
{
    struct held_registers held;
    if (!thread_has(thread, GIVES_UNBROKEN_SLEEP) || !hold_read_registers(hold, arch, &held))
        return false;
    const struct registers now = held.registers;
    const uint64_t step_back =
        arch_code_address(arch, thread->capture.registers.pc) - arch_code_address(arch, now.pc);
    const int64_t result = sign_extend(now.value[arch->syscall_result], arch->word_size * 8U);
    if (now.value[arch->sp] != thread->capture.registers.value[arch->sp])
        return false;
    /* ARM kernels step back to a call that they will restart. */
    return step_back ? arch->has_link_register && step_back <= 4
                     : thread->state == 'T' || call_result_is_interruption(result);
}

static bool has_not_run(struct remote *remote, const struct thread *thread, const struct hold *hold,
                        const struct sleeper *before)
{
    const bool held = hold->state == HOLD_STOPPED;
    uint64_t sleeps;
    /* The stop itself counts as one sleep. */
    return thread->tid == before->tid &&
           (held ? was_woken_by_us(remote->process->arch, thread, hold)
                 : is_asleep(remote, thread)) &&
           count_sleeps(remote, thread, &sleeps) && sleeps - before->sleeps <= (held ? 1U : 0U);
}

void idleness_judge(struct precopy *precopy, const struct holding *holding)
{
    struct remote *remote = holding->remote;
    precopy->none_ran = precopy->sleeper_count == holding->count && !precopy->device_may_write;
    for (size_t i = 0; precopy->none_ran && i < holding->count; i++)
        precopy->none_ran = has_not_run(remote, &remote->process->threads[i],
                                        &holding->threads[i].hold, &precopy->sleepers[i]);
}
