#include "unwind/step.h"

#include "unwind/exidx.h"
#include "unwind/libunwind.h"
#include "unwind/site.h"

bool walk_read(struct walk *walk, uint64_t address, size_t size, uint64_t *value)
{
    address = arch_wrap(walk->arch, address);
    if (memory_read_word(&walk->request->thread->stack_copy, address, size, value))
        return true;
    walk->missing_address = address;
    return false;
}

struct position walk_locate(struct walk *walk, uint64_t pc, bool exact)
{
    const uint64_t address = arch_code_address(walk->arch, pc) - !exact;
    const struct module *module = walk->last_module;
    if (!module || address < module->base || address >= module->end)
        module = process_module_at(walk->request->process, address);
    struct module_rules *rules = module ? module_rules_get(walk->state, module->file) : NULL;
    if (!rules)
        return (struct position){0};
    walk->last_module = module;
    const uint64_t bias = module->base - rules->object->file.link_address;
    return (struct position){rules, rules->object, site_get(rules, walk->arch, pc - bias, exact),
                             bias};
}

bool walk_is_code(const struct walk *walk, uint64_t pc)
{
    /* A return address may lie just past the last instruction. */
    const struct process *process = walk->request->process;
    return process_code_at(process, pc) || (pc && process_code_at(process, pc - 1));
}

struct cursor cursor_for_caller(const struct walk *walk, const struct cursor *from,
                                enum frame_method method)
{
    struct cursor caller = {from->registers, method, false, from->guessed};
    caller.registers.known &= walk->arch->callee_saved;
    return caller;
}

void cursor_set_return_address(const struct walk *walk, struct cursor *cursor, uint64_t address)
{
    cursor->registers.pc = arch_wrap(walk->arch, address) & walk->request->process->pointer_mask;
}

static enum step_status step_through_signal(struct walk *walk, const struct cursor *from,
                                            const struct site *site, struct cursor *to)
{
    const struct trampoline *trampoline = site->trampoline;
    const size_t size = register_layout_size(walk->arch, trampoline->layout);
    const uint64_t context = cursor_sp(walk, from) + trampoline->context_offset -
                             (site->into_trampoline ? trampoline->first_pops : 0U);
    uint8_t block[MAX_REGSET_SIZE];
    for (size_t at = 0; at < size; at += walk->arch->word_size) {
        uint64_t word;
        if (!walk_read(walk, context + at, walk->arch->word_size, &word))
            return STEP_NEEDS_MEMORY;
        store_integer(block + at, word, walk->arch->word_size);
    }
    *to = (struct cursor){.method = METHOD_SIGNAL, .exact = true, .guessed = from->guessed};
    registers_from_block(&to->registers, walk->arch, trampoline->layout,
                         (struct span){block, size});
    return STEP_OK;
}

static enum step_status step_by_row(struct walk *walk, const struct cursor *from,
                                    const struct position *position, struct cursor *to)
{
    struct unwinder_state *state = walk->state;
    if (state->settings.unwinder != UNWINDER_LIBDW && walk->arch == arch_host() &&
        libunwind_step(walk, from, position, to)) {
        state->libunwind_steps++;
        return STEP_OK;
    }
    const enum step_status status = cfi_step(walk, from, position->site->row, position->bias, to);
    state->libdw_steps += status == STEP_OK;
    return status;
}

/* An EXIDX entry is valid only at calls, and an interrupted function may be in its prologue. The
 * step is therefore checked against the layout that the function's code gives. */
static bool exidx_applies(struct walk *walk, const struct cursor *from,
                          const struct position *position, const struct cursor *caller)
{
    if (!from->exact)
        return true;
    const struct frame_layout *layout = site_layout(position->rules, position->site);
    return !layout || layout->caller_sp.base != BASE_SP ||
           cursor_sp(walk, caller) ==
               cursor_sp(walk, from) + (uint64_t)(int64_t)layout->caller_sp.offset;
}

static enum step_status step_by_exidx(struct walk *walk, const struct cursor *from,
                                      const struct position *position, struct cursor *to)
{
    struct unwinder_state *state = walk->state;
    const enum step_status status = exidx_step(walk, from, &position->site->exidx, to);
    if (status != STEP_OK)
        return status;
    if (!exidx_applies(walk, from, position, to))
        return STEP_NO_RULE;
    /* Our stepper has already run the entry to check it, so libunwind repeats the step only if the
     * user chose libunwind. */
    const bool asked_for = state->settings.unwinder == UNWINDER_LIBUNWIND ||
                           state->settings.unwinder == UNWINDER_LIBUNWIND_PTRACE;
    struct cursor theirs = cursor_for_caller(walk, from, METHOD_EXIDX);
    if (asked_for && walk->arch == arch_host() &&
        libunwind_step_exidx(walk, from, position, &theirs)) {
        *to = theirs;
        state->libunwind_steps++;
    } else {
        state->libdw_steps++;
    }
    return STEP_OK;
}

enum step_status step_by_tables(struct walk *walk, const struct cursor *from,
                                const struct position *position, struct cursor *to)
{
    const struct site *site = position->site;
    if (!site)
        return STEP_NO_RULE;
    if (site->trampoline)
        return step_through_signal(walk, from, site, to);
    if (site->role == ROLE_OUTERMOST)
        return STEP_OUTERMOST;
    if (site->role == ROLE_RUNTIME)
        return walk->state->hooks->step(walk, from, position, to);
    if (site->row)
        return step_by_row(walk, from, position, to);
    return site->exidx.size ? step_by_exidx(walk, from, position, to) : STEP_NO_RULE;
}
