#include "runtime/python/holders.h"

#define LOCK_TYPE "_thread.lock"
#define RLOCK_TYPE "_thread.RLock"

static const struct lock_kind the_gil = {
    .use = LOCK_HELD, .keyword = "gil", .name = "the GIL", .is_global = true};
static const struct lock_kind plain_lock = {
    .use = LOCK_AMBIGUOUS, .keyword = "python-lock", .name = "Python Lock"};
static const struct lock_kind rlock = {
    .use = LOCK_HELD, .keyword = "python-rlock", .name = "Python RLock"};

/* The lock object is among the registers that the calls below acquire() have saved. */
enum { STACK_BYTES_SEARCHED = 2048 };

/* A free-threaded build has a GIL too, but holds it only if it was told to. */
static bool must_wait_for_gil(struct python *python, const struct python_state *state)
{
    return python_word(python, state->gil, PY_GIL_HOLDER) != state->address &&
           (!python->free_threaded || python_integer(python, state->gil, PY_GIL_LOCKED, 4) == 1) &&
           !python->heap->failed;
}

/* A thread that waits for the GIL wakes every 5 ms, so its sleep often proves nothing. But it
 * cannot run Python code without taking the GIL, and each change of the GIL's holder is counted. */
uint64_t python_count_turns(struct turns *turns, const struct known_thread *known)
{
    struct python *python = CONTAINER_OF(turns, struct python, turns);
    const struct python_states *states = python_states_of(python, known);
    uint64_t switches = 1;
    for (size_t i = 0; i < states->count; i++) {
        switches += python_word(python, states->items[i].gil, PY_GIL_SWITCHES);
        if (!must_wait_for_gil(python, &states->items[i]))
            return 0;
    }
    return switches;
}

static struct lock_evidence word_at(struct python *python, uint64_t address)
{
    return heap_evidence(python->heap, address, python->heap->word_size);
}

static bool waits_for_gil(const struct python *python, const struct thread *thread, uint64_t gil)
{
    const uint64_t offset = thread->wait.arguments[0] - gil;
    return wait_kind(&thread->wait) == CALL_FUTEX && offset >= python->offsets[PY_GIL_CONDITION] &&
           offset < python->offsets[PY_GIL_MUTEX];
}

bool python_awaits_gil(struct turns *turns, const struct known_thread *known)
{
    const struct python *python = CONTAINER_OF(turns, struct python, turns);
    const struct python_states *states = python_states_of(python, known);
    for (size_t i = 0; i < states->count; i++)
        if (waits_for_gil(python, known->thread, states->items[i].gil))
            return true;
    return false;
}

static const struct known_thread *read_gil_holder(struct python *python, uint64_t gil)
{
    return python_integer(python, gil, PY_GIL_LOCKED, 4) == 1
               ? roster_find(python->roster, BY_RECORD, python_word(python, gil, PY_GIL_HOLDER))
               : NULL;
}

static bool sleeps_with_gil(struct python *python, const struct known_thread *holder, uint64_t gil)
{
    struct rest rest;
    return rest_begin(&rest, python->inspection, holder, NULL) &&
           !sure_count_returned(python->inspection, holder->thread) &&
           read_gil_holder(python, gil) == holder && rest_is_unbroken(&rest);
}

/* A thread with two states may hold the GIL with one and ask for it with the other. It keeps
 * waking, so its sleep proves nothing. But taking the GIL would have ended the calls that it waits
 * in. */
static bool awaits_own_gil(struct python *python, const struct known_thread *holder, uint64_t gil)
{
    enum { ATTEMPTS = 8 };
    for (int i = 0; python_states_of(python, holder)->count > 1 && i < ATTEMPTS; i++) {
        heap_restart(python->heap);
        if (read_gil_holder(python, gil) == holder &&
            !sure_count_returned(python->inspection, holder->thread))
            return true;
    }
    return false;
}

/* A thread that was captured in a system call may have woken and taken the GIL only since. Naming
 * it would accuse it of sleeping with the GIL. */
