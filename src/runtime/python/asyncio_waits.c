#include "runtime/python/asyncio.h"

#include "runtime/python/with.h"

static const struct lock_kind asyncio_lock = {
    .use = LOCK_HELD, .keyword = "asyncio-lock", .name = "asyncio Lock"};
static const struct lock_kind task_end = {
    .use = LOCK_JOIN, .keyword = "join", .name = "the end of a task"};
static const struct lock_kind the_loop = {
    .use = LOCK_HELD, .keyword = "event-loop", .name = "the event loop", .is_global = true};

/* A loop that polls is late for its timers by less than this. */
enum { TIMER_SLACK_MS = 50 };

struct event_loop {
    const struct known_thread *thread; /* NULL if it is not running */
    bool sleeps;           /* that thread is still in the call that it was captured in */
    uint64_t running_mark; /* of the task that it runs, or 0 */
    struct wait **delayed;
    size_t delayed_count;
};

/* uvloop keeps its thread's pthread_t in a member of its own, where asyncio has an attribute. */
static const struct known_thread *find_loop_thread(struct python *python, uint64_t loop)
{
    enum { WORDS_SEARCHED = 24 };
    if (!python_is_a(python, loop, "uvloop.loop.Loop")) {
        const uint64_t id = python_attribute(python, loop, "_thread_id");
        return id && python_is_a(python, id, "int")
                   ? roster_find(python->roster, BY_PTHREAD, python_number(python, id))
                   : NULL;
    }
    const struct known_thread *found = NULL;
    for (unsigned i = 0; !found && i < WORDS_SEARCHED; i++) {
        const uint64_t id = python_member(python, loop, i);
        found = id ? roster_find(python->roster, BY_PTHREAD, id) : NULL;
    }
    return found;
}

static struct event_loop *loop_of(struct asyncio_waits *waits, const struct asyncio_task *task)
{
    const size_t index = table_find(&waits->loop_by_address, task->loop);
    if (index != NOT_FOUND)
        return &waits->loops[index];
    table_add(&waits->loop_by_address, task->loop, waits->loop_count);
    const struct known_thread *thread = find_loop_thread(waits->python, task->loop);
    struct event_loop *loop = PUSH(waits->loops, waits->loop_count);
    *loop = (struct event_loop){
        .thread = thread,
        .sleeps = thread && thread->thread->wait.in_call &&
                  sure_since_capture(waits->python->inspection->supply, thread->thread)};
    return loop;
}

static struct wait *await_lock(struct python *python, const struct asyncio_task *task,
                               struct task_member *member, const struct lock_kind *kind,
                               uint64_t address)
{
    member->wait = ALLOCATE(struct wait, 1);
    member->wait->lock = (struct lock){.kind = *kind, .address = address};
    if (task->awaited_slot)
        member->wait->lock.waiting =
            (struct lock_evidence){task->awaited_slot, task->awaited, python->heap->word_size};
    return member->wait;
}

/* sleep() keeps its timer in a variable, and the only float in that is when it is due. */
static uint64_t sleep_overdue_ms(const struct asyncio_waits *waits, const struct glimpse *glimpse,
                                 size_t frame)
{
    enum { FIRST_LOCAL = 3, LAST_LOCAL = 4 };
    struct python *python = waits->python;
    for (unsigned i = FIRST_LOCAL; waits->now_ms && i <= LAST_LOCAL; i++) {
        const uint64_t timer = python_local(python, glimpse->frames.items[frame].address, i);
        if (!python_is_a(python, timer, "TimerHandle") &&
            !python_is_a(python, timer, "uvloop.loop.TimerHandle"))
            continue;
        const uint64_t when = census_sole_member(python, timer, "float");
        const uint64_t bits = when ? python_integer(python, when, PY_OBJECT_SIZE, 8) : 0;
        double seconds;
        memcpy(&seconds, &bits, sizeof seconds);
        return seconds > 0 && seconds * 1000 < (double)waits->now_ms
                   ? waits->now_ms - (uint64_t)(seconds * 1000)
                   : 0;
    }
    return 0;
}

/* A task that is ready, or whose sleep is over, needs only its loop. In a busy loop that is usual,
 * so it counts as a wait only if the loop's thread is asleep, or if the timer is very late. A task
 * that is ready keeps no time, but has waited for as long as that thread has slept. */
static bool await_loop(struct asyncio_waits *waits, const struct asyncio_task *task,
                       uint64_t overdue_ms, struct task_member *member)
{
    if (task->awaited && overdue_ms < TIMER_SLACK_MS)
        return false;
    struct event_loop *loop = loop_of(waits, task);
    if (!loop->thread || (!loop->sleeps && overdue_ms < LONG_WAIT_MS))
        return false;
    /* A loop that polls while a timer seems late has a clock of its own, as in tests. */
    if (loop->sleeps && wait_is_epoll(&loop->thread->thread->wait))
        return false;
    *PUSH(loop->delayed, loop->delayed_count) =
        await_lock(waits->python, task, member, &the_loop, task->loop);
    member->waited_ms = overdue_ms;
    return true;
}

/* A transport that encrypts has another beneath it. */
static void await_transport(struct python *python, struct task_member *member, uint64_t stream,
                            bool writes)
{
    uint64_t transport = python_attribute(python, stream, "_transport");
    const uint64_t tls = transport ? python_attribute(python, transport, "_ssl_protocol") : 0;
    if (tls)
        transport = python_attribute(python, tls, "_transport");
    if (transport)
        census_await_socket(python, member, python_attribute(python, transport, "_sock"), writes);
}

