/* Names what a goroutine waits for in memory, and matches those waits with claims. */
#include "model/limits.h"
#include "runtime/go/goroutine.h"

enum { DEEPEST_CALL = 8 };

static const struct lock_kind mutex = {.use = LOCK_HELD, .keyword = "go-mutex", .name = "Go mutex"};
static const struct lock_kind rwmutex = {
    .use = LOCK_HELD, .keyword = "go-rwmutex", .name = "Go RWMutex"};
static const struct lock_kind channel = {
    .use = LOCK_SIGNAL, .keyword = "go-channel", .name = "Go channel"};
static const struct lock_kind channels = {
    .use = LOCK_SIGNAL, .keyword = "go-select", .name = "several Go channels, one of them"};
static const struct lock_kind condition = {
    .use = LOCK_SIGNAL, .keyword = "go-cond", .name = "Go Cond"};

/* The functions that sleep on a semaphore, and where that lies in their mutex. No binary need
 * describe these types, but they have been the same since before Go 1.18. */
static const struct sleeper {
    const char *function;
    const struct lock_kind *kind;
    uint8_t semaphore_at;
    enum lock_holder holder;
} sleepers[] = {
    {"sync.(*Mutex).lockSlow", &mutex, 4, HOLDER_NOT_RECORDED},
    {"internal/sync.(*Mutex).lockSlow", &mutex, 4, HOLDER_NOT_RECORDED},
    {"sync.(*RWMutex).Lock", &rwmutex, 8, HOLDER_READERS},
    {"sync.(*RWMutex).RLock", &rwmutex, 12, HOLDER_NOT_RECORDED},
};

/* Returns the function's frame if it is among the innermost and has a caller, or else NULL. */
static const struct frame *find_call(struct go_census *census, const struct stack *stack,
                                     const char *function)
{
    for (size_t i = 0; i < DEEPEST_CALL && i + 1 < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        const struct go_location location = go_locate(census, frame->pc, frame->exact);
        if (location.binary && text_equal(location.site.function.name, function))
            return frame;
    }
    return NULL;
}

/* Returns the first word of the frame, or of its arguments, that passes the test; or 0. */
static uint64_t find_pointer(struct go_census *census, const struct goroutine *goroutine,
                             struct span bytes, const struct frame *frame,
                             bool (*test)(struct go_census *census,
                                          const struct goroutine *goroutine, uint64_t pointer))
{
    enum { WORDS_OF_CALLER = 2, LARGEST_FRAME = 512 };
    const size_t word = census->image.heap->word_size;
    const uint64_t start = frame->sp;
    const uint64_t size = min_u64(frame[1].sp - start, LARGEST_FRAME) + WORDS_OF_CALLER * word;
    const struct span words = span_from(bytes, start - goroutine_stack_range(goroutine).start);
    for (uint64_t at = 0; at < size; at += word) {
        const uint64_t pointer = span_integer(words, at, word);
        if (pointer >= SMALLEST_PAGE && pointer % word == 0 &&
            !process_code_at(census->inspection->process, pointer) &&
            test(census, goroutine, pointer))
            return pointer;
    }
    return 0;
}

/* A `sudog` is a goroutine's entry in a queue. One that is not in use has no element. */
static bool is_own_entry(struct go_census *census, const struct goroutine *goroutine,
                         uint64_t pointer)
{
    const uint64_t *fields = goroutine->fields;
    return (pointer < fields[G_STACK_LOW] || pointer >= fields[G_STACK_HIGH]) &&
           go_field(census, pointer, SUDOG_GOROUTINE) == fields[G_SELF] &&
           go_field(census, pointer, SUDOG_ELEMENT);
}

/* To notice being copied, a Cond ends with a word that points to itself. */
static bool is_condition(struct go_census *census, const struct goroutine *goroutine,
                         uint64_t pointer)
{
    (void)goroutine;
    const uint64_t last = pointer + UINT64_C(5) * census->image.heap->word_size + 8;
    return heap_word(census->image.heap, last) == last;
}

/* `frame` called the runtime's entry for sync's semaphores, and may have the sleeper inlined. */
static const struct sleeper *sleeper_at(struct go_census *census, const struct frame *frame)
{
    struct go_place places[LIMIT_INLINE_DEPTH];
    if (!go_places_at(census, frame, places))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(sleepers); i++)
        if (text_equal(places->function, sleepers[i].function))
            return &sleepers[i];
    return NULL;
}

