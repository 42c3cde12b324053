#include "runtime/hotspot/virtual_census.h"

#include "model/limits.h"
#include "runtime/hotspot/collections.h"
#include "runtime/hotspot/threads.h"
#include "runtime/kit/locks.h"

#define FLOCK "jdk/internal/misc/ThreadFlock"
#define CONTAINERS "jdk/internal/vm/ThreadContainers"

enum { MOST_CLASSES = 1 << 16, ATTEMPTS = 3, BATCH_THREADS = 512, BATCH_BYTES = 1 << 20 };

/* Classes */

static uint64_t find_subclass(struct vm *vm, uint64_t base, const char *name)
{
    uint64_t class = base ? vm_read(vm, base, "Klass::_subklass") : 0;
    for (int i = 0; class && i < MOST_CLASSES;
         i++, class = vm_read(vm, class, "Klass::_next_sibling"))
        if (java_class_is_named(vm, class, name))
            return class;
    return 0;
}

static bool is_initialised(struct vm *vm, uint64_t class)
{
    return class && vm_read(vm, class, "InstanceKlass::_init_state") ==
                        vm_value(vm, "InstanceKlass::fully_initialized");
}

static uint64_t find_virtual_thread_class(struct vm *vm)
{
    const uint64_t thread =
        vm_read_static(vm, "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]");
    return find_subclass(vm, find_subclass(vm, thread, "java/lang/BaseVirtualThread"),
                         VIRTUAL_THREAD_CLASS);
}

static void find_classes(struct virtual_census *census, uint64_t sibling)
{
    struct vm *vm = census->waits->heap->vm;
    uint64_t class =
        vm_read(vm, vm_read(vm, sibling, "Klass::_class_loader_data"), "ClassLoaderData::_klasses");
    for (int i = 0; class && i < MOST_CLASSES;
         i++, class = vm_read(vm, class, "Klass::_next_link")) {
        AUTO_FREE char *name = vm_symbol(vm, vm_read(vm, class, "Klass::_name"));
        if (text_equal(name, CONTAINERS))
            census->containers_class = class;
        else if (text_equal(name, CONTAINERS "$RootContainer$TrackingRootContainer"))
            census->root_container_class = class;
        else if (text_equal(name, "sun/nio/ch/Poller") && is_initialised(vm, class))
            census->poller_class = class;
    }
}

/* The numbers change between updates of one version. Any other is runnable, or about to be. */
static bool read_state_numbers(struct virtual_census *census, uint64_t class)
{
    static const struct {
        const char *name;
        enum virtual_state state;
    } states[] = {
        {"NEW", VIRTUAL_NOT_ALIVE},
        {"TERMINATED", VIRTUAL_NOT_ALIVE},
        {"PARKED", VIRTUAL_WAITING},
        {"PINNED", VIRTUAL_WAITING},
        {"WAIT", VIRTUAL_WAITING},
        {"TIMED_PARKED", VIRTUAL_TIMED_WAITING},
        {"TIMED_PINNED", VIRTUAL_TIMED_WAITING},
        {"TIMED_WAIT", VIRTUAL_TIMED_WAITING},
        {"BLOCKED", VIRTUAL_BLOCKED},
    };
    struct java_heap *heap = census->waits->heap;
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        const uint64_t field = java_static(heap, class, states[i].name);
        if (field)
            census->state_by_number[heap_integer(heap->vm->heap, field, 1)] =
                (uint8_t)states[i].state;
    }
    return java_static(heap, class, "PARKED") && java_static(heap, class, "TERMINATED");
}

/* Threads */

/* A thread that has been read once. It owns the batch's pieces and key bytes up to these ends. */
struct candidate {
    struct virtual_thread thread;
    size_t pieces_end, key_end;
    struct range locked_objects;
    bool made_sense;
};

/* One attempt at the threads that are still missing. They are read in the order of their sets,
 * which is much the order in which they lie, and are read again in batches. */
