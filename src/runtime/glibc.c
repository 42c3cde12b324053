/* Reads a futex wait as one of glibc's locks. The stack says which kind it is, and the words around
 * the futex say who owns it. */
#include <linux/futex.h>

#include "runtime/glibc_threads.h"
#include "runtime/kit/locks.h"

enum {
    FRAMES_IN_LIBC = 6, /* the most that lie between futex(2) and the function that was called */
    RWLOCK_PHASE_OFFSET = 8,
    RWLOCK_WRITERS_OFFSET = 12,
    CONTENDED = 2,     /* a mutex's word, and an rwlock's phase while readers hold it */
    WRITER_ACTIVE = 3, /* either word of an rwlock */
    MUTEX_OWNER_WORD = 2,
};

static const struct lock_kind mutex = {
    .use = LOCK_HELD, .keyword = "mutex", .name = "mutex", .records_holder = true};
static const struct lock_kind rwlock = {.use = LOCK_HELD, .keyword = "rwlock", .name = "rwlock"};
static const struct lock_kind stream = {.use = LOCK_HELD, .keyword = "stdio", .name = "stdio lock"};
static const struct lock_kind barrier = {
    .use = LOCK_SIGNAL, .name = "barrier", .spans_words = true};
static const struct lock_kind once = {
    .use = LOCK_HELD, .name = "one-time initialisation", .is_internal = true};
static const struct lock_kind internal = {
    .use = LOCK_HELD, .name = "C library lock", .is_internal = true};
static const struct lock_kind static_guard = {
    .use = LOCK_HELD, .name = "the initialisation of a static, with its guard"};

struct lock_function {
    const char *prefix;
    const struct lock_kind *kind;
    bool writes;
};

static const struct lock_function *lock_function_named(const char *name)
{
    static const struct lock_function functions[] = {
        {"pthread_mutex_", &mutex, false},
        {"pthread_rwlock_rd", &rwlock, false},
        {"pthread_rwlock_timedrd", &rwlock, false},
        {"pthread_rwlock_clockrd", &rwlock, false},
        {"pthread_rwlock_", &rwlock, true},
        {"pthread_join", &lock_join, false},
        {"pthread_clockjoin", &lock_join, false},
        {"pthread_timedjoin", &lock_join, false},
        {"pthread_cond_", &lock_condition, false},
        {"sem_", &lock_semaphore, false},
        {"new_sem_", &lock_semaphore, false},
        {"pthread_barrier_", &barrier, false},
        {"pthread_once", &once, false},
        {"lll_lock_wait_private", &internal, false},
        {"cxa_guard_acquire", &static_guard, false},
    };
    /* A program that calls syscall() uses a futex of its own. */
    static const struct lock_function direct = {"syscall", &lock_word, false};
    name += text_starts_with(name, "__GI_") ? strlen("__GI_") : 0;
    name += strspn(name, "_");
    if (strcmp(name, direct.prefix) == 0)
        return &direct;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (text_starts_with(name, functions[i].prefix))
            return &functions[i];
    return NULL;
}

static const struct lock_function *find_lock_function(const struct examination *examination,
                                                      bool *guessed)
{
    const struct stack *stack = &examination->thread->stack;
    bool in_plain_lock = false;
    for (size_t i = 0; i < min_size(FRAMES_IN_LIBC, stack->count) && !stack->frames[i].is_signal;
         i++) {
        const char *name =
            frame_function_name(examination->objects, examination->process, &stack->frames[i]);
        const struct lock_function *function = name ? lock_function_named(name) : NULL;
        *guessed |= stack->frames[i].guessed;
        /* The guard of a C++ static is the one known caller of syscall(). */
        const char *caller = function && function->kind == &lock_word && i + 1 < stack->count
                                 ? frame_function_name(examination->objects, examination->process,
                                                       &stack->frames[i + 1])
                                 : NULL;
        /* An old rwlock guards its own fields with a plain lock. */
        if (function && function->kind == &rwlock && in_plain_lock)
            return lock_function_named("lll_lock_wait_private");
        if (function && !text_equal(caller, "__cxa_guard_acquire"))
            return function;
        in_plain_lock |= text_equal(name, "__lll_lock_wait");
    }
    return NULL;
}

/* Each `_owner_word` function tells whether the futex has the shape of one kind of lock, and if
 * so which of its words names the owner. */

enum { NO_WORD = -1 };

