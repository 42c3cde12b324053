#include "core/write/rounds.h"

#include "core/write/copy.h"
#include "core/write/idleness.h"
#include "core/write/mappings.h"
#include "core/write/plan.h"
#include "core/write/step.h"
#include "core/write/target.h"
#include "core/write/tracer.h"
#include "core/write/tracking.h"
#include "proc/scheduler.h"

/* A further round of a precopy costs a hold, so it must spare the last hold much copying. */
enum { MOST_EARLY_ROUNDS = 3, WORTH_A_ROUND = 8 << 20 };

static void begin_precopy(struct core_job *job)
{
    job->precopy->start_time = clock_now();
    idleness_begin(job);
    tracking_open(job);
}

static void plan_again(struct core_job *job)
{
    if (target_find_reader(job) && mappings_read(job) && plan_make(job) &&
        job->precopy->clear_refs >= 0)
        tracking_expire(job);
}

static void begin_pass(struct core_job *job)
{
    tracking_look_for_devices(job);
    copy_prepare(job);
}

static void restart_tracking(struct core_job *job)
{
    tracking_expire(job);
    if (job_beat(job))
        tracking_restart(job);
}

/* Returns a number that changes if a thread that is not held runs, or 0 if one is running. */
static uint64_t sum_sleep_numbers(struct holding *holding)
{
    uint64_t sum = 1;
    for (size_t i = 0; i < holding->count; i++) {
        const struct thread *thread = &holding->remote->process->threads[i];
        const enum hold_state state = holding->threads[i].hold.state;
        if (state == HOLD_STOPPED || state == HOLD_GONE || thread->state == 'Z')
            continue;
        const uint64_t number = proc_sleep_number(holding->remote->folder, thread->tid);
        if (!number)
            return 0;
        sum += number;
    }
    return sum;
}

/* A page that was written between reading the bits and clearing them would be missed. So they are
 * cleared only if no thread is running, and if one has woken meanwhile, everything is copied anew.
 */
static bool while_held_briefly(struct holding *holding)
{
    struct core_job *job = job_of(holding);
    const uint64_t before = sum_sleep_numbers(holding);
    if (!before)
        return true;
    job->precopy->rounds++;
    if (!target_find_reader(job) || !step_run(job, restart_tracking, 1, CORE_PATIENCE))
        return false;
    if (sum_sleep_numbers(holding) != before)
        page_set_put(&job->precopy->current, (struct range){0, job->precopy->size}, false);
    return true;
}

static bool copy_while_running(struct core_job *job)
{
    return step_run(job, begin_pass, 1, CORE_PATIENCE) && copy_go_on(job, NO_DEADLINE) &&
           step_run(job, plan_again, 1, CORE_PATIENCE);
}

/* Rounds go on while the process writes much, but clearly less than was copied meanwhile. */
static bool copy_written_pages(struct core_job *job)
{
    uint64_t copied = job->expected;
    for (unsigned round = 0; round < MOST_EARLY_ROUNDS && job->precopy->rounds == round; round++) {
        const uint64_t written = job->precopy->written_size;
        if (written < WORTH_A_ROUND || written > copied / 4 * 3)
            break;
        copied = written;
        if (!target_look_again(job) || !tracer_run(job, while_held_briefly) ||
            !copy_while_running(job))
            return false;
    }
    return true;
}

/* Without tracking, the second pass takes the mappings that were made during the first. */
bool rounds_run(struct core_job *job)
{
    return step_run(job, begin_precopy, 1, CORE_PATIENCE) && copy_while_running(job) &&
           (job->precopy->clear_refs >= 0 ? copy_written_pages(job) : copy_while_running(job)) &&
           step_run(job, stage_prepare, 1, CORE_PATIENCE) && target_look_again(job);
}
