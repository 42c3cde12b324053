/* Nothing lists greenlets but the garbage collector, which lists nearly every object. */
#include "runtime/python/census.h"

#define GREENLET_TYPE "greenlet.greenlet"

/* docs/runtimes.md lists the first two. */
enum { MOST_OBJECTS = 1 << 21, MOST_FETCHES = 1 << 15, GENERATIONS = 3 };
/* Debian's Python 3.13 aligns a ring's head to no more than this, even on 64-bit CPUs. */
enum { HEAD_ALIGNMENT = 4 };

struct search {
    struct python *python;
    struct addresses greenlets;
    struct table is_greenlet_type;
    size_t objects, fetches;
    bool is_torn;
};

/* A node has the next one's address, then the previous one's with two flags, then its object. */
static uint64_t previous_node(struct python *python, uint64_t node)
{
    return python_reference(python, node + python->heap->word_size);
}

static bool heads_ring(struct python *python, uint64_t head)
{
    const uint64_t next = heap_word(python->heap, head);
    return next && next % HEAD_ALIGNMENT == 0 && previous_node(python, head) &&
           previous_node(python, next) == head;
}

/* A generation is the head of a ring and two ints. */
static uint64_t generation_size(const struct python *python)
{
    return 2 * (uint64_t)python->heap->word_size + 2 * sizeof(int32_t);
}

/* The collector's state moves even between patch releases, so it is known by its three rings. It is
 * part of the runtime in 3.8, and later of each interpreter. */
static uint64_t find_generations(struct python *python, uint64_t interpreter)
{
    enum { BYTES_SEARCHED = 12 << 10 };
    const uint64_t start = python->minor < 9 ? python->runtime : interpreter;
    const uint64_t size = generation_size(python);
    for (uint64_t at = start; at < start + BYTES_SEARCHED; at += HEAD_ALIGNMENT) {
        inspection_beat(python->inspection);
        if (heads_ring(python, at + 2 * size) && heads_ring(python, at + size) &&
            heads_ring(python, at))
            return at;
    }
    return 0;
}

static bool is_greenlet(struct search *search, uint64_t object)
{
    const uint64_t type = python_word(search->python, object, PY_OBJECT_TYPE);
    size_t answer = table_find(&search->is_greenlet_type, type);
    if (answer == NOT_FOUND) {
        answer = python_is_a(search->python, object, GREENLET_TYPE);
        table_add(&search->is_greenlet_type, type, answer);
    }
    return answer;
}

static bool is_within_limits(const struct search *search)
{
    return search->objects < MOST_OBJECTS && search->fetches < MOST_FETCHES;
}

/* The newest objects come first, since the oldest are mostly those of imported modules. */
static void search_ring(struct search *search, uint64_t head)
{
    struct python *python = search->python;
    struct heap *heap = python->heap;
    heap_restart(heap);
    for (uint64_t after = head, node;
         is_within_limits(search) && (node = previous_node(python, after)) != head; after = node) {
        const size_t cached = heap->page_count;
        const uint64_t object = node + 2 * (uint64_t)heap->word_size;
        if (heap_word(heap, node) != after) {
            search->is_torn = true;
            return;
        }
        if (is_greenlet(search, object))
            *PUSH(search->greenlets.items, search->greenlets.count) = object;
        search->objects++;
        search->fetches += heap->page_count != cached;
        inspection_beat(python->inspection);
    }
}

/* What gc.freeze() has set aside lies in a fourth ring, after a pointer in some versions. */
static void search_interpreter(struct search *search, uint64_t interpreter)
{
    enum { ATTEMPTS = 3 };
    struct python *python = search->python;
    uint64_t first = 0;
    for (int i = 0; !first && i < ATTEMPTS; i++) {
        heap_restart(python->heap);
        first = find_generations(python, interpreter);
    }
    if (!first) {
        inspection_note(python->inspection,
                        "its collector's lists were not found, so parked greenlets are not shown");
        return;
    }
    const uint64_t size = generation_size(python), end = first + GENERATIONS * size;
    for (uint64_t head = first; head < end; head += size)
        search_ring(search, head);
    for (uint64_t head = end; head < end + size; head += HEAD_ALIGNMENT)
        if (heads_ring(python, head))
            search_ring(search, head);
}

/* From greenlet 2.0 the object has just a list of weak references, a dict and a pointer to a C++
 * object. Returns that pointer, and fails the heap for any other layout. */