static int robust_owner_word(const struct wait *wait, bool wide)
{
    enum { MUTEX_ROBUST = 16, LOCK_PI_WITH_CLOCK = 13 };
    const uint32_t *words = wait->futex_words;
    const uint32_t command = (uint32_t)wait->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    const bool robust = (wait->arguments[2] & FUTEX_WAITERS) &&
                        (words[wide ? 4 : 3] & MUTEX_ROBUST) &&
                        (words[0] & FUTEX_TID_MASK) == words[MUTEX_OWNER_WORD];
    return robust || command == FUTEX_LOCK_PI || command == LOCK_PI_WITH_CLOCK ? 0 : NO_WORD;
}

static int mutex_owner_word(const struct wait *wait)
{
    const uint32_t state = wait->futex_words[0];
    return (uint32_t)wait->arguments[2] == CONTENDED && (state == 1 || state == CONTENDED)
               ? MUTEX_OWNER_WORD
               : NO_WORD;
}

/* Before glibc 2.25 an rwlock's two futexes count wake-ups, so their values say nothing of its
 * state. Eight bytes after each lies the number of its waiters, where later releases keep zeros. */
static bool is_old_rwlock(const struct wait *wait)
{
    return wait->futex_words[2] != 0;
}

/* Both layouts have their futexes and their writer at the same offsets. */
static int rwlock_owner_word(const struct wait *wait, bool wide, bool writes)
{
    const uint32_t expected = (uint32_t)wait->arguments[2];
    if (wait->futex_words[0] != expected || (expected != WRITER_ACTIVE && !is_old_rwlock(wait)))
        return NO_WORD;
    return (wide ? 4 : 5) - writes;
}

static int join_owner_word(const struct wait *wait)
{
    const bool is_private = wait->arguments[1] & FUTEX_PRIVATE_FLAG;
    return !is_private && wait->futex_words[0] == (uint32_t)wait->arguments[2] ? 0 : NO_WORD;
}

/* Returns false, and changes nothing, unless the word holds a thread's id. */
static bool take_owner(const struct wait *wait, int word, uint32_t mask, struct lock *lock)
{
    const uint32_t owner =
        word == NO_WORD || !wait->has_futex_words ? 0 : wait->futex_words[word] & mask;
    if (!owner || owner > FUTEX_TID_MASK)
        return false;
    lock_set_holder(lock, (int32_t)owner,
                    (struct lock_evidence){wait->arguments[0] + 4 * (uint64_t)word,
                                           wait->futex_words[word], 4});
    return true;
}

static void read_rwlock(const struct wait *wait, bool wide, bool writes, struct lock *lock)
{
    const uint32_t expected = (uint32_t)wait->arguments[2];
    const int word = rwlock_owner_word(wait, wide, writes);
    const bool has_writer = take_owner(wait, word, UINT32_MAX, lock);
    if (is_old_rwlock(wait)) {
        lock->address -= writes ? RWLOCK_WRITERS_OFFSET : RWLOCK_PHASE_OFFSET;
        if (writes && !has_writer && word != NO_WORD)
            lock->holder = HOLDER_READERS;
    } else if (expected == WRITER_ACTIVE) {
        lock->address -= writes ? RWLOCK_WRITERS_OFFSET : RWLOCK_PHASE_OFFSET;
    } else if (writes && expected == CONTENDED) {
        lock->address -= RWLOCK_PHASE_OFFSET;
        lock->holder = HOLDER_READERS;
    }
}

/* Since glibc 2.43 a join waits on a state of 1 or 2, which in a container are thread ids too. */
static bool read_join(const struct examination *examination, struct lock *lock)
{
    const struct wait *wait = &examination->thread->wait;
    uint8_t byte;
    if (wait->futex_words[0] > CONTENDED || join_owner_word(wait) == NO_WORD ||
        !examination->supply->read(examination->supply, wait->arguments[0], &byte, 1))
        return take_owner(wait, join_owner_word(wait), UINT32_MAX, lock);
    lock->evidence = glibc_tid_before(examination, wait->arguments[0]);
    lock->owner = (int32_t)lock->evidence.value;
    lock->holder = lock->owner ? HOLDER_THREAD : HOLDER_NOT_RECORDED;
    return lock->owner != 0;
}

