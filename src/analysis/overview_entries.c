/* Gathers one process's threads and tasks into entries. */
#include "analysis/activity.h"
#include "analysis/history.h"
#include "analysis/overview.h"
#include "base/intern.h"

/* With more different waits than this, the rest of an entry's members are only counted. */
enum { MOST_WAITS = 64 };

struct gathering {
    const struct snapshot *snapshot;
    struct overview_section *section;
    struct table entry_by_key;
    struct table thread_tids;
    bool tasks_await_descriptors;
    /* The threads of a pool have one stack, so what was read of the last one is kept. */
    const struct stack *last_stack;
    struct backtrace backtrace;
    struct own_chain chain;
};

static void add_wait(struct overview_entry *entry, const struct overview_wait *wait)
{
    size_t at = 0;
    while (at < entry->wait_count && entry->waits[at].key != wait->key)
        at++;
    if (at < entry->wait_count) {
        entry->waits[at].count += wait->count;
        entry->waits[at].varies |= wait->varies || wait->object_key != entry->waits[at].object_key;
    } else if (at < MOST_WAITS) {
        *PUSH(entry->waits, entry->wait_count) = *wait;
    }
}

static void add_name(struct overview_entry *entry, const char *name, size_t length)
{
    size_t shared = 0;
    while (shared < min_size(entry->name_length, length) && entry->name[shared] == name[shared])
        shared++;
    entry->names_differ |= shared != entry->name_length || shared != length;
    entry->name_length = shared;
}

static void add_time(struct overview_entry *entry, uint64_t shortest_ms, uint64_t longest_ms)
{
    entry->shortest_ms = entry->knows_time ? min_u64(entry->shortest_ms, shortest_ms) : shortest_ms;
    entry->longest_ms = max_u64(entry->longest_ms, longest_ms);
    entry->knows_time = true;
}

void overview_entry_absorb(struct overview_entry *entry, struct overview_entry *other)
{
    entry->count += other->count;
    entry->cpu_percent += other->cpu_percent;
    for (size_t i = 0; i < other->tid_count; i++)
        *PUSH(entry->tids, entry->tid_count) = other->tids[i];
    add_name(entry, other->name, other->name_length);
    entry->names_differ |= other->names_differ;
    if (other->knows_time)
        add_time(entry, other->shortest_ms, other->longest_ms);
    for (size_t i = 0; i < other->wait_count; i++)
        add_wait(entry, &other->waits[i]);
    free(other->tids);
    free(other->waits);
}

/* Returns the first endpoint of the wait that is notable, or else its only one, or NULL. */
static const struct endpoint *telling_endpoint(const struct wait *wait)
{
    for (size_t i = 0; i < wait->endpoint_count; i++)
        if (wait_finds_notable(wait, &wait->endpoints[i]))
            return &wait->endpoints[i];
    return wait->endpoint_count == 1 ? wait->endpoints : NULL;
}

/* Connections differ in the client's port, so only the server's address sets them apart. */
static uint64_t server_key(const struct endpoint *endpoint)
{
    const char *object = endpoint->object;
    const char *arrow = object ? strstr(object, " -> ") : NULL;
    if (!arrow)
        return endpoint->listens ? hash_text(0, object) : 0;
    const uint64_t state = (unsigned)endpoint->unaccepted << 1 | endpoint->closed_by_peer;
    return endpoint->is_client ? hash_text(state, arrow)
                               : hash_bytes(state, (struct span){(const uint8_t *)object,
                                                                 (size_t)(arrow - object)});
}

/* Everyone has pipes, children and conditions of their own. Waits for those count as one, which
 * `varies`. */
static struct overview_wait wait_of(const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    const struct endpoint *endpoint = telling_endpoint(wait);
    uint64_t shared = 0, own = 0;
    if (wait_is_for_lock(wait) && lock_has_holder(&actor->diagnosis->lock))
        shared = wait->lock.address;
    else if (wait_is_for_lock(wait))
        own = wait->lock.address;
    else if (wait_is_for_child(wait))
        own = hash_integer(actor->ref.process, (uint32_t)wait_awaited_child(wait));
    else if (!wait->endpoint_count)
        shared = hash_text(0, wait->object);
    else if (endpoint && !(shared = server_key(endpoint)))
        own = hash_text(0, endpoint->object);
    return (struct overview_wait){.example = *actor,
                                  .count = 1,
                                  .key = hash_text(shared, wait->call ? wait->call->name : NULL),
                                  .object_key = own};
}

