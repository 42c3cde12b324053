#include "runtime/hotspot/virtual_tasks.h"

#include "runtime/hotspot/collections.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/virtual_census.h"
#include "runtime/kit/locks.h"
#include "runtime/kit/placing.h"
#include "runtime/kit/sure.h"

#define POLLER "sun/nio/ch/Poller"

enum { THREADS_PER_BEAT = 1024 };

static const struct lock_kind java_signal = {.use = LOCK_SIGNAL, .name = "Java synchronizer"};

/* What the innermost frames show that a parked thread is doing. */
struct parking {
    bool is_timed, polls;
};

struct task_maker {
    struct virtual_census census;
    struct java_heap *heap;
    struct inspection *inspection;
    /* These map a thread's id to the descriptor that it waits for. */
    struct table readers, writers;
    struct parking *parkings; /* for each of the census's stacks */
    struct table group_by_key;
    struct wait **lock_waits;
    size_t lock_wait_count;
};

/* Descriptors */

static void read_pollers(struct task_maker *maker, uint64_t field, struct table *descriptors)
{
    enum { MOST_POLLERS = 1024 };
    struct java_heap *heap = maker->heap;
    const struct java_array pollers = java_array(heap, java_reference(heap, field));
    for (uint64_t i = 0; i < min_u64(pollers.length, MOST_POLLERS); i++) {
        struct map_cursor cursor =
            java_map_cursor(heap, java_follow(heap, java_element(heap, pollers, i), POLLER, "map"));
        for (uint64_t key; (key = java_map_next(&cursor));) {
            const uint64_t id = java_virtual_id(heap, java_map_value(&cursor));
            const uint64_t number = java_field(heap, key, "java/lang/Integer", "value");
            if (id && number && table_find(descriptors, id) == NOT_FOUND)
                table_add(descriptors, id, heap_integer(heap->vm->heap, number, 4) & INT32_MAX);
        }
    }
}

/* Up to Java 21 the two arrays are static fields. */
static void read_descriptors(struct task_maker *maker)
{
    struct java_heap *heap = maker->heap;
    const uint64_t class = maker->census.poller_class;
    const uint64_t all = java_reference(heap, java_static(heap, class, "POLLERS"));
    read_pollers(maker,
                 all ? java_field(heap, all, POLLER "$Pollers", "readPollers")
                     : java_static(heap, class, "READ_POLLERS"),
                 &maker->readers);
    read_pollers(maker,
                 all ? java_field(heap, all, POLLER "$Pollers", "writePollers")
                     : java_static(heap, class, "WRITE_POLLERS"),
                 &maker->writers);
}

/* Waits */

/* Early updates of Java 21 have no state of their own for a timed wait. */
static struct parking parking_of(const struct stack *stack)
{
    enum { FRAMES_OF_PARKING = 8 };
    struct parking parking = {0};
    for (size_t i = 0; i < min_size(stack->place_count, FRAMES_OF_PARKING); i++) {
        const char *function = stack->places[i].place.function;
        parking.is_timed |= text_equal(function, "java.lang.VirtualThread.parkNanos");
        parking.polls |= text_starts_with(function, "sun.nio.ch.Poller.poll");
    }
    return parking;
}

static bool is_parked(const struct virtual_thread *thread)
{
    return thread->state == VIRTUAL_WAITING || thread->state == VIRTUAL_TIMED_WAITING;
}

static bool find_lock(struct task_maker *maker, const struct virtual_thread *thread,
                      struct lock *lock)
{
    struct java_waits *waits = maker->census.waits;
    if (thread->state == VIRTUAL_BLOCKED)
        return java_monitor_of_virtual(maker->heap, &waits->monitor_owners, thread->object, lock);
    if (!is_parked(thread) || !thread->blocker_has_holder ||
        !java_blocker_lock(waits, thread->object, thread->blocker, lock))
        return false;
    lock->evidence = java_blocker_evidence(maker->heap, lock);
    lock->timed = maker->parkings[thread->stack].is_timed;
    /* One that has a timeout may give up and come back between two looks at this field. */
    if (!lock->timed && lock->evidence.size)
        lock->waiting = thread->parking;
    return true;
}

