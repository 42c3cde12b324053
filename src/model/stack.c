#include "model/stack.h"

#include "base/alloc.h"

void stack_drop_places(struct stack *stack, size_t first)
{
    while (stack->place_count && stack->places[stack->place_count - 1].frame >= first)
        place_deinit(&stack->places[--stack->place_count].place);
}

void stack_deinit(struct stack *stack)
{
    stack_drop_places(stack, 0);
    free(stack->places);
    free(stack->frames);
    *stack = (struct stack){0};
}

bool stack_has_guess(const struct stack *stack)
{
    return stack->count && stack->frames[stack->count - 1].guessed;
}

bool stack_same_frames(const struct stack *a, const struct stack *b)
{
    if (a->count != b->count || a->end != b->end)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->frames[i].pc != b->frames[i].pc || a->frames[i].guessed != b->frames[i].guessed)
            return false;
    return true;
}

bool stack_equal(const struct stack *a, const struct stack *b)
{
    if (a->place_count != b->place_count || !stack_same_frames(a, b))
        return false;
    for (size_t i = 0; i < a->place_count; i++) {
        const struct place *left = &a->places[i].place, *right = &b->places[i].place;
        if (a->places[i].frame != b->places[i].frame || left->line != right->line ||
            left->guessed != right->guessed || !text_equal(left->function, right->function) ||
            !text_equal(left->source, right->source))
            return false;
    }
    return true;
}

bool stack_is_perfect(const struct stack *stack)
{
    return stack->end == END_OUTERMOST && !stack_has_guess(stack);
}

static size_t certain_frames(const struct stack *stack)
{
    size_t count = 0;
    while (count < stack->count && !stack->frames[count].guessed)
        count++;
    return count;
}

bool stack_is_better(const struct stack *fresh, const struct stack *earlier)
{
    if (stack_is_perfect(fresh) || !earlier->count)
        return true;
    if (certain_frames(fresh) != certain_frames(earlier))
        return certain_frames(fresh) > certain_frames(earlier);
    return fresh->end == END_OUTERMOST && earlier->end != END_OUTERMOST;
}

static void drop_guessed_places(struct stack *stack)
{
    size_t kept = 0;
    for (size_t i = 0; i < stack->place_count; i++) {
        if (stack->places[i].place.guessed)
            place_deinit(&stack->places[i].place);
        else
            stack->places[kept++] = stack->places[i];
    }
    stack->place_count = kept;
}

void stack_drop_guesses(struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (stack->frames[i].guessed) {
            stack_drop_places(stack, i);
            stack->count = i;
            stack->end = stack->code_moved ? END_CODE_MOVED : END_GUESS_NEEDED;
        }
    }
    drop_guessed_places(stack);
}

const char *frame_method_name(enum frame_method method)
{
    static const char *const names[METHOD_COUNT] = {
        [METHOD_REGISTERS] = "registers",
        [METHOD_CFI] = "cfi",
        [METHOD_EXIDX] = "exidx",
        [METHOD_SIGNAL] = "signal",
        [METHOD_FRAME_POINTER] = "frame-pointer",
        [METHOD_CALL_SITE] = "call-site",
        [METHOD_PROLOGUE] = "prologue",
        [METHOD_SEARCH] = "search",
        [METHOD_RECORDED] = "recorded",
        [METHOD_RUNTIME] = "runtime",
        [METHOD_TAIL_CALL] = "tail-call",
    };
    return names[method];
}

const char *stack_end_name(enum stack_end end)
{
    static const char *const names[END_COUNT] = {
        [END_NONE] = "not-unwound",
        [END_OUTERMOST] = "outermost",
        [END_RUNNING] = "running",
        [END_UNCONFIRMED] = "unconfirmed",
        [END_NO_ACCESS] = "no-access",
        [END_EXITED] = "exited",
        [END_KERNEL_ONLY] = "kernel-only",
        [END_MEMORY_MISSING] = "memory-missing",
        [END_REGISTER_UNKNOWN] = "register-unknown",
        [END_NO_UNWIND_INFO] = "no-unwind-info",
        [END_GUESS_NEEDED] = "guess-needed",
        [END_BAD_ADDRESS] = "bad-address",
        [END_LOOP] = "loop",
        [END_FRAME_LIMIT] = "frame-limit",
        [END_DEADLINE] = "deadline",
        [END_UNWINDER_FAILED] = "unwinder-failed",
        [END_UNRECORDED] = "unrecorded",
        [END_CODE_MOVED] = "code-moved",
        [END_SIZE_LIMIT] = "size-limit",
        [END_MEMORY_BUDGET] = "memory-budget",
        [END_SAMPLE_FULL] = "sample-full",
        [END_OTHER_STACK] = "other-stack",
    };
    return names[end];
}
