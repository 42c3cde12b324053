#include "runtime/hotspot/collections.h"

#include "model/limits.h"

#define MAP CONCURRENT_PACKAGE "ConcurrentHashMap"

/* A map grows before it has as many entries as bins, so a longer walk is running in a circle. */
enum { MOST_BINS = 4 * LIMIT_TASKS, STEPS_FOR_EACH_BIN = 4 };

static struct java_array read_bins(struct java_heap *heap, uint64_t map, const char *field)
{
    struct java_array bins = java_array(heap, map ? java_follow(heap, map, MAP, field) : 0);
    heap_require(heap->vm->heap, bins.length <= MOST_BINS);
    bins.length = min_u64(bins.length, MOST_BINS);
    return bins;
}

struct map_cursor java_map_cursor(struct java_heap *heap, uint64_t map)
{
    struct map_cursor cursor = {.heap = heap,
                                .bins = read_bins(heap, map, "table"),
                                .new_bins = read_bins(heap, map, "nextTable")};
    cursor.steps_left = STEPS_FOR_EACH_BIN * (cursor.bins.length + cursor.new_bins.length);
    return cursor;
}

struct map_cursor java_set_cursor(struct java_heap *heap, uint64_t set)
{
    return java_map_cursor(heap, set ? java_follow(heap, set, MAP "$CollectionView", "map") : 0);
}

/* A crowded bin is a tree, whose nodes are still linked in a list. */
static uint64_t enter_next_bin(struct map_cursor *cursor)
{
    struct java_heap *heap = cursor->heap;
    const uint64_t index = cursor->index++;
    const uint64_t node = index < cursor->bins.length
                              ? java_element(heap, cursor->bins, index)
                              : java_element(heap, cursor->new_bins, index - cursor->bins.length);
    /* The keys of a bin that has moved to an array which the cursor lacks would be missed. */
    if (!cursor->new_bins.length || index >= cursor->bins.length)
        heap_require(heap->vm->heap, !java_field(heap, node, MAP "$ForwardingNode", "nextTable"));
    const uint64_t tree = java_field(heap, node, MAP "$TreeBin", "first");
    return tree ? java_reference(heap, tree) : node;
}

uint64_t java_map_next(struct map_cursor *cursor)
{
    enum { COST_OF_STEP = 8, STEPS_PER_BEAT = 1024 };
    struct java_heap *heap = cursor->heap;
    struct heap *memory = heap->vm->heap;
    while (cursor->node || cursor->index < cursor->bins.length + cursor->new_bins.length) {
        heap_spend(memory, COST_OF_STEP);
        if (!cursor->steps_left || memory->exceeds_limits) {
            memory->failed = true;
            return 0;
        }
        if (--cursor->steps_left % STEPS_PER_BEAT == 0)
            inspection_beat(heap->vm->inspection);
        cursor->node = cursor->node ? java_follow(heap, cursor->node, MAP "$Node", "next")
                                    : enter_next_bin(cursor);
        /* The node that stands for a bin that has moved to the new array has no key. */
        const uint64_t key = cursor->node ? java_follow(heap, cursor->node, MAP "$Node", "key") : 0;
        if (key)
            return key;
    }
    return 0;
}

uint64_t java_map_value(const struct map_cursor *cursor)
{
    return java_follow(cursor->heap, cursor->node, MAP "$Node", "val");
}

struct queue_layout {
    const char *class, *start;
    const char *node; /* the class of its links, or NULL if `start` is an array */
    bool has_fixed_size;
};

static const struct queue_layout queue_layouts[] = {
    {CONCURRENT_PACKAGE "LinkedBlockingQueue", "head",
     CONCURRENT_PACKAGE "LinkedBlockingQueue$Node", false},
    {CONCURRENT_PACKAGE "LinkedBlockingDeque", "first",
     CONCURRENT_PACKAGE "LinkedBlockingDeque$Node", false},
    {CONCURRENT_PACKAGE "ArrayBlockingQueue", "items", NULL, true},
    {CONCURRENT_PACKAGE "PriorityBlockingQueue", "queue", NULL, false},
    {CONCURRENT_PACKAGE "ScheduledThreadPoolExecutor$DelayedWorkQueue", "queue", NULL, false},
};

struct queue_cursor java_queue_cursor(struct java_heap *heap, uint64_t queue)
{
    struct queue_cursor cursor = {.heap = heap};
    for (size_t i = 0; !cursor.layout && i < COUNT_OF(queue_layouts); i++) {
        const struct queue_layout *layout = &queue_layouts[i];
        const uint64_t start = java_field(heap, queue, layout->class, layout->start);
        if (!start)
            continue;
        cursor.layout = layout;
        if (layout->node)
            cursor.node = java_reference(heap, start);
        else
            cursor.items = java_array(heap, java_reference(heap, start));
        cursor.is_bounded =
            layout->has_fixed_size ||
            (layout->node && java_number(heap, queue, layout->class, "capacity", 4) != INT32_MAX);
    }
    return cursor;
}

bool java_queue_next(struct queue_cursor *cursor, uint64_t *item)
{
    if (cursor->index < cursor->items.length) {
        *item = java_element(cursor->heap, cursor->items, cursor->index++);
        return true;
    }
    const uint64_t node = cursor->node;
    if (!node)
        return false;
    *item = java_follow(cursor->heap, node, cursor->layout->node, "item");
    /* A link that has just been taken out of the queue points to itself. */
    const uint64_t next = java_follow(cursor->heap, node, cursor->layout->node, "next");
    cursor->node = next == node ? 0 : next;
    return true;
}
