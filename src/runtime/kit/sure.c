#include "runtime/kit/sure.h"

#include "object/function.h"
#include "unwind/site.h"
#include "unwind/walk.h"

enum { LARGEST_FRAME_SEARCHED = 64 << 10, LARGEST_COMPARISON = 1 << 20 };
enum { STACK_EXTENSION = 64 << 10 };

bool sure_since_capture(struct page_supply *supply, const struct thread *thread)
{
    return supply->is_still(supply, thread);
}

static uint64_t count_turns(const struct rest *rest)
{
    heap_restart(&rest->inspection->heap);
    return rest->turns->count(rest->turns, rest->known);
}

bool rest_begin(struct rest *rest, struct inspection *inspection, const struct known_thread *known,
                struct turns *turns)
{
    struct page_supply *supply = inspection->supply;
    *rest = (struct rest){inspection, known, turns, supply->sleep_number(supply, known->thread), 0};
    rest->turn = turns ? count_turns(rest) : 0;
    if (rest->sleep || turns)
        heap_restart(&inspection->heap);
    return rest->sleep || rest->turn;
}

bool rest_is_unbroken(const struct rest *rest)
{
    struct page_supply *supply = rest->inspection->supply;
    const bool failed = rest->inspection->heap.failed;
    const bool is_unbroken =
        (rest->sleep && supply->sleep_number(supply, rest->known->thread) == rest->sleep) ||
        (rest->turn && count_turns(rest) == rest->turn);
    rest->inspection->heap.failed = failed;
    return is_unbroken;
}

/* Supplies memory as it is now, as if the thread had not run since its capture. */
struct present_memory {
    struct page_supply supply;
    struct page_supply *source;
};

static size_t read_present(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size)
{
    struct page_supply *source = CONTAINER_OF(supply, struct present_memory, supply)->source;
    return source->read(source, address, out, size);
}

static bool extend_from_present(struct page_supply *supply, struct thread *thread, uint64_t address)
{
    AUTO_FREE uint8_t *bytes = reallocate(NULL, STACK_EXTENSION, 1);
    const uint64_t start = address - address % SMALLEST_PAGE;
    memory_add(&thread->capture.stack_copy, start,
               (struct span){bytes, read_present(supply, start, bytes, STACK_EXTENSION)});
    return memory_at(&thread->capture.stack_copy, address).size;
}

static bool assume_still(struct page_supply *supply, const struct thread *thread)
{
    (void)supply, (void)thread;
    return true;
}

void rest_walk_again(const struct rest *rest)
{
    const struct inspection *inspection = rest->inspection;
    struct thread *thread = rest->known->thread;
    struct present_memory present = {
        {.extend_stack = extend_from_present, .read = read_present, .is_still = assume_still},
        inspection->supply};
    struct walk_request request = {
        .process = inspection->process, .thread = thread, .supply = &present.supply};
    struct stack again = unwind_thread(inspection->unwinder, &request);
    if (rest_is_unbroken(rest) && stack_is_better(&again, &thread->stack))
        SWAP(again, thread->stack);
    stack_deinit(&again);
}

/* Returns where the frame keeps its return address, or 0 if that is in a register or unknown. */
static uint64_t find_return_slot(const struct process *process, const struct thread *thread,
                                 const struct frame *frame)
{
    const uint64_t word = process->arch->word_size;
    const struct frame *caller = frame + 1;
    if (caller->sp - frame->sp > LARGEST_FRAME_SEARCHED || !caller->pc)
        return 0;
    for (uint64_t left = caller->sp - frame->sp, value; left >= word; left -= word)
        if (memory_read_word(&thread->capture.stack_copy, frame->sp + left - word, (size_t)word,
                             &value) &&
            (value & process->pointer_mask) == caller->pc)
            return frame->sp + left - word;
    return 0;
}

size_t sure_count_returned(struct inspection *inspection, const struct thread *thread)
{
    const uint64_t mask = inspection->process->pointer_mask;
    for (size_t count = thread->stack.count ? thread->stack.count - 1 : 0; count; count--) {
        const struct frame *frame = &thread->stack.frames[count - 1];
        const uint64_t slot = find_return_slot(inspection->process, thread, frame);
        if (slot && (heap_word(&inspection->heap, slot) & mask) != frame[1].pc)
            return count;
    }
    return 0;
}

/* Returns where the unwind tables say that the function at `pc` starts, or 0. */
static uint64_t function_start(const struct inspection *inspection, uint64_t pc)
{
    uint64_t address = pc, start;
    const struct object *object =
        object_at(inspection->unwinder->objects, inspection->process, &address);
    const struct module_rules *rules =
        object ? module_rules_get(inspection->unwinder, object->index) : NULL;
    return rules && cfi_function_start(&rules->tables, address, &start) ? pc - (address - start)
                                                                        : 0;
}

bool sure_is_within(const struct inspection *inspection, const struct thread *thread, size_t index,
                    struct whereabouts now)
{
    const struct frame *frames = thread->stack.frames;
    if (index >= thread->stack.count || now.sp > frames[index].sp)
        return false;
    if (index)
        return true;
    const uint64_t start = function_start(inspection, frames->pc);
    return start && start == function_start(inspection, now.pc);
}

bool sure_same_stack(const struct inspection *inspection, const struct thread *thread)
{
    return sure_same_frames(inspection, thread, 0);
}

bool sure_same_frames(const struct inspection *inspection, const struct thread *thread,
                      size_t first)
{
    const struct stack *stack = &thread->stack;
    if (first >= stack->count)
        return false;
    struct range range = {stack->frames[first].sp, stack->frames[first].sp};
    struct span then = memory_at(&thread->capture.stack_copy, range.start);
    for (size_t i = first + 1; i < stack->count && stack->frames[i].sp - range.start <=
                                                       min_size(then.size, LARGEST_COMPARISON);
         i++)
        range.end = stack->frames[i].sp;
    then.size = range_size(range);
    bool changed = !then.size;
    sure_compare(inspection, &range, 1, &then, &changed);
    return !changed;
}

void sure_compare(const struct inspection *inspection, const struct range *ranges, size_t count,
                  const struct span *before, bool *changed)
{
    struct gathered now = gather(inspection->supply, ranges, count);
    for (size_t i = 0; i < count; i++)
        changed[i] |= !span_equal(before[i], now.pieces[i]);
    gathered_deinit(&now);
}
