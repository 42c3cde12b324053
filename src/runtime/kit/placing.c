#include "runtime/kit/placing.h"

#include "model/limits.h"
#include "unwind/walk.h"

/* The native frame that an interpreted frame runs in. An index past the end is one that the walk
 * did not reach. */
struct host_frame {
    size_t index;
    bool is_certain;
};

void chain_deinit(struct chain *chain)
{
    for (size_t i = 0; i < chain->count; i++)
        place_deinit(&chain->items[i].place);
    free(chain->items);
    *chain = (struct chain){0};
}

/* A chain that runs in a circle soon meets its own middle. */
void chain_add(struct chain *chain, struct heap *heap, struct chain_frame frame)
{
    if (heap->object)
        object_work_on(heap->object, STAGE_NONE, 0);
    const bool circles = chain->count && chain->items[chain->count / 2].address == frame.address;
    if (heap_spend(heap, sizeof frame) &&
        heap_require(heap, chain->count < LIMIT_FRAMES && !circles))
        *PUSH(chain->items, chain->count) = frame;
}

void chain_keep_ends(struct inspection *inspection, struct chain *chain)
{
    enum { END = HEAP_MOST_FRAMES / 2 };
    if (chain->count <= HEAP_MOST_FRAMES + 1)
        return;
    const bool is_endless = chain->count == LIMIT_FRAMES && !inspection->heap.exceeds_limits;
    const size_t outer = is_endless ? 0 : END, omitted = chain->count - END - outer;
    struct chain_frame gap = {
        .anchor = chain->items[END - 1].anchor,
        .is_gap = true,
        .place = {.function = text_copy("<frames-left-out>"), .guessed = true}};
    for (size_t i = 0; i < omitted; i++)
        gap.ends_evaluator += chain->items[END + i].ends_evaluator;
    chain->items[END] = gap;
    memmove(&chain->items[END + 1], &chain->items[END + omitted], outer * sizeof gap);
    chain->count = END + 1 + outer;
    inspection->heap.budget += (int64_t)(omitted * sizeof gap);
    inspection->heap.failed &= !is_endless;
    if (!inspection->heap.failed)
        inspection_note(inspection, "a stack has more than %d %s frames, so %s are not shown",
                        is_endless ? LIMIT_FRAMES : HEAP_MOST_FRAMES,
                        inspection->object->runtime->title,
                        is_endless ? "the outer ones" : "those in the middle");
}

void stack_name_last(struct stack *stack, struct place place)
{
    stack->frames[stack->count - 1].named_by_runtime = true;
    *PUSH(stack->places, stack->place_count) =
        (struct runtime_place){(uint32_t)stack->count - 1, place};
}

void stack_add_gap(struct stack *stack)
{
    *PUSH(stack->frames, stack->count) = (struct frame){.method = METHOD_SEARCH, .guessed = true};
}

static bool is_in_interpreter(const struct inspection *inspection, const struct frame *frame)
{
    const struct module *module =
        process_module_at(inspection->process, frame_lookup_address(frame));
    return module && module->file == inspection->object->index;
}

static bool holds_address(const struct frame *frame, uint64_t address)
{
    return !frame->is_signal && frame->sp <= address && address < frame[1].sp;
}

static bool was_there_at_capture(const struct inspection *inspection, const struct thread *thread,
                                 const struct chain_anchor *anchor)
{
    uint64_t link;
    return memory_read_word(&thread->capture.stack_copy, anchor->address,
                            inspection->heap.word_size, &link) &&
           link == anchor->link;
}

/* The search starts at `first`, the host of the frames further in. */
static struct host_frame find_anchored_host(const struct inspection *inspection,
                                            const struct thread *thread,
                                            const struct chain_anchor *anchor, size_t first)
{
    const struct stack *stack = &thread->stack;
    for (size_t i = first; i + 1 < stack->count; i++)
        if (holds_address(&stack->frames[i], anchor->address))
            return (struct host_frame){i, is_in_interpreter(inspection, &stack->frames[i]) &&
                                              was_there_at_capture(inspection, thread, anchor)};
    const bool is_beyond = !stack->count || (stack->end != END_OUTERMOST &&
                                             anchor->address >= stack->frames[stack->count - 1].sp);
    return (struct host_frame){is_beyond ? stack->count : first, false};
}

static void host_by_anchors(const struct inspection *inspection, const struct thread *thread,
                            const struct chain *chain, struct host_frame *hosts)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct chain_anchor *anchor = &chain->items[i].anchor;
        hosts[i] = i && anchor->address == chain->items[i - 1].anchor.address
                       ? hosts[i - 1]
                       : find_anchored_host(inspection, thread, anchor, i ? hosts[i - 1].index : 0);
    }
}

/* An evaluator may jump into generated code, which then runs in the evaluator's frame. A runtime
 * says so by having found that frame's caller itself. */
