#include "analysis/culprits.h"

#include "analysis/activity.h"
#include "analysis/own_code.h"

/* A group of tasks that is larger than this is shown by its first member. */
enum { LARGEST_GROUP_LISTED = 1000 };

enum relevance { OF_RUNTIME, IDLE_ELSEWHERE, IN_LIBRARIES, IDLE_IN_OWN_CODE, HELD_UP, IN_OWN_CODE };

struct choice {
    const struct snapshot *snapshot;
    const struct holdings *holdings;
    struct finding *finding;
    struct backtrace backtrace;
    enum relevance best;
};

/* A task that waits for another's lock, or for an answer from its own process, keeps no thread from
 * its work. So it is more likely a victim than a cause. */
static bool is_held_up(const struct choice *choice, const struct actor *actor)
{
    const struct task_member *task = actor->task;
    if (!task || !task->wait || !task->diagnosis)
        return false;
    if (lock_has_holder(&task->diagnosis->lock))
        return task->diagnosis->owner_status == OWNER_FOUND && !task->diagnosis->is_cause;
    const struct endpoint *connection = task->wait->endpoints;
    if (task->wait->endpoint_count != 1 || !endpoint_is_unanswered(connection))
        return false;
    size_t count;
    const struct holding *servers = holdings_find(choice->holdings, actor->process->host,
                                                  endpoint_other_end(connection), &count);
    return count == 1 && servers->process == actor->ref.process;
}

static enum relevance relevance_of(struct choice *choice, const struct actor *actor)
{
    const struct backtrace *backtrace = &choice->backtrace;
    backtrace_fill_actor(&choice->backtrace, choice->snapshot, actor);
    if (actor_is_internal(actor, backtrace))
        return OF_RUNTIME;
    const bool is_own = own_code_innermost(backtrace);
    if (actor_is_idle(actor, backtrace))
        return is_own ? IDLE_IN_OWN_CODE : IDLE_ELSEWHERE;
    return !is_own ? IN_LIBRARIES : is_held_up(choice, actor) ? HELD_UP : IN_OWN_CODE;
}

/* Drops the causes so far if this one says more. Tells whether it belongs among them. */
static bool is_among_best(struct choice *choice, const struct actor *actor)
{
    const enum relevance relevance = relevance_of(choice, actor);
    if (relevance > choice->best) {
        choice->best = relevance;
        choice->finding->cause_count = 0;
    }
    return relevance == choice->best;
}

/* A task that is on a thread shows in that thread's stack. */
static void add_tasks(struct choice *choice, struct actor actor, const struct task_group *group)
{
    struct finding *finding = choice->finding;
    const size_t samples = choice->snapshot->hosts[actor.process->host].sample_count;
    const size_t most = group->member_count > LARGEST_GROUP_LISTED ? 1 : group->member_count;
    actor.group = group;
    for (size_t i = 0, listed = 0; i < group->member_count && listed < most; i++) {
        struct task_member *task = &group->members[i];
        actor.task = task;
        if (task->tid || !task_is_current(task, samples))
            continue;
        if (!listed++ && (!is_among_best(choice, &actor) || choice->best == OF_RUNTIME))
            return;
        *PUSH(finding->causes, finding->cause_count) = actor_of_task(actor, task);
    }
}

void culprits_choose(const struct wait_graph *graph, const struct wait_node *process,
                     struct finding *finding)
{
    struct choice choice = {
        .snapshot = graph->snapshot, .holdings = &graph->holdings, .finding = finding};
    for (size_t i = 0; i < process->edge.holder_count; i++) {
        const struct actor *thread = &graph->nodes[process->edge.holders[i]].actor;
        if (is_among_best(&choice, thread))
            *PUSH(finding->causes, finding->cause_count) = *thread;
    }
    const struct tasks *tasks = &process->actor.process->tasks;
    for (size_t i = 0; i < tasks->count; i++)
        add_tasks(&choice, process->actor, &tasks->groups[i]);
    backtrace_deinit(&choice.backtrace);
}