/* Returns the wait's only TCP socket, if that is a client's which is being read, or else NULL. */
static const struct endpoint *sole_server(const struct wait *wait)
{
    const struct endpoint *sole = NULL;
    size_t count = 0;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        if (wait->endpoints[i].is_tcp) {
            sole = &wait->endpoints[i];
            count++;
        }
    }
    return count == 1 && sole->is_client && sole->reads ? sole : NULL;
}

/* A client that polls for its reply, or for the rest of it, wakes often. But its socket knows how
 * long that has taken. */
static uint64_t unanswered_ms(const struct wait *wait)
{
    const bool keeps_polling = wait->polled_count && wait->timed && !wait_is_notable(wait);
    const struct endpoint *endpoint = keeps_polling ? sole_server(wait) : telling_endpoint(wait);
    return endpoint && (keeps_polling || endpoint_awaits_reply(endpoint)) ? endpoint->quiet_ms : 0;
}

/* Libraries build futures, queues, channels and waits for children from locks that nobody holds. So
 * the function that the program has called says more than the lock does, unless that has a name or
 * is one of the C library's, which the program uses as it is. */
static bool lock_hides_purpose(const struct actor *actor, const struct own_chain *chain)
{
    const struct diagnosis *diagnosis = actor->diagnosis;
    return chain->callee && wait_is_for_lock(actor->wait) && !diagnosis->lock_symbol &&
           !lock_has_holder(&diagnosis->lock) && diagnosis->lock.use != LOCK_JOIN &&
           (*chain->links->frame.place->runtime || !lock_is_known(&diagnosis->lock));
}

/* Threads that run one loop are each caught at another line of it. */
static uint64_t entry_key(const struct actor *actor, enum stance stance,
                          const struct own_chain *chain)
{
    AUTO_BUFFER struct buffer key = {0};
    buffer_add_varint(&key, stance);
    key_add_text(&key, actor->group ? task_group_noun(actor->group) : NULL);
    key_add_text(&key, actor->group && stance != STANCE_INTERNAL ? actor->group->state : NULL);
    key_add_text(&key, stance == STANCE_RUNNING ? NULL : chain->through);
    for (size_t i = 0; stance != STANCE_INTERNAL && i < chain->count; i++) {
        const struct named_frame *named = &chain->links[i].frame;
        if (stance == STANCE_RUNNING && i == 0)
            key_add_text(&key, named->place->function ? named->place->function : named->path);
        else
            named_frame_add_key(&key, named);
    }
    return hash_bytes(0, buffer_span(&key));
}

static const char *given_name(const struct actor *actor)
{
    const char *name = actor->thread ? thread_given_name(actor->thread) : actor->task->name;
    return name ? name : "";
}

/* Counts the actor in its entry. The result holds until the next call. */
static struct overview_entry *add_member(struct gathering *gathering, const struct actor *actor,
                                         enum stance stance, const struct own_chain *chain)
{
    struct overview_section *section = gathering->section;
    const uint64_t key = entry_key(actor, stance, chain);
    const char *name = given_name(actor);
    size_t index = table_find(&gathering->entry_by_key, key);
    if (index == NOT_FOUND) {
        index = section->entry_count;
        table_add(&gathering->entry_by_key, key, index);
        *PUSH(section->entries, section->entry_count) =
            (struct overview_entry){.stance = stance,
                                    .chain = *chain,
                                    .example = *actor,
                                    .name = name,
                                    .name_length = strlen(name),
                                    .key = key};
    }
    struct overview_entry *entry = &section->entries[index];
    entry->count++;
    add_name(entry, name, strlen(name));
    const struct overview_wait wait = wait_of(actor);
    add_wait(entry, &wait);
    if (actor->thread)
        *PUSH(entry->tids, entry->tid_count) = actor->thread->tid;
    section->has_cause |= actor->diagnosis->is_cause;
    if (actor->diagnosis->is_cause || actor->diagnosis->is_waiter)
        section->relevance = RELEVANCE_RELATED;
    const bool leads_outside = actor->diagnosis->leads_outside && actor->wait->examined &&
                               !gathering->snapshot->hosts[actor->process->host].has_all_awaited;
    if (leads_outside && wait_is_for_child(actor->wait))
        section->children_left_out = 1;
    else if (leads_outside && !stance_is_idle(stance) && !actor->diagnosis->is_cause)
        section->leads_outside = true;
    return entry;
}

