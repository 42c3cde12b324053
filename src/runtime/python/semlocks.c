#include "runtime/python/holders.h"

enum { MOST_OBJECTS = 1 << 14, MOST_ITEMS = 1024 };

static const struct lock_kind shared_lock = {
    .use = LOCK_AMBIGUOUS, .keyword = "python-semlock", .name = "multiprocessing Lock"};
static const struct lock_kind shared_rlock = {
    .use = LOCK_HELD, .keyword = "python-semlock", .name = "multiprocessing RLock"};

/* No installed header has this layout, which has held since 3.0. */
struct semlock {
    uint64_t semaphore, last_thread;
    int32_t count; /* how often this process has taken it, less how often it has released it */
    int32_t most, kind;
};

enum { KIND_RECURSIVE, KIND_SEMAPHORE };

static struct semlock read_semlock(struct python *python, uint64_t object)
{
    const uint64_t numbers = object + 2 * (uint64_t)python->heap->word_size;
    return (struct semlock){python_member(python, object, 0), python_member(python, object, 1),
                            (int32_t)python_integer(python, numbers, PY_OBJECT_SIZE, 4),
                            (int32_t)python_integer(python, numbers + 4, PY_OBJECT_SIZE, 4),
                            (int32_t)python_integer(python, numbers + 8, PY_OBJECT_SIZE, 4)};
}

/* A core does not say what its mappings share, so there a lock is the process's own. */
static uint64_t key_of(const struct process *process, uint64_t semaphore)
{
    for (size_t i = 0; i < process->space.semaphore_count; i++)
        if (process->space.semaphores[i].address == semaphore)
            return process->space.semaphores[i].key;
    return hash_integer(hash_integer(0, (uint32_t)process->pid), semaphore);
}

/* One worker of an idle pool reads the queue's pipe, and the others wait for the lock around that.
 */
static bool waits_for_work(const struct known_thread *waiter)
{
    return python_rests_in(waiter, 0, "/queues.py", "get") ||
           python_rests_in(waiter, 1, "/queues.py", "get") ||
           python_rests_in(waiter, 1, "/queues.py", "get_payload");
}

void python_read_semlock_wait(struct python *python, const struct known_thread *waiter,
                              uint64_t object)
{
    struct wait *wait = &waiter->thread->wait;
    const struct semlock semlock = read_semlock(python, object);
    if (semlock.most != 1 || !waiter->is_at_rest || waits_for_work(waiter) ||
        (semlock.kind != KIND_RECURSIVE && semlock.kind != KIND_SEMAPHORE))
        return;
    wait->lock = (struct lock){.kind = semlock.kind == KIND_RECURSIVE ? shared_rlock : shared_lock,
                               .address = semlock.semaphore,
                               .shared = true,
                               .shared_key = key_of(python->inspection->process, semlock.semaphore),
                               .timed = wait_futex_is_timed(wait),
                               .evidence = heap_evidence(python->heap, semlock.semaphore, 4)};
}

/* A semaphore starts with its value, followed by the number of its waiters. On 32 bits, glibc has
 * the value above a bit that says whether there are any. */
static bool has_waiters(struct heap *heap, uint64_t semaphore)
{
    const int32_t value = (int32_t)heap_integer(heap, semaphore, 4);
    return (value <= 0 && heap_integer(heap, semaphore + 4, 4)) ||
           (value == 1 && heap->word_size == 4);
}

/* A search of objects, nearest first. */
struct search {
    struct python *python;
    struct table wanted, found, seen;
    uint64_t *objects;
    size_t count;
    bool was_cut;
};

static void add_object(struct search *search, uint64_t object)
{
    search->was_cut |= search->count == MOST_OBJECTS;
    if (object && search->count < MOST_OBJECTS && table_add_new(&search->seen, object))
        *PUSH(search->objects, search->count) = object;
}

static void add_items(struct search *search, uint64_t items, uint64_t count)
{
    struct heap *heap = search->python->heap;
    search->was_cut |= count > MOST_ITEMS;
    for (uint64_t i = 0; i < min_u64(count, MOST_ITEMS); i++)
        add_object(search, heap_word(heap, items + i * heap->word_size));
}

