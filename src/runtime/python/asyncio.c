#include <inttypes.h>

#include "runtime/python/objects.h"

/* The section .AsyncioDebug is an array of 64-bit offsets. These are their indexes in it. */
enum { SLOT_TASK_NAME = 1, SLOT_TASK_COROUTINE = 5, SLOT_TASK_NODE = 6, SLOT_THREAD_TASKS = 12 };
enum { ATTEMPTS = 3 };

struct task_reader {
    struct python *python;
    struct span slots;
    const struct known_thread *loop;    /* the thread whose tasks are being read */
    const struct python_states *states; /* of that thread */
    struct tasks found;
};

static uint64_t offset_in(const struct task_reader *reader, unsigned slot)
{
    return span_integer(reader->slots, (uint64_t)slot * 8, 8);
}

/* The module _asyncio is either built in or a file of its own. */
static struct span find_slots(const struct inspection *inspection)
{
    struct span slots = elf_file_section(&inspection->object->binary, ".AsyncioDebug");
    const struct object *object = slots.size ? NULL : inspection_module(inspection, "_asyncio.");
    return object ? elf_file_section(&object->binary, ".AsyncioDebug") : slots;
}

/* A task that was given no name keeps just its number, in digits of 30 bits. */
static char *task_name(struct python *python, uint64_t name)
{
    enum { DIGIT_BITS = 30, COUNT_SHIFT = 3 };
    if (!python_is_a(python, name, "int"))
        return python_is_a(python, name, "str") ? python_string(python, name) : NULL;
    const uint64_t digits = name + python->offsets[PY_OBJECT_SIZE] + python->heap->word_size;
    uint64_t number = heap_integer(python->heap, digits, 4);
    if (python_word(python, name, PY_OBJECT_SIZE) >> COUNT_SHIFT > 1)
        number |= heap_integer(python->heap, digits + 4, 4) << DIGIT_BITS;
    return text_format("Task-%" PRIu64, number);
}

/* Returns the object that has a frame, looking through a wrapper, or 0. */
static uint64_t generator_behind(struct python *python, uint64_t object)
{
    if (python_is_a(python, object, "coroutine") || python_is_a(python, object, "generator"))
        return object;
    const bool is_wrapper = python_is_a(python, object, "async_generator_asend") ||
                            python_is_a(python, object, "async_generator_athrow") ||
                            python_is_a(python, object, "coroutine_wrapper");
    return is_wrapper ? python_word(python, object, PY_OBJECT_SIZE) : 0;
}

static bool is_in_state(struct python *python, uint64_t generator, enum python_field state)
{
    return python_integer(python, generator, PY_GENERATOR_STATE, 1) == python->offsets[state];
}

/* What a coroutine awaits is at the top of its stack of values. 3.15 keeps one more word there. */
static uint64_t awaited_by(struct python *python, uint64_t generator)
{
    if (!is_in_state(python, generator, PY_GENERATOR_AWAITING))
        return 0;
    const uint64_t top = python_word(python, generator + python->offsets[PY_GENERATOR_FRAME],
                                     PY_FRAME_STACK_POINTER);
    const uint64_t depth = python->minor < 15 ? 1 : 2;
    return generator_behind(python,
                            python_reference(python, top - depth * python->heap->word_size));
}

/* The chain is followed from the outermost coroutine inwards. */
static struct stack read_await_chain(struct python *python, uint64_t generator)
{
    AUTO_CHAIN struct chain frames = {0};
    for (; generator && !python->heap->failed; generator = awaited_by(python, generator))
        python_add_frame(python, generator + python->offsets[PY_GENERATOR_FRAME], &frames);
    for (size_t i = 0; i < frames.count / 2; i++)
        SWAP(frames.items[i], frames.items[frames.count - 1 - i]);
    return interpreter_task_stack(&python->interpreter, &frames);
}

static enum task_urgency urgency_of(const struct stack *stack)
{
    const char *source = stack->place_count ? stack->places->place.source : NULL;
    if (source && text_ends_with(source, "/asyncio/locks.py"))
        return text_equal(stack->places->place.function, "Event.wait") ||
                       text_equal(stack->places->place.function, "Condition.wait")
                   ? TASK_WAITS_FOR_TASK
                   : TASK_WAITS_FOR_LOCK;
    const bool is_idle = source && (text_ends_with(source, "/asyncio/streams.py") ||
                                    text_equal(stack->places->place.function, "sleep"));
    return is_idle ? TASK_IDLE : TASK_WAITS_FOR_TASK;
}