/* Fills the gathering's backtrace and chain. */
static void read_stack(struct gathering *gathering, const struct actor *actor)
{
    const struct stack *stack = actor->thread ? &actor->thread->stack : &actor->group->stack;
    if (gathering->last_stack != stack &&
        (!gathering->last_stack || !stack_equal(gathering->last_stack, stack))) {
        backtrace_fill_actor(&gathering->backtrace, gathering->snapshot, actor);
        gathering->chain = own_chain_of(&gathering->backtrace);
    }
    gathering->last_stack = stack;
}

static void add_thread(struct gathering *gathering, const struct actor *actor)
{
    const struct thread *thread = actor->thread;
    read_stack(gathering, actor);
    enum stance stance = stance_of(actor, &gathering->backtrace);
    const bool is_internal = actor_is_internal(actor, &gathering->backtrace);
    /* A runtime's poller only repeats what its tasks wait for. */
    if (is_internal && gathering->tasks_await_descriptors && stance > STANCE_UNINTERRUPTIBLE &&
        thread->wait.polled_count)
        stance = STANCE_INTERNAL;
    /* Hundreds of a kernel's threads idle on every machine. */
    if (actor->process->status == PROCESS_KERNEL && !stance_is_notable(stance))
        return;
    /* Where no wait says what a thread does, any frame is better than none. */
    struct own_chain chain = stance == STANCE_RUNNING || stance == STANCE_CRASHED
                                 ? own_chain_or_innermost(&gathering->backtrace)
                                 : gathering->chain;
    if (!chain.through && stance == STANCE_WAITING && lock_hides_purpose(actor, &chain))
        chain.through = chain.callee;
    struct overview_entry *entry = add_member(gathering, actor, stance, &chain);
    entry->is_internal = is_internal && (entry->is_internal || entry->count == 1);
    const uint64_t asleep_ms =
        max_u64(history_asleep_ms(gathering->snapshot, actor->ref), unanswered_ms(actor->wait));
    if (stance == STANCE_RUNNING || stance == STANCE_BUSY)
        entry->cpu_percent += thread->cpu_percent;
    else if ((thread->sleep_known || asleep_ms) && !thread->wait.lock.wakes_often)
        add_time(entry, asleep_ms, asleep_ms);
}

/* Returns the share of a CPU that a thread used between its first sample and its last. */
static uint64_t sampled_cpu_percent(const struct host *host, const struct thread *entries,
                                    size_t count, const struct history *history)
{
    size_t first = SIZE_MAX, last = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t s = 0; s < entries[i].sighting_count; s++) {
            const struct sighting *sighting = &entries[i].sightings[s];
            first = min_size(sighting->first_sample, first);
            last = (size_t)max_u64(last, sighting->first_sample + sighting->count - 1);
        }
    }
    if (first >= last || host->sample_times[last] <= host->sample_times[first])
        return 0;
    const double span = (double)host->sample_times[last] - (double)host->sample_times[first];
    const double percent = 100 * (double)history->cpu_ns / span;
    return percent < 100 ? (uint64_t)(percent + 0.5) : 100;
}

/* A thread that ran in a good part of its samples is shown as running, whatever the last one caught
 * it at. Returns false for any other. */
static bool add_sampled_runner(struct gathering *gathering, struct thread_ref first, size_t count,
                               const struct history *history)
{
    enum { ONE_SAMPLE_IN = 4 };
    AUTO_FREE struct actor *running = NULL;
    size_t running_count = 0;
    uint64_t weight = 0;
    /* The most frequent stack is the last, and should lead the merge. */
    for (size_t i = count; i-- > 0;) {
        const struct actor actor = snapshot_actor(
            gathering->snapshot, (struct thread_ref){first.process, first.thread + (uint32_t)i});
        if (actor.thread->hidden || !thread_is_running(actor.thread))
            continue;
        *PUSH(running, running_count) = actor;
        weight += thread_weight(actor.thread);
    }
    if (!running_count || history->samples < 2 || weight * ONE_SAMPLE_IN < history->samples)
        return false;
    const struct own_chain chain = own_chain_shared(gathering->snapshot, running, running_count);
    add_member(gathering, running, STANCE_RUNNING, &chain)->cpu_percent +=
        sampled_cpu_percent(&gathering->snapshot->hosts[running->process->host],
                            snapshot_thread(gathering->snapshot, first), count, history);
    return true;
}

