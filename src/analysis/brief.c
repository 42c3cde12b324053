#include "analysis/brief.h"

#include "analysis/activity.h"

bool brief_keeps_frame(const struct named_frame *named)
{
    if (named->origin == ORIGIN_LIBRARY)
        return named->frame->is_signal || *named->place->runtime || named->package;
    return named->origin != ORIGIN_RUNTIME;
}

void brief_drop_frames(struct backtrace *backtrace)
{
    size_t kept = 0;
    for (size_t i = 0; i < backtrace->count; i++)
        if (brief_keeps_frame(&backtrace->frames[i]))
            backtrace->frames[kept++] = backtrace->frames[i];
    backtrace->count = kept;
}

static bool is_internal(struct backtrace *backtrace, const struct snapshot *snapshot,
                        const struct actor *actor)
{
    backtrace_fill_actor(backtrace, snapshot, actor);
    return actor_is_internal(actor, backtrace);
}

void brief_drop_tasks(struct snapshot *snapshot)
{
    struct backtrace backtrace = {0};
    for (size_t p = 0; p < snapshot->process_count; p++) {
        struct tasks *tasks = &snapshot->processes[p].tasks;
        size_t kept = 0;
        for (size_t g = 0; g < tasks->count; g++) {
            const struct actor actor = {.process = &snapshot->processes[p],
                                        .group = &tasks->groups[g]};
            if (is_internal(&backtrace, snapshot, &actor))
                task_group_deinit(&tasks->groups[g]);
            else
                tasks->groups[kept++] = tasks->groups[g];
        }
        tasks->count = kept;
        table_deinit(&tasks->index);
    }
    backtrace_deinit(&backtrace);
}

void brief_hide_threads(struct snapshot *snapshot)
{
    struct backtrace backtrace = {0};
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        const struct actor actor = snapshot_actor(snapshot, ref);
        const struct diagnosis *diagnosis = &thread->diagnosis;
        thread->hidden = !thread->fatal_signal && !diagnosis->is_cause && !diagnosis->is_waiter &&
                         !diagnosis->deadlocked && is_internal(&backtrace, snapshot, &actor);
    }
    backtrace_deinit(&backtrace);
}
