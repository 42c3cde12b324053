#include "analysis/roots.h"

#include "analysis/backtrace.h"

struct roots {
    struct wait_graph *graph;
    struct table finding_by_key;
    struct backtrace backtrace;
};

/* Threads with one key are the causes of one finding. */
static size_t add_cause(struct roots *roots, size_t node, enum finding_kind kind,
                        enum finding_root root, uint64_t key)
{
    struct wait_graph *graph = roots->graph;
    key = hash_integer(
        hash_integer(hash_integer(kind, root), wait_graph_process(graph, node)->host), key);
    size_t index = table_find(&roots->finding_by_key, key);
    if (index == NOT_FOUND) {
        index = wait_graph_add_finding(graph, kind, root);
        table_add(&roots->finding_by_key, key, index);
    }
    wait_graph_claim(graph, node, index, true);
    struct finding *finding = &graph->known->snapshot->findings[index];
    const uint64_t waited = graph->nodes[node].waited_ms;
    finding->shortest_ms =
        finding->cause_count == 1 ? waited : min_u64(finding->shortest_ms, waited);
    finding->longest_ms = max_u64(finding->longest_ms, waited);
    return index;
}

/* A tracer such as strace stops its threads all the time, but only for a moment. */
static bool is_stopped(const struct thread *thread, bool for_long)
{
    return thread->frozen || thread->state == 'T' ||
           (thread->state == 't' && (for_long || !thread->sleep_known));
}

/* After a fork, the thread that forked may still release a lock that has its old id. */
static bool waits_for_abandoned_lock(const struct wait_graph *graph, size_t node, bool for_long)
{
    const struct thread *thread = wait_graph_thread(graph, node);
    const enum owner_status status = thread->diagnosis.owner_status;
    if (thread->diagnosis.lock.use == LOCK_JOIN ||
        (status != OWNER_EXITED && status != OWNER_BEFORE_FORK))
        return false;
    return for_long ||
           (thread->wait.confirmed &&
            (!thread->sleep_known || wait_graph_process(graph, node)->thread_count == 1));
}

/* The handler waits for one of the C library's locks, and the signal came inside that library. */
static bool reenters_library(struct roots *roots, size_t node)
{
    const struct thread *thread = wait_graph_thread(roots->graph, node);
    if (!thread->diagnosis.lock.is_internal)
        return false;
    backtrace_fill(&roots->backtrace, roots->graph->known->snapshot,
                   wait_graph_process(roots->graph, node), thread, SIZE_MAX);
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

static void judge_thread(struct roots *roots, size_t node)
{
    struct wait_graph *graph = roots->graph;
    const struct thread *thread = wait_graph_thread(graph, node);
    const uint32_t process = graph->nodes[node].ref.process;
    const bool for_long = graph->nodes[node].waited_ms >= LONG_WAIT_MS;
    if (is_stopped(thread, for_long))
        graph->nodes[graph->first_node[process]].finding =
            add_cause(roots, node, FINDING_STOPPED, ROOT_PROCESS, process);
    else if (thread->state == 'D' && for_long)
        add_cause(roots, node, FINDING_UNINTERRUPTIBLE, ROOT_THREADS,
                  thread->kernel_stack ? hash_text(0, thread->kernel_stack) : process);
    else if (waits_for_abandoned_lock(graph, node, for_long))
        add_cause(roots, node, FINDING_ABANDONED_LOCK, ROOT_UNSEEN,
                  hash_integer(process, thread->wait.lock.address));
    else if (for_long && reenters_library(roots, node))
        add_cause(roots, node, FINDING_PROBABLE_DEADLOCK, ROOT_SIGNAL_HANDLER, node);
}

static bool only_a_sibling_can_wake(const struct wait_graph *graph, size_t node)
{
    const struct thread *thread = wait_graph_thread(graph, node);
    const struct wait *wait = &thread->wait;
    const bool at_rest = graph->nodes[node].waited_ms >= LONG_WAIT_MS ||
                         (wait->confirmed && thread_has(thread, GIVES_WHOLE_PROCESS));
    return at_rest && !thread->hidden && wait_kind(wait) == CALL_FUTEX &&
           wait->lock.kind.use != LOCK_UNEXAMINED && !wait_lock_is_timed(wait) &&
           (!wait->lock.shared || thread->diagnosis.lock.use == LOCK_JOIN);
}

/* Returns the finding that every thread of the process has, or NOT_FOUND. */
static size_t common_finding(const struct wait_graph *graph, size_t process)
{
    size_t common = NOT_FOUND;
    for (size_t node = process + 1; node < wait_graph_process_end(graph, process); node++) {
        if (!graph->nodes[node].present)
            continue;
        if (graph->nodes[node].finding == NOT_FOUND ||
            (common != NOT_FOUND && common != graph->nodes[node].finding))
            return NOT_FOUND;
        common = graph->nodes[node].finding;
    }
    return common;
}

static void judge_process(struct roots *roots, size_t process)
{
    struct wait_graph *graph = roots->graph;
    const size_t end = wait_graph_process_end(graph, process);
    bool all_asleep = wait_graph_process(graph, process)->status == PROCESS_OK;
    size_t present = 0, last = process;
    for (size_t node = process + 1; all_asleep && node < end; node++) {
        if (!graph->nodes[node].present)
            continue;
        present++;
        last = node;
        all_asleep =
            graph->nodes[node].finding == NOT_FOUND && only_a_sibling_can_wake(graph, node);
    }
    /* A lone thread that waits on a semaphore or the like is waiting for a signal handler. */
    if (!present ||
        (present == 1 && !lock_has_holder(&wait_graph_thread(graph, last)->diagnosis.lock) &&
         wait_graph_thread(graph, last)->diagnosis.lock.use != LOCK_AMBIGUOUS &&
         wait_graph_thread(graph, last)->diagnosis.lock.use != LOCK_WORD))
        all_asleep = false;
    for (size_t node = process + 1; all_asleep && node < end; node++)
        if (graph->nodes[node].present && graph->nodes[node].lead == NOT_FOUND)
            graph->nodes[process].finding =
                add_cause(roots, node, FINDING_PROBABLE_DEADLOCK, ROOT_PROCESS, process);
    if (graph->nodes[process].finding == NOT_FOUND)
        graph->nodes[process].finding = common_finding(graph, process);
}

void find_roots(struct wait_graph *graph)
{
    struct roots roots = {.graph = graph};
    for (size_t node = 0; node < graph->node_count; node++) {
        const struct thread *thread = wait_graph_thread(graph, node);
        if (thread && !thread->hidden && !wait_graph_process(graph, node)->hidden &&
            graph->nodes[node].present && graph->nodes[node].finding == NOT_FOUND)
            judge_thread(&roots, node);
    }
    for (size_t i = 0; i < graph->known->snapshot->process_count; i++)
        if (!graph->known->snapshot->processes[i].hidden)
            judge_process(&roots, graph->first_node[i]);
    table_deinit(&roots.finding_by_key);
    backtrace_deinit(&roots.backtrace);
}
