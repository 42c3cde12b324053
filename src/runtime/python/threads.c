#include "runtime/python/threads.h"

#include "object/dynamic.h"
#include "runtime/python/objects.h"
#include "unwind/walk.h"

enum { MOST_INTERPRETERS = 4096 };

struct listing {
    struct python *python;
    struct python_threads *threads;
    struct table thread_by_tid, item_by_tid;
    struct table seen_states; /* also those of threads that were not captured */
};

void python_threads_deinit(struct python_threads *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        free(threads->items[i].states);
    free(threads->items);
    free(threads->interpreters);
    table_deinit(&threads->by_pthread);
    table_deinit(&threads->by_state);
    table_deinit(&threads->by_object);
    *threads = (struct python_threads){0};
}

struct python_thread *python_thread_by(const struct python_threads *threads,
                                       const struct table *index, uint64_t key)
{
    const size_t item = table_find(index, key);
    return item == NOT_FOUND ? NULL : &threads->items[item];
}

const struct module *python_module_named(const struct inspection *inspection, const char *prefix)
{
    const struct process *process = inspection->process;
    for (size_t i = 0; i < process->module_count; i++) {
        const char *path =
            inspection->unwinder->objects->by_index[process->modules[i].file]->file.path;
        if (path && text_starts_with(path_base_name(path), prefix))
            return &process->modules[i];
    }
    return NULL;
}

/* glibc has published the offset since 2.34, as the third of three 32-bit words. */
static uint32_t find_tid_offset(const struct inspection *inspection)
{
    static const struct {
        uint32_t glibc, musl;
    } usual[ARCH_COUNT] = {[ARCH_X86_64] = {720, 48},
                           [ARCH_I386] = {104, 24},
                           [ARCH_AARCH64] = {208, 32},
                           [ARCH_ARM] = {104, 16}};
    const struct module *libc = python_module_named(inspection, "libc.so.6");
    const struct object *object =
        libc ? objects_get(inspection->unwinder->objects, libc->file) : NULL;
    struct elf_symbol symbol;
    if (object && dynamic_find_export(object, "_thread_db_pthread_tid", &symbol))
        return (uint32_t)span_integer(object_bytes(object, symbol.value), 8, 4);
    const enum arch_id arch = inspection->process->arch->id;
    return python_module_named(inspection, "ld-musl-") ? usual[arch].musl : usual[arch].glibc;
}

/* Python's own record of the id comes second, because it can be stale after a fork. A thread that
 * has exited may have left a state behind, so an unreadable descriptor is no damage. */
static struct thread *find_thread(const struct listing *listing, uint64_t state, uint64_t pthread)
{
    struct python *python = listing->python;
    const uint64_t tid = heap_integer(&python->heap, pthread + listing->threads->tid_offset, 4);
    python->heap.failed = false;
    size_t index = table_find(&listing->thread_by_tid, tid);
    if (index == NOT_FOUND && tid && python->minor >= 11)
        index = table_find(&listing->thread_by_tid, python_word(python, state, PY_STATE_TID));
    return index == NOT_FOUND ? NULL : &python->inspection->process->threads[index];
}

static size_t item_for(struct listing *listing, struct thread *thread, uint64_t pthread)
{
    struct python_threads *threads = listing->threads;
    if (table_find(&listing->item_by_tid, (uint32_t)thread->tid) == NOT_FOUND) {
        table_add(&listing->item_by_tid, (uint32_t)thread->tid, threads->count);
        table_add(&threads->by_pthread, pthread, threads->count);
        *PUSH(threads->items, threads->count) =
            (struct python_thread){.thread = thread, .pthread = pthread};
    }
    return table_find(&listing->item_by_tid, (uint32_t)thread->tid);
}

static void add_state(struct listing *listing, struct python_state state)
{
    struct python_threads *threads = listing->threads;
    const uint64_t pthread = python_word(listing->python, state.address, PY_STATE_PTHREAD);
    if (!python_require(listing->python,
                        table_find(&listing->seen_states, state.address) == NOT_FOUND))
        return;
    table_add(&listing->seen_states, state.address, 0);
    struct thread *thread = find_thread(listing, state.address, pthread);
    if (!thread)
        return;
    const size_t index = item_for(listing, thread, pthread);
    table_add(&threads->by_state, state.address, index);
    *PUSH(threads->items[index].states, threads->items[index].state_count) = state;
}

