#include "runtime/python/objects.h"

enum { MOST_INTERPRETERS = 4096, LISTING_ATTEMPTS = 8 };

void python_forget_threads(struct python *python)
{
    for (size_t i = 0; python->states && i < python->roster->count; i++)
        free(python->states[i].items);
    free(python->states);
    free(python->interpreters);
    python->interpreters = NULL;
    python->interpreter_count = 0;
}

/* Python's own record of the id comes second, because it can be stale after a fork. A thread that
 * has exited may have left a state behind, so an unreadable descriptor is no damage. */
static struct known_thread *find_thread(struct python *python, uint64_t state, uint64_t pthread)
{
    const uint64_t tid =
        heap_integer(python->heap, inspection_tid_in(python->inspection, pthread), 4);
    python->heap->failed = false;
    struct known_thread *known = roster_find(python->roster, BY_TID, tid);
    return !known && tid && python->minor >= 11
               ? roster_find(python->roster, BY_TID, python_word(python, state, PY_STATE_TID))
               : known;
}

static bool stack_covers(const struct thread *thread, uint64_t address)
{
    const struct stack *stack = &thread->stack;
    return stack->count && address >= stack->frames->sp &&
           address < stack->frames[stack->count - 1].sp &&
           memory_at(&thread->capture.stack_copy, address).size;
}

static bool stack_has_word(const struct python *python, const struct thread *thread, uint64_t word)
{
    uint8_t bytes[sizeof word];
    store_integer(bytes, word, sizeof bytes);
    const struct span copy = thread->stack.count
                                 ? memory_at(&thread->capture.stack_copy, thread->stack.frames->sp)
                                 : (struct span){0};
    return copy.size && memmem(copy.data, copy.size, bytes, python->heap->word_size);
}

/* Before 3.11 nothing leads to the C stack, but the evaluator's calls keep these two pointers. */
static bool runs_state(const struct python *python, const struct thread *thread,
                       const struct python_state *state, uint64_t outermost_frame)
{
    return python->minor >= 11 ? stack_covers(thread, state->on_stack)
                               : stack_has_word(python, thread, outermost_frame) &&
                                     stack_has_word(python, thread, state->address);
}

/* A state names the thread that made it, and an embedder may hand it to another. So a state with
 * frames goes to the thread whose native stack runs them, if that is plainly not its maker. */
static struct known_thread *find_runner(struct python *python, struct python_state *state,
                                        struct known_thread *maker)
{
    struct heap *heap = python->heap;
    const int64_t budget = heap->budget;
    AUTO_CHAIN struct chain chain = {0};
    python_read_state(python, state->address, &chain);
    const bool is_readable = !heap->failed && chain.count;
    heap->budget = budget;
    heap->failed = false;
    if (!is_readable)
        return maker;
    const struct chain_frame *outermost = &chain.items[chain.count - 1];
    state->on_stack = outermost->anchor.address;
    if (maker && runs_state(python, maker->thread, state, outermost->address))
        return maker;
    for (size_t i = 0; i < python->roster->count; i++)
        if (runs_state(python, python->roster->items[i].thread, state, outermost->address))
            return &python->roster->items[i];
    return maker;
}

static bool is_further_in(const struct python_state *state, const struct python_state *other)
{
    return state->on_stack && (!other->on_stack || state->on_stack < other->on_stack);
}

/* `seen` also has the states of threads that were not captured. */
static void add_state(struct python *python, struct table *seen, struct python_state state)
{
    state.pthread = python_word(python, state.address, PY_STATE_PTHREAD);
    if (!heap_require(python->heap, table_add_new(seen, state.address)))
        return;
    inspection_beat(python->inspection);
    struct known_thread *maker = find_thread(python, state.address, state.pthread);
    struct known_thread *known = find_runner(python, &state, maker);
    if (!known)
        return;
    if (known == maker && !roster_find(python->roster, BY_PTHREAD, state.pthread)) {
        known->address = state.pthread;
        roster_link(python->roster, known, BY_PTHREAD, state.pthread);
    }
    roster_enrol(python->roster, (uint32_t)known->tid, state.address);
    roster_link(python->roster, known, BY_RECORD, state.address);
    struct python_states *states = python_states_of(python, known);
    *PUSH(states->items, states->count) = state;
    for (size_t i = states->count - 1; i && is_further_in(&state, &states->items[i - 1]); i--)
        SWAP(states->items[i - 1], states->items[i]);
}

