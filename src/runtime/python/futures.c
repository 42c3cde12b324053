#include "runtime/python/holders.h"

#define BASE_FILE "/concurrent/futures/_base.py"
#define POOL_FILE "/concurrent/futures/thread.py"

enum { MOST_QUEUED_ITEMS = 1 << 16 };

static const struct lock_kind python_future = {
    .use = LOCK_FUTURE, .keyword = "python-future", .name = "Python future"};

/* A pool's id is the address of its queue. */
struct executor {
    uint64_t queue;
    uint64_t object; /* 0 once the program has dropped it, though its workers go on */
    uint32_t workers_seen;
};

struct future_search {
    struct frame_visitor visitor;
    struct table wanted, runner_by_future, executor_by_queue, executor_by_future;
    struct executor *executors;
    size_t executor_count;
    uint64_t items_read;
};

/* The thread waits on the future's condition, in a method of the future. */
static uint64_t awaited_future(struct python *python, const struct known_thread *waiter)
{
    if (!waiter->resting_frame || !python_rests_in(waiter, 0, "/threading.py", "wait") ||
        (!python_rests_in(waiter, 1, BASE_FILE, "result") &&
         !python_rests_in(waiter, 1, BASE_FILE, "exception")))
        return 0;
    python->heap->failed = false;
    AUTO_CHAIN struct chain frames = {0};
    python_read_chain(&python->interpreter, waiter, &frames);
    const uint64_t self = frames.count > 1 ? python_local(python, frames.items[1].address, 0) : 0;
    return python_is_a(python, self, "Future") ? self : 0;
}

/* The first argument of _worker() is a weak reference to the executor. The queue is the second, or
 * from 3.14 the third. */
static void add_worker(struct future_search *search, const struct known_thread *known,
                       uint64_t frame)
{
    struct python *python = search->visitor.python;
    const uint64_t queue = python_local(python, frame, python->minor < 14 ? 1 : 2);
    const uint64_t executor = python_member(python, python_local(python, frame, 0), 0);
    if (python->heap->failed || !queue || known->thread->runtime.pool)
        return;
    known->thread->runtime.pool = queue;
    if (table_find(&search->executor_by_queue, queue) == NOT_FOUND) {
        table_add(&search->executor_by_queue, queue, search->executor_count);
        *PUSH(search->executors, search->executor_count) = (struct executor){
            queue, python_is_a(python, executor, "ThreadPoolExecutor") ? executor : 0, 0};
    }
    search->executors[table_find(&search->executor_by_queue, queue)].workers_seen++;
}

/* A worker's own frames are among its outermost. */
static bool read_worker(struct frame_visitor *visitor, const struct known_thread *known,
                        const struct chain *frames)
{
    enum { FRAMES_SEARCHED = 16 };
    struct future_search *search = CONTAINER_OF(visitor, struct future_search, visitor);
    struct python *python = visitor->python;
    for (size_t i = frames->count;
         i-- > frames->count - min_size(frames->count, FRAMES_SEARCHED);) {
        if (!python_frame_is(python, &frames->items[i], POOL_FILE, "_worker"))
            continue;
        add_worker(search, known, frames->items[i].address);
        if (!i || !python_frame_is(python, &frames->items[i - 1], POOL_FILE, "run"))
            break;
        const uint64_t item = python_local(python, frames->items[i - 1].address, 0);
        const uint64_t future =
            python_is_a(python, item, "_WorkItem") ? python_attribute(python, item, "future") : 0;
        if (future && table_find(&search->runner_by_future, future) == NOT_FOUND)
            table_add(&search->runner_by_future, future, (size_t)known->tid);
        break;
    }
    return true;
}

struct ring {
    uint64_t items, capacity, first, count;
};

/* No installed header has these layouts. To 3.12 the items are the end of a list, and then a ring.
 * Returns false if the queue has neither. */
static bool read_queue(struct python *python, uint64_t queue, struct ring *ring)
{
    enum { LIST = 2, LIST_START = 3, RING_START = 2, RING_ITEMS, RING_CAPACITY, RING_COUNT };
    if (!python_is_a(python, queue, "_queue.SimpleQueue"))
        return false;
    if (python->minor >= 13) {
        *ring = (struct ring){
            python_member(python, queue, RING_ITEMS), python_member(python, queue, RING_CAPACITY),
            python_member(python, queue, RING_START), python_member(python, queue, RING_COUNT)};
        return ring->count <= ring->capacity && ring->first < ring->capacity;
    }
    const uint64_t list = python_member(python, queue, LIST);
    const uint64_t size = python_member(python, list, 0);
    const uint64_t first = min_u64(python_member(python, queue, LIST_START), size);
    *ring = (struct ring){python_member(python, list, 1), size, first, size - first};
    return python_is_a(python, list, "list");
}

