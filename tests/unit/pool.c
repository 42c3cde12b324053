/* The pool runs each item once, and outlives an item that never returns. */
#include <unistd.h>

#include "base/pool.h"
#include "expect.h"

enum { ITEMS = 500, STUCK_ITEM = 7 };

static atomic_int runs[ITEMS];
static atomic_bool blamed, finished[2];

static void block_for_ever(struct pool_job *job, size_t index)
{
    (void)job, (void)index;
    pool_call_begin();
    sleep(1000);
    pool_call_end();
}

static void run_item(struct pool_job *job, size_t index)
{
    runs[index]++;
    pool_blame(index == STUCK_ITEM ? &blamed : NULL);
    if (index == STUCK_ITEM && !blamed)
        block_for_ever(job, index);
}

/* The first item keeps reporting progress for longer than the patience, and the second falls
 * silent. */
static void work_slowly(struct pool_job *job, size_t index)
{
    const struct deadline end = deadline_after(2 * job->patience);
    while (!deadline_passed(end)) {
        clock_sleep(MILLISECOND);
        if (index == 0)
            pool_beat();
    }
    pool_beat();
    finished[index] = true;
}

static void die_in_a_call(struct pool_job *job, size_t index)
{
    (void)job, (void)index;
    pool_call_begin();
    kill(getpid(), SIGKILL);
}

/* After its tracer's death an item must still be watched in its calls, and only there. */
static void outlive_tracer(struct pool_job *job, size_t index)
{
    pool_run_apart(&(struct pool_job){.run = die_in_a_call}, true);
    if (index == 0)
        clock_sleep(1200 * MILLISECOND);
    else
        block_for_ever(job, index);
    pool_beat();
    finished[index] = true;
}

int main(void)
{
    alarm(30);
    static struct pool_job counting = {.run = run_item}, blocking = {.run = block_for_ever};
    EXPECT(pool_run(&counting, 0, NO_DEADLINE) && !pool_lost_threads());
    static struct pool_job patient = {.run = work_slowly, .most_threads = 2, .patience = SECOND};
    EXPECT(pool_run(&patient, 2, NO_DEADLINE) && patient.abandoned);
    EXPECT(pool_await_abandoned(NO_DEADLINE) && finished[0] && !finished[1]);

    finished[0] = false;
    static struct pool_job bereaved = {.run = outlive_tracer, .most_threads = 2};
    EXPECT(pool_run(&bereaved, 2, deadline_after(10 * SECOND)));
    EXPECT(bereaved.abandoned && finished[0] && !finished[1]);

    EXPECT(pool_run(&counting, ITEMS, NO_DEADLINE));
    EXPECT(blamed && pool_lost_threads());
    for (size_t i = 0; i < ITEMS; i++)
        EXPECT(runs[i] == (i == STUCK_ITEM ? 2 : 1));
    EXPECT(!pool_run(&blocking, ITEMS, deadline_after(10 * MILLISECOND)));
    /* The threads that were left behind still own their memory. */
    _exit(expect_failures != 0);
}
