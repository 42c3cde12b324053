#include "analysis/wait_graph.h"

#include "analysis/history.h"

/* Ids are comparable only within a PID namespace, or a process if its namespace is not recorded. */
static uint64_t thread_key(const struct snapshot *snapshot, uint32_t process, int32_t id)
{
    const struct process *owner = &snapshot->processes[process];
    const uint64_t scope = owner->inner_pid && !owner->pid_namespace
                               ? UINT64_C(1) << 63 | process
                               : (uint64_t)owner->host << 32 | owner->pid_namespace;
    return hash_integer(hash_integer(0, scope), (uint32_t)id);
}

static uint64_t task_key(uint32_t process, uint64_t id)
{
    return hash_integer(hash_integer(0, process), id);
}

static struct wait_node *add_node(struct wait_graph *graph, struct actor actor)
{
    struct wait_node *node = PUSH(graph->nodes, graph->node_count);
    *node = (struct wait_node){.actor = actor,
                               .shown = !actor.process->hidden,
                               .current = true,
                               .present = true,
                               .edge = {.lead = NOT_FOUND, .next = NOT_FOUND},
                               .finding = NOT_FOUND};
    return node;
}

static void add_thread(struct wait_graph *graph, struct thread_ref ref)
{
    const struct snapshot *snapshot = graph->snapshot;
    struct wait_node *node = add_node(graph, snapshot_actor(snapshot, ref));
    const struct thread *thread = node->actor.thread;
    node->shown &= !thread->hidden;
    node->current = history_is_current(snapshot, node->actor.process, thread);
    node->ran_lately = history_ran_lately(snapshot, node->actor.process, thread);
    const bool is_alive = node->current && thread->state != 'Z' && thread->state != 'X';
    node->present = is_alive && thread->stack.end != END_KERNEL_ONLY;
    if (!is_alive)
        return;
    node->waited_ms = node->asleep_ms = history_asleep_ms(snapshot, ref);
    const int32_t id = thread->inner_tid ? thread->inner_tid : thread->tid;
    table_add(&graph->thread_by_id, thread_key(snapshot, ref.process, id), graph->node_count - 1);
}

struct actor actor_of_task(struct actor actor, struct task_member *task)
{
    static const struct wait no_wait;
    actor.task = task;
    actor.wait = task->wait ? task->wait : &no_wait;
    if (!task->diagnosis)
        task->diagnosis = ALLOCATE(struct diagnosis, 1);
    actor.diagnosis = task->diagnosis;
    return actor;
}

/* A stop makes an event loop late through no fault of the code. Its end wakes every thread, while
 * otherwise some of a runtime's own sleep for the whole life of the process. */
static bool was_continued_lately(const struct process *process)
{
    bool has_witness = false;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (thread->sleep_known && thread->asleep_ms >= LONG_WAIT_MS)
            return false;
        has_witness |= thread->sleep_known && thread->runtime.is_internal;
    }
    return has_witness;
}

static void add_task(struct wait_graph *graph, struct actor actor, struct task_member *task,
                     size_t samples, bool was_continued)
{
    struct wait_node *node = add_node(graph, actor_of_task(actor, task));
    node->waited_ms = node->asleep_ms = task->waited_ms;
    if (was_continued && node->actor.wait->lock.kind.is_global)
        node->waited_ms = node->asleep_ms = 0;
    node->ran_lately = samples > 1 && task->sample_count < 2;
    /* Two entries show that an id is not unique, and more would only make the table slow. */
    const uint64_t key = task_key(actor.ref.process, task->id);
    size_t cursor = 0, entries = 0;
    while (table_next(&graph->task_by_id, key, &cursor) != NOT_FOUND)
        entries++;
    if (entries < 2)
        table_add(&graph->task_by_id, key, graph->node_count - 1);
}

static void note_wanted_task(struct table *wanted, const struct wait *wait)
{
    if (wait && wait->lock.holder == HOLDER_TASK)
        table_add_new(wanted, wait->lock.owner_task);
}

/* A process may have a million tasks, so one that neither waits nor is waited for gets no node. */
static void add_tasks(struct wait_graph *graph, struct actor actor)
{
    const struct process *process = actor.process;
    const struct tasks *tasks = &process->tasks;
    const size_t samples = graph->snapshot->hosts[process->host].sample_count;
    const bool was_continued = was_continued_lately(process);
    struct table wanted = {0};
    for (size_t i = 0; i < process->thread_count; i++)
        note_wanted_task(&wanted, &process->threads[i].wait);
    for (size_t i = 0; i < tasks->count; i++)
        for (size_t m = 0; m < tasks->groups[i].member_count; m++)
            note_wanted_task(&wanted, tasks->groups[i].members[m].wait);
    for (size_t i = 0; i < tasks->count; i++) {
        actor.group = &tasks->groups[i];
        for (size_t m = 0; m < actor.group->member_count; m++) {
            struct task_member *task = &actor.group->members[m];
            if (task_is_current(task, samples) &&
                (task->wait || table_find(&wanted, task->id) != NOT_FOUND))
                add_task(graph, actor, task, samples, was_continued);
        }
    }
    table_deinit(&wanted);
}

