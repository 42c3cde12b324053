#include "analysis/edges.h"

void lock_want_symbol(struct snapshot *snapshot, const struct process *process,
                      const struct wait *wait)
{
    const struct lock *lock = &wait->lock;
    const struct module *module =
        wait_is_for_lock(wait) ? process_module_at(process, lock->address) : NULL;
    if (module)
        file_want_symbol(snapshot->files[module->file],
                         (lock->address - module->base) | SYMBOL_IS_DATA);
}

static char *symbol_of(const struct snapshot *snapshot, const struct process *process,
                       const struct lock *lock)
{
    const struct module *module = process_module_at(process, lock->address);
    const struct symbol *symbol = module
                                      ? file_symbol(snapshot->files[module->file],
                                                    (lock->address - module->base) | SYMBOL_IS_DATA)
                                      : NULL;
    return symbol && symbol->place_count ? text_copy(symbol->places->function) : NULL;
}

static enum owner_status judge_owner(const struct actor *waiter, const struct actor *owner)
{
    const struct lock *lock = &waiter->wait->lock;
    /* Without a second look, the owner may have changed, or started after the threads were listed.
     */
    const bool of_one_moment = waiter->wait->confirmed ||
                               (waiter->thread && thread_has(waiter->thread, GIVES_WHOLE_PROCESS));
    const enum owner_status doubtful =
        lock->kind.records_holder ? OWNER_CHANGING : OWNER_NOT_RECORDED;
    if (!owner && lock->guessed)
        return doubtful;
    /* Nothing shows that a runtime has listed all of its tasks. */
    const bool would_be_listed =
        lock->holder == HOLDER_THREAD && !lock->shared && waiter->process->status == PROCESS_OK;
    if (!owner)
        return of_one_moment && would_be_listed ? OWNER_EXITED : OWNER_NOT_DUMPED;
    if (owner->process != waiter->process)
        return lock->shared ? OWNER_FOUND : OWNER_BEFORE_FORK;
    /* One who took the lock just after it was seen waiting would seem to wait for itself. */
    return actor_equal(owner, waiter) && !of_one_moment ? doubtful : OWNER_FOUND;
}

static size_t find_owner(const struct wait_graph *graph, const struct actor *waiter)
{
    const struct lock *lock = &waiter->wait->lock;
    if (lock->holder == HOLDER_TASK)
        return wait_graph_find_task(graph, waiter->ref.process, lock->owner_task);
    return lock->owner ? wait_graph_find_thread(graph, waiter->ref.process, lock->owner)
                       : NOT_FOUND;
}

/* Returns the node of an owner who could release the lock, or NOT_FOUND. */
static size_t diagnose(const struct wait_graph *graph, const struct wait_node *node)
{
    static const enum owner_status without_owner[HOLDER_COUNT] = {
        [HOLDER_NOT_RECORDED] = OWNER_NOT_RECORDED,
        [HOLDER_READERS] = OWNER_READERS,
        [HOLDER_CHANGING] = OWNER_CHANGING,
        [HOLDER_POOL] = OWNER_POOL,
    };
    const struct actor *waiter = &node->actor;
    const struct lock *lock = &waiter->wait->lock;
    struct diagnosis *diagnosis = waiter->diagnosis;
    const size_t found = find_owner(graph, waiter);
    const struct actor *owner = found == NOT_FOUND ? NULL : &graph->nodes[found].actor;
    const bool mistaken = lock->otherwise.use && (!owner || owner->process != waiter->process ||
                                                  actor_equal(owner, waiter));

    diagnosis->lock = mistaken ? lock->otherwise : lock->kind;
    diagnosis->lock_symbol = *lock->subject ? text_copy(lock->subject)
                                            : symbol_of(graph->snapshot, waiter->process, lock);
    if (!node->current)
        return NOT_FOUND;
    diagnosis->owner_status = mistaken                      ? OWNER_NOT_RECORDED
                              : without_owner[lock->holder] ? without_owner[lock->holder]
                                                            : judge_owner(waiter, owner);
    if (diagnosis->owner_status < OWNER_FOUND)
        return NOT_FOUND;
    diagnosis->owner = owner ? *owner : (struct actor){0};
    diagnosis->owner_tid = owner ? actor_tid(owner) : lock->owner;
    return diagnosis->owner_status == OWNER_FOUND ? found : NOT_FOUND;
}

/* The time comes from the holder's sleep, or from a watch in which the lock did not change hands.
 */
static uint64_t time_of_watched_waiter(const struct wait_graph *graph, const struct wait_node *node)
{
    if (node->edge.lead == NOT_FOUND)
        return 0;
    const uint64_t held_ms = graph->nodes[node->edge.lead].asleep_ms;
    return node->actor.wait->progress == PROGRESS_NONE
               ? max_u64(max_u64(held_ms, node->asleep_ms), LONG_WAIT_MS)
               : held_ms;
}

void lock_edge(const struct wait_graph *graph, struct wait_node *node)
{
    static const enum resource_kind kinds[LOCK_USE_COUNT] = {
        [LOCK_WORD] = RESOURCE_SIGNAL,   [LOCK_HELD] = RESOURCE_LOCK,
        [LOCK_SIGNAL] = RESOURCE_SIGNAL, [LOCK_AMBIGUOUS] = RESOURCE_SIGNAL,
        [LOCK_JOIN] = RESOURCE_FUTURE,   [LOCK_FUTURE] = RESOURCE_FUTURE,
    };
    const struct wait *wait = node->actor.wait;
    struct wait_edge *edge = &node->edge;
    edge->resource = resource_of_process(node, wait->lock.address);
    if (!node->shown)
        return;
    edge->lead = diagnose(graph, node);
    edge->kind = kinds[node->actor.diagnosis->lock.use];
    edge->open_ended = wait_lock_is_timed(wait);
    if (edge->lead != NOT_FOUND)
        *PUSH(edge->holders, edge->holder_count) = edge->lead;
    if (node->actor.diagnosis->owner_status == OWNER_POOL)
        pool_edge(graph, node);
    if (actor_needs_watching(&node->actor))
        node->waited_ms = time_of_watched_waiter(graph, node);
}
