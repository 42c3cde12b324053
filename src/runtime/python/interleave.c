#include "runtime/python/interleave.h"

#include "unwind/walk.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

enum { LARGEST_FRAME_SEARCHED = 64 << 10 };

/* The native frame that a Python frame runs in. An index past the end is one that the walk did not
 * reach. */
struct host_frame {
    size_t index;
    bool is_certain;
};

/* Returns where the frame keeps its return address, or 0 if that is in a register or unknown. */
static uint64_t find_return_slot(const struct python *python, const struct thread *thread,
                                 const struct frame *frame)
{
    const uint64_t word = python->heap.word_size, mask = python->inspection->process->pointer_mask;
    const struct frame *caller = frame + 1;
    if (caller->sp - frame->sp > LARGEST_FRAME_SEARCHED || !caller->pc)
        return 0;
    for (uint64_t left = caller->sp - frame->sp, value; left >= word; left -= word)
        if (memory_read_word(&thread->stack_copy, frame->sp + left - word, (size_t)word, &value) &&
            (value & mask) == caller->pc)
            return frame->sp + left - word;
    return 0;
}

size_t python_count_returned(struct python *python, const struct thread *thread)
{
    const uint64_t mask = python->inspection->process->pointer_mask;
    for (size_t count = thread->stack.count ? thread->stack.count - 1 : 0; count; count--) {
        const struct frame *frame = &thread->stack.frames[count - 1];
        const uint64_t slot = find_return_slot(python, thread, frame);
        if (slot && (heap_word(&python->heap, slot) & mask) != frame[1].pc)
            return count;
    }
    return 0;
}

static bool is_in_interpreter(const struct python *python, const struct frame *frame)
{
    const struct module *module =
        process_module_at(python->inspection->process, frame_lookup_address(frame));
    return module && module->file == python->inspection->object->index;
}

static bool holds_address(const struct frame *frame, uint64_t address)
{
    return !frame->is_signal && frame->sp <= address && address < frame[1].sp;
}

static bool was_there_at_capture(const struct python *python, const struct thread *thread,
                                 const struct python_anchor *anchor)
{
    uint64_t link;
    return memory_read_word(&thread->stack_copy, anchor->address, python->heap.word_size, &link) &&
           link == anchor->link;
}

/* The search starts at `first`, the host of the frames further in. */
static struct host_frame find_anchored_host(const struct python *python,
                                            const struct thread *thread,
                                            const struct python_anchor *anchor, size_t first)
{
    const struct stack *stack = &thread->stack;
    for (size_t i = first; i + 1 < stack->count; i++)
        if (holds_address(&stack->frames[i], anchor->address))
            return (struct host_frame){i, is_in_interpreter(python, &stack->frames[i]) &&
                                              was_there_at_capture(python, thread, anchor)};
    const bool is_beyond = !stack->count || (stack->end != END_OUTERMOST &&
                                             anchor->address >= stack->frames[stack->count - 1].sp);
    return (struct host_frame){is_beyond ? stack->count : first, false};
}

static void host_by_anchors(const struct python *python, const struct thread *thread,
                            const struct python_frames *frames, struct host_frame *hosts)
{
    for (size_t i = 0; i < frames->count; i++) {
        const struct python_anchor *anchor = &frames->items[i].anchor;
        hosts[i] = i && anchor->address == frames->items[i - 1].anchor.address
                       ? hosts[i - 1]
                       : find_anchored_host(python, thread, anchor, i ? hosts[i - 1].index : 0);
    }
}

static const char *function_of(const struct python *python, const struct frame *frame)
{
    const struct inspection *inspection = python->inspection;
    return frame_function_name(inspection->unwinder->objects, inspection->process, frame);
}

static bool is_evaluator(const struct python *python, const struct frame *frame)
{
    const char *name = is_in_interpreter(python, frame) ? function_of(python, frame) : NULL;
    return name && text_starts_with(name, EVALUATOR);
}

/* The compiler moves the evaluator's rare paths apart, and stripping leaves those without a name.
 * Their frames still have the evaluator's size. */
static bool may_be_evaluator(const struct python *python, const struct frame *frame, uint64_t size)
{
    return frame[1].sp - frame->sp == size && is_in_interpreter(python, frame) &&
           !function_of(python, frame);
}

