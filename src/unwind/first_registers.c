#include "unwind/first_registers.h"

#include "unwind/site.h"
#include "unwind/walk.h"

/* What a frame does with one register. */
struct usage {
    bool is_known;
    bool is_saved; /* so the caller's value says nothing about this frame's */
    bool is_base;  /* the caller's sp is the register's value plus `offset` */
    int64_t offset;
};

static struct usage usage_in(struct walk *walk, const struct frame *frame, uint64_t pc,
                             unsigned number)
{
    const struct position position = walk_locate(walk, pc, frame->exact);
    if (!position.site || position.rules->arch != walk->arch || frame->is_signal)
        return (struct usage){0};
    const struct cfi_row *row = position.site->row;
    if (row)
        return (struct usage){true, row->changed >> number & 1, row->cfa_register == number,
                              row->cfa_offset};
    const struct frame_layout *layout = site_layout(position.rules, position.site);
    if (!layout)
        return (struct usage){0};
    return (struct usage){true, layout->saved[number].base != BASE_NONE,
                          layout->caller_sp.base == BASE_FP &&
                              number == arch_frame_pointer(walk->arch, pc),
                          layout->caller_sp.offset};
}

struct findings {
    struct walk walk;
    const struct stack *stack;
    struct registers registers;
    uint32_t guessed;
};

static void keep(struct findings *findings, unsigned number, uint64_t value,
                 const struct frame *evidence)
{
    if (!evidence->pc || (evidence->guessed && findings->stack->end != END_OUTERMOST))
        return;
    register_set(&findings->registers, number, arch_wrap(findings->walk.arch, value));
    findings->guessed |= (uint32_t)evidence->guessed << number;
}

/* A function leaves the frame pointer alone unless it saves it. So up to the first frame that does,
 * the register still has the value from which that frame was built. */
static void find_frame_pointer(struct findings *findings, unsigned number)
{
    const struct frame *frames = findings->stack->frames;
    const struct registers *registers = findings->walk.request->frame_registers;
    for (size_t i = 0; i + 1 < findings->stack->count; i++) {
        if (register_known(&findings->registers, number))
            return;
        const struct usage usage = usage_in(&findings->walk, &frames[i], registers[i].pc, number);
        if (usage.is_base)
            keep(findings, number, frames[i + 1].sp - (uint64_t)usage.offset, &frames[i + 1]);
        if (!usage.is_known || usage.is_saved || usage.is_base)
            return;
    }
}

static void find_link_register(struct findings *findings)
{
    const unsigned number = findings->walk.arch->return_register;
    const struct registers *registers = findings->walk.request->frame_registers;
    const struct frame *frames = findings->stack->frames;
    if (findings->stack->count < 2 || register_known(&findings->registers, number))
        return;
    const struct usage usage = usage_in(&findings->walk, &frames[0], registers[0].pc, number);
    if (usage.is_known && !usage.is_saved)
        keep(findings, number, registers[1].pc, &frames[1]);
}

struct registers unwind_first_registers(struct unwinder_state *state, struct walk_request *request,
                                        uint32_t *guessed)
{
    const struct arch *arch = request->process->arch;
    request->keep_registers = true;
    struct stack stack = unwind_thread(state, request);
    struct findings findings = {.walk = {.state = state, .request = request, .arch = arch},
                                .stack = &stack,
                                .registers = request->thread->capture.registers};
    if (stack.count) {
        find_frame_pointer(&findings, arch->fp);
        if (arch->has_thumb)
            find_frame_pointer(&findings, arch->thumb_fp);
        if (arch->has_link_register)
            find_link_register(&findings);
    }
    stack_deinit(&stack);
    free(request->frame_registers);
    request->frame_registers = NULL;
    request->frame_register_count = 0;
    *guessed = findings.guessed;
    return findings.registers;
}