/* Of the C library's own locks, only a stream's has its owner's pthread_t after a count. */
static void read_stream_lock(const struct examination *examination, bool wide, struct lock *lock)
{
    const struct wait *wait = &examination->thread->wait;
    const uint64_t descriptor =
        wait->futex_words[2] | (wide ? (uint64_t)wait->futex_words[3] << 32 : 0);
    const int32_t owner =
        descriptor > SMALLEST_PAGE && descriptor % 16 == 0 && wait->futex_words[1] < UINT16_MAX
            ? (int32_t)glibc_tid_from_descriptor(examination, descriptor).value
            : 0;
    if (owner)
        *lock = (struct lock){.kind = stream,
                              .otherwise = internal,
                              .address = lock->address,
                              .holder = HOLDER_THREAD,
                              .owner = owner,
                              .guessed = lock->guessed,
                              .evidence = {lock->address + 8, descriptor, wide ? 8 : 4}};
}

/* A waiter sleeps on one of two words, which lie 40 bytes into the variable, or 32 since
 * glibc 2.41. Its frames in the C library keep the variable's address. */
static void find_condition(const struct examination *examination, struct lock *lock)
{
    enum { FURTHEST = 44, NEAREST = 32, BYTES_SEARCHED = 320 };
    const struct thread *thread = examination->thread;
    const size_t word = examination->process->arch->word_size;
    const uint64_t futex = thread->wait.arguments[0],
                   sp = thread->capture.registers.value[examination->process->arch->sp];
    uint64_t value, before = 0;
    /* The address is followed by the mutex's, and no other pointer into the variable is. */
    for (uint64_t at = 0; at < BYTES_SEARCHED &&
                          memory_read_word(&thread->capture.stack_copy, sp + at, word, &value);
         at += word, before = value) {
        if (futex - before >= NEAREST && futex - before <= FURTHEST && before % word == 0 &&
            value > SMALLEST_PAGE && value - before >= FURTHEST + 4) {
            lock->address = min_u64(lock->address, before);
        }
    }
    /* Before glibc 2.25 the futex is the second word. It is the sum of the waits and the wake-ups,
     * whose 64-bit counts follow it. */
    const uint32_t *words = thread->wait.futex_words;
    if (lock->address == futex && words[1] > words[3] && words[0] == words[1] + words[3])
        lock->address -= sizeof(uint32_t);
}

/* The kernel refuses a wait for a priority-inheriting mutex that would never end. glibc then parks
 * the thread for ever, on a zero in a frame of its own. */
static bool is_parked_for_good(const struct examination *examination, bool in_mutex_function)
{
    const struct thread *thread = examination->thread;
    const struct frame *frames = thread->stack.frames;
    const uint64_t futex = thread->wait.arguments[0];
    if ((uint32_t)thread->wait.arguments[2] || wait_futex_is_timed(&thread->wait))
        return false;
    for (size_t i = 0; i + 1 < min_size(FRAMES_IN_LIBC, thread->stack.count); i++) {
        if (futex < frames[i].sp || futex >= frames[i + 1].sp)
            continue;
        /* A stripped libc has no name for that frame, but it is the last one in the library. */
        const struct module *module = process_module_at(examination->process, frames[i].pc);
        return in_mutex_function ||
               (i && module == process_module_at(examination->process, frames[i - 1].pc) &&
                module != process_module_at(examination->process, frames[i + 1].pc));
    }
    return false;
}

/* The kernel has marked the refused mutex as wanted, unless the thread is its owner. One that the
 * thread owns may also be just another that it holds, so that is the last choice. */
static void consider_refused_mutex(const struct examination *examination, uint64_t address,
                                   struct lock *lock)
{
    enum { MUTEX_INHERITS = 32, MUTEX_KINDS = 0x7f, MUTEX_ROBUST_OR_TYPE = 19 };
    const struct thread *thread = examination->thread;
    const size_t word = examination->process->arch->word_size;
    const int32_t self = thread->inner_tid ? thread->inner_tid : thread->tid;
    uint8_t bytes[5 * sizeof(uint32_t)];
    if ((lock->owner && lock->owner != self) || address < SMALLEST_PAGE || address % word ||
        examination->supply->read(examination->supply, address, bytes, sizeof bytes) !=
            sizeof bytes)
        return;
    const uint64_t state = load_integer(bytes, 4),
                   kind = load_integer(bytes + (word == 8 ? 16 : 12), 4);
    const int32_t owner = (int32_t)(state & FUTEX_TID_MASK);
    if (!owner || (uint32_t)owner != load_integer(bytes + 4 * MUTEX_OWNER_WORD, 4) ||
        (kind & MUTEX_KINDS & ~(uint64_t)MUTEX_ROBUST_OR_TYPE) != MUTEX_INHERITS ||
        (owner == self) == !!(state & FUTEX_WAITERS) || owner == lock->owner)
        return;
    lock->address = address;
    lock_set_holder(lock, owner, (struct lock_evidence){address, state, 4});
}

