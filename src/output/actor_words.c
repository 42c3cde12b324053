#include "output/words.h"

#include <inttypes.h>

void actor_id_in_words(struct buffer *out, const struct actor *actor)
{
    if (actor->thread)
        buffer_format(out, "LWP %" PRId32, actor->thread->tid);
    else if (actor->task->id)
        buffer_format(out, "%s %" PRIu64, actor_noun(actor), actor->task->id);
    else
        buffer_add_text(out, actor_noun(actor));
}

const char *actor_name(const struct actor *actor)
{
    if (actor->thread)
        return thread_given_name(actor->thread);
    return actor->task->name ? actor->task->name : "";
}

const char *actor_noun(const struct actor *actor)
{
    return actor->thread ? "thread" : task_group_noun(actor->group);
}

void headcount_add(struct headcount *count, const struct actor *actors, size_t actor_count)
{
    for (size_t i = 0; i < actor_count; i++) {
        const char *noun = actor_noun(&actors[i]);
        if (actors[i].thread)
            count->threads++;
        else
            count->task_noun =
                !count->tasks++ || text_equal(noun, count->task_noun) ? noun : "task";
    }
}

void headcount_in_words(struct buffer *out, const struct headcount *count, const char *adjective)
{
    if (count->threads || !count->tasks)
        buffer_format(out, "%zu %sthread%s", count->threads, adjective,
                      count->threads == 1 ? "" : "s");
    if (count->tasks)
        buffer_format(out, "%s%zu %s%s%s", count->threads ? " and " : "", count->tasks, adjective,
                      count->task_noun, count->tasks == 1 ? "" : "s");
}

const char *task_state_preposition(const char *state)
{
    static const char *const adjectives[] = {"running", "runnable",    "pending", "waiting",
                                             "blocked", "not polling", NULL};
    return text_among(state, adjectives) ? "" : "in ";
}

bool actor_is_whole_process(const struct actor *actor)
{
    const struct process *process = actor->process;
    return actor->thread && process->threads->tid == process->pid &&
           process->threads[process->thread_count - 1].tid == process->pid;
}
