/* The frames that a virtual thread has left in the heap, in a chain of stack chunks.
 *
 * Thousands of threads have the same frames, so a thread is first read into a key, and each key is
 * named once. The thread may go on meanwhile: whatever was read is kept for a second reading. */
#ifndef USTACK_RUNTIME_HOTSPOT_FROZEN_H
#define USTACK_RUNTIME_HOTSPOT_FROZEN_H

#include "runtime/hotspot/java_heap.h"

/* Pieces of the heap as they were first read. Their bytes lie end to end. Start it zeroed. */
struct pieces {
    struct range *ranges;
    size_t count;
    struct buffer bytes;
};

/* Adds a piece, and returns its bytes, which last until the next is added. */
struct span pieces_add(struct pieces *pieces, struct heap *heap, struct range range);
/* Reads all again. Returns for each whether it has changed, in an array that the caller frees. */
bool *pieces_compare(const struct pieces *pieces, const struct inspection *inspection);
void pieces_deinit(struct pieces *pieces);

/* Set `heap` and zero the rest, which it owns: what is known of each return address. */
struct frozen_reader {
    struct java_heap *heap;
    struct frozen_site *sites;
    size_t site_count;
    struct table site_by_pc;
};

/* Drops what is known, since the VM may have compiled more since. It also frees the reader. */
void frozen_forget(struct frozen_reader *reader);
/* Appends the key of a Continuation's frames. Fails the heap if they make no sense. */
void frozen_read(struct frozen_reader *reader, uint64_t continuation, struct pieces *pieces,
                 struct buffer *key);
/* Returns the words in which the thread keeps the objects that it has locked without a monitor. */
struct range frozen_locked_objects(struct java_heap *heap, uint64_t continuation);
/* Appends the frames of a key to a task's stack, and sets its end. */
void frozen_name(struct vm *vm, struct span key, struct stack *stack);
/* Takes over the place, and appends it to a task's stack. The frames of Continuation itself are
 * left out, and that of its entry ends the stack. */
void frozen_add_place(struct stack *stack, struct place place);

#endif
