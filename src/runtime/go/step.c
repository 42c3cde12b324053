#include "runtime/go/step.h"

enum { INSTRUCTION_SIZE = 4, LONGEST_FUNCTION_SEARCHED = 64 << 10 };

bool go_is_called_by(const struct go_frame *frame, const struct cursor *caller)
{
    if (!walk_is_code(frame->walk, caller->registers.pc))
        return false;
    const struct position position = walk_locate(frame->walk, caller->registers.pc, false);
    return position.rules == frame->position->rules && position.site->has_call &&
           !position.site->call.indirect &&
           position.site->call.target == frame->site.function.start;
}

/* The calls that one function makes to another. Only the first two return addresses are kept. */
struct calls {
    size_t count;
    uint64_t return_addresses[2];
};

static struct calls find_calls(const struct go_frame *frame, const struct go_function *caller)
{
    struct calls calls = {0};
    if (caller->end - caller->start > LONGEST_FUNCTION_SEARCHED)
        return calls;
    struct instruction call;
    for (uint64_t pc = caller->start + INSTRUCTION_SIZE; pc <= caller->end; pc += INSTRUCTION_SIZE)
        if (module_call_before(frame->position->rules, pc, &call) && !call.indirect &&
            call.target == frame->site.function.start &&
            calls.count++ < COUNT_OF(calls.return_addresses))
            calls.return_addresses[calls.count - 1] = pc;
    return calls;
}

static uint32_t line_of_call(const struct go_frame *frame, const struct go_function *caller,
                             uint64_t return_address)
{
    struct go_place place;
    go_table_places(&frame->binary->table, caller, return_address - 1, &place, 1);
    return place.line;
}

/* Every idle thread sleeps in one of the two calls of futex in futexsleep. The first in the source
 * passes no timeout and the second passes one, so that argument tells which it is. */
static void keep_true_futex_call(const struct go_frame *frame, const struct go_function *caller,
                                 uint64_t sp, struct calls *calls)
{
    /* The timeout follows the caller's return address, a pointer and two 32-bit arguments. */
    const size_t word = frame->walk->arch->word_size;
    uint64_t timeout;
    if (calls->count != 2 || !text_equal(frame->site.function.name, "runtime.futex") ||
        !text_equal(caller->name, "runtime.futexsleep") ||
        !walk_read(frame->walk, sp + 2 * (word + sizeof(int32_t)), word, &timeout))
        return;
    const uint32_t first = line_of_call(frame, caller, calls->return_addresses[0]),
                   second = line_of_call(frame, caller, calls->return_addresses[1]);
    if (first && second && first != second)
        *calls = (struct calls){1, {calls->return_addresses[(first < second) == (timeout != 0)]}};
}

/* A peek does not give the link register, which is where a leaf keeps its return address. The word
 * at sp is the caller's own return address, though, and the call before that names the caller. */
static enum step_status infer_link(const struct go_frame *frame, uint64_t sp, struct cursor *to)
{
    struct walk *walk = frame->walk;
    uint64_t outer;
    struct go_function caller;
    if (!walk_read(walk, sp, walk->arch->word_size, &outer) || !walk_is_code(walk, outer))
        return STEP_NEEDS_REGISTER;
    const struct position position = walk_locate(walk, outer, false);
    if (position.rules != frame->position->rules || !position.site->has_call ||
        position.site->call.indirect ||
        !go_table_find(&frame->binary->table, position.site->call.target, &caller))
        return STEP_NEEDS_REGISTER;
    struct calls calls = find_calls(frame, &caller);
    keep_true_futex_call(frame, &caller, sp, &calls);
    if (!calls.count || (calls.count > 1 && walk->request->may_get_registers))
        return STEP_NEEDS_REGISTER;
    to->registers.pc = calls.return_addresses[0] + frame->position->bias;
    to->guessed |= calls.count > 1;
    return STEP_OK;
}

static enum step_status find_return_address(const struct go_frame *frame, uint64_t sp,
                                            const struct go_step *step, struct cursor *to)
{
    struct walk *walk = frame->walk;
    const struct registers *registers = &frame->cursor->registers;
    uint64_t address = registers->value[walk->arch->return_register];
    if (step->returns_by_register && !frame->cursor->exact)
        return STEP_NO_RULE;
    if (step->returns_by_register && !register_known(registers, walk->arch->return_register))
        return infer_link(frame, sp, to);
    if (!step->returns_by_register &&
        !walk_read(walk, sp + step->return_address, walk->arch->word_size, &address))
        return STEP_NEEDS_MEMORY;
    cursor_set_return_address(walk, to, address);
    return STEP_OK;
}

/* Go keeps no register for its caller but the frame pointer, and that only on 64-bit CPUs. A frame
 * saves it just below its return address. */
static void restore_frame_pointer(const struct go_frame *frame, uint64_t sp,
                                  const struct go_step *step, struct cursor *to)
{
    const struct arch *arch = frame->walk->arch;
    const struct registers *registers = &frame->cursor->registers;
    const bool known = register_known(registers, arch->fp);
    const uint64_t record = sp + step->return_address - 8;
    uint64_t value = registers->value[arch->fp];
    const bool is_saved =
        frame->site.function.frame_size && (!frame->cursor->exact || !known || value == record);
    if (arch->word_size == 8 && (is_saved ? walk_read(frame->walk, record, 8, &value) : known))
        register_set(&to->registers, arch->fp, value);
}

enum step_status go_step_from(const struct go_frame *frame, uint64_t sp, struct cursor *to)
{
    struct walk *walk = frame->walk;
    const struct arch *arch = walk->arch;
    if (frame->site.function.frame_size < 0)
        return STEP_NO_RULE;
    const struct go_step step = go_site_step(arch, &frame->site);
    *to = (struct cursor){.method = METHOD_RUNTIME,
                          .exact = frame->site.kind == GO_INTERRUPTS,
                          .guessed = frame->cursor->guessed};
    register_set(&to->registers, arch->sp, arch_wrap(arch, sp + step.caller_sp));
    restore_frame_pointer(frame, sp, &step, to);
    uint64_t link;
    if (step.has_caller_link && walk_read(walk, sp + step.caller_link, arch->word_size, &link))
        register_set(&to->registers, arch->return_register, link);
    return find_return_address(frame, sp, &step, to);
}
