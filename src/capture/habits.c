#include "capture/habits.h"

struct habit {
    uint64_t cpu_ns;
    bool naps_safely, naps_in_fragile_call;
};

static struct habit habit_of(const struct habits *habits, int32_t tid)
{
    const size_t index = table_find(&habits->by_tid, (uint32_t)tid);
    return index == NOT_FOUND ? (struct habit){0} : habits->items[index];
}

static struct habit updated(struct habit habit, const struct thread *thread)
{
    const bool fragile =
        thread->live.seen_writing || thread->call_disturbed || wait_is_fragile(&thread->wait);
    habit.cpu_ns = max_u64(habit.cpu_ns, thread->cpu_ns);
    habit.naps_safely |= thread->wait.in_call && !fragile;
    habit.naps_in_fragile_call |= fragile;
    return habit;
}

void habits_learn(struct habits *habits, const struct snapshot *snapshot)
{
    struct habits learnt = {0};
    for (size_t p = 0; p < snapshot->process_count; p++) {
        for (size_t t = 0; t < snapshot->processes[p].thread_count; t++) {
            const struct thread *thread = &snapshot->processes[p].threads[t];
            table_add(&learnt.by_tid, (uint32_t)thread->tid, learnt.count);
            *PUSH(learnt.items, learnt.count) = updated(habit_of(habits, thread->tid), thread);
        }
    }
    habits_deinit(habits);
    *habits = learnt;
}

bool habits_allow_prompt_stop(const struct habits *habits, const struct thread *thread)
{
    const struct habit habit = habit_of(habits, thread->tid);
    return habit.naps_safely && !habit.naps_in_fragile_call && !wait_is_fragile(&thread->wait) &&
           thread->cpu_ns > habit.cpu_ns + COST_OF_A_STOP_NS;
}

void habits_deinit(struct habits *habits)
{
    free(habits->items);
    table_deinit(&habits->by_tid);
    *habits = (struct habits){0};
}