/* A state that has been freed must not end the list unnoticed. Its link has a link back before it
 * and its interpreter after it. The allocator may clear the link and leave the interpreter, so the
 * last state must also lead back. The others need not, since their neighbours come and go. */
static bool is_listed(struct python *python, uint64_t state, uint64_t previous,
                      uint64_t interpreter)
{
    const uint64_t word = python->heap->word_size;
    return python_word(python, state + word, PY_STATE_NEXT) == interpreter &&
           (python_word(python, state, PY_STATE_NEXT) ||
            python_word(python, state - word, PY_STATE_NEXT) == previous);
}

static void list_states(struct python *python, struct table *seen, uint64_t interpreter)
{
    const uint64_t gil = python->minor < 12 ? python->runtime + python->offsets[PY_RUNTIME_GIL]
                                            : python_word(python, interpreter, PY_INTERPRETER_GIL);
    for (uint64_t state = python_word(python, interpreter, PY_INTERPRETER_THREADS), previous = 0;
         state && heap_require(python->heap, is_listed(python, state, previous, interpreter)) &&
         heap_spend(python->heap, HEAP_BUDGET / LIMIT_THREADS);
         previous = state, state = python_word(python, state, PY_STATE_NEXT))
        add_state(python, seen, (struct python_state){.address = state, .gil = gil});
}

/* Returns false if the lists could not be followed to their ends. */
static bool list_threads(struct python *python)
{
    struct table seen = {0};
    python->states = ALLOCATE(struct python_states, python->roster->count);
    for (uint64_t interpreter = python_word(python, python->runtime, PY_RUNTIME_INTERPRETERS);
         interpreter && heap_require(python->heap, python->interpreter_count < MOST_INTERPRETERS);
         interpreter = python_word(python, interpreter, PY_INTERPRETER_NEXT)) {
        *PUSH(python->interpreters, python->interpreter_count) = interpreter;
        list_states(python, &seen, interpreter);
    }
    table_deinit(&seen);
    return !python->heap->failed;
}

/* The hash of an integer is its remainder modulo a prime, so the keys themselves need not be read.
 */
static struct known_thread *thread_with_hash(const struct python *python, uint64_t hash)
{
    struct known_thread *found = roster_find(python->roster, BY_PTHREAD, hash);
    return found || python->heap->word_size == 8
               ? found
               : roster_find(python->roster, BY_PTHREAD, hash + INT32_MAX);
}

/* An entry outlives a thread that `threading` did not start, and a new thread may get the same
 * pthread_t. Python itself then uses the old name too. */
static void name_thread(struct python *python, const struct python_entry *entry)
{
    struct known_thread *named = thread_with_hash(python, entry->hash);
    if (!named || !entry->value)
        return;
    const uint64_t name = python_attribute(python, entry->value, "_name");
    if (name)
        text_replace(&named->thread->runtime.name, python_string(python, name));
    roster_link(python->roster, named, BY_OBJECT, entry->value);
    python->heap->failed = false;
}

/* threading._active maps each pthread_t to its Thread. The main interpreter is the last, so its
 * names win. A name that cannot be read is left out. */
static void name_threads(struct python *python)
{
    for (size_t i = 0; i < python->interpreter_count; i++) {
        python->heap->failed = false;
        struct python_entries entries = python_dict_entries(
            python, python_module_member(python, python->interpreters[i], "threading", "_active"));
        for (struct python_entry entry; python_next_entry(python, &entries, &entry);)
            name_thread(python, &entry);
    }
}

/* A thread that starts or ends can break the list under our feet. */
void python_read_threads(struct python *python)
{
    for (int attempt = 1; !list_threads(python); attempt++) {
        if (attempt == LISTING_ATTEMPTS || python->heap->exceeds_limits) {
            inspection_note_damage(python->inspection);
            break;
        }
        python_forget_threads(python);
        roster_reset(python->roster, python->inspection->process);
        heap_restart(python->heap);
    }
    name_threads(python);
}

/* Python frees a thread's states when the thread ends. */
bool python_has_ended(struct interpreter *interpreter, const struct known_thread *known)
{
    struct python *python = CONTAINER_OF(interpreter, struct python, interpreter);
    const struct python_states *states = python_states_of(python, known);
    for (size_t i = 0; i < states->count; i++)
        if (python_word(python, states->items[i].address, PY_STATE_PTHREAD) !=
            states->items[i].pthread)
            return true;
    return false;
}