/* The mutex is still in a register, or among those that the innermost frames have saved. */
static bool find_refused_mutex(const struct examination *examination, struct lock *lock)
{
    enum { BYTES_SEARCHED = 256 };
    const struct thread *thread = examination->thread;
    const struct arch *arch = examination->process->arch;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((arch->callee_saved & thread->capture.registers.known) >> number & 1)
            consider_refused_mutex(examination, thread->capture.registers.value[number], lock);
    uint64_t address;
    for (uint64_t at = 0; at < BYTES_SEARCHED && memory_read_word(&thread->capture.stack_copy,
                                                                  thread->stack.frames->sp + at,
                                                                  arch->word_size, &address);
         at += arch->word_size)
        consider_refused_mutex(examination, address, lock);
    lock->needs_registers = !lock->owner;
    return lock->owner != 0;
}

static void read_unnamed(const struct examination *examination, bool wide, struct lock *lock)
{
    const struct wait *wait = &examination->thread->wait;
    /* A stripped libc has no name for a join, but its futex call is unmistakable. */
    if (((uint32_t)wait->arguments[1] & ~(uint32_t)FUTEX_CLOCK_REALTIME) == FUTEX_WAIT_BITSET &&
        read_join(examination, lock)) {
        lock->kind = lock_join;
        lock->otherwise = lock_word;
        return;
    }
    /* A snapshot may be decoded with better symbols, which name the lock. The evidence gets its
     * second look now, since that cannot be taken later. */
    struct lock possible = *lock;
    if (take_owner(wait, mutex_owner_word(wait), UINT32_MAX, &possible) ||
        take_owner(wait, rwlock_owner_word(wait, wide, false), UINT32_MAX, &possible) ||
        take_owner(wait, rwlock_owner_word(wait, wide, true), UINT32_MAX, &possible))
        lock->evidence = possible.evidence;
}

static bool identify_lock(const struct examination *examination, struct lock *lock)
{
    const struct wait *wait = &examination->thread->wait;
    const bool wide = examination->process->arch->word_size == 8;
    const uint32_t operation = (uint32_t)wait->arguments[1];
    lock->shared = !(operation & FUTEX_PRIVATE_FLAG);
    if (take_owner(wait, robust_owner_word(wait, wide), FUTEX_TID_MASK, lock)) {
        lock->kind = mutex;
        return true;
    }

    const struct lock_function *function = find_lock_function(examination, &lock->guessed);
    const struct lock_kind *kind = function ? function->kind : &lock_word;
    lock->kind = *kind;
    const bool is_parked =
        (!function || kind == &mutex) && is_parked_for_good(examination, function);
    if (is_parked && find_refused_mutex(examination, lock)) {
        lock->kind = mutex;
    } else if (is_parked || !function) {
        lock->kind = lock_word;
        read_unnamed(examination, wide, lock);
    } else if (kind == &mutex) {
        if (!take_owner(wait, mutex_owner_word(wait), UINT32_MAX, lock) &&
            (uint32_t)wait->arguments[2] == CONTENDED)
            lock->holder = HOLDER_CHANGING;
    } else if (kind == &rwlock) {
        read_rwlock(wait, wide, function->writes, lock);
    } else if (kind == &lock_join) {
        read_join(examination, lock);
    } else if (kind == &internal) {
        read_stream_lock(examination, wide, lock);
    } else if (kind == &barrier) {
        /* Since glibc 2.23 the futex is the second word, and the number of threads follows it.
         * Before, it is the first, and is followed by a lock that is free during a wait. */
        lock->address -= wait->futex_words[1] ? sizeof(uint32_t) : 0;
    } else if (kind == &lock_condition && (operation & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT &&
               take_owner(wait, mutex_owner_word(wait), UINT32_MAX, lock)) {
        /* The thread was signalled, and is taking the condition variable's mutex back. */
        lock->kind = mutex;
        lock->otherwise = lock_condition;
    } else if (kind == &lock_condition) {
        find_condition(examination, lock);
    }
    return true;
}

const struct runtime runtime_glibc = {.identify_lock = identify_lock};
