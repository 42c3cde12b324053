#include "runtime/node/event_loop.h"

#include "base/clock.h"
#include "runtime/kit/locks.h"
#include "runtime/kit/sure.h"

/* libuv has kept these offsets since version 1.0, as addons are compiled against them. */
enum { LOOP_HANDLES = 16, LOOP_TIME = 544 };
enum { HANDLE_LOOP = 8, HANDLE_TYPE = 16, HANDLE_LINK = 32, HANDLE_FLAGS = 88 };
enum { TIMER_DUE = 128, TIMER_SIZE = 152, STREAM_ON_CONNECTION = 224 };
enum { UV_CHECK = 2, UV_PIPE = 7, UV_TCP = 12, UV_TIMER = 13 };
enum { HANDLE_ACTIVE = 4, HANDLE_KEEPS_LOOP_ALIVE = 8 };

enum { MAP_NATIVE_CONTEXT = 32, CONTEXT_EMBEDDER_DATA = 48, EMBEDDER_ENVIRONMENT = 32 };
enum { ENVIRONMENT_SEARCHED = 4096, MOST_HANDLES = 1024 };

static const struct lock_kind the_loop = {
    .use = LOCK_HELD, .keyword = "event-loop", .name = "the event loop", .is_global = true};

static uint64_t handle_type(struct heap *heap, uint64_t handle)
{
    return heap_integer(heap, handle + HANDLE_TYPE, 4);
}

/* Node's Environment has a timer and then a check, which both belong to its loop. */
static uint64_t loop_of(const struct v8 *v8, uint64_t context)
{
    struct heap *heap = v8->heap;
    const uint64_t native = v8_field(v8, v8_field(v8, context, 0), MAP_NATIVE_CONTEXT);
    const uint64_t environment =
        v8_element(v8, v8_field(v8, native, CONTEXT_EMBEDDER_DATA), EMBEDDER_ENVIRONMENT);
    for (uint64_t timer = environment; environment && timer - environment < ENVIRONMENT_SEARCHED;
         timer += V8_WORD) {
        const uint64_t loop = heap_word(heap, timer + HANDLE_LOOP), check = timer + TIMER_SIZE;
        if (handle_type(heap, timer) == UV_TIMER && handle_type(heap, check) == UV_CHECK &&
            heap_word(heap, check + HANDLE_LOOP) == loop)
            return loop;
    }
    return 0;
}

struct sufferer {
    char noun[LABEL_SIZE];
    const char *state;
};

static const struct sufferer late_timer = {"timer", "pending"}, deaf_server = {"server", "waiting"},
                             only_the_loop = {"event loop", "not polling"};

/* `function` may be NULL for any. */
static bool is_inside(const struct stack *stack, const char *source, const char *function)
{
    for (size_t i = 0; i < stack->place_count; i++) {
        const struct place *place = &stack->places[i].place;
        if (text_starts_with(place->source, source) &&
            (!function || text_equal(place->function, function)))
            return true;
    }
    return false;
}

/* A program's top level runs before its loop does, so nothing that it has set up is late yet. */
static bool is_starting(const struct stack *stack)
{
    return is_inside(stack, "node:internal/main/", NULL) ||
           is_inside(stack, "node:internal/modules/esm/module_job", NULL);
}

/* Returns what suffers from the delay. A handle that the program has unreferenced is one
 * that it does not wait for. Servers are among the first handles, and connections come later. */
static const struct sufferer *find_sufferer(struct heap *heap, uint64_t loop, uint64_t now_ms,
                                            const struct stack *stack)
{
    if (is_starting(stack))
        return &only_the_loop;
    /* A tool that runs a command in this way means its timers, such as a spinner's, to wait. */
    const bool timers_count = !is_inside(stack, "node:child_process", "spawnSync");
    const uint64_t wanted = HANDLE_ACTIVE | HANDLE_KEEPS_LOOP_ALIVE;
    uint64_t link = heap_word(heap, loop + LOOP_HANDLES);
    for (int i = 0; i < MOST_HANDLES && heap_word(heap, link - HANDLE_LINK + HANDLE_LOOP) == loop;
         i++, link = heap_word(heap, link)) {
        const uint64_t handle = link - HANDLE_LINK, type = handle_type(heap, handle);
        if ((heap_integer(heap, handle + HANDLE_FLAGS, 4) & wanted) != wanted)
            continue;
        if (type == UV_TIMER && timers_count &&
            heap_word(heap, handle + TIMER_DUE) <= now_ms - LONG_WAIT_MS)
            return &late_timer;
        if ((type == UV_TCP || type == UV_PIPE) && heap_word(heap, handle + STREAM_ON_CONNECTION))
            return &deaf_server;
    }
    return &only_the_loop;
}

/* A loop that sleeps in its poll has an old time too. To get there, the thread must have returned
 * from its JavaScript and made other calls in its place. */
static bool is_still_in_javascript(struct inspection *inspection, const struct thread *thread)
{
    const struct stack *stack = &thread->stack;
    return sure_since_capture(inspection->supply, thread) ||
           (stack->end == END_OUTERMOST &&
            sure_count_returned(inspection, thread) <= stack->places[stack->place_count - 1].frame);
}

void event_loop_inspect(const struct v8 *v8, const struct known_thread *known,
                        const uint64_t contexts[MOST_CONTEXTS])
{
    struct inspection *inspection = v8->inspection;
    struct heap *heap = v8->heap;
    const struct clock_offsets *clocks = &inspection->process->clocks;
    uint64_t loop = 0;
    for (size_t i = 0; clocks->known && !loop && i < MOST_CONTEXTS; i++)
        loop = loop_of(v8, contexts[i]);
    if (!loop)
        return;
    /* The clock is read first, so a slow reading cannot make the loop seem late. */
    const uint64_t now_ms = (uint64_t)((clock_now() + clocks->monotonic) / MILLISECOND);
    heap_restart(heap);
    const struct lock_evidence turn = heap_evidence(heap, loop + LOOP_TIME, V8_WORD);
    if (!turn.value || turn.value > now_ms || now_ms - turn.value < LONG_WAIT_MS ||
        !is_still_in_javascript(inspection, known->thread))
        return;
    const struct sufferer *sufferer = find_sufferer(heap, loop, now_ms, &known->thread->stack);
    /* The workers of a pool wait for their jobs in Atomics.wait(), and have no use for a loop. */
    if (sufferer == &only_the_loop && wait_kind(&known->thread->wait) == CALL_FUTEX &&
        known->thread->tid != inspection->process->pid)
        return;
    struct task_group group = {.runtime = NODE_KEYWORD,
                               .urgency = TASK_WAITS_FOR_LOCK,
                               .state = text_copy(sufferer->state),
                               .stack.end = END_OUTERMOST};
    memcpy(group.noun, sufferer->noun, LABEL_SIZE);
    struct task_member *task = PUSH(group.members, group.member_count);
    *task =
        (struct task_member){.id = (uint32_t)known->thread->tid, .waited_ms = now_ms - turn.value};
    if (sufferer != &only_the_loop) {
        task->wait = ALLOCATE(struct wait, 1);
        task->wait->lock = (struct lock){.kind = the_loop, .address = loop, .waiting = turn};
        lock_set_holder(&task->wait->lock, known->tid, turn);
    }
    tasks_add(&inspection->process->tasks, &group);
}
