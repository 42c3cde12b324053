#include "analysis/idle.h"

#include "analysis/own_code.h"

static bool is_accepting(const struct wait *wait)
{
    return wait->in_call && wait->call && text_starts_with(wait->call->name, "accept");
}

static uint64_t lock_key(const struct wait_graph *graph, size_t node)
{
    const struct wait *wait = &wait_graph_thread(graph, node)->wait;
    return wait_is_for_file_lock(wait)
               ? wait->channel.inode
               : hash_integer(graph->nodes[node].ref.process, wait->lock.address);
}

void idle_judge_init(struct idle_judge *judge, const struct wait_graph *graph)
{
    *judge = (struct idle_judge){.graph = graph,
                                 .accepts = ALLOCATE(bool, graph->known->snapshot->process_count)};
    for (size_t node = 0; node < graph->node_count; node++) {
        const struct thread *thread = wait_graph_thread(graph, node);
        if (!thread || !graph->nodes[node].present)
            continue;
        judge->accepts[graph->nodes[node].ref.process] |= is_accepting(&thread->wait);
        if (graph->nodes[node].waited_ms < LONG_WAIT_MS &&
            (lock_has_holder(&thread->diagnosis.lock) || wait_is_for_file_lock(&thread->wait)) &&
            table_find(&judge->recently_wanted, lock_key(graph, node)) == NOT_FOUND)
            table_add(&judge->recently_wanted, lock_key(graph, node), node);
    }
}

void idle_judge_deinit(struct idle_judge *judge)
{
    table_deinit(&judge->recently_wanted);
    free(judge->accepts);
    backtrace_deinit(&judge->backtrace);
}

/* Stands for the program's function that the thread is in, or for want of a name, for its caller.
 */
static uint64_t own_function(struct idle_judge *judge, size_t node)
{
    const struct wait_graph *graph = judge->graph;
    backtrace_fill(&judge->backtrace, graph->known->snapshot, wait_graph_process(graph, node),
                   wait_graph_thread(graph, node), SIZE_MAX);
    const struct named_frame *own = own_code_frame(&judge->backtrace);
    if (own && own->place->function)
        return hash_text(0, own->place->function);
    return own && own + 1 < judge->backtrace.frames + judge->backtrace.count ? own[1].frame->pc
                                                                             : node;
}

/* In some pools, the one thread that waits for work holds a lock at which the others queue. */
static bool leads_idle_pool(struct idle_judge *judge, size_t holder, size_t waiter)
{
    const struct thread *thread = wait_graph_thread(judge->graph, holder);
    const struct wait *wait = &thread->wait;
    bool listens = is_accepting(wait), talks = false;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        listens |= wait->endpoints[i].listens;
        talks |= wait->endpoints[i].channel.kind != CHANNEL_NONE;
    }
    const enum lock_use use = thread->diagnosis.lock.use;
    const bool awaits_event = (wait_is_epoll(wait) && !talks) || use == LOCK_WORD ||
                              use == LOCK_SIGNAL || use == LOCK_AMBIGUOUS;
    return listens || (awaits_event && own_function(judge, holder) == own_function(judge, waiter));
}

/* A holder that was read while it still waited for this lock has taken it only since. */
static bool has_slept_with_lock(const struct wait_graph *graph, size_t holder, size_t waiter)
{
    return holder != NOT_FOUND && graph->nodes[holder].waited_ms >= LONG_WAIT_MS &&
           lock_key(graph, holder) != lock_key(graph, waiter);
}

bool idle_explains_wait(struct idle_judge *judge, size_t node)
{
    const struct wait_graph *graph = judge->graph;
    const struct thread *thread = wait_graph_thread(graph, node);
    if (!lock_has_holder(&thread->diagnosis.lock) && !wait_is_for_file_lock(&thread->wait))
        return false;
    size_t holder = graph->nodes[node].lead;
    if (holder != NOT_FOUND && !wait_graph_thread(graph, holder))
        holder = graph->nodes[holder].lead;
    /* A lock that changes hands keeps getting new waiters, and its holder is never long asleep. */
    if (table_find(&judge->recently_wanted, lock_key(graph, node)) != NOT_FOUND &&
        !has_slept_with_lock(graph, holder, node))
        return true;
    if (holder == NOT_FOUND)
        return !wait_is_for_file_lock(&thread->wait) &&
               judge->accepts[graph->nodes[node].ref.process];
    /* A second instance that waits for a server's lock file is blocked, however idle that is. */
    const bool same_program =
        strcmp(wait_graph_process(graph, holder)->name, wait_graph_process(graph, node)->name) == 0;
    return !thread->diagnosis.lock.is_global && same_program &&
           leads_idle_pool(judge, holder, node);
}
