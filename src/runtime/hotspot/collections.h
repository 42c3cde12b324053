/* Steps through the concurrent collections of Java's library, without their locks.
 *
 * A collection that is changing may give an element twice, or leave out a new one. Each walk is
 * bounded, and one that meets something unexpected fails the heap. A cursor owns nothing. */
#ifndef USTACK_RUNTIME_HOTSPOT_COLLECTIONS_H
#define USTACK_RUNTIME_HOTSPOT_COLLECTIONS_H

#include "runtime/hotspot/java_heap.h"

struct map_cursor {
    struct java_heap *heap;
    struct java_array bins, new_bins; /* a map has both while it grows */
    uint64_t index, node, steps_left;
};

/* These take a ConcurrentHashMap, and the set of such a map's keys. Either may be null. */
struct map_cursor java_map_cursor(struct java_heap *heap, uint64_t map);
struct map_cursor java_set_cursor(struct java_heap *heap, uint64_t set);
/* Moves on and returns the key, or 0 after the last. */
uint64_t java_map_next(struct map_cursor *cursor);
uint64_t java_map_value(const struct map_cursor *cursor);

struct queue_cursor {
    struct java_heap *heap;
    const struct queue_layout *layout; /* NULL for a kind of queue that is not known */
    struct java_array items;
    uint64_t index, node;
    bool is_bounded; /* it can be full */
};

struct queue_cursor java_queue_cursor(struct java_heap *heap, uint64_t queue);
/* Gives the next slot's item, which is 0 for an empty slot. Returns false after the last slot. The
 * caller must bound this walk. */
bool java_queue_next(struct queue_cursor *cursor, uint64_t *item);

#endif