/* A mounted thread's wait is its carrier's. */
static bool may_have_wait(const struct virtual_thread *thread)
{
    return !thread->carrier && thread->stack != NOT_FOUND;
}

static struct wait *lock_wait(struct task_maker *maker, const struct virtual_thread *thread)
{
    struct lock lock;
    if (!may_have_wait(thread) || !find_lock(maker, thread, &lock))
        return NULL;
    /* An owner that began after the capture must not be taken for one that has exited. */
    const struct known_thread *owner =
        roster_find(&maker->inspection->roster, BY_TID, (uint32_t)lock.owner);
    if (owner && !owner->thread)
        lock_forget_holder(&lock);
    struct wait *wait = ALLOCATE(struct wait, 1);
    wait->lock = lock;
    return *PUSH(maker->lock_waits, maker->lock_wait_count) = wait;
}

/* Only a holder's wait for a signal can matter to a finding, and idle threads are too many to give
 * each a wait. */
static void add_other_wait(const struct task_maker *maker, const struct virtual_thread *thread,
                           struct task_member *task)
{
    const size_t read = table_find(&maker->readers, thread->id);
    const size_t written = table_find(&maker->writers, thread->id);
    if (!may_have_wait(thread) || !is_parked(thread))
        return;
    if (maker->parkings[thread->stack].polls && (read != NOT_FOUND || written != NOT_FOUND)) {
        task_await_descriptor(task, (int32_t)(read == NOT_FOUND ? written : read),
                              read == NOT_FOUND);
        task->wait->timed = maker->parkings[thread->stack].is_timed;
    } else if (thread->blocker &&
               table_find(&maker->census.waits->virtual_holder_ids, thread->id) != NOT_FOUND) {
        task->wait = ALLOCATE(struct wait, 1);
        task->wait->lock = (struct lock){.kind = java_signal,
                                         .address = thread->blocker,
                                         .timed = maker->parkings[thread->stack].is_timed};
    }
}

/* ZGC leaves no trace in an object that it moves, but it changes its flags first. */
static bool may_have_moved(struct java_heap *heap, const struct virtual_thread *thread)
{
    const struct zgc *zgc = &heap->zgc;
    return java_was_moved(heap, thread->object) ||
           java_virtual_id(heap, thread->object) != thread->id ||
           (zgc->stale_flags_at &&
            heap_word(heap->vm->heap, zgc->stale_flags_at) != zgc->stale_flags);
}

/* The old copy of a thread that the collector has moved seems to wait for ever. If the thread holds
 * a lock by now, that would make a chain or a cycle that never was. Other waiters only end a chain,
 * and are too many to read once more. */
static void doubt_moved_holders(struct task_maker *maker, struct wait *const *wait_of_thread)
{
    const struct virtual_census *census = &maker->census;
    const struct process *process = maker->inspection->process;
    struct table holders = {0};
    for (size_t i = 0; i < maker->lock_wait_count; i++)
        table_add_new(&holders, maker->lock_waits[i]->lock.owner_task);
    for (size_t i = 0; i < process->thread_count; i++)
        table_add_new(&holders, process->threads[i].wait.lock.owner_task);
    heap_restart(maker->heap->vm->heap);
    for (size_t i = 0; i < census->count; i++) {
        const struct virtual_thread *thread = &census->threads[i];
        struct wait *wait = wait_of_thread[i];
        if (wait && table_find(&holders, thread->id) != NOT_FOUND &&
            may_have_moved(maker->heap, thread)) {
            lock_forget_holder(&wait->lock);
            wait->confirmed = false;
        }
    }
    table_deinit(&holders);
}

