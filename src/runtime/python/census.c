#include "runtime/python/census.h"

static int compare_addresses(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

void addresses_sort(struct addresses *addresses)
{
    SORT(addresses->items, addresses->count, compare_addresses);
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++)
        if (!kept || addresses->items[kept - 1] != addresses->items[i])
            addresses->items[kept++] = addresses->items[i];
    addresses->count = kept;
}

/* Objects of one shape have equal stacks. */
static uint64_t shape_of(const struct glimpse *glimpse)
{
    uint64_t hash = hash_text(0, glimpse->state);
    for (size_t i = 0; i < glimpse->frames.count; i++)
        hash = hash_integer(hash_integer(hash, glimpse->frames.items[i].code),
                            glimpse->frames.items[i].instruction);
    return hash;
}

static uint64_t fingerprint_of(const struct heap *heap, const struct glimpse *glimpse)
{
    uint64_t hash = hash_integer(hash_integer(shape_of(glimpse), glimpse->mark), heap->failed);
    for (size_t i = 0; i < glimpse->frames.count; i++)
        hash = hash_integer(hash, glimpse->frames.items[i].address);
    return hash;
}

static struct glimpse sight(struct census *census, uint64_t object)
{
    inspection_beat(census->python->inspection);
    census->python->heap->failed = false;
    return census->sight(census, object);
}

/* Returns the index of the group, which may have no member yet, or NOT_FOUND. */
static size_t add_group(const struct census *census, struct glimpse *glimpse, bool is_sure)
{
    struct python *python = census->python;
    struct task_group group = {.runtime = PYTHON_KEYWORD,
                               .state = text_copy(glimpse->state),
                               .stack =
                                   interpreter_task_stack(&python->interpreter, &glimpse->frames)};
    memcpy(group.noun, census->noun, sizeof group.noun);
    for (size_t i = 0; i < group.stack.place_count; i++)
        group.stack.places[i].place.guessed = !is_sure;
    size_t index = NOT_FOUND;
    if (!python->heap->failed) {
        group.urgency = census->urgency_of(glimpse, &group.stack);
        index = tasks_add(&python->inspection->process->tasks, &group);
    }
    task_group_deinit(&group);
    return index;
}

/* Returns false if the object stood still, and yet made no sense. */
static bool add_task(struct census *census, struct table *group_by_shape, uint64_t object,
                     uint64_t fingerprint)
{
    const struct heap *heap = census->python->heap;
    struct glimpse glimpse = sight(census, object);
    const bool is_sure = fingerprint_of(heap, &glimpse) == fingerprint;
    const uint64_t shape = hash_integer(shape_of(&glimpse), is_sure);
    const bool is_task = glimpse.state && !heap->failed;
    size_t index = is_task ? table_find(group_by_shape, shape) : NOT_FOUND;
    if (is_task && index == NOT_FOUND &&
        (index = add_group(census, &glimpse, is_sure)) != NOT_FOUND)
        table_add(group_by_shape, shape, index);
    const bool is_damaged = heap->failed && is_sure;
    if (index != NOT_FOUND) {
        struct task_group *group = &census->python->inspection->process->tasks.groups[index];
        struct task_member *member = PUSH(group->members, group->member_count);
        *member = (struct task_member){.id = object};
        census->describe(census, &glimpse, &group->stack, member, is_sure);
    }
    chain_deinit(&glimpse.frames);
    return !is_damaged;
}

void census_take(struct census *census, struct addresses *objects)
{
    struct heap *heap = census->python->heap;
    addresses_sort(objects);
    const size_t most = min_size(objects->count, PYTHON_MOST_TASKS);
    AUTO_FREE uint64_t *fingerprints = ALLOCATE(uint64_t, most);
    size_t count = 0, done = 0;
    const int64_t budget = heap->budget;
    for (; count < most && heap->budget > budget / 2; count++) {
        struct glimpse glimpse = sight(census, objects->items[count]);
        fingerprints[count] = fingerprint_of(heap, &glimpse);
        chain_deinit(&glimpse.frames);
    }
    /* The first reading keeps nothing. */
    heap->budget = budget;
    heap_restart(heap);
    struct table group_by_shape = {0};
    bool is_whole = true;
    for (; done < count && heap->budget > 0; done++)
        is_whole &= add_task(census, &group_by_shape, objects->items[done], fingerprints[done]);
    table_deinit(&group_by_shape);
    heap->failed = false;
    if (done < objects->count)
        inspection_note(census->python->inspection,
                        "it has more %s than the limits allow, so up to %zu are not shown",
                        census->plural, objects->count - done);
    else if (!is_whole)
        inspection_note(census->python->inspection, "some of its %s could not be read",
                        census->plural);
}

bool census_frame_is(const struct stack *stack, size_t index, const char *file,
                     const char *function)
{
    const struct place *place = index < stack->place_count ? &stack->places[index].place : NULL;
    return place && place->source && text_ends_with(place->source, file) &&
           python_names_function(place->function, function);
}

uint64_t census_sole_member(struct python *python, uint64_t object, const char *type_name)
{
    enum { LARGEST_OBJECT = 256 };
    const uint64_t size =
        python_word(python, python_word(python, object, PY_OBJECT_TYPE), PY_TYPE_BASIC_SIZE);
    uint64_t found = 0;
    for (uint64_t at = python->offsets[PY_OBJECT_SIZE]; at < min_u64(size, LARGEST_OBJECT);
         at += python->heap->word_size) {
        const uint64_t member = heap_word(python->heap, object + at);
        if (!member || !python_is_a(python, member, type_name))
            continue;
        if (found)
            return 0;
        found = member;
    }
    return found;
}

/* A socket's first member is its descriptor. */
void census_await_socket(struct python *python, struct task_member *member, uint64_t socket,
                         bool writes)
{
    if (!socket || !python_is_a(python, socket, "_socket.socket"))
        return;
    const int64_t descriptor = sign_extend(python_integer(python, socket, PY_OBJECT_SIZE, 4), 32);
    if (descriptor >= 0 && !python->heap->failed)
        task_await_descriptor(member, (int32_t)descriptor, writes);
}