static bool has_room(struct go_locks *locks, size_t count, bool claims)
{
    /* A chain or a cycle goes through those who claim a lock, so they get room of their own. */
    const bool fits = count < (claims ? 2U : 1U) * GO_MOST_WAITS;
    locks->lacks_waits |= !fits;
    return fits;
}

/* A wait takes far more room than its task, and thousands of goroutines may idle alike. */
static bool is_among_first(struct go_locks *locks, const struct stack *stack)
{
    uint64_t key = 0;
    for (size_t i = 0; i < stack->count; i++)
        key = hash_integer(key, stack->frames[i].pc);
    if (table_find(&locks->stack_index, key) == NOT_FOUND) {
        table_add(&locks->stack_index, key, locks->stack_count);
        *PUSH(locks->signals_of_stack, locks->stack_count) = 0;
    }
    const bool fits =
        locks->signals_of_stack[table_find(&locks->stack_index, key)]++ < GO_MOST_SIGNALS_OF_STACK;
    locks->lacks_signals |= !fits;
    return fits;
}

static struct wait *new_wait(const struct lock_kind *kind, uint64_t address)
{
    struct wait *wait = ALLOCATE(struct wait, 1);
    wait->lock = (struct lock){.kind = *kind, .address = address};
    return wait;
}

static struct wait *find_mutex_wait(struct go_census *census, const struct goroutine *goroutine,
                                    struct span bytes, bool claims)
{
    const struct stack *stack = &goroutine->stack;
    struct go_locks *locks = &census->locks;
    const struct frame *frame = find_call(census, stack, "runtime.semacquire1");
    const struct sleeper *sleeper =
        frame && frame + 2 < stack->frames + stack->count ? sleeper_at(census, frame + 2) : NULL;
    const bool is_pending = sleeper && sleeper->holder == HOLDER_READERS;
    if (!sleeper || !has_room(locks, locks->wait_count, claims || is_pending))
        return NULL;
    const uint64_t entry = find_pointer(census, goroutine, bytes, frame, is_own_entry);
    if (!entry)
        return NULL;
    const struct heap_field element = census->layout.fields[SUDOG_ELEMENT];
    const struct heap_field runs = census->layout.fields[G_RUN_COUNT];
    const uint64_t semaphore = go_field(census, entry, SUDOG_ELEMENT), *fields = goroutine->fields;
    /* Writers first queue at the mutex that an RWMutex starts with. */
    struct wait *wait =
        new_wait(find_call(census, stack, "sync.(*RWMutex).Lock") ? &rwmutex : sleeper->kind,
                 semaphore - sleeper->semaphore_at);
    struct lock *lock = &wait->lock;
    lock->holder = sleeper->holder;
    lock->overstates_times = true;
    lock->evidence = (struct lock_evidence){entry + element.offset, semaphore, element.size};
    lock->waiting =
        (struct lock_evidence){fields[G_SELF] + runs.offset, fields[G_RUN_COUNT], runs.size};
    if (is_pending)
        claims_file(&locks->pending_writers, (struct claim){.lock = lock->address,
                                                            .task = fields[G_ID],
                                                            .evidence = lock->evidence});
    return *PUSH(locks->waits, locks->wait_count) = wait;
}

static struct wait *find_signal_wait(struct go_census *census, const struct goroutine *goroutine,
                                     uint64_t cond, bool claims)
{
    struct go_locks *locks = &census->locks;
    const uint64_t entry = goroutine->fields[G_QUEUE_ENTRIES];
    if ((!cond && !entry) || !has_room(locks, locks->signal_count, claims) ||
        (!claims && !is_among_first(locks, &goroutine->stack)))
        return NULL;
    const uint64_t address = cond ? cond : go_field(census, entry, SUDOG_CHANNEL);
    if (!address ||
        (!cond && go_field(census, entry, SUDOG_GOROUTINE) != goroutine->fields[G_SELF]))
        return NULL;
    locks->signal_count++;
    return new_wait(cond                                  ? &condition
                    : go_field(census, entry, SUDOG_NEXT) ? &channels
                                                          : &channel,
                    address);
}

/* Cond.Wait releases a lock whose Unlock stays deferred. If that is not plainly one of the claimed
 * locks, it may wrap any of them. */
