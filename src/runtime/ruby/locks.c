/* Names what threads wait for: the global lock, a Mutex, a Monitor or another thread's end.
 *
 * Each thread sleeps on a condition of its own, so the futex says nothing. Up to 3.2, one sleeper
 * is in ppoll(2) instead, where it also listens for signals. */
#include "runtime/kit/locks.h"
#include "runtime/ruby/reader.h"

static const struct lock_kind the_gvl = {
    .use = LOCK_HELD, .keyword = "gil", .name = "the GVL", .is_global = true};
static const struct lock_kind mutex = {
    .use = LOCK_HELD, .records_holder = true, .keyword = "ruby-mutex", .name = "Ruby Mutex"};
static const struct lock_kind monitor = {
    .use = LOCK_HELD, .records_holder = true, .keyword = "ruby-monitor", .name = "Ruby Monitor"};

enum { GROUP_TO_AWAITED_MUTEX = 88 };
/* These members of a context are counted back from its thread. */
enum { CONTEXT_FIBER = 8, CONTEXT_INTERRUPTS = 16 };

static const struct known_thread *find_thread(const struct ruby *ruby, uint64_t thread)
{
    return roster_find(&ruby->inspection->roster, BY_RECORD, thread);
}

static uint64_t gvl_of(const struct ruby *ruby, const struct known_thread *known)
{
    return ruby->gvls[known - ruby->inspection->roster.items];
}

/* Tells whether what has just been read of a sleeper is of the wait in which it was captured. */
static bool has_stayed(struct ruby *ruby, const struct known_thread *known)
{
    return known->is_at_rest && !ruby->heap->failed &&
           (!thread_has(known->thread, GIVES_UNBROKEN_SLEEP) ||
            sure_since_capture(ruby->inspection->supply, known->thread));
}

/* The condition is in the native thread's record, or where there is none, after the queue's node.
 */
static bool sleeps_on_own_condition(struct ruby *ruby, const struct known_thread *known)
{
    enum { REACH = 144 };
    const struct wait *wait = &known->thread->wait;
    const uint64_t start = ruby->layout.of[RB_THREAD_NATIVE]
                               ? ruby_word(ruby, known->address, RB_THREAD_NATIVE)
                               : known->address + ruby->layout.of[RB_THREAD_QUEUE_NODE];
    return wait_kind(wait) == CALL_FUTEX && wait->arguments[0] - start < REACH;
}

/* A node that has left the queue keeps its links, but its neighbours no longer lead back to it. */
static bool is_queued(struct ruby *ruby, const struct known_thread *known)
{
    const uint64_t node = known->address + ruby->layout.of[RB_THREAD_QUEUE_NODE];
    const uint64_t next = heap_word(ruby->heap, node);
    const bool is_linked = next && next != node && heap_word(ruby->heap, next + RUBY_WORD) == node;
    ruby->heap->failed = false;
    return is_linked && sleeps_on_own_condition(ruby, known);
}

/* A sleeper may have been given the lock only since its capture, or even before it has woken.
 * Naming it would accuse it of sleeping with the lock. */
static void find_gvl_holder(struct ruby *ruby, const struct known_thread *known)
{
    struct runtime_thread *labels = &known->thread->runtime;
    if (heap_word(ruby->heap, gvl_of(ruby, known)) != known->address ||
        (known->thread->wait.in_call &&
         (sleeps_on_own_condition(ruby, known) || !has_stayed(ruby, known))))
        return;
    labels->holds_global_lock = true;
    memcpy(labels->global_lock, the_gvl.name, LABEL_SIZE);
}

/* Up to 3.2, one waiter wakes every 100 ms and asks the holder to yield. Its wait needs watching
 * only if that request is pending, and lasts for as long as it stays so. */
static struct lock gvl_lock(struct ruby *ruby, const struct known_thread *waiter)
{
    enum { ASKED_TO_YIELD = 1 };
    struct lock lock = {
        .kind = the_gvl, .address = gvl_of(ruby, waiter), .holder = HOLDER_CHANGING};
    const struct lock_evidence evidence = heap_evidence(ruby->heap, lock.address, RUBY_WORD);
    const struct known_thread *holder = find_thread(ruby, evidence.value);
    if (!holder || !holder->thread->runtime.holds_global_lock)
        return lock;
    lock_set_holder(&lock, holder->tid, evidence);
    const struct lock_evidence request = heap_evidence(
        ruby->heap,
        ruby_context(ruby, holder) + ruby->layout.of[RB_CONTEXT_THREAD] - CONTEXT_INTERRUPTS, 1);
    lock.wakes_often = wait_futex_is_timed(&waiter->thread->wait) && request.value & ASKED_TO_YIELD;
    lock.waiting = lock.wakes_often ? request : (struct lock_evidence){0};
    return lock;
}

/* From 3.0 the owner is a fiber, which only its own thread can resume. Every fiber has its context
 * at the same offset. From 4.0 the owner is a number, and its thread follows. */