/* The frames of the task that is running are on its thread's stack. */
static void read_task(struct task_reader *reader, uint64_t task)
{
    struct python *python = reader->python;
    struct heap *heap = python->heap;
    const uint64_t generator =
        generator_behind(python, heap_word(heap, task + offset_in(reader, SLOT_TASK_COROUTINE)));
    const bool is_running = generator && is_in_state(python, generator, PY_GENERATOR_EXECUTING);
    struct task_group group = {.runtime = PYTHON_KEYWORD,
                               .state = text_copy(is_running ? "running" : "pending"),
                               .stack = read_await_chain(python, is_running ? 0 : generator)};
    group.urgency = is_running ? TASK_ACTIVE : urgency_of(&group.stack);
    *PUSH(group.members, group.member_count) = (struct task_member){
        .id = task,
        .name = task_name(python, heap_word(heap, task + offset_in(reader, SLOT_TASK_NAME))),
        .tid = is_running ? reader->loop->thread->tid : 0};
    if (!heap->failed)
        tasks_add(&reader->found, &group);
    task_group_deinit(&group);
}

/* The list is a ring, and each node starts with the address of the next. Returns whether every
 * task could be read. */
static bool read_task_list(struct task_reader *reader, uint64_t head)
{
    struct python *python = reader->python;
    struct table seen = {0};
    bool is_whole = true;
    uint64_t node = heap_word(python->heap, head);
    for (; node && node != head && table_add_new(&seen, node) &&
           heap_spend(python->heap, HEAP_BUDGET / LIMIT_TASKS);
         node = heap_word(python->heap, node)) {
        const uint64_t task = node - offset_in(reader, SLOT_TASK_NODE);
        if (heap_require(python->heap, python_is_a(python, task, "_asyncio.Task")))
            read_task(reader, task);
        is_whole &= !python->heap->failed;
        python->heap->failed = false;
    }
    table_deinit(&seen);
    return is_whole && node == head;
}

static bool has_tasks(const struct task_reader *reader)
{
    for (size_t i = 0; i < reader->states->count; i++) {
        const uint64_t head =
            reader->states->items[i].address + offset_in(reader, SLOT_THREAD_TASKS);
        if (heap_word(reader->python->heap, head) != head)
            return true;
    }
    return false;
}

/* Returns whether the loop's thread stood still meanwhile. */
static bool read_loop_once(struct task_reader *reader, bool *is_whole)
{
    struct rest rest;
    rest_begin(&rest, reader->python->inspection, reader->loop, &reader->python->turns);
    tasks_deinit(&reader->found);
    *is_whole = true;
    for (size_t i = 0; i < reader->states->count; i++)
        *is_whole &= read_task_list(reader, reader->states->items[i].address +
                                                offset_in(reader, SLOT_THREAD_TASKS));
    return rest_is_unbroken(&rest);
}

static void read_loop(struct task_reader *reader)
{
    bool is_confirmed = false, is_whole = false;
    for (int attempt = 0; attempt < ATTEMPTS && !is_confirmed; attempt++)
        is_confirmed = read_loop_once(reader, &is_whole);
    if (!is_whole)
        inspection_note(reader->python->inspection, "some of its asyncio tasks could not be read");
    for (size_t i = 0; i < reader->found.count; i++) {
        struct task_group *group = &reader->found.groups[i];
        for (size_t p = 0; p < group->stack.place_count; p++)
            group->stack.places[p].place.guessed = !is_confirmed;
        tasks_add(&reader->python->inspection->process->tasks, group);
    }
    tasks_deinit(&reader->found);
}

void python_read_tasks(struct python *python)
{
    if (python->minor < 14)
        return;
    struct task_reader reader = {.python = python, .slots = find_slots(python->inspection)};
    for (size_t i = 0; offset_in(&reader, SLOT_THREAD_TASKS) && i < python->roster->count; i++) {
        reader.loop = &python->roster->items[i];
        reader.states = &python->states[i];
        if (!reader.loop->thread->hidden && has_tasks(&reader))
            read_loop(&reader);
    }
    tasks_sort(&python->inspection->process->tasks);
}
