/* YJIT's code has no unwind tables, but its native frame is nearly always three saved registers and
 * the return address. A step by that rule is proven if it leads to the evaluator's tag (tags.c). */
#include "runtime/ruby/reader.h"
#include "unwind/step.h"
#include "unwind/walk.h"

enum { YJIT_FRAME_SIZE = 32 };

/* A tag has the stack pointer of the call that made it. glibc scrambles that with a key. */
static bool has_tag(const struct thread *thread, const struct frame *frame, uint64_t key)
{
    enum { LARGEST_FRAME = 1024, ROTATION = 17 };
    const uint64_t scrambled = (frame->sp ^ key) << ROTATION | (frame->sp ^ key) >> (64 - ROTATION);
    uint64_t word;
    for (uint64_t at = 0;
         at < min_u64(frame[1].sp - frame->sp, LARGEST_FRAME) &&
         memory_read_word(&thread->capture.stack_copy, frame->sp + at, RUBY_WORD, &word);
         at += RUBY_WORD)
        if (word == frame->sp || word == scrambled)
            return true;
    return false;
}

/* The call with the tag runs the code itself, or through the evaluator's loop and one helper. */
static bool starts_in_evaluator(struct ruby *ruby, const struct known_thread *known,
                                const struct stack *stack)
{
    enum { MOST_CALLS = 3, PTHREAD_KEY = 48 };
    const uint64_t key = heap_word(ruby->heap, ruby_pthread(ruby, known->address) + PTHREAD_KEY);
    for (size_t i = 0; i < MOST_CALLS && i + 1 < stack->count && !stack->frames[i + 1].guessed &&
                       ruby_has_code_at(ruby, stack->frames[i].pc);
         i++)
        if (has_tag(known->thread, &stack->frames[i], key))
            return true;
    return false;
}

static struct stack walk_from(const struct inspection *inspection, struct thread *thread,
                              struct frame frame, bool ends_in_generated_code)
{
    struct cursor start = {.registers.pc = frame.pc, .method = frame.method};
    register_set(&start.registers, inspection->process->arch->sp, frame.sp);
    return unwind_thread(inspection->unwinder,
                         &(struct walk_request){.process = inspection->process,
                                                .thread = thread,
                                                .supply = inspection->supply,
                                                .start = &start,
                                                .ends_in_generated_code = ends_in_generated_code});
}

static void replace_frames(struct stack *stack, size_t first, const struct stack *rest)
{
    stack->count = first;
    for (size_t i = 0; i < rest->count && stack->count + 1 < LIMIT_FRAMES; i++)
        *PUSH(stack->frames, stack->count) = rest->frames[i];
    stack->end = stack->count + 1 < LIMIT_FRAMES ? rest->end : END_FRAME_LIMIT;
    stack->end_address = rest->end_address;
}

/* The new frames end at the next one of YJIT's. */
static bool step_out(struct ruby *ruby, const struct known_thread *known, size_t index)
{
    struct thread *thread = known->thread;
    struct frame caller = {.sp = thread->stack.frames[index].sp + YJIT_FRAME_SIZE,
                           .method = METHOD_RUNTIME};
    if (!memory_read_word(&thread->capture.stack_copy, caller.sp - RUBY_WORD, RUBY_WORD,
                          &caller.pc) ||
        !ruby_has_code_at(ruby, caller.pc))
        return false;
    struct stack rest = walk_from(ruby->inspection, thread, caller, true);
    const bool is_proven = starts_in_evaluator(ruby, known, &rest);
    if (is_proven)
        replace_frames(&thread->stack, index + 1, &rest);
    stack_deinit(&rest);
    return is_proven;
}

void ruby_unwind_yjit(struct ruby *ruby, const struct known_thread *known)
{
    const struct process *process = ruby->inspection->process;
    struct stack *stack = &known->thread->stack;
    if (!known->address || stack->place_count || stack->code_moved)
        return;
    bool is_cut = false;
    for (size_t i = 0; i < stack->count && !stack->frames[i].guessed; i++) {
        if (process_module_at(process, stack->frames[i].pc) ||
            (i + 1 < stack->count && !stack->frames[i + 1].guessed))
            continue;
        if (step_out(ruby, known, i)) {
            is_cut = true;
        } else if (is_cut) {
            struct stack rest = walk_from(ruby->inspection, known->thread, stack->frames[i], false);
            replace_frames(stack, i, &rest);
            stack_deinit(&rest);
            return;
        }
    }
}
