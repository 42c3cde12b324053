#include "runtime/python/holders.h"

#include "runtime/python/with.h"

enum { MOST_FRAMES_VISITED = 1 << 18, ATTEMPTS = 4 };

static const struct lock_kind import_lock = {
    .use = LOCK_HELD, .keyword = "python-import", .name = "the import of"};

bool python_rests_in(const struct known_thread *known, size_t index, const char *file,
                     const char *function)
{
    const struct stack *stack = &known->thread->stack;
    if (!known->is_at_rest || index >= stack->place_count)
        return false;
    const struct place *place = &stack->places[index].place;
    return place->source && text_ends_with(place->source, file) &&
           python_names_function(place->function, function);
}

/* Returns how many frames were read. None of them is kept, so they cost no budget. */
static size_t visit_thread(struct frame_visitor *visitor, const struct known_thread *known)
{
    struct python *python = visitor->python;
    struct heap *heap = python->heap;
    const int64_t budget = heap->budget;
    size_t count = 0;
    bool is_done = false;
    for (int attempt = 0; !is_done && attempt < ATTEMPTS; attempt++) {
        inspection_beat(python->inspection);
        if (attempt)
            heap_restart(heap);
        heap->failed = false;
        AUTO_CHAIN struct chain frames = {0};
        python_read_chain(&python->interpreter, known, &frames);
        is_done = !heap->failed && visitor->read(visitor, known, &frames) && !heap->failed;
        count += frames.count;
        heap->budget = budget;
    }
    heap->failed = false;
    return count;
}

void python_visit_frames(struct frame_visitor *visitor)
{
    const struct roster *roster = visitor->python->roster;
    size_t visited = 0;
    for (size_t i = 0; i < roster->count; i++) {
        if (!roster->items[i].address)
            continue;
        if (visited >= MOST_FRAMES_VISITED) {
            inspection_note(visitor->python->inspection,
                            "the search for the holders of its locks and futures stopped after %d "
                            "Python frames",
                            MOST_FRAMES_VISITED);
            return;
        }
        visited += visit_thread(visitor, &roster->items[i]);
    }
}

struct claim_search {
    struct frame_visitor visitor;
    struct table wanted;
    struct claims claims;
    uint64_t last_reading; /* a hash of the thread and of its claims on wanted locks */
};

/* The claims of a thread that has run count only if two readings agree on them. */
static bool read_claims(struct frame_visitor *visitor, const struct known_thread *known,
                        const struct chain *frames)
{
    struct claim_search *search = CONTAINER_OF(visitor, struct claim_search, visitor);
    const struct python_claims found = python_read_claims(visitor->python, frames);
    uint64_t reading = (uint32_t)known->tid;
    size_t count = 0;
    for (size_t i = 0; i < found.count; i++) {
        const struct claim claim = found.items[i];
        if (table_find(&search->wanted, claim.lock) == NOT_FOUND)
            continue;
        reading = hash_integer(hash_integer(reading, claim.lock), claim.evidence.address);
        found.items[count] = claim;
        found.items[count++].tid = known->tid;
    }
    const bool holds = !visitor->python->heap->failed &&
                       (!count || reading == search->last_reading ||
                        sure_since_capture(visitor->python->inspection->supply, known->thread));
    for (size_t i = 0; holds && i < count; i++)
        claims_file(&search->claims, found.items[i]);
    search->last_reading = reading;
    free(found.items);
    return holds;
}

static struct lock *lock_of_kind(const struct known_thread *known, const struct lock_kind *kind)
{
    struct lock *lock = &known->thread->wait.lock;
    return text_equal(lock->kind.keyword, kind->keyword) ? lock : NULL;
}

void python_match_claims(struct python *python, const struct lock_kind *kind)
{
    struct claim_search search = {.visitor = {python, read_claims}};
    for (size_t i = 0; i < python->roster->count; i++) {
        const struct lock *lock = lock_of_kind(&python->roster->items[i], kind);
        if (lock)
            table_add_new(&search.wanted, lock->address);
    }
    if (search.wanted.count)
        python_visit_frames(&search.visitor);
    for (size_t i = 0; i < python->roster->count; i++) {
        struct lock *lock = lock_of_kind(&python->roster->items[i], kind);
        if (lock)
            claims_match(&search.claims, lock, false);
    }
    claims_deinit(&search.claims);
    table_deinit(&search.wanted);
}

/* A module's lock is written in Python. Its owner is a pthread_t, or None between two owners. */
bool python_read_import_wait(struct python *python, const struct known_thread *waiter)
{
    if (!waiter->resting_frame ||
        (!python_rests_in(waiter, 0, "importlib._bootstrap>", "acquire") &&
         !python_rests_in(waiter, 0, "/importlib/_bootstrap.py", "acquire")))
        return false;
    struct heap *heap = python->heap;
    const uint64_t self = python_local(python, waiter->resting_frame, 0);
    if (!python_is_a(python, self, "_ModuleLock"))
        return false;
    struct lock lock = {.kind = import_lock, .address = self};
    const struct lock_evidence owner =
        heap_evidence(heap, python_attribute_slot(python, self, "owner"), heap->word_size);
    const bool has_owner = python_is_a(python, owner.value, "int");
    const struct known_thread *holder =
        has_owner ? roster_find(python->roster, BY_PTHREAD, python_number(python, owner.value))
                  : NULL;
    if (holder && holder != waiter)
        lock_set_holder(&lock, holder->tid, owner);
    else if (holder || !has_owner)
        lock.holder = HOLDER_CHANGING;
    AUTO_FREE char *name = python_string(python, python_attribute(python, self, "name"));
    lock_set_subject(&lock, name ? name : "a module");
    waiter->thread->wait.lock = lock;
    return true;
}
