#include "unwind/link.h"

#include "object/dynamic.h"

bool is_return_address(struct walk *walk, uint64_t address)
{
    if (!walk_is_code(walk, address))
        return false;
    const struct site *site = walk_locate(walk, address, false).site;
    return site && (site->has_call || site->trampoline || site->role == ROLE_OUTERMOST);
}

bool could_be_return_address(struct walk *walk, uint64_t address)
{
    if (!walk_is_code(walk, address))
        return false;
    const struct module_rules *rules = walk_locate(walk, address, false).rules;
    return !rules || !rules->arch || is_return_address(walk, address);
}

static struct link judge_entry(const struct position *callee, uint64_t entry)
{
    const struct flow_result flow = site_flow_from(callee->rules, callee->site, entry);
    struct link link = {.has_layout = flow.reach >= FLOW_LIKELY, .layout = flow.layout};
    struct site *site = callee->site;
    if (link.has_layout ||
        (site_find_function(callee->rules, site) && site->function_entry == entry))
        link.verdict = LINK_REACHES;
    else if (flow.reach == FLOW_MAYBE)
        link.verdict = LINK_UNLIKELY;
    return link;
}

/* Judges a call to an imported name. The loader may bind the name to any module's definition; if
 * the callee's module defines it, the call is judged as a call to that definition. */
static struct link judge_name(const struct position *callee, const char *name)
{
    struct link best = {.verdict = LINK_IMPOSSIBLE};
    bool defined = false;
    struct elf_symbol symbol;
    for (size_t cursor = 0; dynamic_next_definition(callee->object, name, &cursor, &symbol);
         defined = true) {
        const struct link link = symbol.type == STT_FUNC ? judge_entry(callee, symbol.value)
                                                         : (struct link){.verdict = LINK_OPEN};
        if (link.verdict > best.verdict)
            best = link;
    }
    return defined ? best : (struct link){.verdict = LINK_UNLIKELY};
}

struct link link_judge(const struct position *callee, const struct position *caller)
{
    const struct site *site = caller->site;
    if (!site || !site->has_call)
        return (struct link){.verdict = LINK_OPEN};
    const uint64_t slot = site->call.indirect
                              ? site->call.slot
                              : dynamic_stub_slot(caller->object, site->call.target);
    const char *name = slot ? dynamic_slot_name(caller->object, slot) : NULL;
    const bool has_code = callee->rules && callee->rules->arch;
    const bool same_module = callee->rules == caller->rules;
    if (same_module && !site->call.indirect && (!slot || callee->site->pc - site->call.target < 16))
        return slot ? (struct link){.verdict = LINK_REACHES}
                    : judge_entry(callee, site->call.target);
    if (name && has_code)
        return judge_name(callee, name);
    if (slot || site->call.indirect)
        return (struct link){.verdict = LINK_OPEN};
    /* The call aims at a function of the caller's module, and the callee is in another. Only a
     * tail call out of that function could have led there. */
    struct site *nowhere = site_get(caller->rules, caller->rules->arch, site->pc, true);
    const struct flow_result flow = site_flow_from(caller->rules, nowhere, site->call.target);
    return (struct link){.verdict = flow.reach == FLOW_NEVER ? LINK_IMPOSSIBLE : LINK_UNLIKELY};
}

enum link_verdict link_judge_return(struct walk *walk, const struct position *callee, uint64_t pc)
{
    if (!could_be_return_address(walk, pc))
        return LINK_IMPOSSIBLE;
    const struct position caller = walk_locate(walk, pc, false);
    return link_judge(callee, &caller).verdict;
}

enum step_status step_by_layout(struct walk *walk, const struct cursor *from,
                                const struct frame_layout *layout, struct cursor *to,
                                uint64_t *slot)
{
    const struct arch *arch = walk->arch;
    const struct registers *registers = &from->registers;
    const unsigned fp = arch_frame_pointer(arch, registers->pc);
    uint64_t bases[] = {[BASE_SP] = cursor_sp(walk, from), [BASE_FP] = registers->value[fp]};
    const bool has_fp = register_known(registers, fp);
    /* The layout's distance from sp to fp is wrong after a switch of stacks, so the real fp is
     * preferred when it is known and points at a frame record. */
    if (layout->knows_fp_distance && !(has_fp && layout->has_frame_record))
        bases[BASE_FP] = bases[BASE_SP] + (uint64_t)(int64_t)layout->fp_distance;
    else if (!has_fp && layout->caller_sp.base == BASE_FP)
        return STEP_NEEDS_REGISTER;

    *to = cursor_for_caller(walk, from, METHOD_PROLOGUE);
    register_set(&to->registers, arch->sp,
                 arch_wrap(arch, bases[layout->caller_sp.base] +
                                     (uint64_t)(int64_t)layout->caller_sp.offset));
    uint64_t return_address = registers->value[arch->return_register];
    uint64_t return_slot = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct stack_address saved = layout->saved[number];
        if (saved.base == BASE_NONE)
            continue;
        const bool located = saved.base == BASE_SP ||
                             (saved.base == BASE_FP && (has_fp || layout->knows_fp_distance));
        const uint64_t address =
            located ? arch_wrap(arch, bases[saved.base] + (uint64_t)(int64_t)saved.offset) : 0;
        uint64_t value = 0;
        const bool read = located && walk_read(walk, address, arch->word_size, &value);
        if (number == arch->return_register) {
            if (!read)
                return located ? STEP_NEEDS_MEMORY : STEP_NO_RULE;
            return_address = value;
            return_slot = address;
        } else if (read) {
            register_set(&to->registers, number, value);
        } else {
            register_forget(&to->registers, number);
        }
    }
    if (slot)
        *slot = return_slot;
    if (!return_slot && !register_known(registers, arch->return_register))
        return from->exact ? STEP_NEEDS_REGISTER : STEP_NO_RULE;
    cursor_set_return_address(walk, to, return_address);
    return STEP_OK;
}
