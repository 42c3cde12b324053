/* Each function named read_if_...() tries one of the proofs that sure.h lists. */
#include "runtime/kit/interpreter.h"

enum { ATTEMPTS_AT_REST = 3, ATTEMPTS_WHILE_RUNNING = 16 };
/* A frame of a running thread is believed if this many more readings show it at the same call. Each
 * may take several attempts, since a torn reading or a sample from elsewhere does not count. */
enum { CONFIRMATIONS = 16, ATTEMPTS_TO_CONFIRM = 8 };
/* This many native calls, counted inwards from the evaluator's, tell what a frame has called. */
enum { TELLING_CALLS = 6 };
/* Names need not be of the moment, but short-lived code gives its address to other code. So a plan
 * gets this many of the pages that the innermost names were read from. */
enum { PAGES_FOR_NAMES = 16 };

static void name_frames(struct interpreter *interpreter, struct chain *chain)
{
    const struct inspection *inspection = interpreter->inspection;
    for (size_t i = 0; i < chain->count && !inspection->heap.failed; i++) {
        if (!chain->items[i].is_gap)
            interpreter->name_frame(interpreter, &chain->items[i]);
        memcpy(chain->items[i].place.runtime, inspection->object->runtime->keyword, LABEL_SIZE);
        inspection_beat(inspection);
    }
}

struct stack interpreter_task_stack(struct interpreter *interpreter, struct chain *chain)
{
    struct stack stack = {.end = END_OUTERMOST};
    chain_keep_ends(interpreter->inspection, chain);
    name_frames(interpreter, chain);
    for (size_t i = 0; i < chain->count; i++) {
        *PUSH(stack.frames, stack.count) = (struct frame){.method = METHOD_RECORDED};
        stack_name_last(&stack, chain->items[i].place);
        chain->items[i].place = (struct place){0};
    }
    return stack;
}

static struct chain read_chain(struct interpreter *interpreter, const struct known_thread *known)
{
    struct chain chain = {0};
    inspection_beat(interpreter->inspection);
    interpreter->read_chain(interpreter, known, &chain);
    chain_keep_ends(interpreter->inspection, &chain);
    return chain;
}

static struct chain read_named_chain(struct interpreter *interpreter,
                                     const struct known_thread *known)
{
    struct chain chain = read_chain(interpreter, known);
    name_frames(interpreter, &chain);
    return chain;
}

static void place_chain(struct interpreter *interpreter, struct known_thread *known,
                        struct chain *chain, size_t unconfirmed)
{
    const struct chain_doubts doubts = {unconfirmed, !known->is_at_rest};
    chain_place(interpreter->inspection, known->thread, chain, interpreter->evaluator, doubts);
    known->is_read = true;
}