/* A state that has been freed must not end the list unnoticed. Its link has a link back before it
 * and its interpreter after it. The allocator may clear the link and leave the interpreter, so the
 * last state must also lead back. The others need not, since their neighbours come and go. */
static bool is_listed(struct python *python, uint64_t state, uint64_t previous,
                      uint64_t interpreter)
{
    const uint64_t word = python->heap.word_size;
    return python_word(python, state + word, PY_STATE_NEXT) == interpreter &&
           (python_word(python, state, PY_STATE_NEXT) ||
            python_word(python, state - word, PY_STATE_NEXT) == previous);
}

static void list_states(struct listing *listing, uint64_t interpreter)
{
    struct python *python = listing->python;
    const uint64_t gil = python->minor < 12 ? python->runtime + python->offsets[PY_RUNTIME_GIL]
                                            : python_word(python, interpreter, PY_INTERPRETER_GIL);
    for (uint64_t state = python_word(python, interpreter, PY_INTERPRETER_THREADS), previous = 0;
         state && python_require(python, is_listed(python, state, previous, interpreter)) &&
         python_spend(python, PYTHON_BUDGET / LIMIT_THREADS);
         previous = state, state = python_word(python, state, PY_STATE_NEXT))
        add_state(listing, (struct python_state){state, gil});
}

bool python_list_threads(struct python *python, struct python_threads *threads)
{
    const struct process *process = python->inspection->process;
    struct listing listing = {.python = python, .threads = threads};
    threads->tid_offset = find_tid_offset(python->inspection);
    for (size_t i = 0; i < process->thread_count; i++)
        table_add(&listing.thread_by_tid, (uint32_t)python_own_tid(&process->threads[i]), i);
    for (uint64_t interpreter = python_word(python, python->runtime, PY_RUNTIME_INTERPRETERS);
         interpreter && python_require(python, threads->interpreter_count < MOST_INTERPRETERS);
         interpreter = python_word(python, interpreter, PY_INTERPRETER_NEXT)) {
        *PUSH(threads->interpreters, threads->interpreter_count) = interpreter;
        list_states(&listing, interpreter);
    }
    table_deinit(&listing.thread_by_tid);
    table_deinit(&listing.item_by_tid);
    table_deinit(&listing.seen_states);
    return !python->heap.failed;
}

/* Returns threading._active, which maps each pthread_t to its Thread. A module's first member is
 * its dict. */
static uint64_t find_active_threads(struct python *python, uint64_t interpreter)
{
    const uint64_t modules = python_word(python, interpreter, PY_INTERPRETER_MODULES);
    const uint64_t module = python_namespace_find(python, modules, "threading");
    return module && python_is_a(python, module, "module")
               ? python_namespace_find(python, python_word(python, module, PY_OBJECT_SIZE),
                                       "_active")
               : 0;
}

/* The hash of an integer is its remainder modulo a prime, so the keys themselves need not be read.
 */
static struct python_thread *thread_with_hash(const struct python *python,
                                              const struct python_threads *threads, uint64_t hash)
{
    struct python_thread *found = python_thread_by(threads, &threads->by_pthread, hash);
    return found || python->heap.word_size == 8
               ? found
               : python_thread_by(threads, &threads->by_pthread, hash + INT32_MAX);
}

/* An entry outlives a thread that `threading` did not start, and a new thread may get the same
 * pthread_t. Python itself then uses the old name too. */
static void name_thread(struct python *python, struct python_threads *threads,
                        const struct python_entry *entry)
{
    struct python_thread *named = thread_with_hash(python, threads, entry->hash);
    if (!named || !entry->value)
        return;
    const uint64_t name = python_attribute(python, entry->value, "_name");
    if (name)
        text_replace(&named->thread->runtime.name, python_string(python, name));
    table_add(&threads->by_object, entry->value, (size_t)(named - threads->items));
    python->heap.failed = false;
}

/* The main interpreter is the last, so its names win. A name that cannot be read is left out. */
void python_name_threads(struct python *python, struct python_threads *threads)
{
    for (size_t i = 0; i < threads->interpreter_count; i++) {
        python->heap.failed = false;
        struct python_entries entries =
            python_dict_entries(python, find_active_threads(python, threads->interpreters[i]));
        for (struct python_entry entry; python_next_entry(python, &entries, &entry);)
            name_thread(python, threads, &entry);
    }
}