static void drop_void_releases(struct go_census *census, uint64_t cond,
                               struct go_releases *releases)
{
    struct heap *heap = census->image.heap;
    const uint64_t released = cond ? heap_word(heap, cond + heap->word_size) : 0;
    size_t kept = 0;
    for (size_t i = 0; i < releases->count; i++)
        if (releases->items[i].lock != released)
            releases->items[kept++] = releases->items[i];
    releases->count = kept < releases->count ? kept : 0;
}

static bool has_layout(const struct go_layout *layout)
{
    static const enum go_field needed[] = {G_DEFERS,      G_QUEUE_ENTRIES, DEFER_CLOSURE,
                                           DEFER_NEXT,    SUDOG_GOROUTINE, SUDOG_ELEMENT,
                                           SUDOG_CHANNEL, SUDOG_NEXT};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!layout->fields[needed[i]].size)
            return false;
    return true;
}

void goroutine_find_locks(struct go_census *census, struct goroutine *goroutine, struct span bytes)
{
    struct go_locks *locks = &census->locks;
    if ((locks->lacks_layout = !has_layout(&census->layout)))
        return;
    struct go_releases releases = goroutine_find_releases(census, goroutine, bytes);
    const struct frame *in_cond = find_call(census, &goroutine->stack, "sync.(*Cond).Wait");
    const uint64_t cond =
        in_cond ? find_pointer(census, goroutine, bytes, in_cond, is_condition) : 0;
    if (in_cond)
        drop_void_releases(census, cond, &releases);
    const uint64_t status = goroutine->fields[G_STATUS];
    const bool is_parked = (status == GO_WAITING || status == GO_LEAKED) && !goroutine->unconfirmed;
    if (is_parked && !goroutine->polls)
        goroutine->wait = find_mutex_wait(census, goroutine, bytes, releases.count > 0);
    const bool wants_mutex = goroutine->wait != NULL;
    if (is_parked && !goroutine->polls && !wants_mutex)
        goroutine->wait = find_signal_wait(census, goroutine, cond, releases.count > 0);
    for (size_t i = 0; i < releases.count; i++)
        claims_file(&locks->claims, (struct claim){.lock = releases.items[i].lock,
                                                   .task = goroutine->fields[G_ID],
                                                   .reads = releases.items[i].reads,
                                                   .rank = wants_mutex ? 2U : is_parked,
                                                   .evidence = releases.items[i].evidence});
    free(releases.items);
}

static void note_gaps(const struct go_census *census)
{
    const struct go_locks *locks = &census->locks;
    if (locks->lacks_layout)
        inspection_note(census->inspection, "its Go runtime keeps waits in an unknown way, so "
                                            "goroutines' mutexes and channels are not shown");
    if (locks->lacks_waits)
        inspection_note(census->inspection,
                        "more than %d goroutines wait for mutexes, or for channels, so what the "
                        "rest wait for is not shown",
                        GO_MOST_WAITS);
    if (locks->lacks_signals)
        inspection_note(
            census->inspection,
            "of goroutines with equal stacks, only %d have their channels or conditions named",
            GO_MOST_SIGNALS_OF_STACK);
    if (locks->wait_count && locks->deferred_count > GO_MOST_DEFERRED_CALLS)
        inspection_note(census->inspection,
                        "the search for the holders of its mutexes stopped early, after %d "
                        "deferred calls",
                        GO_MOST_DEFERRED_CALLS);
}

void go_match_locks(struct go_census *census)
{
    struct go_locks *locks = &census->locks;
    for (size_t i = 0; i < locks->wait_count; i++) {
        struct lock *lock = &locks->waits[i]->lock;
        /* Only the first writer waits for readers. All others wait for that writer. */
        const bool awaits_writer = lock->holder != HOLDER_READERS;
        if (!awaits_writer || !claims_match(&locks->pending_writers, lock, false))
            claims_match(&locks->claims, lock, awaits_writer);
    }
    locks_confirm(census->inspection, locks->waits, locks->wait_count);
    note_gaps(census);
    claims_deinit(&locks->claims);
    claims_deinit(&locks->pending_writers);
    free(locks->waits);
    free(locks->signals_of_stack);
    table_deinit(&locks->stack_index);
    *locks = (struct go_locks){0};
}
