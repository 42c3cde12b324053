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

static uint64_t shared_resource(const struct process *process, uint64_t key)
{
    return hash_integer(hash_integer(1, process->host), key);
}

static uint64_t resource_of(const struct wait_node *node)
{
    const struct lock *lock = &node->actor.wait->lock;
    return lock->shared_key ? shared_resource(node->actor.process, lock->shared_key)
                            : resource_of_process(node, lock->address);
}

static void note_claims(struct wait_graph *graph, const struct actor *whole)
{
    for (size_t i = 0; i < whole->process->claim_count; i++) {
        const struct shared_claim *claim = &whole->process->claims[i];
        const uint64_t resource = shared_resource(whole->process, claim->key);
        const size_t thread = wait_graph_find_thread(graph, whole->ref.process, claim->tid);
        const size_t earlier = table_find(&graph->claimant_by_lock, resource);
        if (thread == NOT_FOUND || graph->nodes[thread].actor.process != whole->process)
            continue;
        if (earlier == NOT_FOUND)
            table_add(&graph->claimant_by_lock, resource, thread);
        else if (earlier != thread)
            table_add_new(&graph->disputed_locks, resource);
    }
}

void survey_locks(struct wait_graph *graph)
{
    struct table wanted = {0};
    for (const struct wait_node *node = graph->nodes;
         node && node < graph->nodes + graph->node_count; node++) {
        if (node_is_process(node))
            note_claims(graph, &node->actor);
        else if (node->present && node->actor.wait->lock.kind.use == LOCK_AMBIGUOUS &&
                 !table_add_new(&wanted, resource_of(node)))
            table_add_new(&graph->crowded_locks, resource_of(node));
    }
    table_deinit(&wanted);
}

static size_t find_shared_claimant(const struct wait_graph *graph, const struct wait_node *node)
{
    return node->current && node->actor.wait->lock.holder == HOLDER_NOT_RECORDED &&
                   table_find(&graph->disputed_locks, node->edge.resource) == NOT_FOUND
               ? table_find(&graph->claimant_by_lock, node->edge.resource)
               : NOT_FOUND;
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
    if (!owner && (lock->guessed || lock->claimed))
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
    const size_t claimant = find_shared_claimant(graph, node);
    const size_t found = claimant != NOT_FOUND ? claimant : find_owner(graph, waiter);
    const struct actor *owner = found == NOT_FOUND ? NULL : &graph->nodes[found].actor;
    const bool mistaken = lock->otherwise.use && (!owner || owner->process != waiter->process ||
                                                  actor_equal(owner, waiter));

    diagnosis->lock = mistaken ? lock->otherwise : lock->kind;
    diagnosis->lock_symbol = *lock->subject ? text_copy(lock->subject)
                                            : symbol_of(graph->snapshot, waiter->process, lock);
    if (!node->current)
        return NOT_FOUND;
    diagnosis->owner_status = mistaken                      ? OWNER_NOT_RECORDED
                              : claimant != NOT_FOUND       ? OWNER_FOUND
                              : without_owner[lock->holder] ? without_owner[lock->holder]
                                                            : judge_owner(waiter, owner);
    if (diagnosis->owner_status < OWNER_FOUND)
        return NOT_FOUND;
    diagnosis->owner_is_claimed = lock->claimed || claimant != NOT_FOUND;
    diagnosis->owner = owner ? *owner : (struct actor){0};
    diagnosis->owner_tid = owner ? actor_tid(owner) : lock->owner;
    return diagnosis->owner_status == OWNER_FOUND ? found : NOT_FOUND;
}

/* The time comes from the holder's sleep, or from a watch in which the lock did not change hands.
 */
static uint64_t time_of_watched_waiter(const struct wait_graph *graph, const struct wait_node *node)
{
    if (node->actor.wait->lock.overstates_times)
        return node->actor.wait->progress == PROGRESS_NONE ? LONG_WAIT_MS : 0;
    if (node->edge.lead == NOT_FOUND)
        return 0;
    const uint64_t held_ms = graph->nodes[node->edge.lead].asleep_ms;
    return node->actor.wait->progress == PROGRESS_NONE
               ? max_u64(max_u64(held_ms, node->asleep_ms), LONG_WAIT_MS)
               : held_ms;
}

/* One who waits for a signal has a lock to itself, which nobody claims. */
static void settle_use(const struct wait_graph *graph, const struct wait_node *node)
{
    struct lock_kind *kind = &node->actor.diagnosis->lock;
    if (kind->use == LOCK_AMBIGUOUS &&
        (node->edge.lead != NOT_FOUND ||
         table_find(&graph->crowded_locks, node->edge.resource) != NOT_FOUND))
        kind->use = LOCK_HELD;
}

/* A claim may outlast the holding, so a busy program can show a cycle of claims for a moment. Where
 * time can be told, the wait must therefore be long. */
static void doubt_claim(struct wait_node *node)
{
    const struct actor *actor = &node->actor;
    const bool is_frozen =
        actor->process->thread_count && thread_has(actor->process->threads, GIVES_WHOLE_PROCESS);
    node->edge.doubts |= DOUBT_CLAIMED;
    node->edge.open_ended |= node->waited_ms < LONG_WAIT_MS && !is_frozen &&
                             (actor_knows_its_time(actor) || actor_needs_watching(actor));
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
    edge->resource = resource_of(node);
    if (!node->shown)
        return;
    edge->lead = diagnose(graph, node);
    settle_use(graph, node);
    edge->kind = kinds[node->actor.diagnosis->lock.use];
    edge->open_ended = wait_lock_is_timed(wait);
    if (edge->lead != NOT_FOUND)
        *PUSH(edge->holders, edge->holder_count) = edge->lead;
    if (node->actor.diagnosis->owner_status == OWNER_POOL)
        pool_edge(graph, node);
    if (actor_needs_watching(&node->actor))
        node->waited_ms = time_of_watched_waiter(graph, node);
    if (wait->lock.is_for_session)
        edge->doubts |= DOUBT_DETECTOR;
    if (node->actor.diagnosis->owner_is_claimed)
        doubt_claim(node);
}