struct round {
    struct virtual_census *census;
    struct java_heap *heap;
    bool is_last, is_incomplete;
    struct candidate *batch;
    size_t count;
    uint64_t empty_name;
    /* The sets of threads that are to be read. */
    uint64_t *sets;
    size_t set_count;
    struct table listed_sets;
    struct pieces pieces;
    struct buffer keys;
};

static size_t stack_of_key(struct virtual_census *census, struct span key)
{
    const size_t index = intern_add(&census->keys, key);
    if (index == census->stack_count) {
        inspection_beat(census->waits->heap->vm->inspection);
        struct stack *stack = PUSH(census->stacks, census->stack_count);
        *stack = (struct stack){0};
        frozen_name(census->waits->heap->vm, key, stack);
    }
    return index;
}

/* The collector may have compressed those references where they lie, so both readings are kept. */
static void note_locked_objects(struct round *round, const struct candidate *candidate)
{
    struct table *table = &round->census->waits->monitor_owners.id_by_locked_object;
    const struct range words = candidate->locked_objects;
    for (uint64_t at = words.start; at < words.end; at += VM_WORD) {
        const uint64_t objects[] = {heap_word(round->heap->vm->heap, at),
                                    java_reference(round->heap, at)};
        for (size_t i = 0; i < COUNT_OF(objects); i++)
            if (table_find(table, objects[i]) == NOT_FOUND)
                table_add(table, objects[i], (size_t)candidate->thread.id);
    }
}

static void accept(struct round *round, struct candidate *candidate, struct span key, bool is_sure)
{
    struct virtual_census *census = round->census;
    struct virtual_thread *thread = &candidate->thread;
    if (!is_sure && !round->is_last)
        round->is_incomplete = true;
    if ((!is_sure && !round->is_last) ||
        !table_add_new(&census->waits->monitor_owners.ids, thread->id)) {
        free(thread->name);
        return;
    }
    thread->stack = is_sure ? stack_of_key(census, key) : NOT_FOUND;
    if (is_sure)
        note_locked_objects(round, candidate);
    *PUSH(census->threads, census->count) = *thread;
}

static void settle_batch(struct round *round)
{
    const struct inspection *inspection = round->heap->vm->inspection;
    inspection_beat(inspection);
    AUTO_FREE bool *changed = pieces_compare(&round->pieces, inspection);
    for (size_t i = 0, piece = 0, key = 0; i < round->count; key = round->batch[i++].key_end) {
        struct candidate *candidate = &round->batch[i];
        bool is_same = true;
        for (; piece < candidate->pieces_end; piece++)
            is_same &= !changed[piece];
        /* What makes no sense twice over is not merely changing. */
        round->is_incomplete |= is_same && !candidate->made_sense;
        accept(round, candidate,
               span_part(buffer_span(&round->keys), key, candidate->key_end - key),
               is_same && candidate->made_sense);
    }
    pieces_deinit(&round->pieces);
    round->count = round->keys.size = 0;
}

static void read_fields(struct round *round, struct virtual_thread *thread)
{
    struct java_heap *heap = round->heap;
    const uint64_t object = thread->object;
    const uint64_t carrier = java_follow(heap, object, VIRTUAL_THREAD_CLASS, "carrierThread");
    const uint64_t parking = java_field(heap, object, THREAD_CLASS, "parkBlocker");
    thread->carrier = carrier ? java_platform_thread(heap, carrier) : NULL;
    heap_require(heap->vm->heap, !carrier || thread->carrier || round->is_last);
    thread->continuation = java_follow(heap, object, VIRTUAL_THREAD_CLASS, "cont");
    thread->blocker = java_reference(heap, parking);
    thread->parking = heap_evidence(heap->vm->heap, parking, java_reference_size(heap));
    thread->blocker_has_holder = java_blocker_has_holder(heap, thread->blocker);
}

/* Nearly all virtual threads share one empty name. */
static char *read_name(struct round *round, uint64_t object)
{
    const uint64_t name = java_follow(round->heap, object, THREAD_CLASS, "name");
    char *text = name == round->empty_name ? NULL : java_text(round->heap, name);
    if (text && *text && heap_spend(round->heap->vm->heap, strlen(text)))
        return text;
    if (text && !*text)
        round->empty_name = name;
    free(text);
    return NULL;
}

