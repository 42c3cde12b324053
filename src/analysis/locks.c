#include "analysis/locks.h"

#include <inttypes.h>
#include <linux/futex.h>

#include "analysis/history.h"

enum primitive {
    PLAIN_FUTEX,
    MUTEX,
    RWLOCK_FOR_READING,
    RWLOCK_FOR_WRITING,
    JOIN,
    CONDITION,
    SEMAPHORE,
    BARRIER,
    ONCE,
    LIBC_LOCK,
    UNNAMED,
};

enum {
    FRAMES_IN_LIBC = 6, /* the most that lie between futex(2) and the function that was called */
    RWLOCK_PHASE_OFFSET = 8,
    RWLOCK_WRITERS_OFFSET = 12,
    CONTENDED = 2,     /* a mutex's word, and an rwlock's phase while readers hold it */
    WRITER_ACTIVE = 3, /* either word of an rwlock */
};

struct lock {
    enum primitive primitive;
    bool guessed; /* from a frame that was found by a search */
    uint64_t address;
    int32_t owner;
};

static enum primitive primitive_of_function(const char *name)
{
    static const struct {
        const char *prefix;
        enum primitive primitive;
    } functions[] = {
        {"pthread_mutex_", MUTEX},
        {"pthread_rwlock_rd", RWLOCK_FOR_READING},
        {"pthread_rwlock_timedrd", RWLOCK_FOR_READING},
        {"pthread_rwlock_clockrd", RWLOCK_FOR_READING},
        {"pthread_rwlock_", RWLOCK_FOR_WRITING},
        {"pthread_join", JOIN},
        {"pthread_clockjoin", JOIN},
        {"pthread_timedjoin", JOIN},
        {"pthread_cond_", CONDITION},
        {"sem_", SEMAPHORE},
        {"new_sem_", SEMAPHORE},
        {"pthread_barrier_", BARRIER},
        {"pthread_once", ONCE},
        {"lll_lock_wait_private", LIBC_LOCK},
    };
    if (!name)
        return UNNAMED;
    name += text_starts_with(name, "__GI_") ? strlen("__GI_") : 0;
    name += strspn(name, "_");
    if (strcmp(name, "syscall") == 0)
        return PLAIN_FUTEX;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (text_starts_with(name, functions[i].prefix))
            return functions[i].primitive;
    return UNNAMED;
}

static const struct symbol *symbol_at(const struct snapshot *snapshot,
                                      const struct process *process, uint64_t address,
                                      uint64_t kind)
{
    const struct module *module = process_module_at(process, address);
    return module ? file_symbol(snapshot->files[module->file], (address - module->base) | kind)
                  : NULL;
}

static struct lock lock_from_stack(const struct snapshot *snapshot, const struct process *process,
                                   const struct stack *stack)
{
    struct lock lock = {.primitive = UNNAMED};
    for (size_t i = 0; i < min_size(FRAMES_IN_LIBC, stack->count) && !stack->frames[i].is_signal;
         i++) {
        const struct symbol *symbol =
            symbol_at(snapshot, process, frame_lookup_address(&stack->frames[i]), 0);
        lock.guessed |= stack->frames[i].guessed;
        for (size_t j = 0; symbol && j < symbol->place_count; j++)
            if ((lock.primitive = primitive_of_function(symbol->places[j].function)) != UNNAMED)
                return lock;
    }
    return lock;
}

static bool is_sibling(const struct snapshot_index *known, struct thread_ref ref, int32_t id)
{
    const struct thread_ref *found = snapshot_index_find_thread(known, ref.process, id);
    return found && found->process == ref.process && found->thread != ref.thread;
}