/* Fills `found`, which has room for every frame. A `size` of 0 admits only named frames. */
static size_t list_evaluators(const struct python *python, const struct stack *stack, uint64_t size,
                              size_t *found)
{
    size_t count = 0;
    for (size_t i = 0; i < stack->count; i++)
        if (is_evaluator(python, &stack->frames[i]) ||
            (size && i + 1 < stack->count && may_be_evaluator(python, &stack->frames[i], size)))
            found[count++] = i;
    return count;
}

static size_t find_evaluators(const struct python *python, const struct stack *stack, size_t wanted,
                              size_t *found)
{
    const size_t named = list_evaluators(python, stack, 0, found);
    if (!named || named >= wanted || found[0] + 1 == stack->count)
        return named;
    const uint64_t size = stack->frames[found[0] + 1].sp - stack->frames[found[0]].sp;
    return list_evaluators(python, stack, size, found) == wanted
               ? wanted
               : list_evaluators(python, stack, 0, found);
}

struct pairing {
    const struct stack *stack;
    const size_t *evaluators;
    size_t evaluator_count, frame_count;
};

/* There may be evaluators to spare, since a greenlet's chain of frames ends where it was started.
 * But an evaluator that is the innermost frame may just not have linked its own in yet. */
static struct host_frame pair_from_innermost(const struct pairing *pairing, size_t index)
{
    const size_t found = pairing->evaluator_count;
    const bool is_whole = pairing->stack->end == END_OUTERMOST;
    if (index >= found)
        return (struct host_frame){
            is_whole ? pairing->evaluators[found - (found > 0)] : pairing->stack->count, false};
    return (struct host_frame){
        pairing->evaluators[index],
        found == pairing->frame_count ||
            (pairing->evaluators[0] && (found > pairing->frame_count || !is_whole))};
}

/* The outermost calls of a running thread are those that change least. */
static struct host_frame pair_from_outermost(const struct pairing *pairing, size_t index)
{
    const size_t found = pairing->evaluator_count, count = pairing->frame_count;
    if (index + found < count || !found || pairing->stack->end != END_OUTERMOST)
        return (struct host_frame){pair_from_innermost(pairing, 0).index, false};
    return (struct host_frame){pairing->evaluators[min_size(index + found - count, found - 1)],
                               true};
}

/* Before 3.11, nearly every Python frame has a native call of the evaluator to itself. */
static void host_by_counting(const struct python *python, const struct stack *stack,
                             const struct python_frames *frames, bool has_moved,
                             struct host_frame *hosts)
{
    size_t count = 0;
    for (size_t i = 0; i < frames->count; i++)
        count += frames->items[i].has_own_evaluator;
    AUTO_FREE size_t *evaluators = ALLOCATE(size_t, stack->count + 1);
    const struct pairing pairing = {stack, evaluators,
                                    find_evaluators(python, stack, count, evaluators), count};
    for (size_t i = 0, index = 0; i < frames->count; index += frames->items[i++].has_own_evaluator)
        hosts[i] =
            has_moved ? pair_from_outermost(&pairing, index) : pair_from_innermost(&pairing, index);
}

/* Another runtime may already have places further out in the same stack. */
static void add_place(struct stack *stack, size_t frame, struct place *place)
{
    if (frame >= stack->count)
        *PUSH(stack->frames, stack->count) =
            (struct frame){.method = METHOD_SEARCH, .guessed = true};
    *PUSH(stack->places, stack->place_count) =
        (struct runtime_place){(uint32_t)min_size(frame, stack->count - 1), *place};
    *place = (struct place){0};
    for (size_t i = stack->place_count - 1;
         i && stack->places[i - 1].frame > stack->places[i].frame; i--)
        SWAP(stack->places[i - 1], stack->places[i]);
}

void python_interleave(const struct python *python, struct thread *thread,
                       struct python_frames *frames, struct python_certainty certainty)
{
    AUTO_FREE struct host_frame *hosts = ALLOCATE(struct host_frame, frames->count);
    if (python->minor < 11)
        host_by_counting(python, &thread->stack, frames, certainty.unconfirmed, hosts);
    else
        host_by_anchors(python, thread, frames, hosts);
    const size_t places_before = thread->stack.place_count;
    for (size_t i = 0; i < frames->count; i++) {
        struct place *place = &frames->items[i].place;
        /* Hidden frames must not use up the mark that the innermost frame is owed. */
        const bool is_owed_mark =
            certainty.unconfirmed && thread->stack.place_count == places_before;
        place->guessed = is_owed_mark || i < certainty.unconfirmed || !hosts[i].is_certain ||
                         hosts[i].index < certainty.replaced;
        if (place->function)
            add_place(&thread->stack, hosts[i].index, place);
    }
}
