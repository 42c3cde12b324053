#include "analysis/passes.h"

#include "analysis/backtrace.h"

struct roots {
    struct wait_graph *graph;
    struct table finding_by_key;
    struct backtrace backtrace;
};

/* Nodes with one key are the causes of one finding. */
static size_t add_cause(struct roots *roots, size_t index, enum finding_kind kind,
                        enum finding_root root, uint64_t key)
{
    struct wait_graph *graph = roots->graph;
    const struct wait_node *node = &graph->nodes[index];
    key = hash_integer(hash_integer(hash_integer(kind, root), node->actor.process->host), key);
    wait_graph_claim(graph, index,
                     wait_graph_finding(graph, kind, root, &roots->finding_by_key, key), true);
    struct finding *finding = &graph->snapshot->findings[node->finding];
    finding->shortest_ms = finding->cause_count == 1
                               ? node->waited_ms
                               : min_u64(finding->shortest_ms, node->waited_ms);
    finding->longest_ms = max_u64(finding->longest_ms, node->waited_ms);
    return node->finding;
}

/* A tracer such as strace stops its threads all the time, but only for a moment. */
static bool is_stopped(const struct thread *thread, bool for_long)
{
    return thread->frozen || thread->state == 'T' ||
           (thread->state == 't' && (for_long || !thread->sleep_known));
}

static bool has_lost_owner(const struct wait_node *node)
{
    const enum owner_status status = node->actor.diagnosis->owner_status;
    return node->edge.kind != RESOURCE_FUTURE &&
           (status == OWNER_EXITED || status == OWNER_BEFORE_FORK);
}

/* A fork keeps the stack of the thread that forked where it was. */
static bool are_on_other_stacks(const struct thread *a, const struct thread *b)
{
    return stack_is_perfect(&a->stack) && stack_is_perfect(&b->stack) && a->stack.count &&
           b->stack.count &&
           a->stack.frames[a->stack.count - 1].sp != b->stack.frames[b->stack.count - 1].sp;
}

/* The thread that forked goes on as the main thread under a new id, and may yet release a lock that
 * has its old one. Ids rise, so an owner from before the fork has a lower one than the process. */
static bool forker_could_release(const struct wait_graph *graph, const struct wait_node *node)
{
    enum { LONGEST_CHAIN = 64 };
    const struct actor *waiter = &node->actor;
    const struct thread *owner = waiter->diagnosis->owner.thread;
    const int32_t id =
        waiter->process->inner_pid ? waiter->process->inner_pid : waiter->process->pid;
    size_t at = wait_graph_find_thread(graph, waiter->ref.process, id);
    if (at == NOT_FOUND || (owner ? are_on_other_stacks(owner, graph->nodes[at].actor.thread)
                                  : waiter->wait->lock.owner >= id))
        return false;
    for (int i = 0; at != NOT_FOUND && i < LONGEST_CHAIN; i++, at = graph->nodes[at].edge.lead)
        if (graph->nodes[at].edge.resource == node->edge.resource)
            return false;
    return true;
}

static bool waits_for_abandoned_lock(const struct wait_node *node, bool for_long)
{
    const struct actor *actor = &node->actor;
    if (!has_lost_owner(node))
        return false;
    return for_long || (actor->wait->confirmed &&
                        (!actor_knows_its_time(actor) || actor->process->thread_count == 1));
}

/* The handler waits for one of the C library's locks, and the signal came inside that library. */
static bool reenters_library(struct roots *roots, const struct actor *actor)
{
    if (!actor->diagnosis->lock.is_internal)
        return false;
    backtrace_fill_actor(&roots->backtrace, roots->graph->snapshot, actor);
    const struct named_frame *frames = roots->backtrace.frames;
    const struct module *library = NULL;
    for (size_t i = 0; i + 1 < roots->backtrace.count; i++) {
        /* On i386 a stack begins in the vDSO. */
        library = library || text_equal(frames[i].path, "[vdso]") ? library : frames[i].module;
        for (size_t next = i + 1;
             frames[i].frame->is_signal && next < min_size(i + 3, roots->backtrace.count); next++)
            if (frames[next].module == library &&
                (next == i + 1 || text_equal(frames[i + 1].path, "[vdso]")))
                return true;
    }
    return false;
}

