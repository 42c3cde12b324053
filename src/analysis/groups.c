#include "analysis/groups.h"

#include "analysis/brief.h"

enum urgency { CRASHED, DEADLOCKED, CAUSE, RUNNING, UNINTERRUPTIBLE, WAITER, IDLE };

static enum urgency urgency_of(const struct thread *thread)
{
    return thread->fatal_signal           ? CRASHED
           : thread->diagnosis.deadlocked ? DEADLOCKED
           : thread->diagnosis.is_cause   ? CAUSE
           : thread->state == 'R'         ? RUNNING
           : thread->state == 'D'         ? UNINTERRUPTIBLE
           : thread->diagnosis.is_waiter  ? WAITER
                                          : IDLE;
}

static void make_key(struct buffer *key, const struct thread *thread,
                     const struct backtrace *backtrace)
{
    key->size = 0;
    buffer_add_varint(key, (unsigned)urgency_of(thread) << 1 | thread->diagnosis.behind_deadlock);
    buffer_add_varint(key, (uint8_t)thread->state);
    buffer_add_varint(key, (unsigned)thread->capture.spared << 2 | (unsigned)thread->frozen << 1 |
                               thread->capture.call_disturbed);
    buffer_add_varint(key, (uint32_t)thread->tracer);
    buffer_add_varint(key, (uint32_t)thread->fatal_signal);
    buffer_add_varint(key, thread->stack.end);
    key_add_text(key, thread->kernel_stack);
    for (size_t i = 0; i < backtrace->count; i++)
        named_frame_add_key(key, &backtrace->frames[i]);
}

static void add_member(struct group *group, const struct snapshot *snapshot, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(snapshot, ref);
    group->samples += thread_weight(thread);
    if (group->member_count) {
        const struct actor *last = &group->members[group->member_count - 1];
        if (last->ref.process == ref.process && last->thread->tid == thread->tid)
            return;
    }
    *PUSH(group->members, group->member_count) = snapshot_actor(snapshot, ref);
}

static int compare_groups(const void *a, const void *b)
{
    const struct group *left = a, *right = b;
    const int order =
        compare_u64(urgency_of(left->members->thread), urgency_of(right->members->thread));
    if (order)
        return order;
    if (left->samples != right->samples)
        return compare_u64(right->samples, left->samples);
    return compare_actors(left->members, right->members);
}

struct group *groups_at(struct groups *groups, const struct buffer *key)
{
    const size_t index = intern_add(&groups->keys, buffer_span(key));
    if (index == groups->count)
        PUSH(groups->items, groups->count)->arrival = index;
    return &groups->items[index];
}

struct groups groups_find(const struct snapshot *snapshot, bool brief)
{
    struct groups groups = {0};
    AUTO_BUFFER struct buffer key = {0};
    struct backtrace backtrace = {0};
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        const struct process *process = &snapshot->processes[ref.process];
        if (!process_has_stacks(process) && process->status != PROCESS_KERNEL)
            continue;
        backtrace_fill(&backtrace, snapshot, process, thread, SIZE_MAX);
        if (brief)
            brief_drop_frames(&backtrace);
        make_key(&key, thread, &backtrace);
        add_member(groups_at(&groups, &key), snapshot, ref);
    }
    backtrace_deinit(&backtrace);
    SORT(groups.items, groups.count, compare_groups);
    return groups;
}

void groups_deinit(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i].members);
    free(groups->items);
    intern_deinit(&groups->keys);
    *groups = (struct groups){0};
}