static const struct known_thread *find_gil_holder(struct python *python, uint64_t gil)
{
    const struct known_thread *holder = read_gil_holder(python, gil);
    if (!holder || !holder->thread->wait.in_call)
        return holder;
    const bool holds = waits_for_gil(python, holder->thread, gil)
                           ? awaits_own_gil(python, holder, gil)
                           : sleeps_with_gil(python, holder, gil);
    return holds ? holder : NULL;
}

static struct lock gil_lock(struct python *python, const struct known_thread *waiter,
                            const struct known_thread *holder, uint64_t gil)
{
    struct lock lock = {
        .kind = the_gil, .address = gil, .holder = HOLDER_CHANGING, .wakes_often = true};
    if (holder && (waiter->is_at_rest || waiter == holder)) {
        lock_set_holder(&lock, holder->tid, word_at(python, gil + python->offsets[PY_GIL_HOLDER]));
        lock.waiting = word_at(python, gil + python->offsets[PY_GIL_SWITCHES]);
    }
    return lock;
}

static void read_gil(struct python *python, uint64_t gil)
{
    const struct known_thread *holder = find_gil_holder(python, gil);
    if (holder) {
        holder->thread->runtime.holds_global_lock = true;
        memcpy(holder->thread->runtime.global_lock, the_gil.name, LABEL_SIZE);
    }
    for (size_t i = 0; i < python->roster->count; i++) {
        const struct known_thread *waiter = &python->roster->items[i];
        if (waiter->address && waits_for_gil(python, waiter->thread, gil))
            waiter->thread->wait.lock = gil_lock(python, waiter, holder, gil);
    }
}

static void read_gils(struct python *python)
{
    struct table seen = {0};
    for (size_t i = 0; i < python->roster->count; i++) {
        for (size_t s = 0; s < python->states[i].count; s++) {
            const uint64_t gil = python->states[i].items[s].gil;
            if (table_add_new(&seen, gil))
                read_gil(python, gil);
        }
    }
    table_deinit(&seen);
}

static bool is_lock_object(struct python *python, uint64_t object)
{
    return python_is_a(python, object, LOCK_TYPE) || python_is_a(python, object, RLOCK_TYPE) ||
           python_is_a(python, object, SEMLOCK_TYPE);
}

/* Most pointers lead into the stack, whose copy saves a read. Objects may lie in that copy too,
 * since it can reach past the stack's top. */
static uint64_t first_member(struct python *python, const struct thread *thread, uint64_t object)
{
    uint64_t member;
    return memory_read_word(&thread->capture.stack_copy, object + python->offsets[PY_OBJECT_SIZE],
                            python->heap->word_size, &member)
               ? member
               : python_word(python, object, PY_OBJECT_SIZE);
}

/* An older lock object, like any of `multiprocessing`, starts with a pointer to the semaphore that
 * the thread sleeps on. */
static uint64_t find_semaphore_lock(struct python *python, const struct thread *thread)
{
    const size_t word = python->heap->word_size;
    const uint64_t sp = thread->stack.frames[0].sp;
    uint64_t value;
    for (uint64_t at = 0; at < STACK_BYTES_SEARCHED &&
                          memory_read_word(&thread->capture.stack_copy, sp + at, word, &value);
         at += word)
        if (value % word == 0 && !process_module_at(python->inspection->process, value) &&
            first_member(python, thread, value) == thread->wait.arguments[0] &&
            is_lock_object(python, value))
            return value;
    return 0;
}

/* A newer one starts with a mutex of one byte. The waiter keeps that byte's address on its own
 * stack, just before the semaphore that it sleeps on. */
static uint64_t find_parked_lock(struct python *python, const struct thread *thread)
{
    const size_t word = python->heap->word_size;
    uint64_t mutex;
    if (python->minor < 13 || !memory_read_word(&thread->capture.stack_copy,
                                                thread->wait.arguments[0] - word, word, &mutex))
        return 0;
    const uint64_t object = mutex - python->offsets[PY_OBJECT_SIZE];
    return is_lock_object(python, object) ? object : 0;
}