static void add_set(struct round *round, uint64_t set)
{
    if (set && table_add_new(&round->listed_sets, set))
        *PUSH(round->sets, round->set_count) = set;
}

static void add_container(struct round *round, uint64_t container)
{
    struct java_heap *heap = round->heap;
    const uint64_t flock = java_field(heap, container, FLOCK "$ThreadContainerImpl", "flock");
    const uint64_t field =
        flock ? java_field(heap, java_reference(heap, flock), FLOCK, "threads")
              : java_field(heap, container, CONCURRENT_PACKAGE "ThreadPerTaskExecutor", "threads") |
                    java_field(heap, container, "jdk/internal/vm/SharedThreadContainer",
                               "virtualThreads");
    if (field)
        add_set(round, java_reference(heap, field));
}

/* The threads of a StructuredTaskScope are known only to the thread that has opened it. */
static void add_scopes(struct round *round, uint64_t thread)
{
    enum { MOST_SCOPES = 64 };
    struct java_heap *heap = round->heap;
    uint64_t scope = java_follow(heap, thread, THREAD_CLASS, "headStackableScopes");
    for (int i = 0; scope && i < MOST_SCOPES; i++) {
        add_container(round, scope);
        scope = java_follow(heap, scope, "jdk/internal/vm/StackableScope", "previous");
    }
}

static void read_thread(struct round *round, uint64_t object)
{
    struct virtual_census *census = round->census;
    struct java_heap *heap = round->heap;
    struct heap *memory = heap->vm->heap;
    const uint64_t id = java_virtual_id(heap, object);
    add_scopes(round, object);
    round->is_incomplete |= memory->failed;
    memory->failed = false;
    if (!id || table_find(&census->waits->monitor_owners.ids, id) != NOT_FOUND)
        return;
    const enum virtual_state state =
        census->state_by_number[java_number(heap, object, VIRTUAL_THREAD_CLASS, "state", 1)];
    if (state == VIRTUAL_NOT_ALIVE)
        return;
    struct candidate candidate = {.thread = {.object = object, .id = id, .state = state}};
    pieces_add(&round->pieces, memory, java_extent(heap, object));
    heap_require(memory, !java_was_moved(heap, object));
    read_fields(round, &candidate.thread);
    frozen_read(&census->frozen, candidate.thread.continuation, &round->pieces, &round->keys);
    if (!candidate.thread.carrier)
        candidate.locked_objects = frozen_locked_objects(heap, candidate.thread.continuation);
    candidate.made_sense = !memory->failed;
    memory->failed = false;
    candidate.thread.name = read_name(round, object);
    candidate.pieces_end = round->pieces.count;
    candidate.key_end = round->keys.size;
    round->batch[round->count++] = candidate;
    if (round->count == BATCH_THREADS || round->pieces.bytes.size >= BATCH_BYTES)
        settle_batch(round);
    memory->failed = false;
}

static bool has_room(const struct round *round)
{
    return round->census->count + round->count < LIMIT_TASKS &&
           !round->heap->vm->heap->exceeds_limits;
}

static void read_containers(struct round *round)
{
    struct java_heap *heap = round->heap;
    const struct virtual_census *census = round->census;
    const struct roster *roster = &heap->vm->inspection->roster;
    /* A platform thread that is starting or ending has no object, and that is no failure. */
    for (size_t i = 0; i < roster->count; i++)
        if (roster->items[i].address)
            add_scopes(round, java_thread_object(heap, &roster->items[i]));
    heap->vm->heap->failed = false;
    if (census->root_container_class)
        add_set(round,
                java_reference(heap, java_static(heap, census->root_container_class, "VTHREADS")));
    struct map_cursor cursor = java_set_cursor(
        heap,
        java_reference(heap, java_static(heap, census->containers_class, "CONTAINER_REGISTRY")));
    for (uint64_t weak; (weak = java_map_next(&cursor));)
        add_container(round, java_follow(heap, weak, "java/lang/ref/Reference", "referent"));
    for (size_t i = 0; i < round->set_count && has_room(round); i++) {
        cursor = java_set_cursor(heap, round->sets[i]);
        for (uint64_t thread; has_room(round) && (thread = java_map_next(&cursor));)
            read_thread(round, thread);
    }
}