static void confirm_waits(struct task_maker *maker, struct wait *const *wait_of_thread)
{
    const uint64_t flags_at = maker->heap->zgc.stale_flags_at;
    locks_confirm(maker->inspection, maker->lock_waits, maker->lock_wait_count);
    doubt_moved_holders(maker, wait_of_thread);
    for (size_t i = 0; flags_at && i < maker->lock_wait_count; i++) {
        struct lock_evidence *waiting = &maker->lock_waits[i]->lock.waiting;
        if (waiting->size)
            *waiting = (struct lock_evidence){flags_at, maker->heap->zgc.stale_flags, VM_WORD};
    }
}

/* Stacks */

static void add_copy(struct stack *stack, struct place place)
{
    place.function = text_copy(place.function);
    place.source = text_copy(place.source);
    frozen_add_place(stack, place);
}

static void add_frozen_frames(struct stack *stack, const struct stack *frozen)
{
    for (size_t i = 0; i < frozen->place_count; i++)
        add_copy(stack, frozen->places[i].place);
    stack->end = frozen->end;
}

/* Where a carrier enters a continuation, it keeps a pointer to that on its stack. */
static bool has_entered(const struct thread *carrier, size_t frame, uint64_t continuation)
{
    enum { BYTES_SEARCHED = 256 };
    uint64_t word;
    for (uint64_t at = 0; at < BYTES_SEARCHED; at += VM_WORD)
        if (memory_read_word(&carrier->capture.stack_copy, carrier->stack.frames[frame].sp + at,
                             VM_WORD, &word) &&
            word == continuation)
            return true;
    return false;
}

/* Returns the carrier's place at which a virtual thread's frames end, or NULL. It is the thread's
 * entry, or a stub that stands for the older frames that are still in the heap. */
static const struct runtime_place *find_boundary(const struct stack *stack)
{
    for (size_t i = 0; i < stack->place_count; i++) {
        const char *function = stack->places[i].place.function;
        if (text_equal(function, "jdk.internal.vm.Continuation.enter") ||
            (i && function[0] == '<' && strstr(function, "continuation")))
            return &stack->places[i];
    }
    return NULL;
}

/* The carrier was captured earlier, perhaps with another virtual thread. The frames in the heap fit
 * its own only if it has not run since. */
static struct stack mounted_stack(const struct task_maker *maker,
                                  const struct virtual_thread *thread)
{
    struct stack stack = {.end = END_UNCONFIRMED};
    const struct thread *carrier = thread->carrier->thread;
    const struct runtime_place *boundary = carrier ? find_boundary(&carrier->stack) : NULL;
    const bool is_still = boundary && sure_since_capture(maker->inspection->supply, carrier);
    if (!is_still && !(boundary && has_entered(carrier, boundary->frame, thread->continuation)))
        return stack;
    for (const struct runtime_place *named = carrier->stack.places; named <= boundary; named++) {
        struct place place = named->place;
        place.guessed |= carrier->stack.frames[named->frame].guessed;
        if (place.function[0] != '<')
            add_copy(&stack, place);
    }
    if (is_still && stack.end != END_OUTERMOST && thread->stack != NOT_FOUND &&
        maker->census.stacks[thread->stack].count)
        add_frozen_frames(&stack, &maker->census.stacks[thread->stack]);
    return stack;
}

static struct stack stack_of(const struct task_maker *maker, const struct virtual_thread *thread)
{
    if (thread->carrier)
        return mounted_stack(maker, thread);
    struct stack stack = {.end = END_UNCONFIRMED};
    if (thread->stack != NOT_FOUND)
        add_frozen_frames(&stack, &maker->census.stacks[thread->stack]);
    return stack;
}

/* Tasks */

