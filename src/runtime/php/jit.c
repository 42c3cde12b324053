/* The JIT's code has no unwind tables. But the evaluator jumps into it, and it keeps the
 * evaluator's native frame, so the evaluator's table finds its caller. */
#include "object/function.h"
#include "runtime/php/reader.h"
#include "unwind/step.h"
#include "unwind/walk.h"

/* Each costs a walk of the rest of the stack. */
enum { MOST_JIT_FRAMES = 256 };

/* The opcode cache keeps that code in shared memory, which may be listed as a file. */
static bool is_in_jit(const struct inspection *inspection, const struct frame *frame)
{
    const struct module *module = process_module_at(inspection->process, frame->pc);
    if (!module)
        return process_code_at(inspection->process, frame->pc);
    const char *path = inspection->unwinder->objects->by_index[module->file]->file.path;
    return text_equal(path, "/dev/zero") || text_starts_with(path, "/SYSV") ||
           text_starts_with(path, "/anon_hugepage");
}

/* Other builds of the evaluator call the code, and a stub may have moved sp. Either would lead to
 * something else than these. */
static bool calls_evaluator(const struct inspection *inspection, const struct frame *frame)
{
    static const char *const callers[] = {"zend_execute", "zend_call_function",
                                          "zend_generator_resume", NULL};
    return !frame->guessed && frame->method == METHOD_CFI &&
           text_among(
               frame_function_name(inspection->unwinder->objects, inspection->process, frame),
               callers);
}

/* `body` is an address at which the evaluator has its whole frame. */
static bool replace_callers(const struct inspection *inspection, struct thread *thread,
                            size_t index, uint64_t body)
{
    struct stack *stack = &thread->stack;
    struct cursor start = {.registers.pc = body, .method = METHOD_RUNTIME, .exact = true};
    register_set(&start.registers, inspection->process->arch->sp, stack->frames[index].sp);
    struct walk_request request = {.process = inspection->process,
                                   .thread = thread,
                                   .supply = inspection->supply,
                                   .start = &start};
    struct stack rest = unwind_thread(inspection->unwinder, &request);
    const bool is_found = rest.count > 1 && calls_evaluator(inspection, &rest.frames[1]);
    if (is_found) {
        rest.frames[1].method = METHOD_RUNTIME;
        stack->count = index + 1;
        for (size_t i = 1; i < rest.count; i++)
            *PUSH(stack->frames, stack->count) = rest.frames[i];
        stack->end = rest.end;
        stack->end_address = rest.end_address;
    }
    stack_deinit(&rest);
    return is_found;
}

/* Returns the address after the prologue's `sub $SIZE, %rsp`, or 0. */
static uint64_t find_body(const struct inspection *inspection)
{
    enum { SHORT_FORM = 0xec8348, LONG_FORM = 0xec8148, LONGEST_PROLOGUE = 48 };
    const uint64_t entry = inspection_export(inspection, PHP_EVALUATOR);
    const struct span code = object_bytes(inspection->object, entry - inspection->bias);
    for (size_t at = 0; entry && at < LONGEST_PROLOGUE; at++) {
        const uint64_t start = span_integer(code, at, 4) & 0xffffff;
        if (start == SHORT_FORM || start == LONG_FORM)
            return entry + at + (start == SHORT_FORM ? 4 : 7);
    }
    return 0;
}

void php_unwind_jit(const struct inspection *inspection, struct thread *thread)
{
    const struct stack *stack = &thread->stack;
    const uint64_t body = stack->place_count ? 0 : find_body(inspection);
    for (size_t i = 0, walks = 0; body && i < stack->count && !stack->frames[i].guessed; i++)
        if (is_in_jit(inspection, &stack->frames[i]) &&
            (walks++ == MOST_JIT_FRAMES || !replace_callers(inspection, thread, i, body)))
            return;
}