static void add_threads(struct gathering *gathering, uint32_t index)
{
    const struct process *process = &gathering->snapshot->processes[index];
    AUTO_FREE struct history *histories = history_list(process);
    for (uint32_t first = 0, end; first < process->thread_count; first = end) {
        for (end = first + 1;
             end < process->thread_count && histories[end].number == histories[first].number;)
            end++;
        bool added = add_sampled_runner(gathering, (struct thread_ref){index, first}, end - first,
                                        &histories[first]);
        for (uint32_t i = first; !added && i < end; i++) {
            const struct actor actor =
                snapshot_actor(gathering->snapshot, (struct thread_ref){index, i});
            added = !actor.thread->hidden && actor.thread->state != 'Z' &&
                    actor.thread->stack.end != END_EXITED &&
                    history_is_current(gathering->snapshot, process, actor.thread);
            if (added)
                add_thread(gathering, &actor);
        }
        if (added)
            table_add_new(&gathering->thread_tids, (uint32_t)process->threads[first].tid);
    }
}

static bool task_is_current(const struct gathering *gathering, const struct process *process,
                            const struct task_member *task)
{
    return !task->sample_count || task->first_sample + task->sample_count ==
                                      gathering->snapshot->hosts[process->host].sample_count;
}

/* A task that is on a thread has been counted as that thread, whose stack holds its frames. */
static void add_tasks(struct gathering *gathering, uint32_t index, const struct task_group *group)
{
    static const struct wait no_wait;
    static struct diagnosis no_diagnosis;
    const struct process *process = &gathering->snapshot->processes[index];
    for (size_t i = 0; i < group->member_count; i++) {
        const struct task_member *task = &group->members[i];
        if (!task_is_current(gathering, process, task) ||
            table_find(&gathering->thread_tids, (uint32_t)task->tid) != NOT_FOUND)
            continue;
        const struct actor actor = {.ref = {index, NO_THREAD},
                                    .process = process,
                                    .group = group,
                                    .task = task,
                                    .wait = task->wait ? task->wait : &no_wait,
                                    .diagnosis = task->diagnosis ? task->diagnosis : &no_diagnosis};
        read_stack(gathering, &actor);
        struct overview_entry *entry = add_member(
            gathering, &actor, stance_of(&actor, &gathering->backtrace), &gathering->chain);
        const uint64_t waited_ms = max_u64(task->waited_ms, unanswered_ms(actor.wait));
        if (waited_ms)
            add_time(entry, waited_ms, waited_ms);
    }
}

/* Compiled code waits on a condition both for work and for a reply. Several threads at one place
 * are a pool, but nothing says that of one alone. */
static void doubt_lone_idler(struct overview_entry *entry)
{
    if (entry->stance != STANCE_IDLE || entry->count > 1 || !own_chain_is_own(&entry->chain) ||
        *entry->chain.links->frame.place->runtime ||
        entry->example.wait->lock.kind.use != LOCK_SIGNAL)
        return;
    entry->stance = STANCE_WAITING;
    entry->key = entry_key(&entry->example, entry->stance, &entry->chain);
}

static int compare_keys(const void *a, const void *b)
{
    const struct overview_entry *left = a, *right = b;
    return compare_u64(left->key, right->key);
}

void overview_gather(struct overview_section *section, const struct snapshot *snapshot,
                     uint32_t index)
{
    const struct process *process = &snapshot->processes[index];
    struct gathering gathering = {.snapshot = snapshot, .section = section};
    gathering.tasks_await_descriptors =
        tasks_next_descriptor_wait(&process->tasks, &(struct task_cursor){0}) != NULL;
    add_threads(&gathering, index);
    for (size_t i = 0; i < process->tasks.count; i++)
        add_tasks(&gathering, index, &process->tasks.groups[i]);
    for (size_t i = 0; i < section->entry_count; i++)
        doubt_lone_idler(&section->entries[i]);
    SORT(section->entries, section->entry_count, compare_keys);
    table_deinit(&gathering.entry_by_key);
    table_deinit(&gathering.thread_tids);
    backtrace_deinit(&gathering.backtrace);
}