static void judge_waiter(struct roots *roots, size_t index)
{
    struct wait_graph *graph = roots->graph;
    const struct wait_node *node = &graph->nodes[index];
    const struct thread *thread = node->actor.thread;
    const uint32_t process = node->actor.ref.process;
    const bool for_long = node->waited_ms >= LONG_WAIT_MS;
    if (has_lost_owner(node) && forker_could_release(graph, node))
        node->actor.diagnosis->owner_status = OWNER_MAY_HAVE_FORKED;
    if (thread && is_stopped(thread, for_long))
        graph->nodes[graph->process_node[process]].finding =
            add_cause(roots, index, FINDING_STOPPED, ROOT_PROCESS, process);
    else if (thread && thread->state == 'D' && for_long)
        add_cause(roots, index, FINDING_UNINTERRUPTIBLE, ROOT_THREADS,
                  thread->kernel_stack ? hash_text(0, thread->kernel_stack) : process);
    else if (waits_for_abandoned_lock(node, for_long))
        add_cause(roots, index, FINDING_ABANDONED_LOCK, ROOT_UNSEEN, node->edge.resource);
    else if (for_long && reenters_library(roots, &node->actor))
        add_cause(roots, index, FINDING_PROBABLE_DEADLOCK, ROOT_SIGNAL_HANDLER, index);
}

/* Only a futex is known to sleep until it is woken. */
static bool only_a_sibling_can_wake(const struct wait_node *node)
{
    const struct wait *wait = node->actor.wait;
    const bool at_rest = node->waited_ms >= LONG_WAIT_MS ||
                         (wait->confirmed && thread_has(node->actor.thread, GIVES_WHOLE_PROCESS));
    return at_rest && node->shown && wait_kind(wait) == CALL_FUTEX &&
           node->edge.kind != RESOURCE_NONE && !node->edge.open_ended &&
           (!wait->lock.shared || node->edge.kind == RESOURCE_FUTURE);
}

static bool nobody_is_left_to_wake(const struct wait_node *nodes, const struct wait_edge *threads)
{
    bool takes_signals = false, wants_lock = false;
    for (size_t i = 0; i < threads->holder_count; i++) {
        const struct wait_node *thread = &nodes[threads->holders[i]];
        if (thread->finding != NOT_FOUND || !only_a_sibling_can_wake(thread))
            return false;
        /* A lone thread that waits on a semaphore or the like is waiting for a signal handler. */
        const enum lock_use use = thread->actor.diagnosis->lock.use;
        if (threads->holder_count == 1 && (use == LOCK_SIGNAL || use == LOCK_JOIN))
            return false;
        takes_signals |= thread->actor.wait->doubts & (DOUBT_SIGNAL | DOUBT_TIMER);
        wants_lock |= use == LOCK_HELD || use == LOCK_AMBIGUOUS;
    }
    /* A service may rest until a signal brings work, but not while one of its threads wants a lock.
     */
    return !threads->open_ended && (wants_lock || !takes_signals);
}

/* Returns the finding that all of the threads have, or NOT_FOUND. */
static size_t common_finding(const struct wait_node *nodes, const struct wait_edge *threads)
{
    const size_t common = threads->holder_count ? nodes[*threads->holders].finding : NOT_FOUND;
    for (size_t i = 0; i < threads->holder_count; i++)
        if (nodes[threads->holders[i]].finding != common)
            return NOT_FOUND;
    return common;
}

static void judge_process(struct roots *roots, size_t index)
{
    struct wait_node *nodes = roots->graph->nodes, *process = &nodes[index];
    const struct wait_edge *threads = &process->edge;
    const bool is_stuck = nobody_is_left_to_wake(nodes, threads);
    for (size_t i = 0; is_stuck && i < threads->holder_count; i++)
        if (nodes[threads->holders[i]].edge.lead == NOT_FOUND)
            process->finding = add_cause(roots, threads->holders[i], FINDING_PROBABLE_DEADLOCK,
                                         ROOT_PROCESS, index);
    if (process->finding == NOT_FOUND)
        process->finding = common_finding(nodes, threads);
}

void find_roots(struct wait_graph *graph)
{
    struct roots roots = {.graph = graph};
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_node *node = &graph->nodes[i];
        if (!node_is_process(node) && node->shown && node->present && node->finding == NOT_FOUND)
            judge_waiter(&roots, i);
    }
    for (size_t i = 0; i < graph->snapshot->process_count; i++)
        if (!graph->snapshot->processes[i].hidden)
            judge_process(&roots, graph->process_node[i]);
    table_deinit(&roots.finding_by_key);
    backtrace_deinit(&roots.backtrace);
}
