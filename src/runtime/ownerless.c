/* The locks of Rust's standard library and of Abseil. They record no owner, and are known only by
 * the functions that their waiters sleep in. */
#include "runtime/kit/locks.h"

enum { FRAMES_SEARCHED = 8 };

static const struct lock_kind rust_mutex = {
    .use = LOCK_HELD, .keyword = "rust-mutex", .name = "Rust Mutex"};
static const struct lock_kind rust_rwlock = {
    .use = LOCK_HELD, .keyword = "rust-rwlock", .name = "Rust RwLock"};
static const struct lock_kind abseil_mutex = {
    .use = LOCK_HELD, .keyword = "absl-mutex", .name = "absl::Mutex"};

/* Symbols are matched as they are mangled, where each part of a name follows its length. */
static const struct lock_function {
    const char *library, *function;
    const struct lock_kind *kind;
    uint8_t futex_offset;
} functions[] = {
    {"3std3sys", "5Mutex14lock_contended", &rust_mutex, 0},
    {"3std3sys", "6RwLock14read_contended", &rust_rwlock, 0},
    {"3std3sys", "6RwLock15write_contended", &rust_rwlock, sizeof(uint32_t)},
    {"4absl", "5Mutex12LockSlowLoop", &abseil_mutex, 0},
    {"4absl", "5Mutex20LockSlowWithDeadline", &abseil_mutex, 0},
};

static const struct lock_function *find_function(const struct examination *examination,
                                                 bool *guessed)
{
    const struct stack *stack = &examination->thread->stack;
    for (size_t i = 0; i < min_size(FRAMES_SEARCHED, stack->count) && !stack->frames[i].is_signal;
         i++) {
        const char *name =
            frame_function_name(examination->objects, examination->process, &stack->frames[i]);
        *guessed |= stack->frames[i].guessed;
        for (size_t f = 0; name && f < COUNT_OF(functions); f++)
            if (strstr(name, functions[f].function) && strstr(name, functions[f].library))
                return &functions[f];
    }
    return NULL;
}

/* Abseil gives each thread a record, which is aligned so and holds the futex that it sleeps on. */
enum { RECORD_MASK = 0xff };

static uint64_t read_word(const struct examination *examination, uint64_t address)
{
    uint8_t bytes[sizeof(uint64_t)];
    const size_t size = examination->process->arch->word_size;
    return address >= SMALLEST_PAGE && address % size == 0 &&
                   examination->supply->read(examination->supply, address, bytes, size) == size
               ? load_integer(bytes, size)
               : 0;
}

static uint64_t stack_word(const struct examination *examination, uint64_t address)
{
    uint64_t value;
    return memory_read_word(&examination->thread->capture.stack_copy, address,
                            examination->process->arch->word_size, &value)
               ? value
               : 0;
}

/* The record points to the terms of the wait, on the stack: a mode, a condition, a timeout of 64
 * bits, another mutex, and the record again. Returns their address, or 0. */
static uint64_t find_terms(const struct examination *examination, uint64_t record)
{
    enum { BYTES_SEARCHED = 64 };
    const uint64_t word = examination->process->arch->word_size;
    for (uint64_t at = 0; at < BYTES_SEARCHED; at += word) {
        const uint64_t terms = read_word(examination, record + at);
        if (terms && stack_word(examination, terms + 3 * word + sizeof(uint64_t)) == record)
            return terms;
    }
    return 0;
}

/* A mutex with waiters has a flag and the address of one of their records, which form a ring by
 * their first words. A long ring is taken on trust. */
static bool has_waiter(const struct examination *examination, uint64_t mutex, uint64_t record)
{
    enum { HAS_WAITERS = 4, MOST_STEPS = 64 };
    const uint64_t state = read_word(examination, mutex), first = state & ~(uint64_t)RECORD_MASK;
    uint64_t at = state & HAS_WAITERS ? first : 0;
    for (int step = 0; at && at != record && step < MOST_STEPS; step++) {
        at = read_word(examination, at);
        at = at == first || (at & RECORD_MASK) ? 0 : at;
    }
    return at != 0;
}

/* The same functions serve a wait for a condition, which is how Abseil's idle workers wait. The
 * mutex is among the registers that they have saved. */
static bool read_abseil_mutex(const struct examination *examination, struct lock *lock)
{
    enum { MOST_BYTES_SEARCHED = 1024 };
    const struct thread *thread = examination->thread;
    const uint64_t word = examination->process->arch->word_size, sp = thread->stack.frames->sp;
    const uint64_t record = thread->wait.arguments[0] & ~(uint64_t)RECORD_MASK;
    const uint64_t terms = find_terms(examination, record);
    if (!terms || stack_word(examination, terms + word))
        return false;
    for (uint64_t at = 0; at < MOST_BYTES_SEARCHED; at += word) {
        lock->address = stack_word(examination, sp + at);
        if (has_waiter(examination, lock->address, record))
            return true;
    }
    return false;
}

static bool identify_lock(const struct examination *examination, struct lock *lock)
{
    const struct lock_function *function = find_function(examination, &lock->guessed);
    if (!function)
        return false;
    lock->kind = *function->kind;
    lock->address -= function->futex_offset;
    return function->kind != &abseil_mutex || read_abseil_mutex(examination, lock);
}

const struct runtime runtime_ownerless = {.identify_lock = identify_lock};