/* An RLock records its owner's pthread_t. */
static void read_rlock_owner(struct python *python, struct lock *lock)
{
    const uint64_t distance =
        python->minor < 14 ? python->heap->word_size : python->offsets[PY_RECURSIVE_MUTEX_OWNER];
    const struct lock_evidence evidence =
        word_at(python, lock->address + python->offsets[PY_OBJECT_SIZE] + distance);
    const struct known_thread *owner = roster_find(python->roster, BY_PTHREAD, evidence.value);
    if (owner)
        lock_set_holder(lock, owner->tid, evidence);
    else if (!evidence.value)
        lock->holder = HOLDER_CHANGING;
}

static bool rests_in_threading(const struct known_thread *waiter, const char *function)
{
    return python_rests_in(waiter, 0, "/threading.py", function);
}

static bool is_joining(const struct known_thread *waiter)
{
    return rests_in_threading(waiter, "join") ||
           rests_in_threading(waiter, "_wait_for_tstate_lock");
}

/* The kernel clears the id in a thread's descriptor when that thread ends. */
static bool read_join(struct python *python, const struct known_thread *waiter)
{
    if (!waiter->resting_frame || !is_joining(waiter))
        return false;
    const uint64_t self = python_local(python, waiter->resting_frame, 0);
    const struct known_thread *joined = roster_find(python->roster, BY_OBJECT, self);
    if (!joined)
        return false;
    struct wait *wait = &waiter->thread->wait;
    wait->lock =
        (struct lock){.kind = lock_join, .address = self, .timed = wait_futex_is_timed(wait)};
    lock_set_holder(&wait->lock, joined->tid,
                    (struct lock_evidence){inspection_tid_in(python->inspection, joined->address),
                                           (uint32_t)joined->tid, sizeof(int32_t)});
    return true;
}

/* Conditions, events, queues and joins are all built from a Lock that nobody holds for long. */
static void read_lock(struct python *python, const struct known_thread *waiter)
{
    struct thread *thread = waiter->thread;
    inspection_beat(python->inspection);
    python->heap->failed = false;
    if (read_join(python, waiter) || python_read_import_wait(python, waiter))
        return;
    uint64_t object = find_parked_lock(python, thread);
    if (!object && (python->minor < 14 || thread->wait.lock.shared))
        object = find_semaphore_lock(python, thread);
    if (!object)
        return;
    if (python_is_a(python, object, SEMLOCK_TYPE)) {
        python_read_semlock_wait(python, waiter, object);
        return;
    }
    struct lock lock = {.kind = python_is_a(python, object, RLOCK_TYPE) ? rlock
                                : rests_in_threading(waiter, "wait")    ? lock_condition
                                : is_joining(waiter)                    ? lock_join
                                                                        : plain_lock,
                        .address = object,
                        .timed = wait_futex_is_timed(&thread->wait)};
    if (lock_has_holder(&lock.kind))
        read_rlock_owner(python, &lock);
    thread->wait.lock = lock;
}

/* Without the C library's symbols, a semaphore is just a futex. */
static bool may_wait_for_lock(const struct known_thread *known)
{
    const struct wait *wait = &known->thread->wait;
    return known->address && known->thread->stack.count && wait_kind(wait) == CALL_FUTEX &&
           (text_equal(wait->lock.kind.name, lock_semaphore.name) ||
            wait_needs_lock_identified(wait));
}

void python_read_locks(struct python *python)
{
    heap_restart(python->heap);
    read_gils(python);
    for (size_t i = 0; i < python->roster->count; i++)
        if (may_wait_for_lock(&python->roster->items[i]))
            read_lock(python, &python->roster->items[i]);
    python_match_claims(python, &plain_lock);
    python_read_future_waits(python);
    python_read_semlock_claims(python);
    python->heap->failed = false;
}