static void add_values(struct search *search, struct python_entries entries)
{
    search->was_cut |= entries.left > MOST_ITEMS;
    entries.left = min_u64(entries.left, MOST_ITEMS);
    for (struct python_entry entry; python_next_entry(search->python, &entries, &entry);)
        add_object(search, entry.value);
}

/* A Lock may be released by another process, so one who takes it and then waits for it may only be
 * waiting for that. */
static void note_semlock(struct search *search, uint64_t object)
{
    struct python *python = search->python;
    struct process *process = python->inspection->process;
    const struct semlock semlock = read_semlock(python, object);
    if (table_find(&search->wanted, semlock.semaphore) == NOT_FOUND)
        return;
    table_add_new(&search->found, semlock.semaphore);
    const struct known_thread *holder =
        roster_find(python->roster, BY_PTHREAD, semlock.last_thread);
    if (holder && semlock.count > 0 && semlock.most == 1 &&
        (wait_kind(&holder->thread->wait) != CALL_FUTEX ||
         holder->thread->wait.arguments[0] != semlock.semaphore))
        *PUSH(process->claims, process->claim_count) =
            (struct shared_claim){key_of(process, semlock.semaphore), holder->tid};
}

/* Modules, classes and functions are sent to a child by name, so they carry no lock. */
static void visit(struct search *search, uint64_t object)
{
    struct python *python = search->python;
    const uint64_t members = object + python->offsets[PY_OBJECT_SIZE];
    if (python_is_a(python, object, SEMLOCK_TYPE))
        note_semlock(search, object);
    else if (python_is_a(python, object, "tuple"))
        add_items(search, object + python->offsets[PY_TUPLE_ITEMS],
                  python_member(python, object, 0));
    else if (python_is_a(python, object, "list"))
        add_items(search, python_member(python, object, 1), python_member(python, object, 0));
    else if (python_is_a(python, object, "dict"))
        add_values(search, python_dict_entries(python, object));
    else if (python_is_a(python, object, "KeyedRef"))
        add_items(search, members, 1);
    else if (python_is_a(python, object, "method"))
        add_items(search, members, 2);
    else if (python_is_a(python, object, "functools.partial"))
        add_items(search, members, 3);
    else if (!python_is_a(python, object, "module") && !python_is_a(python, object, "type") &&
             !python_is_a(python, object, "function"))
        add_values(search, python_attributes(python, object));
}

/* A process registers each lock that it makes, and a fork inherits that list. Any other child can
 * get a lock only as part of its Process object. */
static void add_roots(struct search *search, uint64_t interpreter)
{
    struct python *python = search->python;
    python->heap->failed = false;
    add_object(search, python_module_member(python, interpreter, "multiprocessing.util",
                                            "_afterfork_registry"));
    add_object(search, python_module_member(python, interpreter, "multiprocessing.process",
                                            "_current_process"));
}

void python_read_semlock_claims(struct python *python)
{
    const struct process *process = python->inspection->process;
    struct search search = {.python = python};
    for (size_t i = 0; i < process->space.semaphore_count; i++)
        if (has_waiters(python->heap, process->space.semaphores[i].address))
            table_add_new(&search.wanted, process->space.semaphores[i].address);
    for (size_t i = 0; i < process->thread_count; i++)
        if (text_equal(process->threads[i].wait.lock.kind.keyword, shared_lock.keyword))
            table_add_new(&search.wanted, process->threads[i].wait.lock.address);
    for (size_t i = 0; search.wanted.count && i < python->interpreter_count; i++)
        add_roots(&search, python->interpreters[i]);
    for (size_t i = 0; i < search.count && search.found.count < search.wanted.count; i++) {
        inspection_beat(python->inspection);
        python->heap->failed = false;
        visit(&search, search.objects[i]);
    }
    if (search.was_cut && search.found.count < search.wanted.count)
        inspection_note(python->inspection, "the search for its multiprocessing locks stopped "
                                            "early, so it may hold one that others wait for");
    free(search.objects);
    table_deinit(&search.wanted);
    table_deinit(&search.found);
    table_deinit(&search.seen);
}