static void await_socket(struct python *python, const struct glimpse *glimpse,
                         const struct stack *stack, size_t top, struct task_member *member)
{
    static const struct {
        const char *function;
        bool writes;
    } calls[] = {{"sock_recv", false},          {"sock_recv_into", false}, {"sock_recvfrom", false},
                 {"sock_recvfrom_into", false}, {"sock_accept", false},    {"sock_sendall", true},
                 {"sock_sendto", true},         {"sock_connect", true}};
    if (census_frame_is(stack, top, "/asyncio/streams.py", "_wait_for_data"))
        await_transport(python, member, python_local(python, glimpse->frames.items[top].address, 0),
                        false);
    else if (census_frame_is(stack, top + 1, "/asyncio/streams.py", "drain"))
        await_transport(python, member,
                        python_local(python, glimpse->frames.items[top + 1].address, 0), true);
    for (size_t i = 0; !member->wait && i < COUNT_OF(calls); i++)
        if (census_frame_is(stack, top, "/asyncio/selector_events.py", calls[i].function))
            census_await_socket(python, member,
                                python_local(python, glimpse->frames.items[top].address, 1),
                                calls[i].writes);
}

/* Returns the Lock that the task is acquiring, or 0. A Semaphore has a method of the same name. */
static uint64_t wanted_lock(struct python *python, const struct glimpse *glimpse,
                            const struct stack *stack, size_t top)
{
    const uint64_t self = census_frame_is(stack, top, "/asyncio/locks.py", "acquire")
                              ? python_local(python, glimpse->frames.items[top].address, 0)
                              : 0;
    return self && python_is_a(python, self, "Lock") ? self : 0;
}

/* In 3.12 a task that is still entering a statement already seems to be inside it. */
static void file_claims(struct asyncio_waits *waits, const struct asyncio_task *task,
                        const struct glimpse *glimpse, uint64_t wanted)
{
    const struct python_claims found = python_read_claims(waits->python, &glimpse->frames);
    bool skips = waits->python->minor == 12;
    for (size_t i = 0; i < found.count && !waits->python->heap->failed; i++) {
        struct claim claim = found.items[i];
        claim.task = task->address;
        if (skips && claim.lock == wanted)
            skips = false;
        else
            claims_file(&waits->claims, claim);
    }
    free(found.items);
}

void asyncio_read_wait(struct asyncio_waits *waits, const struct asyncio_task *task,
                       const struct glimpse *glimpse, const struct stack *stack,
                       struct task_member *member)
{
    struct python *python = waits->python;
    if (task->state == COROUTINE_RUNNING) {
        struct event_loop *loop = loop_of(waits, task);
        loop->running_mark = python_running_mark(python, task->coroutine);
        member->tid = loop->thread ? loop->thread->thread->tid : 0;
        return;
    }
    /* A future that is written in Python has a frame of its own. */
    const size_t top = census_frame_is(stack, 0, "/asyncio/futures.py", "__await__");
    const uint64_t lock = wanted_lock(python, glimpse, stack, top);
    file_claims(waits, task, glimpse, lock);
    const bool sleeps = census_frame_is(stack, top, "/asyncio/tasks.py", "sleep");
    if (await_loop(waits, task, sleeps ? sleep_overdue_ms(waits, glimpse, top) : 0, member) ||
        !task->awaited)
        return;
    if (lock) {
        *PUSH(waits->on_locks, waits->lock_count) =
            await_lock(python, task, member, &asyncio_lock, lock);
    } else if (python_is_a(python, task->awaited, TASK_TYPE) ||
               python_is_a(python, task->awaited, "Task")) {
        struct wait *wait = await_lock(python, task, member, &task_end, task->awaited);
        lock_set_holding_task(&wait->lock, task->awaited, wait->lock.waiting);
        *PUSH(waits->on_locks, waits->lock_count) = wait;
    } else {
        await_socket(python, glimpse, stack, top, member);
    }
}

/* Futures are freed and made again at the same addresses, so nothing proves that a loop has not
 * turned. Its waits therefore stay unconfirmed, and only a sleep or a timer tells their time. */
static void settle_loop(struct python *python, const struct event_loop *loop)
{
    for (size_t i = 0; i < loop->delayed_count; i++) {
        struct lock *lock = &loop->delayed[i]->lock;
        lock_set_holder(lock, loop->thread->tid,
                        loop->running_mark ? heap_evidence(python->heap, loop->running_mark, 1)
                                           : lock->waiting);
    }
    free(loop->delayed);
}

void asyncio_settle_waits(struct asyncio_waits *waits)
{
    for (size_t i = 0; i < waits->lock_count; i++)
        if (lock_has_holder(&waits->on_locks[i]->lock.kind))
            claims_match(&waits->claims, &waits->on_locks[i]->lock, false);
    locks_confirm(waits->python->inspection, waits->on_locks, waits->lock_count);
    for (size_t i = 0; i < waits->loop_count; i++)
        settle_loop(waits->python, &waits->loops[i]);
    claims_deinit(&waits->claims);
    table_deinit(&waits->loop_by_address);
    free(waits->on_locks);
    free(waits->loops);
}
