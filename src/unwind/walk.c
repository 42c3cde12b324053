#include "unwind/walk.h"

#include "unwind/fallback.h"
#include "unwind/generated.h"
#include "unwind/search.h"
#include "unwind/tables.h"

enum { MOST_STACK_SWITCHES = 256, FRAMES_PER_BEAT = 1024, MOST_SEARCHES = 4096 };

struct stack_builder {
    struct walk walk;
    struct stack *stack;
    size_t searches, extensions;
    bool doubts_cpu_mode; /* in which the first frame's code is read */
    /* The pc (start) and sp (end) of each frame that lies no higher on the stack than its callee. A
     * walk that loops must pass through one of these twice. */
    struct range switches[MOST_STACK_SWITCHES];
    size_t switch_count;
};

static void add_frame(struct stack_builder *builder, const struct cursor *cursor,
                      const struct site *site)
{
    struct walk_request *request = builder->walk.request;
    const bool is_signal = site && (site->trampoline || (site->row && site->row->is_signal));
    *PUSH(builder->stack->frames, builder->stack->count) = (struct frame){
        .pc = arch_code_address(builder->walk.arch, cursor->registers.pc),
        .sp = cursor_sp(&builder->walk, cursor),
        .method = (uint8_t)cursor->method,
        .guessed = cursor->guessed,
        .exact = cursor->exact || is_signal || (site && site->is_synthetic_return),
        .is_signal = is_signal,
    };
    if (request->keep_registers)
        *PUSH(request->frame_registers, request->frame_register_count) = cursor->registers;
}

static bool is_same_frame(const struct walk *walk, const struct cursor *a, const struct cursor *b)
{
    return a->registers.pc == b->registers.pc && cursor_sp(walk, a) == cursor_sp(walk, b);
}

static bool closes_loop(struct stack_builder *builder, const struct cursor *from,
                        const struct cursor *to)
{
    const struct range key = {to->registers.pc, cursor_sp(&builder->walk, to)};
    if (key.end > cursor_sp(&builder->walk, from))
        return false;
    if (builder->switch_count == MOST_STACK_SWITCHES || is_same_frame(&builder->walk, from, to))
        return true;
    for (size_t i = 0; i < builder->switch_count; i++)
        if (builder->switches[i].start == key.start && builder->switches[i].end == key.end)
            return true;
    builder->switches[builder->switch_count++] = key;
    return false;
}

static bool lacks_registers(const struct walk *walk, const struct cursor *cursor)
{
    const struct arch *arch = walk->arch;
    return !register_known(&cursor->registers, arch_frame_pointer(arch, cursor->registers.pc)) ||
           (arch->has_link_register && cursor->exact &&
            !register_known(&cursor->registers, arch->return_register));
}

/* Some hand-written assembly has wrong unwind tables, such as i386 glibc's string functions. If a
 * table gives a caller that made no call or that lies below its callee, this tries without it. */
static enum step_status correct_table(struct walk *walk, const struct cursor *from,
                                      const struct position *position, enum step_status status,
                                      struct cursor *to)
{
    if (status != STEP_OK || to->exact || walk->arch->has_link_register)
        return status;
    const uint64_t pc = to->registers.pc;
    const bool plausible = from->exact ? could_be_return_address(walk, pc) : walk_is_code(walk, pc);
    struct cursor by_code;
    if (plausible && cursor_sp(walk, to) > cursor_sp(walk, from))
        return STEP_OK;
    if (step_without_tables(walk, from, position, &by_code) == STEP_OK)
        *to = by_code;
    else if (!plausible && walk_is_code(walk, pc))
        to->guessed = true;
    return STEP_OK;
}

static bool needs_frame_pointer(const struct walk *walk, const struct position *position)
{
    const struct site *site = position->site;
    if (site->row)
        return site->row->cfa_register == walk->arch->fp;
    return !site->exidx.size;
}