static bool replaces_evaluator(const struct inspection *inspection, const struct stack *stack,
                               size_t index)
{
    const struct frame *frame = &stack->frames[index];
    return index + 1 < stack->count && frame[1].method == METHOD_RUNTIME &&
           !frame->named_by_runtime && is_in_interpreter(inspection, &frame[1]);
}

/* The compiler moves the evaluator's rare paths apart, and stripping leaves those without a name.
 * Their frames still have the evaluator's size. A `size` of 0 admits only named frames. `found` has
 * room for every frame. */
static size_t list_evaluators(const struct inspection *inspection, const struct stack *stack,
                              const char *evaluator, uint64_t size, size_t *found)
{
    size_t count = 0;
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (!is_in_interpreter(inspection, frame)) {
            if (replaces_evaluator(inspection, stack, i))
                found[count++] = i;
            continue;
        }
        const char *name =
            frame_function_name(inspection->unwinder->objects, inspection->process, frame);
        if (name ? text_starts_with(name, evaluator)
                 : size && i + 1 < stack->count && frame[1].sp - frame->sp == size)
            found[count++] = i;
    }
    return count;
}

static size_t find_evaluators(const struct inspection *inspection, const struct stack *stack,
                              const char *evaluator, size_t wanted, size_t *found)
{
    const size_t named = list_evaluators(inspection, stack, evaluator, 0, found);
    if (!named || named >= wanted || found[0] + 1 == stack->count)
        return named;
    const uint64_t size = stack->frames[found[0] + 1].sp - stack->frames[found[0]].sp;
    return list_evaluators(inspection, stack, evaluator, size, found) == wanted
               ? wanted
               : list_evaluators(inspection, stack, evaluator, 0, found);
}

struct pairing {
    const struct stack *stack;
    const size_t *evaluators;
    size_t evaluator_count, frame_count;
};

/* There may be evaluators to spare, since a coroutine's chain of frames ends where it was started.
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

static void host_by_counting(const struct inspection *inspection, const struct stack *stack,
                             const struct chain *chain, const char *evaluator, bool has_moved,
                             struct host_frame *hosts)
{
    size_t count = 0;
    for (size_t i = 0; i < chain->count; i++)
        count += chain->items[i].ends_evaluator;
    AUTO_FREE size_t *evaluators = ALLOCATE(size_t, stack->count + 1);
    const struct pairing pairing = {
        stack, evaluators, find_evaluators(inspection, stack, evaluator, count, evaluators), count};
    for (size_t i = 0, index = 0; i < chain->count; index += chain->items[i++].ends_evaluator)
        hosts[i] =
            has_moved ? pair_from_outermost(&pairing, index) : pair_from_innermost(&pairing, index);
}

/* Another runtime may already have places further out in the same stack. */
static void add_place(struct stack *stack, size_t frame, struct place *place)
{
    if (frame >= stack->count)
        stack_add_gap(stack);
    *PUSH(stack->places, stack->place_count) =
        (struct runtime_place){(uint32_t)min_size(frame, stack->count - 1), *place};
    *place = (struct place){0};
    for (size_t i = stack->place_count - 1;
         i && stack->places[i - 1].frame > stack->places[i].frame; i--)
        SWAP(stack->places[i - 1], stack->places[i]);
}

/* The caller frees the result. */
static struct host_frame *find_hosts(const struct inspection *inspection,
                                     const struct thread *thread, const struct chain *chain,
                                     const char *evaluator, bool was_running)
{
    struct host_frame *hosts = ALLOCATE(struct host_frame, chain->count + 1);
    if (evaluator)
        host_by_counting(inspection, &thread->stack, chain, evaluator, was_running, hosts);
    else
        host_by_anchors(inspection, thread, chain, hosts);
    return hosts;
}

size_t chain_first_host(const struct inspection *inspection, const struct thread *thread,
                        const struct chain *chain, const char *evaluator)
{
    AUTO_FREE struct host_frame *hosts = find_hosts(inspection, thread, chain, evaluator, true);
    return hosts->is_certain ? hosts->index : NOT_FOUND;
}

void chain_place(const struct inspection *inspection, struct thread *thread, struct chain *chain,
                 const char *evaluator, struct chain_doubts doubts)
{
    AUTO_FREE struct host_frame *hosts =
        find_hosts(inspection, thread, chain, evaluator, doubts.was_running);
    const size_t places_before = thread->stack.place_count;
    for (size_t i = 0; i < chain->count; i++) {
        struct place *place = &chain->items[i].place;
        /* Hidden frames must not use up the mark that the innermost frame is owed. */
        const bool is_owed_mark = doubts.unconfirmed && thread->stack.place_count == places_before;
        place->guessed |= is_owed_mark || i < doubts.unconfirmed || !hosts[i].is_certain;
        if (place->function)
            add_place(&thread->stack, hosts[i].index, place);
    }
}
