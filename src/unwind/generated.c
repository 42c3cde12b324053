#include "unwind/generated.h"

#include "unwind/site.h"

enum { CODE_BEFORE = 1024, CODE_AFTER = 4096 };

bool position_is_generated(const struct position *position)
{
    return !position->rules || position->site->role == ROLE_GENERATED;
}

bool frame_is_generated(struct unwinder_state *state, const struct process *process,
                        const struct frame *frame)
{
    struct walk_request request = {.process = process};
    struct walk walk = {.state = state, .request = &request, .arch = process->arch};
    const struct position position = walk_locate(&walk, frame->pc, frame->exact);
    return position_is_generated(&position);
}

/* Returns the first address of the thread's stack that its copy lacks, or 0. */
static uint64_t first_missing_address(const struct thread *thread, uint64_t sp)
{
    const uint64_t end = sp + memory_at(&thread->capture.stack_copy, sp).size;
    return end < thread->capture.stack_top && thread->capture.stack_top - sp < LIMIT_STACK_BYTES
               ? end
               : 0;
}

/* A runtime that walks its own frames does so later, when the thread can no longer be captured
 * again. It then needs the whole stack, but no register. */
enum stack_end generated_code_prepare(struct walk *walk, const struct cursor *from)
{
    struct walk_request *request = walk->request;
    if (!process_code_at(request->process, from->registers.pc))
        return END_NONE;
    if (request->ends_in_generated_code)
        return END_NO_UNWIND_INFO;
    if (walk->met_generated_code ||
        !walk->state->hooks->walks_generated_code(walk->state->objects, request->process)) {
        walk->met_generated_code = true;
        return END_NONE;
    }
    request->may_get_registers = false;
    walk->missing_address = first_missing_address(request->thread, cursor_sp(walk, from));
    walk->met_generated_code = !walk->missing_address;
    return walk->missing_address         ? END_MEMORY_MISSING
           : request->inspection_follows ? END_NO_UNWIND_INFO
                                         : END_NONE;
}

static bool returns_through_record(struct walk *walk, const struct cursor *from)
{
    struct page_supply *supply = walk->request->supply;
    const uint64_t pc = from->registers.pc, address = arch_code_address(walk->arch, pc);
    const struct code_mapping *mapping = process_code_at(walk->request->process, address);
    if (!supply || !supply->read || !mapping)
        return false;
    uint8_t bytes[CODE_BEFORE + CODE_AFTER];
    const uint64_t start = address - min_u64(address - mapping->range.start, CODE_BEFORE);
    const size_t size = min_size(mapping->range.end - start, sizeof bytes);
    const struct flow_code code = {.arch = walk->arch,
                                   .bytes = {bytes, supply->read(supply, start, bytes, size)},
                                   .start = start};
    const struct flow_result flow = flow_to_return(&code, pc, from->exact);
    return flow.reach == FLOW_REACHES && flow.layout.has_frame_record;
}

bool generated_code_owns_record(struct walk *walk, const struct cursor *from)
{
    uint64_t *checked = &walk->checked_code[hash_integer(0, from->registers.pc) % CHECKED_CODE];
    if (*checked != from->registers.pc && !returns_through_record(walk, from))
        return false;
    *checked = from->registers.pc;
    return true;
}
