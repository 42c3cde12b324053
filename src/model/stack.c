#include "model/stack.h"

void stack_deinit(struct stack *stack)
{
    free(stack->frames);
    *stack = (struct stack){0};
}

bool stack_has_guess(const struct stack *stack)
{
    return stack->count && stack->frames[stack->count - 1].guessed;
}

bool stack_equal(const struct stack *a, const struct stack *b)
{
    if (a->count != b->count || a->end != b->end)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->frames[i].pc != b->frames[i].pc || a->frames[i].guessed != b->frames[i].guessed)
            return false;
    return true;
}

void stack_drop_guesses(struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (stack->frames[i].guessed) {
            stack->count = i;
            stack->end = END_GUESS_NEEDED;
        }
    }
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
    };
    return names[method];
}

static const struct {
    const char *name, *explanation;
} ends[END_COUNT] = {
    [END_NOT_UNWOUND] = {"not-unwound", "no stack: it was not captured"},
    [END_OUTERMOST] = {"outermost", NULL},
    [END_RUNNING] = {"running", "no stack: it is running and was not stopped"},
    [END_UNCONFIRMED] = {"unconfirmed",
                         "no stack: it kept running while it was read, and was not stopped"},
    [END_NO_ACCESS] = {"no-access", "no stack: its registers or memory could not be read"},
    [END_EXITED] = {"exited", "no stack: it has exited"},
    [END_KERNEL_ONLY] = {"kernel-only", "no user stack: it runs in the kernel alone"},
    [END_MEMORY_MISSING] = {"memory-missing",
                            "stack ends early: it goes on in memory that could not be read"},
    [END_REGISTER_UNKNOWN] =
        {"register-unknown", "stack ends early: the next frame needs a register that is not known"},
    [END_NO_UNWIND_INFO] =
        {"no-unwind-info",
         "stack ends here: no unwind table covers the last frame, and no caller was found"},
    [END_GUESS_NEEDED] = {"guess-needed",
                          "stack ends early: going on needs a search, which --no-guess forbids"},
    [END_BAD_ADDRESS] =
        {"bad-address",
         "stack ends early: it may be smashed, for the next return address is not in code"},
    [END_LOOP] = {"loop", "stack ends early: it may be smashed, for its frames form a loop"},
    [END_FRAME_LIMIT] = {"frame-limit", "stack ends early: it is deeper than the limit on frames"},
    [END_DEADLINE] = {"deadline", "stack ends early: the deadline came first"},
    [END_UNWINDER_FAILED] =
        {"unwinder-failed", "stack ends early: the unwinder crashed, hung or could not be started"},
    [END_UNRECORDED] = {"unrecorded", "stack ends here: the report does not say why"},
};

const char *stack_end_name(enum stack_end end)
{
    return ends[end].name;
}

const char *stack_end_explanation(enum stack_end end)
{
    return ends[end].explanation;
}
