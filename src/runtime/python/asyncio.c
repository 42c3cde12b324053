#include "runtime/python/asyncio.h"

#include <inttypes.h>

#include "base/clock.h"

struct task_reader {
    struct census census;
    struct asyncio_waits waits;
    uint64_t coroutine_offset; /* in a task of the C module; 0 until one has shown it */
    struct asyncio_task task;  /* the one that was sighted last */
};

static bool is_context(struct python *python, uint64_t object)
{
    return python_is_a(python, object, "_contextvars.Context") ||
           python_is_a(python, object, "Context");
}

/* No header has a task's layout, which changes even between patch releases. But these four members
 * have always followed each other: what it awaits, its coroutine, its name and its context. */
static uint64_t find_coroutine_offset(struct python *python, uint64_t task)
{
    enum { MOST_WORDS = 32 };
    const uint64_t word = python->heap->word_size;
    const uint64_t size =
        python_word(python, python_word(python, task, PY_OBJECT_TYPE), PY_TYPE_BASIC_SIZE);
    for (uint64_t at = python->offsets[PY_OBJECT_SIZE] + 2 * word;
         at + 2 * word < min_u64(size, MOST_WORDS * word); at += word) {
        const uint64_t name = heap_word(python->heap, task + at + word);
        if (is_context(python, heap_word(python->heap, task + at + 2 * word)) &&
            (python_is_a(python, name, "str") || python_is_a(python, name, "int")))
            return at;
    }
    return 0;
}

/* A future's first member is its loop. */
static void read_c_task(struct task_reader *reader, struct asyncio_task *task)
{
    struct python *python = reader->census.python;
    struct heap *heap = python->heap;
    if (!reader->coroutine_offset)
        reader->coroutine_offset = find_coroutine_offset(python, task->address);
    if (!heap_require(heap, reader->coroutine_offset))
        return;
    const uint64_t slot = task->address + reader->coroutine_offset;
    task->loop = python_word(python, task->address, PY_OBJECT_SIZE);
    task->coroutine = heap_word(heap, slot);
    task->name = heap_word(heap, slot + heap->word_size);
    task->awaited_slot = slot - heap->word_size;
    task->awaited = heap_word(heap, task->awaited_slot);
}

/* Programs that patch asyncio, so as to nest loops for one, use the class that is written in
 * Python. */
static void read_python_task(struct python *python, struct asyncio_task *task)
{
    task->loop = python_attribute(python, task->address, "_loop");
    task->coroutine = python_attribute(python, task->address, "_coro");
    task->name = python_attribute(python, task->address, "_name");
    const uint64_t awaited = python_attribute(python, task->address, "_fut_waiter");
    task->awaited = awaited && !python_is_a(python, awaited, "NoneType") ? awaited : 0;
}

/* Of a task whose coroutine is foreign, only its waiting shows that it has not finished. */
static struct glimpse sight(struct census *census, uint64_t object)
{
    struct task_reader *reader = CONTAINER_OF(census, struct task_reader, census);
    struct python *python = census->python;
    struct asyncio_task *task = &reader->task;
    *task = (struct asyncio_task){.address = object};
    if (python_is_a(python, object, TASK_TYPE))
        read_c_task(reader, task);
    else if (python_is_a(python, object, "Task"))
        read_python_task(python, task);
    struct glimpse glimpse = {.mark = hash_integer(hash_integer(0, task->awaited), task->name)};
    task->state = python_read_awaits(python, task->coroutine, &glimpse.frames);
    if (task->state == COROUTINE_FOREIGN ? task->awaited != 0 : task->state != COROUTINE_FINISHED)
        glimpse.state = task->state == COROUTINE_RUNNING ? "running" : "pending";
    return glimpse;
}

/* The frames of the task that is running are on its thread's stack. */
static enum task_urgency urgency_of(const struct glimpse *glimpse, const struct stack *stack)
{
    if (text_equal(glimpse->state, "running"))
        return TASK_ACTIVE;
    if (census_frame_is(stack, 0, "/asyncio/locks.py", "acquire"))
        return TASK_WAITS_FOR_LOCK;
    return census_frame_is(stack, 0, "/asyncio/streams.py", "_wait_for_data") ||
                   census_frame_is(stack, 0, "/asyncio/tasks.py", "sleep")
               ? TASK_IDLE
               : TASK_WAITS_FOR_TASK;
}

/* A task that was given no name may keep just its number. */
static char *task_name(struct python *python, uint64_t name)
{
    if (python_is_a(python, name, "int"))
        return text_format("Task-%" PRIu64, python_number(python, name));
    return python_is_a(python, name, "str") ? python_string(python, name) : NULL;
}

static void describe(struct census *census, const struct glimpse *glimpse,
                     const struct stack *stack, struct task_member *member, bool is_sure)
{
    struct task_reader *reader = CONTAINER_OF(census, struct task_reader, census);
    member->name = task_name(census->python, reader->task.name);
    if (is_sure)
        asyncio_read_wait(&reader->waits, &reader->task, glimpse, stack, member);
}

/* The module _asyncio may be built in, and then only frames tell that it is in use. */
static bool uses_asyncio(const struct inspection *inspection)
{
    const struct process *process = inspection->process;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct stack *stack = &process->threads[i].stack;
        for (size_t p = 0; p < stack->place_count; p++) {
            const char *source = stack->places[p].place.source;
            if (source && strstr(source, "/asyncio/"))
                return true;
        }
    }
    return inspection_module(inspection, "_asyncio.");
}

void python_read_tasks(struct python *python)
{
    if (!uses_asyncio(python->inspection))
        return;
    const struct clock_offsets *clocks = &python->inspection->process->clocks;
    struct task_reader reader = {
        .census = {python, "asyncio tasks", "", sight, urgency_of, describe},
        .waits = {.python = python,
                  .now_ms = clocks->known
                                ? (uint64_t)((clock_now() + clocks->monotonic) / MILLISECOND)
                                : 0}};
    struct addresses tasks = asyncio_list_tasks(python);
    census_take(&reader.census, &tasks);
    asyncio_settle_waits(&reader.waits);
    free(tasks.items);
}
