#include "unwind/tables.h"

#include "unwind/libunwind.h"

static enum step_status step_through_signal(struct walk *walk, const struct cursor *from,
                                            const struct site *site, struct cursor *to)
{
    const struct trampoline *trampoline = site->trampoline;
    const size_t size = register_layout_size(walk->arch, trampoline->layout);
    const uint64_t context =
        arch_wrap(walk->arch, cursor_sp(walk, from) + trampoline->context_offset -
                                  (site->into_trampoline ? trampoline->first_pops : 0U));
    const struct span block = memory_at(&walk->request->thread->capture.stack_copy, context);
    if (block.size < size) {
        walk->missing_address = context + block.size - block.size % walk->arch->word_size;
        return STEP_NEEDS_MEMORY;
    }
    *to = (struct cursor){.method = METHOD_SIGNAL, .exact = true, .guessed = from->guessed};
    registers_from_block(&to->registers, walk->arch, trampoline->layout, block);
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