static void read_holders(struct round *round)
{
    const struct java_waits *waits = round->census->waits;
    for (size_t i = 0; has_room(round) && i < waits->virtual_holder_count; i++)
        read_thread(round, waits->virtual_holders[i]);
}

static void note_unread(const struct java_heap *heap, const char *which)
{
    inspection_note(heap->vm->inspection, "%s virtual threads could not be read%s", which,
                    heap->zgc.flag_shift ? ", as ZGC does not say where it has moved objects" : "");
}

/* A set that the collector has moved may since have been wiped, and would then merely seem empty.
 * This restarts the heap, so that what is read next is no older than the count. */
static uint64_t count_collections(struct vm *vm)
{
    heap_restart(vm->heap);
    return vm_read(vm, vm_read_static(vm, "Universe::_collectedHeap"),
                   "CollectedHeap::_total_collections");
}

static void read_in_rounds(struct virtual_census *census, void (*read)(struct round *round))
{
    struct java_heap *heap = census->waits->heap;
    const struct inspection *inspection = heap->vm->inspection;
    AUTO_FREE struct candidate *batch = ALLOCATE(struct candidate, BATCH_THREADS);
    struct round round = {.is_incomplete = true};
    for (int attempt = 1; round.is_incomplete && attempt <= ATTEMPTS; attempt++) {
        round = (struct round){
            .census = census, .heap = heap, .is_last = attempt == ATTEMPTS, .batch = batch};
        frozen_forget(&census->frozen);
        const uint64_t collections = count_collections(heap->vm);
        read(&round);
        round.is_incomplete |= heap->vm->heap->failed;
        settle_batch(&round);
        round.is_incomplete |= count_collections(heap->vm) != collections;
        buffer_deinit(&round.keys);
        table_deinit(&round.listed_sets);
        free(round.sets);
        if (!has_room(&round)) {
            inspection_note(inspection, "it has more virtual threads than the limits allow, so "
                                        "some are not shown");
            return;
        }
    }
    if (round.is_incomplete)
        note_unread(heap, "some of its");
}

void virtual_census_take(struct virtual_census *census)
{
    enum { FIRST_WITH_VIRTUAL_THREADS = 19, FIRST_WITH_FINAL_LAYOUT = 21 };
    struct java_heap *heap = census->frozen.heap = census->waits->heap;
    struct vm *vm = heap->vm;
    if (vm->version < FIRST_WITH_VIRTUAL_THREADS)
        return;
    const uint64_t class = find_virtual_thread_class(vm);
    if (!is_initialised(vm, class))
        return;
    find_classes(census, class);
    if (vm->version < FIRST_WITH_FINAL_LAYOUT || !census->containers_class ||
        !read_state_numbers(census, class)) {
        note_unread(heap, "its");
        return;
    }
    census->is_possible = true;
    if (!census->root_container_class)
        inspection_note(vm->inspection,
                        "it runs with jdk.trackAllThreads=false, so virtual threads "
                        "outside executors are not shown");
    read_in_rounds(census, read_containers);
}

void virtual_census_add_holders(struct virtual_census *census)
{
    const struct java_waits *waits = census->waits;
    bool lacks_any = false;
    for (size_t i = 0; census->is_possible && !lacks_any && i < waits->virtual_holder_count; i++)
        lacks_any =
            table_find(&waits->monitor_owners.ids,
                       java_virtual_id(waits->heap, waits->virtual_holders[i])) == NOT_FOUND;
    if (lacks_any)
        read_in_rounds(census, read_holders);
}

void virtual_census_deinit(struct virtual_census *census)
{
    for (size_t i = 0; i < census->count; i++)
        free(census->threads[i].name);
    for (size_t i = 0; i < census->stack_count; i++)
        stack_deinit(&census->stacks[i]);
    free(census->threads);
    free(census->stacks);
    intern_deinit(&census->keys);
    frozen_forget(&census->frozen);
}
