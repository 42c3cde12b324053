#include "runtime/python/asyncio.h"

/* The section .AsyncioDebug is an array of 64-bit offsets. These are their indexes in it. */
enum { SLOT_TASK_NODE = 6, SLOT_INTERPRETER_TASKS = 8, SLOT_THREAD_TASKS = 12 };
enum { ATTEMPTS = 3, LARGEST_SET = 8 * PYTHON_MOST_TASKS };

static uint64_t offset_in(struct span slots, unsigned slot)
{
    return span_integer(slots, (uint64_t)slot * 8, 8);
}

/* The module _asyncio is either built in or a file of its own. */
static struct span find_slots(const struct inspection *inspection)
{
    struct span slots = elf_file_section(&inspection->object->binary, ".AsyncioDebug");
    const struct object *object = slots.size ? NULL : inspection_module(inspection, "_asyncio.");
    return object ? elf_file_section(&object->binary, ".AsyncioDebug") : slots;
}

/* The list is a ring, and each node starts with the address of the next. */
static void add_ring(struct python *python, struct span slots, uint64_t head,
                     struct addresses *tasks)
{
    struct heap *heap = python->heap;
    const size_t first = tasks->count;
    for (uint64_t node = heap_word(heap, head); node != head && tasks->count <= PYTHON_MOST_TASKS;
         node = heap_word(heap, node)) {
        const uint64_t task = node - offset_in(slots, SLOT_TASK_NODE);
        const bool circles =
            tasks->count > first && tasks->items[(first + tasks->count) / 2] == task;
        if (!heap_require(heap, !circles && python_is_a(python, task, TASK_TYPE)))
            return;
        inspection_beat(python->inspection);
        *PUSH(tasks->items, tasks->count) = task;
    }
}

/* From 3.14 each thread lists the C module's tasks, and leaves them to its interpreter at its end.
 */
static void add_rings(struct python *python, struct addresses *tasks)
{
    const struct span slots = find_slots(python->inspection);
    if (!offset_in(slots, SLOT_THREAD_TASKS))
        return;
    for (size_t i = 0; i < python->roster->count; i++)
        for (size_t s = 0; s < python->states[i].count; s++)
            add_ring(python, slots,
                     python->states[i].items[s].address + offset_in(slots, SLOT_THREAD_TASKS),
                     tasks);
    for (size_t i = 0; i < python->interpreter_count; i++)
        add_ring(python, slots, python->interpreters[i] + offset_in(slots, SLOT_INTERPRETER_TASKS),
                 tasks);
}

/* A set has two counts, a mask and its table. An entry has a key, and a hash that is -1 once the
 * key has been removed. */
static void add_members(struct python *python, uint64_t set, struct addresses *members)
{
    enum { MASK_WORD = 2, TABLE_WORD = 3 };
    struct heap *heap = python->heap;
    const uint64_t word = heap->word_size;
    if (!heap_require(heap, python_is_a(python, set, "set")))
        return;
    const uint64_t mask = python_member(python, set, MASK_WORD);
    const uint64_t table = python_member(python, set, TABLE_WORD);
    for (uint64_t i = 0; i <= mask && heap_require(heap, i < LARGEST_SET); i++) {
        const uint64_t key = heap_word(heap, table + 2 * i * word);
        if (!key ||
            sign_extend(heap_word(heap, table + (2 * i + 1) * word), 8U * heap->word_size) == -1)
            continue;
        inspection_beat(python->inspection);
        *PUSH(members->items, members->count) = key;
    }
}

/* A WeakSet keeps weak references in `data`, and each of those starts with its object. */
static void add_weak_members(struct python *python, uint64_t weak_set, struct addresses *tasks)
{
    struct addresses references = {0};
    add_members(python, python_attribute(python, weak_set, "data"), &references);
    addresses_sort(&references);
    for (size_t i = 0; i < references.count; i++) {
        inspection_beat(python->inspection);
        *PUSH(tasks->items, tasks->count) =
            python_word(python, references.items[i], PY_OBJECT_SIZE);
    }
    free(references.items);
}

static void add_sets(struct python *python, uint64_t interpreter, struct addresses *tasks)
{
    const uint64_t module = python_namespace_find(
        python, python_word(python, interpreter, PY_INTERPRETER_MODULES), "asyncio.tasks");
    if (!module || !python_is_a(python, module, "module"))
        return;
    const uint64_t names = python_member(python, module, 0);
    const uint64_t scheduled = python_namespace_find(
        python, names, python->minor < 12 ? "_all_tasks" : "_scheduled_tasks");
    if (scheduled)
        add_weak_members(python, scheduled, tasks);
    else
        inspection_note(python->inspection, "asyncio's list of tasks was not found");
    const uint64_t eager =
        python->minor < 12 ? 0 : python_namespace_find(python, names, "_eager_tasks");
    if (eager)
        add_members(python, eager, tasks);
}

/* A task that starts or ends can break a list under our feet. What was found until then is kept. */
struct addresses asyncio_list_tasks(struct python *python)
{
    struct addresses tasks = {0};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        heap_restart(python->heap);
        for (size_t i = 0; i < python->interpreter_count && tasks.count <= PYTHON_MOST_TASKS; i++)
            add_sets(python, python->interpreters[i], &tasks);
        if (python->minor >= 14)
            add_rings(python, &tasks);
        if (!python->heap->failed)
            return tasks;
        addresses_sort(&tasks);
    }
    inspection_note(python->inspection, "some of its asyncio tasks could not be read");
    return tasks;
}