/* The thread did not change its frames during the reading, so a failure is real damage. */
static void settle(struct interpreter *interpreter, struct known_thread *known, struct chain *chain)
{
    known->is_at_rest = known->is_read = true;
    if (interpreter->inspection->heap.failed) {
        inspection_note_damage(interpreter->inspection);
        return;
    }
    known->resting_frame = chain->count ? chain->items[0].address : 0;
    place_chain(interpreter, known, chain, 0);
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

static bool is_in_other_file(const struct inspection *inspection, const struct thread *thread)
{
    const struct module *module =
        process_module_at(inspection->process, thread->capture.registers.pc);
    return module && module->file != inspection->object->index;
}

/* A failure is no damage here: a frame may be half built, or its code may have been freed since. */
static void read_if_copied(struct interpreter *interpreter, struct known_thread *known)
{
    struct heap *heap = &interpreter->inspection->heap;
    const struct thread *thread = known->thread;
    if (!thread->capture.heap_copy.count)
        return;
    heap->failed = heap->left_moment = false;
    heap->moment = &thread->capture;
    AUTO_CHAIN struct chain chain = read_chain(interpreter, known);
    const bool is_of_moment = !heap->left_moment;
    if (is_of_moment)
        name_frames(interpreter, &chain);
    heap->moment = NULL;
    if (!is_of_moment || heap->failed)
        return;
    known->is_at_rest = thread->wait.in_call;
    const bool is_whole = known->is_at_rest || (interpreter->calls_out_with_whole_frames &&
                                                is_in_other_file(interpreter->inspection, thread));
    place_chain(interpreter, known, &chain, !is_whole);
}

static void read_if_at_rest(struct interpreter *interpreter, struct known_thread *known)
{
    struct inspection *inspection = interpreter->inspection;
    const struct thread *thread = known->thread;
    /* A thread without the global lock may be in any wait, unless it waits for that lock. */
    struct turns *turns = interpreter->turns;
    if (turns && !turns->are_awaited(turns, known))
        turns = NULL;
    for (int attempt = 0; attempt < ATTEMPTS_AT_REST && !known->is_read; attempt++) {
        struct rest rest;
        if (!rest_begin(&rest, inspection, known, turns) ||
            (thread->wait.in_call ? sure_count_returned(inspection, thread) > 0
                                  : !sure_same_stack(inspection, thread)))
            continue;
        AUTO_CHAIN struct chain chain = read_named_chain(interpreter, known);
        if (rest_is_unbroken(&rest))
            settle(interpreter, known, &chain);
    }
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

static size_t innermost_telling_call(size_t host)
{
    return host - min_size(host, TELLING_CALLS);
}

/* Return addresses stay on the stack after their calls have returned, so they prove little. But the
 * evaluator and its callee keep the state of the frame that made the call. */
static bool has_captured_calls(struct inspection *inspection, const struct thread *thread,
                               size_t host)
{
    return sure_same_frames(inspection, thread, host ? host - 1 : 1) &&
           sure_count_returned(inspection, thread) <= innermost_telling_call(host);
}

/* Pages are fetched at a steady pace, so a loop with the same rhythm tears every reading in the
 * same way. It can hardly keep step with two paces, so every other confirmation fetches at once the
 * pages that the first one `used`. */
static struct chain read_to_confirm(struct interpreter *interpreter,
                                    const struct known_thread *known, struct heap_plan *used,
                                    int number)
{
    struct heap *heap = &interpreter->inspection->heap;
    if (number % 2)
        heap_fetch_together(heap, used);
    heap->plan = number ? NULL : used;
    const struct chain chain = read_chain(interpreter, known);
    heap->plan = NULL;
    return chain;
}

/* Counts the outer frames that every reading shows at the same call, and gives up below `needed`.
 * A torn reading is no evidence either way, and is taken again.
 *
 * Steady frames may have begun only after the capture, and even a whole call that has returned
 * stays on the stack while the evaluator works alone or waits for a CPU. So a reading counts only
 * if a new sample has just found the thread in the captured calls. If other frames make those
 * calls, the readings that follow such samples show them. */
static size_t count_steady_callers(struct interpreter *interpreter,
                                   const struct known_thread *known, const struct chain *chain,
                                   size_t needed)
{
    struct inspection *inspection = interpreter->inspection;
    const struct thread *thread = known->thread;
    const size_t host = chain_first_host(inspection, thread, chain, interpreter->evaluator);
    const int64_t budget = inspection->heap.budget;
    AUTO_FREE struct heap_plan *used = ALLOCATE(struct heap_plan, 1);
    size_t steady = chain->count;
    for (int attempt = 0, agreed = 0; agreed < CONFIRMATIONS; attempt++) {
        heap_restart(&inspection->heap);
        if (!steady || steady < needed || attempt == (agreed + 2) * ATTEMPTS_TO_CONFIRM ||
            host == NOT_FOUND || !has_captured_calls(inspection, thread, host))
            return 0;
        const struct whereabouts now =
            host ? inspection->supply->sample(inspection->supply, thread) : (struct whereabouts){0};
        if (host && !now.pc)
            return 0;
        AUTO_CHAIN struct chain again = read_to_confirm(interpreter, known, used, agreed);
        inspection->heap.budget = budget;
        if (inspection->heap.failed)
            continue;
        steady = min_size(steady, count_shared_callers(chain, &again));
        agreed += !host || sure_is_within(inspection, thread, innermost_telling_call(host), now);
    }
    return steady;
}

/* Reads until a reading makes sense. The heap has failed if none did. */
static struct chain read_while_running(struct interpreter *interpreter, struct known_thread *known)
{
    struct heap *heap = &interpreter->inspection->heap;
    struct chain chain = {0};
    for (int attempt = 0; attempt < ATTEMPTS_WHILE_RUNNING; attempt++) {
        chain_deinit(&chain);
        heap_restart(heap);
        known->is_read = interpreter->has_ended && interpreter->has_ended(interpreter, known);
        if (known->is_read)
            break;
        heap->failed = false;
        chain = read_named_chain(interpreter, known);
        if (!heap->failed)
            break;
    }
    return chain;
}

/* The innermost frame is never confirmed. Unless this `is_last_resort`, all its callers must be. A
 * thread that was captured asleep has left that wait, so no frame of it can be. */
static void read_if_steady(struct interpreter *interpreter, struct known_thread *known,
                           bool is_last_resort)
{
    struct inspection *inspection = interpreter->inspection;
    AUTO_CHAIN struct chain chain = read_while_running(interpreter, known);
    if (known->is_read)
        return;
    if (inspection->heap.failed) {
        if (is_last_resort)
            inspection_note(inspection, "the %s frames of a running thread could not be read",
                            inspection->object->runtime->title);
        return;
    }
    const size_t callers = chain.count ? chain.count - 1 : 0;
    const size_t steady =
        known->thread->wait.in_call || !callers
            ? 0
            : count_steady_callers(interpreter, known, &chain, is_last_resort ? 0 : callers);
    if (is_last_resort || (callers && steady >= callers))
        place_chain(interpreter, known, &chain, chain.count - min_size(steady, callers));
}

/* Returns false if the frames take more pages than are worth a pause. */
static bool plan_reading(struct interpreter *interpreter, const struct known_thread *known,
                         struct heap_plan *plan)
{
    struct heap *heap = &interpreter->inspection->heap;
    heap->failed = false;
    heap->plan = plan;
    AUTO_CHAIN struct chain chain = read_chain(interpreter, known);
    const size_t for_frames = plan->count;
    name_frames(interpreter, &chain);
    plan->count = min_size(plan->count, for_frames + PAGES_FOR_NAMES);
    heap->plan = NULL;
    return for_frames < HEAP_PLAN_MOST_PAGES;
}

static bool ask_for_copy(struct interpreter *interpreter, struct known_thread *known)
{
    struct thread *thread = known->thread;
    struct heap *heap = &interpreter->inspection->heap;
    AUTO_FREE struct heap_plan *plan = ALLOCATE(struct heap_plan, 1);
    bool fits = plan_reading(interpreter, known, plan);
    /* A torn reading ends before it meets all the pages, and a plan without them wastes a stop. */
    for (int attempt = 1; fits && heap->failed && attempt < ATTEMPTS_WHILE_RUNNING; attempt++) {
        heap_restart(heap);
        fits = plan_reading(interpreter, known, plan);
    }
    /* The thread may well come back to where the last copy fell short. */
    if (fits && thread->capture.heap_copy.count) {
        heap->moment = &thread->capture;
        fits = plan_reading(interpreter, known, plan);
        heap->moment = NULL;
    }
    if (!fits)
        return false;
    if (interpreter->trail_of)
        plan->trail = interpreter->trail_of(interpreter, known);
    SWAP(thread->heap_plan, plan);
    return true;
}

/* The proofs are tried by what they cost the thread. A peek costs nothing, and ties the frames to
 * the very wait that is shown, so it goes before a rest that only looks the same. */
static void read_moved(struct interpreter *interpreter, struct known_thread *known)
{
    const struct thread *thread = known->thread;
    const enum heap_offer offer = thread->heap_offer;
    if (!offer || !thread_has(thread, GIVES_UNBROKEN_SLEEP))
        read_if_at_rest(interpreter, known);
    if (!known->is_read && offer == OFFER_IF_NEEDED && !thread->wait.in_call)
        read_if_steady(interpreter, known, false);
    if (known->is_read || (offer && ask_for_copy(interpreter, known)))
        return;
    if (offer)
        read_if_at_rest(interpreter, known);
    if (!known->is_read)
        read_if_steady(interpreter, known, true);
}

static bool is_wanted(const struct known_thread *known)
{
    return known->address && known->thread && !known->thread->hidden && !known->is_read;
}

bool interpreter_read_stacks(struct interpreter *interpreter)
{
    static void (*const steps[])(struct interpreter *, struct known_thread *) = {
        read_if_still, read_if_copied, read_moved};
    const struct roster *roster = &interpreter->inspection->roster;
    for (size_t step = 0; step < COUNT_OF(steps); step++)
        for (size_t i = 0; i < roster->count; i++)
            if (is_wanted(&roster->items[i]))
                steps[step](interpreter, &roster->items[i]);
    return !process_has_heap_plan(interpreter->inspection->process);
}