static enum task_urgency urgency_of(const struct task_maker *maker,
                                    const struct virtual_thread *thread, const struct wait *wait)
{
    const struct wait *own = wait || !thread->carrier || !thread->carrier->thread
                                 ? wait
                                 : &thread->carrier->thread->wait;
    if (thread->state == VIRTUAL_BLOCKED || (own && lock_has_holder(&own->lock.kind)))
        return TASK_WAITS_FOR_LOCK;
    if (!is_parked(thread))
        return TASK_ACTIVE;
    const bool polls = thread->stack != NOT_FOUND && maker->parkings[thread->stack].polls;
    return !thread->blocker && (polls || thread->state == VIRTUAL_TIMED_WAITING)
               ? TASK_IDLE
               : TASK_WAITS_FOR_TASK;
}

static void add_task(struct task_maker *maker, struct virtual_thread *thread, struct wait *wait)
{
    static const char *const states[] = {[VIRTUAL_RUNNABLE] = "runnable",
                                         [VIRTUAL_WAITING] = "waiting",
                                         [VIRTUAL_TIMED_WAITING] = "timed wait",
                                         [VIRTUAL_BLOCKED] = "blocked"};
    struct tasks *tasks = &maker->inspection->process->tasks;
    const struct thread *carrier = thread->carrier ? thread->carrier->thread : NULL;
    struct task_member task = {
        .id = thread->id, .name = thread->name, .tid = carrier ? carrier->tid : 0, .wait = wait};
    thread->name = NULL;
    if (!wait)
        add_other_wait(maker, thread, &task);
    const enum task_urgency urgency = urgency_of(maker, thread, wait);
    const uint64_t key = (uint64_t)thread->stack << 16 | thread->state << 8 | urgency;
    const size_t known = thread->carrier ? NOT_FOUND : table_find(&maker->group_by_key, key);
    if (known != NOT_FOUND) {
        *PUSH(tasks->groups[known].members, tasks->groups[known].member_count) = task;
        return;
    }
    struct task_group group = {.runtime = JAVA_KEYWORD,
                               .noun = "virtual thread",
                               .urgency = urgency,
                               .state = text_copy(states[thread->state]),
                               .stack = stack_of(maker, thread)};
    *PUSH(group.members, group.member_count) = task;
    const size_t index = tasks_add(tasks, &group);
    if (!thread->carrier)
        table_add(&maker->group_by_key, key, index);
}

/* Finding a lock may name a holder that the census lacks, whose own lock may name another. */
static struct wait **find_lock_waits(struct task_maker *maker)
{
    enum { LONGEST_CHAIN = 16 };
    struct virtual_census *census = &maker->census;
    struct wait **waits = NULL;
    size_t count = 0, stack_count = 0;
    for (int step = 0; step < LONGEST_CHAIN && (!step || count < census->count); step++) {
        for (size_t i = stack_count; i < census->stack_count; i++)
            *PUSH(maker->parkings, stack_count) = parking_of(&census->stacks[i]);
        for (size_t i = count; i < census->count; i++) {
            if (i % THREADS_PER_BEAT == 0)
                inspection_beat(maker->inspection);
            *PUSH(waits, count) = lock_wait(maker, &census->threads[i]);
        }
        if (step + 1 < LONGEST_CHAIN)
            virtual_census_add_holders(census);
    }
    return waits;
}

void java_add_virtual_threads(struct java_waits *waits)
{
    struct task_maker maker = {
        .census.waits = waits, .heap = waits->heap, .inspection = waits->heap->vm->inspection};
    virtual_census_take(&maker.census);
    AUTO_FREE struct wait **lock_waits = find_lock_waits(&maker);
    java_monitors_name_virtual_owners(maker.heap, &waits->monitor_owners);
    confirm_waits(&maker, lock_waits);
    if (maker.census.poller_class)
        read_descriptors(&maker);
    for (size_t i = 0; i < maker.census.count; i++) {
        if (i % THREADS_PER_BEAT == 0)
            inspection_beat(maker.inspection);
        add_task(&maker, &maker.census.threads[i], lock_waits[i]);
    }
    virtual_census_deinit(&maker.census);
    table_deinit(&maker.readers);
    table_deinit(&maker.writers);
    table_deinit(&maker.group_by_key);
    free(maker.parkings);
    free(maker.lock_waits);
}