void wait_graph_init(struct wait_graph *graph, struct snapshot *snapshot)
{
    *graph = (struct wait_graph){.snapshot = snapshot,
                                 .process_node = ALLOCATE(size_t, snapshot->process_count)};
    holdings_init(&graph->holdings, snapshot);
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        const struct actor whole = {.ref = {i, NO_THREAD}, .process = &snapshot->processes[i]};
        graph->process_node[i] = graph->node_count;
        add_node(graph, whole);
        for (uint32_t j = 0; j < whole.process->thread_count; j++)
            add_thread(graph, (struct thread_ref){i, j});
        if (whole.process->tasks.count)
            add_tasks(graph, whole);
    }
}

void wait_graph_deinit(struct wait_graph *graph)
{
    for (size_t i = 0; i < graph->node_count; i++)
        free(graph->nodes[i].edge.holders);
    free(graph->nodes);
    free(graph->process_node);
    table_deinit(&graph->thread_by_id);
    table_deinit(&graph->task_by_id);
    table_deinit(&graph->last_by_pool);
    holdings_deinit(&graph->holdings);
    table_deinit(&graph->claimant_by_lock);
    table_deinit(&graph->disputed_locks);
    table_deinit(&graph->crowded_locks);
}

size_t wait_graph_find_thread(const struct wait_graph *graph, uint32_t process, int32_t id)
{
    const uint64_t key = thread_key(graph->snapshot, process, id);
    size_t cursor = 0, found = NOT_FOUND, node;
    while ((node = table_next(&graph->thread_by_id, key, &cursor)) != NOT_FOUND) {
        found = node;
        if (graph->nodes[node].actor.ref.process == process)
            break;
    }
    return found;
}

size_t wait_graph_find_task(const struct wait_graph *graph, uint32_t process, uint64_t id)
{
    const uint64_t key = task_key(process, id);
    size_t cursor = 0;
    const size_t node = table_next(&graph->task_by_id, key, &cursor);
    if (node == NOT_FOUND || table_next(&graph->task_by_id, key, &cursor) != NOT_FOUND)
        return NOT_FOUND;
    const struct actor *actor = &graph->nodes[node].actor;
    return actor->ref.process == process && actor->task->id == id ? node : NOT_FOUND;
}

size_t wait_graph_finding(struct wait_graph *graph, enum finding_kind kind, enum finding_root root,
                          struct table *by_key, uint64_t key)
{
    struct snapshot *snapshot = graph->snapshot;
    const size_t known = by_key ? table_find(by_key, key) : NOT_FOUND;
    if (known != NOT_FOUND)
        return known;
    if (by_key)
        table_add(by_key, key, snapshot->finding_count);
    *PUSH(snapshot->findings, snapshot->finding_count) =
        (struct finding){.kind = kind, .root = root};
    return snapshot->finding_count - 1;
}

void wait_graph_claim(struct wait_graph *graph, size_t node, size_t finding, bool is_cause)
{
    struct finding *claimant = &graph->snapshot->findings[finding];
    const struct actor *actor = &graph->nodes[node].actor;
    graph->nodes[node].finding = finding;
    if (node_is_process(&graph->nodes[node]))
        return;
    actor->diagnosis->is_cause = is_cause;
    actor->diagnosis->is_waiter = !is_cause;
    if (is_cause)
        *PUSH(claimant->causes, claimant->cause_count) = *actor;
    else
        *PUSH(claimant->waiters, claimant->waiter_count) = *actor;
}

void wait_graph_spread(const struct wait_graph *graph, bool *marks,
                       bool (*follows)(const struct wait_edge *edge, size_t holder))
{
    /* For each node, a list of its waiters. A link is named by one more than its index. */
    AUTO_FREE size_t *first = ALLOCATE(size_t, graph->node_count);
    AUTO_FREE struct waiter_link {
        size_t waiter, next;
    } *links = NULL;
    AUTO_FREE size_t *pending = ALLOCATE(size_t, graph->node_count);
    size_t link_count = 0, count = 0;
    for (size_t node = 0; node < graph->node_count; node++) {
        const struct wait_edge *edge = &graph->nodes[node].edge;
        if (marks[node])
            pending[count++] = node;
        for (size_t i = 0; !marks[node] && i < edge->holder_count; i++) {
            if (!follows(edge, edge->holders[i]))
                continue;
            *PUSH(links, link_count) = (struct waiter_link){node, first[edge->holders[i]]};
            first[edge->holders[i]] = link_count;
        }
    }
    while (count && links) {
        for (size_t at = first[pending[--count]]; at; at = links[at - 1].next) {
            const size_t waiter = links[at - 1].waiter;
            if (!marks[waiter])
                pending[count++] = waiter;
            marks[waiter] = true;
        }
    }
}
