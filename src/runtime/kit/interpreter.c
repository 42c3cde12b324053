/* There are three cases: a thread has not run since its capture; it has, but rests in the same
 * native calls again; or it is running. */
#include "runtime/kit/interpreter.h"

enum { ATTEMPTS_AT_REST = 3, ATTEMPTS_WHILE_RUNNING = 16 };
/* A frame of a running thread is believed if this many more readings show it at the same call. */
enum { CONFIRMATIONS = 10 };

static void name_frames(struct interpreter *interpreter, struct chain *chain)
{
    const struct inspection *inspection = interpreter->inspection;
    for (size_t i = 0; i < chain->count && !inspection->heap.failed; i++) {
        interpreter->name_frame(interpreter, &chain->items[i]);
        memcpy(chain->items[i].place.runtime, inspection->object->runtime->keyword, LABEL_SIZE);
    }
}

struct stack interpreter_task_stack(struct interpreter *interpreter, struct chain *chain)
{
    struct stack stack = {.end = END_OUTERMOST};
    name_frames(interpreter, chain);
    for (size_t i = 0; i < chain->count; i++) {
        *PUSH(stack.frames, stack.count) = (struct frame){.method = METHOD_RECORDED};
        stack_name_last(&stack, chain->items[i].place);
        chain->items[i].place = (struct place){0};
    }
    return stack;
}

static struct chain read_named_chain(struct interpreter *interpreter,
                                     const struct known_thread *known)
{
    struct chain chain = {0};
    inspection_beat(interpreter->inspection);
    interpreter->read_chain(interpreter, known, &chain);
    name_frames(interpreter, &chain);
    return chain;
}

/* The thread did not change its frames during the reading, so a failure is real damage. */
static void settle(struct interpreter *interpreter, struct known_thread *known, struct chain *chain)
{
    known->is_at_rest = true;
    if (interpreter->inspection->heap.failed) {
        inspection_note_damage(interpreter->inspection);
        return;
    }
    known->resting_frame = chain->count ? chain->items[0].address : 0;
    chain_place(interpreter->inspection, known->thread, chain, interpreter->evaluator,
                (struct chain_doubts){0});
}

/* Every page in the cache was read after the capture, so all sleepers can share it. */
static void read_if_still(struct interpreter *interpreter, struct known_thread *known)
{
    if (!thread_has(known->thread, GIVES_UNBROKEN_SLEEP | GIVES_WHOLE_PROCESS))
        return;
    interpreter->inspection->heap.failed = false;
    AUTO_CHAIN struct chain chain = read_named_chain(interpreter, known);
    if (sure_since_capture(interpreter->inspection->supply, known->thread))
        settle(interpreter, known, &chain);
}

static void read_if_at_rest(struct interpreter *interpreter, struct known_thread *known)
{
    struct rest rest;
    if (!rest_begin(&rest, interpreter->inspection, known, interpreter->turns) ||
        sure_count_returned(interpreter->inspection, known->thread))
        return;
    AUTO_CHAIN struct chain chain = read_named_chain(interpreter, known);
    if (rest_is_unbroken(&rest))
        settle(interpreter, known, &chain);
}

static bool is_same_call(const struct chain_frame *a, const struct chain_frame *b)
{
    return a->address == b->address && a->code == b->code && a->instruction == b->instruction;
}

static size_t count_shared_callers(const struct chain *a, const struct chain *b)
{
    size_t shared = 0;
    while (shared < a->count && shared < b->count &&
           is_same_call(&a->items[a->count - 1 - shared], &b->items[b->count - 1 - shared]))
        shared++;
    return shared;
}

/* A torn reading is no evidence for or against a frame, so it is taken again. */
static size_t count_steady_callers(struct interpreter *interpreter,
                                   const struct known_thread *known, const struct chain *chain)
{
    size_t steady = chain->count;
    int agreed = 0;
    for (int attempt = 0; steady && agreed < CONFIRMATIONS && attempt < 3 * CONFIRMATIONS;
         attempt++) {
        AUTO_CHAIN struct chain again = {0};
        heap_restart(&interpreter->inspection->heap);
        interpreter->read_chain(interpreter, known, &again);
        if (interpreter->inspection->heap.failed)
            continue;
        steady = min_size(steady, count_shared_callers(chain, &again));
        agreed++;
    }
    return agreed == CONFIRMATIONS ? steady : 0;
}

/* The innermost frame is never confirmed: nothing shows that it called the native frames above it.
 * Returns false if the reading is worth another attempt. */
static bool read_while_running(struct interpreter *interpreter, const struct known_thread *known)
{
    struct inspection *inspection = interpreter->inspection;
    heap_restart(&inspection->heap);
    if (interpreter->has_ended && interpreter->has_ended(interpreter, known))
        return true;
    heap_restart(&inspection->heap);
    AUTO_CHAIN struct chain chain = read_named_chain(interpreter, known);
    if (inspection->heap.failed)
        return false;
    const size_t returned = sure_count_returned(inspection, known->thread);
    const size_t steady = count_steady_callers(interpreter, known, &chain);
    chain_place(inspection, known->thread, &chain, interpreter->evaluator,
                (struct chain_doubts){steady < chain.count ? chain.count - steady : 1, returned});
    return true;
}

static void read_moved(struct interpreter *interpreter, struct known_thread *known)
{
    for (int attempt = 0; attempt < ATTEMPTS_AT_REST && !known->is_at_rest; attempt++)
        read_if_at_rest(interpreter, known);
    if (known->is_at_rest)
        return;
    for (int attempt = 0; attempt < ATTEMPTS_WHILE_RUNNING; attempt++)
        if (read_while_running(interpreter, known))
            return;
    inspection_note(interpreter->inspection, "the %s frames of a running thread could not be read",
                    interpreter->inspection->object->runtime->title);
}

static bool is_wanted(const struct known_thread *known)
{
    return known->address && known->thread && !known->thread->hidden && !known->is_at_rest;
}

void interpreter_read_stacks(struct interpreter *interpreter)
{
    const struct roster *roster = &interpreter->inspection->roster;
    for (size_t i = 0; i < roster->count; i++)
        if (is_wanted(&roster->items[i]))
            read_if_still(interpreter, &roster->items[i]);
    for (size_t i = 0; i < roster->count; i++)
        if (is_wanted(&roster->items[i]))
            read_moved(interpreter, &roster->items[i]);
}