static void search_queue(struct future_search *search, size_t executor)
{
    struct python *python = search->visitor.python;
    struct heap *heap = python->heap;
    struct ring ring;
    if (!read_queue(python, search->executors[executor].queue, &ring)) {
        inspection_note(python->inspection,
                        "the queue of a ThreadPoolExecutor has a layout that is not known");
        return;
    }
    for (uint64_t i = 0; i < ring.count && search->executor_by_future.count < search->wanted.count;
         i++) {
        if (search->items_read++ >= MOST_QUEUED_ITEMS) {
            inspection_note(python->inspection,
                            "only %d entries of its executors' queues were searched, so a future "
                            "may lack its executor",
                            MOST_QUEUED_ITEMS);
            return;
        }
        inspection_beat(python->inspection);
        heap->failed = false;
        const uint64_t item =
            heap_word(heap, ring.items + (ring.first + i) % ring.capacity * heap->word_size);
        const uint64_t future =
            python_is_a(python, item, "_WorkItem") ? python_attribute(python, item, "future") : 0;
        if (table_find(&search->wanted, future) != NOT_FOUND &&
            table_find(&search->executor_by_future, future) == NOT_FOUND)
            table_add(&search->executor_by_future, future, executor);
    }
}

/* A set has the number of its members in its second word. An executor that cannot be read counts
 * as having one thread more than was seen, so that it never passes for starved. */
static struct lock_pool describe(struct python *python, const struct executor *executor)
{
    struct lock_pool pool = {.id = executor->queue, .size = executor->workers_seen};
    if (!executor->object)
        return pool;
    const uint64_t threads = python_attribute(python, executor->object, "_threads");
    const uint64_t most = python_attribute(python, executor->object, "_max_workers");
    pool.size = python_is_a(python, threads, "set") ? (uint32_t)python_member(python, threads, 1)
                                                    : pool.size + 1;
    pool.may_grow = !python_is_a(python, most, "int") || pool.size < python_number(python, most);
    return pool;
}

static struct lock_evidence state_of(struct python *python, uint64_t future)
{
    python->heap->failed = false;
    return heap_evidence(python->heap, python_attribute_slot(python, future, "_state"),
                         python->heap->word_size);
}

static void find_holder(const struct future_search *search, struct lock *lock)
{
    struct python *python = search->visitor.python;
    const struct lock_evidence state = state_of(python, lock->address);
    const size_t runner = table_find(&search->runner_by_future, lock->address);
    const size_t executor = table_find(&search->executor_by_future, lock->address);
    if (runner != NOT_FOUND && python_text_is(python, state.value, "RUNNING"))
        lock_set_holder(lock, (int32_t)runner, state);
    else if (executor != NOT_FOUND && python_text_is(python, state.value, "PENDING"))
        lock_set_pool(lock, describe(python, &search->executors[executor]), state);
}

void python_read_future_waits(struct python *python)
{
    struct future_search search = {.visitor = {python, read_worker}};
    AUTO_FREE size_t *waiters = NULL;
    size_t count = 0;
    for (size_t i = 0; i < python->roster->count; i++) {
        struct wait *wait = &python->roster->items[i].thread->wait;
        const uint64_t future =
            wait_kind(wait) == CALL_FUTEX ? awaited_future(python, &python->roster->items[i]) : 0;
        if (!future)
            continue;
        wait->lock = (struct lock){
            .kind = python_future, .address = future, .timed = wait_futex_is_timed(wait)};
        *PUSH(waiters, count) = i;
        if (python_text_is(python, state_of(python, future).value, "PENDING"))
            table_add_new(&search.wanted, future);
    }
    if (count)
        python_visit_frames(&search.visitor);
    for (size_t i = 0; i < search.executor_count && search.wanted.count; i++)
        search_queue(&search, i);
    for (size_t i = 0; i < count; i++)
        find_holder(&search, &python->roster->items[waiters[i]].thread->wait.lock);
    free(search.executors);
    table_deinit(&search.wanted);
    table_deinit(&search.runner_by_future);
    table_deinit(&search.executor_by_queue);
    table_deinit(&search.executor_by_future);
}
