/* A whole runtime in one file: it reads the interpreter in tests/targets/toy.c. The Makefile links
 * it into build/toy/ustack, with one more row in the table of runtimes and no other change. */
#include "object/dynamic.h"
#include "runtime/kit/interpreter.h"
#include "runtime/kit/layout.h"
#include "runtime/kit/locks.h"

enum toy_field {
    MACHINE_THREADS,
    MACHINE_TASKS,
    THREAD_PTHREAD,
    THREAD_NAME,
    THREAD_FRAME,
    THREAD_AWAITED,
    THREAD_IS_COLLECTOR,
    FRAME_FUNCTION,
    FRAME_SOURCE,
    FRAME_LINE,
    LATCH_HOLDER,
    TASK_ID,
    TASK_FRAME,
};

/* The version starts the machine, and a link starts each thread, frame and task. */
static const struct layout layouts[] = {
    {1, 0, LAYOUT_ON(X86_64) | LAYOUT_ON(AARCH64), {8, 16, 8, 16, 24, 32, 40, 8, 16, 24, 8, 8, 16}},
    {1, 0, LAYOUT_ON(I386) | LAYOUT_ON(ARM), {4, 8, 4, 8, 12, 16, 20, 4, 8, 12, 4, 4, 8}},
};

static const struct lock_kind latch = {
    .use = LOCK_HELD, .keyword = "toy-latch", .name = "Toy latch"};

struct toy {
    struct interpreter interpreter;
    struct inspection *inspection;
    struct heap *heap;
    struct layout layout;
};

static uint64_t word_of(const struct toy *toy, uint64_t base, enum toy_field field)
{
    return heap_word(toy->heap, base + toy->layout.of[field]);
}

static char *text_of(const struct toy *toy, uint64_t base, enum toy_field field)
{
    const char *text = inspection_constant(toy->inspection, word_of(toy, base, field));
    return heap_require(toy->heap, text) ? text_copy_part(text, strnlen(text, HEAP_LONGEST_NAME))
                                         : NULL;
}

/* A thread's frame lies on the C stack of the call that evaluates it, so it is its own anchor. */
static void follow_frames(const struct toy *toy, uint64_t frame, struct chain *chain)
{
    for (; frame && !toy->heap->failed; frame = heap_word(toy->heap, frame))
        chain_add(chain, toy->heap,
                  (struct chain_frame){.address = frame,
                                       .code = word_of(toy, frame, FRAME_FUNCTION),
                                       .instruction = word_of(toy, frame, FRAME_LINE),
                                       .anchor = {frame, heap_word(toy->heap, frame)}});
}

static void read_chain(struct interpreter *interpreter, const struct known_thread *known,
                       struct chain *chain)
{
    const struct toy *toy = CONTAINER_OF(interpreter, struct toy, interpreter);
    follow_frames(toy, word_of(toy, known->address, THREAD_FRAME), chain);
}

static void name_frame(struct interpreter *interpreter, struct chain_frame *frame)
{
    const struct toy *toy = CONTAINER_OF(interpreter, struct toy, interpreter);
    struct place *place = &frame->place;
    place->function = text_of(toy, frame->address, FRAME_FUNCTION);
    place->source = text_of(toy, frame->address, FRAME_SOURCE);
    place->line = (uint32_t)frame->instruction;
    place->origin = text_starts_with(place->source, "lib/") ? ORIGIN_LIBRARY : ORIGIN_OWN;
}

/* The budget ends a list that runs in a circle. */
static bool may_follow(const struct toy *toy, uint64_t link)
{
    return link && heap_spend(toy->heap, HEAP_BUDGET / LIMIT_THREADS);
}

static void list_threads(const struct toy *toy, uint64_t record)
{
    struct roster *roster = &toy->inspection->roster;
    for (; may_follow(toy, record); record = heap_word(toy->heap, record)) {
        const uint64_t tid =
            inspection_tid_in(toy->inspection, word_of(toy, record, THREAD_PTHREAD));
        const struct known_thread *known =
            roster_enrol(roster, heap_integer(toy->heap, tid, 4), record);
        if (!known || !known->thread)
            continue;
        roster_link(roster, known, BY_RECORD, record);
        struct runtime_thread *labels = &known->thread->runtime;
        text_replace(&labels->name, text_of(toy, record, THREAD_NAME));
        labels->is_internal = labels->is_idle = word_of(toy, record, THREAD_IS_COLLECTOR);
    }
}

/* What the heap says of a thread's wait fits the captured call only if the thread is at rest. */
static void read_lock(const struct toy *toy, const struct known_thread *waiter)
{
    const uint64_t address = waiter->is_at_rest ? word_of(toy, waiter->address, THREAD_AWAITED) : 0;
    if (!address || wait_kind(&waiter->thread->wait) != CALL_FUTEX)
        return;
    struct lock *lock = &waiter->thread->wait.lock;
    *lock = (struct lock){.kind = latch, .address = address};
    const struct lock_evidence evidence =
        heap_evidence(toy->heap, address + toy->layout.of[LATCH_HOLDER], toy->heap->word_size);
    const struct known_thread *holder =
        roster_find(&toy->inspection->roster, BY_RECORD, evidence.value);
    if (holder)
        lock_set_holder(lock, holder->tid, evidence);
}

/* The toy never resumes a task, so their frames cannot tear. */
static void read_tasks(struct toy *toy, uint64_t task)
{
    for (; may_follow(toy, task); task = heap_word(toy->heap, task)) {
        AUTO_CHAIN struct chain chain = {0};
        follow_frames(toy, word_of(toy, task, TASK_FRAME), &chain);
        struct task_group group = {.runtime = "toy",
                                   .noun = "fibre",
                                   .urgency = TASK_IDLE,
                                   .state = text_copy("mailbox"),
                                   .stack = interpreter_task_stack(&toy->interpreter, &chain)};
        PUSH(group.members, group.member_count)->id = word_of(toy, task, TASK_ID);
        if (!toy->heap->failed)
            tasks_add(&toy->inspection->process->tasks, &group);
        task_group_deinit(&group);
    }
}

static void inspect(struct inspection *inspection)
{
    const uint64_t machine = inspection_export(inspection, "toy_machine");
    struct toy toy = {.interpreter = {.inspection = inspection,
                                      .read_chain = read_chain,
                                      .name_frame = name_frame},
                      .inspection = inspection,
                      .heap = &inspection->heap,
                      .layout.version = (uint32_t)heap_word(&inspection->heap, machine)};
    if (!layout_load(inspection, layouts, COUNT_OF(layouts), 0, &toy.layout)) {
        inspection_note(inspection, "Toy %u is not a known version" ONLY_NATIVE,
                        toy.layout.version);
        return;
    }
    list_threads(&toy, word_of(&toy, machine, MACHINE_THREADS));
    if (!interpreter_read_stacks(&toy.interpreter))
        return;
    heap_restart(toy.heap);
    for (size_t i = 0; i < inspection->roster.count; i++)
        read_lock(&toy, &inspection->roster.items[i]);
    read_tasks(&toy, word_of(&toy, machine, MACHINE_TASKS));
    if (toy.heap->failed)
        inspection_note_damage(inspection);
}

static bool claims(const struct object *object)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, "toy_machine", &symbol);
}

const struct runtime runtime_toy = {
    .keyword = "toy", .title = "Toy", .claims = claims, .inspect = inspect};