/* Gives the cursor its frame pointer if the function's code proves how far that is from sp. */
static void recover_frame_pointer(struct walk *walk, const struct position *position,
                                  struct cursor *cursor)
{
    const struct arch *arch = walk->arch;
    if (register_known(&cursor->registers, arch->fp) || !position->site ||
        position->rules->arch != arch || position->site->role != ROLE_PLAIN ||
        position->site->trampoline || !needs_frame_pointer(walk, position))
        return;
    const struct depth depth = site_depth(position->rules, position->site);
    if (depth.proven && depth.knows_fp)
        register_set(
            &cursor->registers, arch->fp,
            arch_wrap(arch, cursor_sp(walk, cursor) + (uint64_t)((int64_t)depth.fp - depth.sp)));
}

/* Tries each unwinding method in turn, the most reliable first. Returns END_NONE if it found
 * a caller, and otherwise the reason why the stack ends. */
static enum stack_end find_caller(struct stack_builder *builder, const struct cursor *from,
                                  const struct position *position, struct cursor *to)
{
    struct walk *walk = &builder->walk;
    const enum stack_end end =
        position_is_generated(position) ? generated_code_prepare(walk, from) : END_NONE;
    if (end != END_NONE)
        return end;
    const bool may_get_registers = walk->request->may_get_registers,
               no_guess = walk->state->settings.no_guess;
    enum step_status status = step_by_tables(walk, from, position, to);
    if (status == STEP_OUTERMOST)
        return END_OUTERMOST;
    status = correct_table(walk, from, position, status, to);
    if (status == STEP_NEEDS_REGISTER && step_to_only_caller(walk, from, position, to))
        status = STEP_OK;
    const bool table_needs_register = status == STEP_NEEDS_REGISTER;
    if (status == STEP_NO_RULE || (table_needs_register && !may_get_registers)) {
        status = step_without_tables(walk, from, position, to);
        if (table_needs_register && status == STEP_OK && to->method == METHOD_PROLOGUE)
            to->guessed = true;
    }
    if (status == STEP_OK && builder->doubts_cpu_mode && builder->stack->count == 1)
        to->guessed = true;
    /* A guess that leads back to the same frame shows only that the guess is wrong. */
    if (status == STEP_OK && to->guessed && is_same_frame(walk, from, to))
        status = STEP_NO_RULE;
    if (status == STEP_OK)
        return no_guess && to->guessed ? END_GUESS_NEEDED : END_NONE;
    if (status == STEP_NEEDS_MEMORY)
        return END_MEMORY_MISSING;
    if (status == STEP_NEEDS_OTHER_STACK)
        return END_OTHER_STACK;
    /* The caller may be on another stack, so a search of this one could find only false callers. */
    if (position->site && position->site->role == ROLE_RUNTIME)
        return status == STEP_NEEDS_REGISTER ? END_REGISTER_UNKNOWN : END_NO_UNWIND_INFO;
    if (may_get_registers && (status == STEP_NEEDS_REGISTER || lacks_registers(walk, from)))
        return END_REGISTER_UNKNOWN;
    if (no_guess)
        return END_GUESS_NEEDED;
    struct search_result found;
    const bool may_search =
        !walk->state->objects->tables_only && builder->searches++ < MOST_SEARCHES;
    status = may_search ? step_by_search(walk, from, position, &found) : STEP_NO_RULE;
    if (status != STEP_OK)
        return status == STEP_NEEDS_MEMORY ? END_MEMORY_MISSING
               : table_needs_register      ? END_REGISTER_UNKNOWN
                                           : END_NO_UNWIND_INFO;
    if (found.skips_one)
        add_frame(builder, &(struct cursor){.method = METHOD_SEARCH, .guessed = true}, NULL);
    *to = found.caller;
    return END_NONE;
}

static bool lacks_memory(enum stack_end end)
{
    return end == END_MEMORY_MISSING || end == END_OTHER_STACK;
}

/* Asks for more of the stack. That is done only when a step has failed for want of it, and not
 * at each read that misses, because a search reads many addresses on a mere suspicion. */
static bool extend_stack(struct stack_builder *builder)
{
    struct walk_request *request = builder->walk.request;
    return request->supply && builder->extensions++ < LIMIT_STACK_REQUESTS &&
           request->supply->extend_stack(request->supply, request->thread,
                                         builder->walk.missing_address);
}