static uint64_t owning_thread(struct ruby *ruby, const struct known_thread *waiter, uint64_t record)
{
    if (ruby->layout.version >= RUBY_VERSION(4, 0))
        return heap_word(ruby->heap, record + RUBY_WORD);
    const uint64_t owner = heap_word(ruby->heap, record), context = ruby_context(ruby, waiter);
    if (ruby->layout.version < RUBY_VERSION(3, 0))
        return owner;
    const uint64_t fiber = ruby_word(ruby, context - CONTEXT_FIBER, RB_CONTEXT_THREAD);
    return ruby_word(ruby, owner + (context - fiber), RB_CONTEXT_THREAD);
}

static uint64_t resting_receiver(struct ruby *ruby, const struct known_thread *waiter,
                                 const char *type_name)
{
    return waiter->resting_frame
               ? ruby_unwrap(ruby, ruby_receiver(ruby, waiter->resting_frame), type_name)
               : 0;
}

static bool has_timeout(const struct wait *wait)
{
    return wait->timed || wait_futex_is_timed(wait);
}

/* A Monitor waits for a Mutex inside it. Neither takes a timeout, but when all threads sleep, one
 * waiter keeps waking for Ruby's own check for deadlock. */
static struct lock mutex_lock(struct ruby *ruby, const struct known_thread *waiter)
{
    const struct lock_evidence waiting = heap_evidence(
        ruby->heap, waiter->address + ruby->group_offset + GROUP_TO_AWAITED_MUTEX, RUBY_WORD);
    const uint64_t record = ruby_unwrap(ruby, waiting.value, "mutex");
    if (!record)
        return (struct lock){0};
    struct lock lock = {.kind = resting_receiver(ruby, waiter, "monitor") ? monitor : mutex,
                        .address = waiting.value,
                        .wakes_often = has_timeout(&waiter->thread->wait)};
    lock.waiting = lock.wakes_often ? waiting : (struct lock_evidence){0};
    const struct lock_evidence evidence = heap_evidence(ruby->heap, record, RUBY_WORD);
    const struct known_thread *owner =
        evidence.value ? find_thread(ruby, owning_thread(ruby, waiter, record)) : NULL;
    if (owner)
        lock_set_holder(&lock, owner->tid, evidence);
    else if (!evidence.value)
        lock.holder = HOLDER_CHANGING;
    return lock;
}

/* A thread whose block has ended gives up its stack, whose address starts its first context. */
static struct lock join_lock(struct ruby *ruby, const struct known_thread *waiter)
{
    static const char *const joins[] = {"join", "value", NULL};
    const struct stack *stack = &waiter->thread->stack;
    const uint64_t thread = stack->place_count && text_among(stack->places->place.function, joins)
                                ? resting_receiver(ruby, waiter, "VM/thread")
                                : 0;
    if (!thread)
        return (struct lock){0};
    struct lock lock = {
        .kind = lock_join, .address = thread, .timed = has_timeout(&waiter->thread->wait)};
    const struct known_thread *joined = find_thread(ruby, thread);
    if (joined)
        lock_set_holder(&lock, joined->tid,
                        heap_evidence(ruby->heap, ruby_context(ruby, joined), RUBY_WORD));
    return lock;
}

/* Another thread ends such a wait in time, with an exception. */
static bool is_under_timeout(const struct stack *stack)
{
    for (size_t i = 0; i < stack->place_count; i++) {
        const struct place *place = &stack->places[i].place;
        if (text_equal(place->function, "timeout") && place->source &&
            text_ends_with(place->source, "/timeout.rb"))
            return true;
    }
    return false;
}

static void read_wait(struct ruby *ruby, const struct known_thread *waiter)
{
    struct thread *thread = waiter->thread;
    const bool wants_gvl = is_queued(ruby, waiter);
    struct lock lock = wants_gvl ? gvl_lock(ruby, waiter) : mutex_lock(ruby, waiter);
    if (!lock.kind.use)
        lock = join_lock(ruby, waiter);
    lock.timed |= !wants_gvl && is_under_timeout(&thread->stack);
    if (lock.kind.use && has_stayed(ruby, waiter))
        thread->wait.lock = lock;
}

/* A signal's handler, or an extension that has left the GVL, may sleep on a futex of its own. */
static bool sleeps_in_interpreter(struct ruby *ruby, const struct known_thread *known)
{
    const struct wait *wait = &known->thread->wait;
    return sleeps_on_own_condition(ruby, known) ||
           (wait->in_call && wait->call && text_equal(wait->call->name, "ppoll"));
}

void ruby_read_locks(struct ruby *ruby)
{
    const struct roster *roster = &ruby->inspection->roster;
    for (size_t i = 0; i < roster->count; i++) {
        ruby->heap->failed = false;
        if (roster->items[i].address)
            find_gvl_holder(ruby, &roster->items[i]);
    }
    for (size_t i = 0; i < roster->count; i++) {
        ruby->heap->failed = false;
        inspection_beat(ruby->inspection);
        if (roster->items[i].is_at_rest && sleeps_in_interpreter(ruby, &roster->items[i]))
            read_wait(ruby, &roster->items[i]);
    }
}