static uint64_t implementation_of(struct python *python, uint64_t greenlet)
{
    enum { MEMBERS = 3, MOST_BASES = 16 };
    const uint64_t word = python->heap->word_size, header = python->offsets[PY_OBJECT_SIZE];
    uint64_t type = python_word(python, greenlet, PY_OBJECT_TYPE);
    for (int i = 0; i < MOST_BASES && !python->heap->failed; i++) {
        if (python_word(python, type, PY_TYPE_BASIC_SIZE) == header + MEMBERS * word)
            return heap_word(python->heap, greenlet + header + (MEMBERS - 1) * word);
        type = python_word(python, type, PY_TYPE_BASE);
    }
    heap_require(python->heap, false);
    return 0;
}

/* Only a parked greenlet has a pointer to a frame object. From 3.11 the second member of that leads
 * to the interpreter's own frame. */
static uint64_t top_frame(struct python *python, uint64_t implementation)
{
    enum { FIRST_WORD = 8, END_WORD = 17 };
    const uint64_t word = python->heap->word_size;
    for (uint64_t i = FIRST_WORD; implementation && i < END_WORD; i++) {
        const uint64_t frame = heap_word(python->heap, implementation + i * word);
        if (frame && python_is_a(python, frame, "frame"))
            return python->minor < 11 ? frame : python_member(python, frame, 1);
    }
    return 0;
}

/* From 3.12 greenlet links a parked chain past the frames that lay on the C stack. */
static struct glimpse sight(struct census *census, uint64_t object)
{
    struct python *python = census->python;
    struct glimpse glimpse = {0};
    if (!python_is_a(python, object, GREENLET_TYPE))
        return glimpse;
    for (uint64_t frame = top_frame(python, implementation_of(python, object));
         frame && !python->heap->failed; frame = python_word(python, frame, PY_FRAME_PREVIOUS))
        python_add_frame(python, frame, &glimpse.frames);
    glimpse.state = glimpse.frames.count ? "waiting" : NULL;
    return glimpse;
}

#define GEVENT_SOCKETS "/gevent/_socketcommon.py"

static bool receives(const struct stack *stack)
{
    static const char *const calls[] = {"recv", "recv_into", "recvfrom", "recvfrom_into"};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (census_frame_is(stack, 0, GEVENT_SOCKETS, calls[i]))
            return true;
    return census_frame_is(stack, 0, "/gevent/_socket3.py", "accept");
}

static enum task_urgency urgency_of(const struct glimpse *glimpse, const struct stack *stack)
{
    (void)glimpse;
    return receives(stack) || census_frame_is(stack, 0, "/gevent/hub.py", "sleep")
               ? TASK_IDLE
               : TASK_WAITS_FOR_TASK;
}

/* A socket of gevent's wraps one of the standard library's. */
static void describe(struct census *census, const struct glimpse *glimpse,
                     const struct stack *stack, struct task_member *member, bool is_sure)
{
    struct python *python = census->python;
    const bool writes = census_frame_is(stack, 0, GEVENT_SOCKETS, "send");
    if (is_sure && (writes || receives(stack)))
        census_await_socket(
            python, member,
            census_sole_member(python, python_local(python, glimpse->frames.items[0].address, 0),
                               "_socket.socket"),
            writes);
}

void python_read_greenlets(struct python *python)
{
    const struct inspection *inspection = python->inspection;
    if (!inspection_module(inspection, "_greenlet.") || !python->interpreter_count)
        return;
    if (python->free_threaded) {
        inspection_note(inspection, "parked greenlets are not shown in a free-threaded build");
        return;
    }
    /* The module can be loaded only into the main interpreter, which is the last. */
    struct search search = {.python = python};
    search_interpreter(&search, python->interpreters[python->interpreter_count - 1]);
    if (!is_within_limits(&search))
        inspection_note(inspection,
                        "the search for greenlets stopped at its limit, so some may not be shown");
    else if (search.is_torn)
        inspection_note(inspection, "its heap changed during the search for greenlets, or is "
                                    "damaged, so some may not be shown");
    struct census census = {python, "greenlets", "greenlet", sight, urgency_of, describe};
    census_take(&census, &search.greenlets);
    table_deinit(&search.is_greenlet_type);
    free(search.greenlets.items);
}