/* Start-up code often has the unwind table of an ordinary function, which takes whatever the kernel
 * or the creator of the thread left on the stack for a return address. A caller cannot lie above
 * the argument count, which is the last word of the main thread's stack. */
static bool was_never_called(const struct walk *walk, const struct position *position,
                             const struct cursor *caller)
{
    const uint64_t top = walk->request->thread->capture.stack_top;
    return (top && top - cursor_sp(walk, caller) < sizeof(uint64_t)) ||
           (position->site && position->rules->arch == walk->arch &&
            site_starts_a_thread(position->rules, position->site));
}

static enum stack_end walk_frames(struct stack_builder *builder, struct cursor *cursor)
{
    struct walk *walk = &builder->walk;
    for (;;) {
        const struct position position = walk_locate(walk, cursor->registers.pc, cursor->exact);
        recover_frame_pointer(walk, &position, cursor);
        add_frame(builder, cursor, position.site);
        if (builder->stack->count + 1 >= LIMIT_FRAMES)
            return END_FRAME_LIMIT;
        if (builder->stack->count % FRAMES_PER_BEAT == 1 || cursor->method == METHOD_SEARCH)
            walk->state->objects->progress->beat++;
        struct cursor caller;
        enum stack_end end;
        do
            end = find_caller(builder, cursor, &position, &caller);
        while (lacks_memory(end) && extend_stack(builder));
        if (end != END_NONE) {
            builder->stack->end_address = lacks_memory(end) ? walk->missing_address : 0;
            return end;
        }
        if (!caller.exact && !walk_is_code(walk, caller.registers.pc)) {
            if (was_never_called(walk, &position, &caller))
                return END_OUTERMOST;
            builder->stack->end_address = caller.registers.pc;
            return END_BAD_ADDRESS;
        }
        if (closes_loop(builder, cursor, &caller))
            return was_never_called(walk, &position, &caller) ? END_OUTERMOST : END_LOOP;
        *cursor = caller;
    }
}

struct stack unwind_thread(struct unwinder_state *state, struct walk_request *request)
{
    struct stack stack = {0};
    struct stack_builder builder;
    builder.walk =
        (struct walk){.state = state, .request = request, .arch = request->process->arch};
    builder.stack = &stack;
    builder.searches = builder.extensions = builder.switch_count = 0;

    struct cursor cursor = {request->thread->capture.registers, METHOD_REGISTERS, true, false};
    if (request->start)
        cursor = *request->start;
    const bool has_start =
        builder.walk.arch && register_known(&cursor.registers, builder.walk.arch->sp);
    builder.doubts_cpu_mode = has_start && builder.walk.arch->has_thumb && !request->start &&
                              !thread_has(request->thread, GIVES_CPU_MODE) &&
                              !settle_thumb_bit(&builder.walk, &cursor);
    stack.end = has_start ? walk_frames(&builder, &cursor) : END_NO_ACCESS;
    return stack;
}

bool unwind_up_to_generated_code(const struct walk *walk, struct cursor *at, struct stack *stack)
{
    struct walk_request request = *walk->request;
    request.start = at;
    request.keep_registers = request.ends_in_generated_code = true;
    struct stack native = unwind_thread(walk->state, &request);
    size_t added = 0;
    for (; added < native.count && stack->count + 2 < LIMIT_FRAMES; added++)
        *PUSH(stack->frames, stack->count) = native.frames[added];
    const struct frame *last = added && added == native.count ? &native.frames[added - 1] : NULL;
    const bool arrived = last && frame_is_generated(walk->state, request.process, last);
    if (arrived)
        *at = (struct cursor){request.frame_registers[added - 1], last->method, last->exact,
                              last->guessed};
    stack->end = native.end;
    stack->end_address = native.end_address;
    free(request.frame_registers);
    stack_deinit(&native);
    return arrived;
}

void unwind_prepare(struct unwinder_state *state, const struct process *process)
{
    for (size_t i = 0; i < process->module_count; i++)
        module_rules_get(state, process->modules[i].file);
}
