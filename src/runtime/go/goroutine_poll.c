/* Finds the descriptor for which a goroutine is parked in Go's network poller. */
#include "model/limits.h"
#include "runtime/go/goroutine.h"

/* Returns the part of the stack that has the arguments of the wait, or an empty range. They lie in
 * its own frame, or at the bottom of its caller's. */
static struct range find_arguments(struct go_census *census, const struct stack *stack)
{
    enum { DEEPEST_WAIT = 3, WORDS_OF_CALLER = 3, LARGEST_FRAME = 256 };
    for (size_t i = 0; i <= DEEPEST_WAIT && i + 1 < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        const struct go_location location = go_locate(census, frame->pc, frame->exact);
        if (location.binary && frame[1].sp - frame->sp <= LARGEST_FRAME &&
            text_equal(location.site.function.name, "internal/poll.runtime_pollWait"))
            return (struct range){frame->sp, frame[1].sp + (uint64_t)WORDS_OF_CALLER *
                                                               census->image.binary->word_size};
    }
    return (struct range){0};
}

/* The runtime's record of a descriptor names the goroutine that is parked on it, which tells that
 * record from whatever else the frame points to. */
void goroutine_find_descriptor(struct go_census *census, struct goroutine *goroutine,
                               struct span bytes)
{
    if (goroutine->fields[G_STATUS] != GO_WAITING || goroutine->unconfirmed ||
        census->polling_count == LIMIT_DESCRIPTORS)
        return;
    const struct range arguments = find_arguments(census, &goroutine->stack);
    if (!arguments.end)
        return;
    if (!census->poll_layout.was_sought)
        census->poll_layout = go_poll_layout_find(&census->image, &census->layout);
    const struct go_poll_layout *layout = &census->poll_layout;
    struct heap *heap = census->image.heap;
    const uint64_t *fields = goroutine->fields;
    const size_t word = heap->word_size;
    for (uint64_t at = arguments.end; layout->descriptor.size && at >= arguments.start + word;) {
        at -= word;
        const uint64_t record =
            span_integer(bytes, at - goroutine_stack_range(goroutine).start, word);
        if (record < SMALLEST_PAGE || record % word ||
            (record >= fields[G_STACK_LOW] && record <= fields[G_STACK_HIGH]))
            continue;
        goroutine->polls_to_write = heap_member(heap, record, layout->writer) == fields[G_SELF];
        if (!goroutine->polls_to_write &&
            heap_member(heap, record, layout->reader) != fields[G_SELF])
            continue;
        const uint64_t descriptor = heap_member(heap, record, layout->descriptor);
        goroutine->polls = descriptor <= INT32_MAX;
        goroutine->descriptor = (int32_t)descriptor;
        census->polling_count++;
        return;
    }
}
