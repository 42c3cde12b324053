/* A sample set without a timeline stays small, and still says all that one with a timeline does. */
#include "analysis/samples.h"
#include "analysis/history.h"
#include "expect.h"

enum { SAMPLES = 300, PLACES = 3, STEADY_TASKS = 4, STACK_BYTES = 64 };
enum { BUSY = 1, ASLEEP, ONLY_STOPPED, WOKE_ONCE, THREADS = WOKE_ONCE };

static void add_thread(struct process *process, int32_t tid, uint32_t sample)
{
    struct thread *thread = PUSH(process->threads, process->thread_count);
    *thread = (struct thread){.tid = tid, .state = 'S', .cpu_ns = 1};
    thread->capture.stopped_us = tid == ONLY_STOPPED || tid == WOKE_ONCE ? 1 + sample % 7 : 0;
    thread->cpu_ns += tid == ASLEEP ? 0 : sample * (COST_OF_A_STOP_NS / 2);
    thread->cpu_ns += tid == WOKE_ONCE && sample > SAMPLES / 2 ? COST_OF_A_STOP_NS : 0;
    PUSH(thread->stack.frames, thread->stack.count)->pc = tid == BUSY ? sample / 2 % PLACES : 0;
    static const uint8_t bytes[STACK_BYTES];
    memory_add(&thread->capture.stack_copy, SMALLEST_PAGE, (struct span){bytes, sizeof bytes});
}

static void add_task(struct process *process, uint64_t id, uint64_t place, int32_t tid)
{
    struct task_group group = {0};
    PUSH(group.stack.frames, group.stack.count)->pc = place;
    *PUSH(group.members, group.member_count) = (struct task_member){.id = id, .tid = tid};
    tasks_add(&process->tasks, &group);
}

/* Some tasks keep moving between the places, and one more is new in every sample. */
static struct snapshot take_samples(struct sample_needs needs)
{
    struct snapshot snapshot = {0};
    *PUSH(snapshot.hosts, snapshot.host_count) = (struct host){0};
    struct sample_set *set = sample_set_new(needs);
    for (uint32_t sample = 0; sample < SAMPLES; sample++) {
        struct process *process = PUSH(snapshot.processes, snapshot.process_count);
        for (int32_t tid = BUSY; tid <= THREADS; tid++)
            add_thread(process, tid, sample);
        for (uint32_t id = 1; id <= STEADY_TASKS; id++)
            add_task(process, id, sample / id % PLACES, sample % 5 == id ? BUSY : 0);
        add_task(process, STEADY_TASKS + 1 + sample, 0, 0);
        sample_set_add(set, &snapshot, sample);
    }
    sample_set_finish(set, &snapshot);
    return snapshot;
}

static uint64_t stopped_us(const struct thread *thread)
{
    uint64_t total = thread->tally.stopped_us;
    for (size_t i = 0; i < thread->sighting_count; i++)
        total += thread->sightings[i].stopped_us;
    return total;
}

static void compare_threads(const struct snapshot *whole, const struct snapshot *small)
{
    const struct process *a = whole->processes, *b = small->processes;
    AUTO_FREE struct history *wanted = history_list(a), *got = history_list(b);
    if (!EXPECT(a->thread_count == THREADS - 1 + PLACES && b->thread_count == a->thread_count))
        return;
    for (size_t i = 0; i < a->thread_count; i++) {
        const struct thread *left = &a->threads[i], *right = &b->threads[i];
        EXPECT(right->sighting_count <= 2 && !right->capture.stack_copy.count);
        EXPECT(memory_size(&left->capture.stack_copy) == STACK_BYTES);
        EXPECT(thread_weight(left) == thread_weight(right) && got[i].samples == SAMPLES);
        EXPECT(stopped_us(left) == stopped_us(right) && wanted[i].cpu_ns == got[i].cpu_ns);
        EXPECT(got[i].never_moved == (right->tid == ASLEEP || right->tid == ONLY_STOPPED));
        EXPECT(got[i].never_moved == wanted[i].never_moved);
        EXPECT(history_is_current(whole, a, left) == history_is_current(small, b, right));
    }
}

struct task_counts {
    uint64_t seen[PLACES], on_thread[PLACES], current[PLACES], distinct[PLACES];
    size_t members;
};

static struct task_counts count_tasks(const struct tasks *tasks)
{
    struct task_counts counts = {0};
    for (size_t g = 0; g < tasks->count; g++) {
        const struct task_group *group = &tasks->groups[g];
        const uint64_t place = group->stack.frames->pc;
        counts.seen[place] = task_group_weight(group);
        counts.members += group->member_count;
        for (size_t m = 0; m < group->member_count; m++) {
            const struct task_member *task = &group->members[m];
            const bool is_current = task->first_sample + task->sample_count == SAMPLES;
            counts.on_thread[place] += task->tid ? task->sample_count : 0;
            counts.current[place] += is_current ? task->id * task->sample_count : 0;
            counts.distinct[place] += !task_group_repeats(group, m);
        }
    }
    return counts;
}

static void compare_tasks(const struct snapshot *whole, const struct snapshot *small, bool has_ids)
{
    const struct task_counts wanted = count_tasks(&whole->processes->tasks);
    const struct task_counts got = count_tasks(&small->processes->tasks);
    for (size_t i = 0; i < PLACES; i++) {
        EXPECT(got.seen[i] == wanted.seen[i] && got.on_thread[i] == wanted.on_thread[i]);
        EXPECT(got.current[i] == wanted.current[i]);
        EXPECT(!has_ids || got.distinct[i] == wanted.distinct[i]);
    }
    const size_t sums = has_ids ? SAMPLES + 2 * PLACES * STEADY_TASKS : 2 * PLACES;
    EXPECT(got.members <= sums + STEADY_TASKS + 1 && wanted.members > 2 * SAMPLES);
}

int main(void)
{
    struct snapshot whole = take_samples((struct sample_needs){true, true, true});
    for (unsigned has_ids = 0; has_ids < 2; has_ids++) {
        struct snapshot small = take_samples((struct sample_needs){.task_ids = has_ids});
        compare_threads(&whole, &small);
        compare_tasks(&whole, &small, has_ids);
        snapshot_deinit(&small);
    }
    snapshot_deinit(&whole);
    return expect_failures != 0;
}
