/* PostgreSQL's entry in the table of runtimes. A backend that waits for a lock sleeps in an event
 * loop, just as an idle one does, so only the server's lock table tells them apart. */
#include "object/dynamic.h"
#include "runtime/kit/sure.h"
#include "runtime/postgres/lock_table.h"

static const char TYPE_NAMES[] = "LockTagTypeNames";

static bool claims(const struct object *object)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, "MyProc", &symbol) &&
           dynamic_find_export(object, TYPE_NAMES, &symbol);
}

static uint64_t read_variable(struct inspection *inspection, const char *name, size_t size)
{
    return heap_integer(&inspection->heap, inspection_export(inspection, name), size);
}

static struct postgres_backend read_backend(struct inspection *inspection)
{
    const uint8_t word = inspection->heap.word_size;
    struct elf_symbol names = {0};
    dynamic_find_export(inspection->object, TYPE_NAMES, &names);
    return (struct postgres_backend){.record = read_variable(inspection, "MyProc", word),
                                     .latch = read_variable(inspection, "MyLatch", word),
                                     .pid = (uint32_t)read_variable(inspection, "MyProcPid", 4),
                                     .type_names = {names.value + inspection->bias,
                                                    names.value + inspection->bias + names.size}};
}

/* From version 14 this is what pg_stat_activity shows as the type of the wait. */
static bool says_it_waits_for_lock(struct inspection *inspection)
{
    enum { CLASS_SHIFT = 24, CLASS_LOCK = 3 };
    struct heap *heap = &inspection->heap;
    const uint64_t event = read_variable(inspection, "my_wait_event_info", heap->word_size);
    return heap_integer(heap, event, 4) >> CLASS_SHIFT == CLASS_LOCK;
}

/* Extensions may start threads, but only the first thread takes locks. */
static struct thread *main_thread(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].tid == process->pid)
            return &process->threads[i];
    return NULL;
}

static void add_note(const struct inspection *inspection, enum postgres_reading reading)
{
    if (reading == POSTGRES_BLOCKED_BY_PREPARED)
        inspection_note(inspection, "it waits for a prepared transaction, which has no process; "
                                    "pg_prepared_xacts lists those");
    else if (reading == POSTGRES_TOO_MANY)
        inspection_note(inspection,
                        "more than %d backends hold or want its lock, so the search for the one "
                        "that blocks it stopped early",
                        POSTGRES_MOST_IN_LIST);
    else if (reading == POSTGRES_UNKNOWN_LAYOUT)
        inspection_note(inspection, "PostgreSQL's lock table is unreadable or of an unknown "
                                    "version, so the backend that blocks it is not shown");
}

static void inspect(struct inspection *inspection)
{
    enum { MOST_ATTEMPTS = 3 };
    struct thread *thread = main_thread(inspection->process);
    if (!thread || !thread->wait.in_call)
        return;
    const struct postgres_backend backend = read_backend(inspection);
    if (!backend.record)
        return;
    struct lock lock = {0};
    enum postgres_reading reading = POSTGRES_CHANGING;
    for (int i = 0; reading == POSTGRES_CHANGING && i < MOST_ATTEMPTS; i++) {
        inspection_beat(inspection);
        heap_restart(&inspection->heap);
        reading = postgres_read_wait(&inspection->heap, &backend, &lock);
    }
    /* A waiter that has been granted its lock still says that it waits until it is given a CPU, but
     * by then its latch is set. */
    if (reading == POSTGRES_NO_WAIT) {
        heap_restart(&inspection->heap);
        if (!says_it_waits_for_lock(inspection) ||
            heap_integer(&inspection->heap, backend.latch, 4) ||
            read_variable(inspection, "InRecovery", 1))
            return;
        reading = POSTGRES_UNKNOWN_LAYOUT;
    }
    if (!sure_since_capture(inspection->supply, thread))
        return;
    add_note(inspection, reading);
    if (!lock.address)
        return;
    /* All children of one server have its shared memory at the same address. */
    lock.shared_key =
        hash_integer(hash_integer(0, (uint32_t)inspection->process->parent), lock.address);
    thread->wait.lock = lock;
}

const struct runtime runtime_postgres = {
    .keyword = "postgres", .title = "PostgreSQL", .claims = claims, .inspect = inspect};