/* A stripped libc has no name for these waits, but their futex calls are unmistakable. */
static void recognise_by_call(const struct snapshot_index *known, struct thread_ref ref,
                              struct lock *lock)
{
    const struct wait *wait = &snapshot_thread(known->snapshot, ref)->wait;
    const struct arch *arch = known->snapshot->processes[ref.process].arch;
    const uint32_t operation = (uint32_t)wait->arguments[1];
    if ((lock->owner = wait_futex_owner(wait, arch, READ_OWNER_WORD))) {
        lock->primitive = MUTEX;
        lock->guessed = false;
    } else if (lock->primitive == UNNAMED &&
               (operation & ~(uint32_t)FUTEX_CLOCK_REALTIME) == FUTEX_WAIT_BITSET &&
               is_sibling(known, ref, wait_futex_owner(wait, arch, READ_JOIN))) {
        lock->primitive = JOIN;
    } else if (lock->primitive == CONDITION &&
               (operation & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT &&
               is_sibling(known, ref, wait_futex_owner(wait, arch, READ_MUTEX))) {
        /* It was signalled, and is taking its mutex back. */
        lock->primitive = MUTEX;
    }
}

static struct lock identify(const struct snapshot_index *known, struct thread_ref ref)
{
    const struct process *process = &known->snapshot->processes[ref.process];
    const struct thread *thread = &process->threads[ref.thread];
    const struct wait *wait = &thread->wait;
    struct lock lock = lock_from_stack(known->snapshot, process, &thread->stack);
    lock.address = wait->arguments[0];
    recognise_by_call(known, ref, &lock);
    const bool behind_writer = (uint32_t)wait->arguments[2] == WRITER_ACTIVE;
    if (lock.primitive == MUTEX && !lock.owner) {
        lock.owner = wait_futex_owner(wait, process->arch, READ_MUTEX);
    } else if (lock.primitive == JOIN) {
        lock.owner = wait_futex_owner(wait, process->arch, READ_JOIN);
    } else if (lock.primitive == RWLOCK_FOR_READING && behind_writer) {
        lock.owner = wait_futex_owner(wait, process->arch, READ_RWLOCK_PHASE);
        lock.address -= RWLOCK_PHASE_OFFSET;
    } else if (lock.primitive == RWLOCK_FOR_WRITING && behind_writer) {
        lock.owner = wait_futex_owner(wait, process->arch, READ_RWLOCK_WRITERS);
        lock.address -= RWLOCK_WRITERS_OFFSET;
    } else if (lock.primitive == RWLOCK_FOR_WRITING && (uint32_t)wait->arguments[2] == CONTENDED) {
        lock.address -= RWLOCK_PHASE_OFFSET;
    }
    return lock;
}

static void want_symbol(struct snapshot *snapshot, const struct process *process, uint64_t address)
{
    const struct module *module = process_module_at(process, address);
    if (module)
        file_want_symbol(snapshot->files[module->file], (address - module->base) | SYMBOL_IS_DATA);
}

void lock_want_symbols(struct snapshot *snapshot, const struct process *process,
                       const struct wait *wait)
{
    const uint32_t expected = (uint32_t)wait->arguments[2];
    want_symbol(snapshot, process, wait->arguments[0]);
    if (expected == CONTENDED || expected == WRITER_ACTIVE)
        want_symbol(snapshot, process, wait->arguments[0] - RWLOCK_PHASE_OFFSET);
    if (expected == WRITER_ACTIVE)
        want_symbol(snapshot, process, wait->arguments[0] - RWLOCK_WRITERS_OFFSET);
}

static void describe_lock(struct buffer *out, const struct lock *lock, const char *symbol)
{
    static const char *const names[] = {
        [MUTEX] = "mutex",
        [RWLOCK_FOR_READING] = "rwlock",
        [RWLOCK_FOR_WRITING] = "rwlock",
        [CONDITION] = "condition variable",
        [SEMAPHORE] = "semaphore",
        [BARRIER] = "barrier",
        [ONCE] = "one-time initialisation",
        [LIBC_LOCK] = "C library lock",
        [PLAIN_FUTEX] = "word",
        [UNNAMED] = "word",
    };
    buffer_add_text(out, names[lock->primitive]);
    /* These wait on one of several words inside the object, so the address would mislead. */
    const bool inside = lock->primitive == CONDITION || lock->primitive == BARRIER;
    if (symbol && inside)
        buffer_format(out, " in %.*s", (int)strcspn(symbol, "+"), symbol);
    else if (symbol)
        buffer_format(out, " %s", symbol);
    else if (!inside)
        buffer_format(out, " at 0x%" PRIx64, lock->address);
}

static void describe_absent_owner(struct buffer *out, const struct process *process,
                                  struct thread *thread, int32_t owner)
{
    const struct wait *wait = &thread->wait;
    thread->diagnosis.owner_tid = owner;
    /* Without the second look, it may be a thread that started after the others were listed. */
    thread->diagnosis.owner_exited = (wait->arguments[1] & FUTEX_PRIVATE_FLAG) &&
                                     process->status == PROCESS_OK &&
                                     (wait->confirmed || thread->source == SOURCE_CORE);
    buffer_format(out, "LWP %d%s, which %s", owner, process->inner_pid ? " of its namespace" : "",
                  thread->diagnosis.owner_exited ? "has exited, or was left behind by a fork"
                                                 : "is not among the threads dumped");
}

static void describe_owner(struct buffer *out, const struct snapshot_index *known,
                           struct thread_ref ref, struct thread_ref owner)
{
    struct thread *thread = snapshot_thread(known->snapshot, ref);
    struct diagnosis *diagnosis = &thread->diagnosis;
    diagnosis->owner_tid = snapshot_thread(known->snapshot, owner)->tid;
    buffer_format(out, "LWP %d", diagnosis->owner_tid);
    if (owner.process != ref.process) {
        buffer_format(out, " of process %d", known->snapshot->processes[owner.process].pid);
        if (thread->wait.arguments[1] & FUTEX_PRIVATE_FLAG) {
            buffer_add_text(out, ", which was left behind by a fork");
            return;
        }
    } else if (owner.thread == ref.thread) {
        buffer_add_text(out, " (itself)");
    }
    *PUSH(diagnosis->holders, diagnosis->holder_count) = owner;
}

static void describe_ownership(struct buffer *out, const struct snapshot_index *known,
                               struct thread_ref ref, const struct lock *lock)
{
    const struct process *process = &known->snapshot->processes[ref.process];
    struct thread *thread = &process->threads[ref.thread];
    const struct thread_ref *owner =
        lock->owner ? snapshot_index_find_thread(known, ref.process, lock->owner) : NULL;
    /* A thread that took the lock just after it was seen waiting would seem to wait for itself. */
    const bool stale = owner && owner->process == ref.process && owner->thread == ref.thread &&
                       !thread->wait.confirmed && thread->source != SOURCE_CORE;
    if (lock->owner && !stale && (owner || !lock->guessed)) {
        buffer_add_text(out, lock->primitive == JOIN ? " " : ", held by ");
        if (owner)
            describe_owner(out, known, ref, *owner);
        else
            describe_absent_owner(out, process, thread, lock->owner);
    } else if (lock->primitive == RWLOCK_FOR_WRITING &&
               (uint32_t)thread->wait.arguments[2] == CONTENDED) {
        buffer_add_text(out, ", held by readers, which are not recorded");
    } else if (lock->primitive == MUTEX && (uint32_t)thread->wait.arguments[2] == CONTENDED) {
        /* glibc's, caught while it changed hands. */
        buffer_add_text(out, ", owner not recorded at that moment");
    } else {
        buffer_add_text(out, lock->primitive == JOIN ? " a thread" : ", owner not recorded");
    }
}

void lock_diagnose(const struct snapshot_index *known, struct thread_ref ref)
{
    static const enum futex_lock kinds[UNNAMED + 1] = {[MUTEX] = LOCK_MUTEX,
                                                       [RWLOCK_FOR_READING] = LOCK_RWLOCK,
                                                       [RWLOCK_FOR_WRITING] = LOCK_RWLOCK,
                                                       [JOIN] = LOCK_JOIN};
    const struct process *process = &known->snapshot->processes[ref.process];
    struct thread *thread = &process->threads[ref.thread];
    struct diagnosis *diagnosis = &thread->diagnosis;
    const struct lock lock = identify(known, ref);
    const struct symbol *symbol = symbol_at(known->snapshot, process, lock.address, SYMBOL_IS_DATA);
    diagnosis->lock = kinds[lock.primitive];
    if (symbol && symbol->place_count)
        diagnosis->lock_symbol = text_copy(symbol->places->function);

    struct buffer summary = {0};
    if (lock.primitive == JOIN)
        buffer_add_text(&summary, "joining");
    else
        describe_lock(&summary, &lock, diagnosis->lock_symbol);
    if (history_is_current(known->snapshot, process, thread))
        describe_ownership(&summary, known, ref, &lock);
    else if (lock.primitive == JOIN)
        buffer_add_text(&summary, " a thread");
    if (wait_futex_is_timed(&thread->wait))
        buffer_add_text(&summary, ", with a timeout");
    diagnosis->summary = buffer_take_text(&summary);
}
