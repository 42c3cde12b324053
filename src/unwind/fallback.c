#include "unwind/fallback.h"

#include "object/dynamic.h"
#include "unwind/generated.h"

/* On AArch64 a frame record may lie anywhere in its frame, so it does not give the caller's sp.
 * This works that sp out from the caller's unwind table. */
static void settle_caller_sp(struct walk *walk, struct cursor *caller)
{
    const struct arch *arch = walk->arch;
    if (!arch->has_link_register || !walk_is_code(walk, caller->registers.pc))
        return;
    const struct site *site = walk_locate(walk, caller->registers.pc, false).site;
    const struct cfi_row *row = site ? site->row : NULL;
    if (!row || row->cfa_register != arch->sp || row->rules[arch->fp].kind != RULE_AT_OFFSET)
        return;
    const uint64_t sp = caller->registers.value[arch->fp] -
                        (uint64_t)(row->rules[arch->fp].offset + row->cfa_offset);
    if (sp - cursor_sp(walk, caller) < LARGEST_FRAME)
        register_set(&caller->registers, arch->sp, sp);
}

enum step_status step_by_frame_record(struct walk *walk, const struct cursor *from, uint64_t record,
                                      struct cursor *to)
{
    const struct arch *arch = walk->arch;
    uint64_t saved_fp, return_address;
    if (record % arch->word_size || !record)
        return STEP_NO_RULE;
    if (!walk_read(walk, record, arch->word_size, &saved_fp) ||
        !walk_read(walk, record + arch->word_size, arch->word_size, &return_address))
        return STEP_NEEDS_MEMORY;
    *to = (struct cursor){.method = METHOD_FRAME_POINTER, .guessed = from->guessed};
    cursor_set_return_address(walk, to, return_address);
    register_set(&to->registers, arch->sp, record + 2 * (uint64_t)arch->word_size);
    register_set(&to->registers, arch_frame_pointer(arch, from->registers.pc), saved_fp);
    settle_caller_sp(walk, to);
    return STEP_OK;
}

enum step_status step_from_entry(struct walk *walk, const struct cursor *from, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    struct frame_layout layout = {.caller_sp = {BASE_SP, arch->pushed_by_call}};
    if (!arch->has_link_register)
        layout.saved[arch->return_register].base = BASE_SP;
    const enum step_status status = step_by_layout(walk, from, &layout, to, NULL);
    to->method = METHOD_CALL_SITE;
    return status;
}

/* Generated code that was interrupted may not have built its frame yet, or may have left it. */
static bool step_in_generated_leaf(struct walk *walk, const struct cursor *from, struct cursor *to)
{
    const uint64_t pc = from->registers.pc, address = arch_code_address(walk->arch, pc);
    const struct flow_code code = {
        .arch = walk->arch,
        .bytes = memory_at(&walk->request->thread->capture.stack_copy, address),
        .start = address};
    const struct flow_result flow = flow_to_return(&code, pc, true);
    if (flow.reach != FLOW_REACHES || flow.layout.caller_sp.base != BASE_SP ||
        flow.layout.saved[walk->arch->fp].base != BASE_NONE ||
        step_by_layout(walk, from, &flow.layout, to, NULL) != STEP_OK)
        return false;
    to->guessed = true;
    return walk_is_code(walk, to->registers.pc);
}

/* A function that builds no frame record leaves fp pointing at its caller's record. This searches
 * below that record for the return address into the caller, which is the one whose frame layout
 * leads to the same record. */
enum step_status step_to_owner_of_record(struct walk *walk, const struct cursor *from,
                                         const struct position *position, enum link_verdict least,
                                         uint64_t reach, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    const uint64_t record = from->registers.value[arch->fp],
                   owner_cfa = record + 2 * (uint64_t)arch->word_size;
    for (uint64_t slot = record - arch->word_size, value; record - slot < reach;
         slot -= arch->word_size) {
        if (!walk_read(walk, slot, arch->word_size, &value)) {
            walk->missing_address = slot;
            return record - slot == arch->word_size ? STEP_NEEDS_MEMORY : STEP_NO_RULE;
        }
        if (!is_return_address(walk, value))
            continue;
        const struct position owner = walk_locate(walk, value, false);
        struct cursor beyond;
        *to = (struct cursor){
            .registers.pc = value, .method = METHOD_FRAME_POINTER, .guessed = from->guessed};
        register_set(&to->registers, arch->sp, slot + arch->word_size);
        const struct frame_layout *layout = site_layout(owner.rules, owner.site);
        if (layout && step_by_layout(walk, to, layout, &beyond, NULL) == STEP_OK &&
            cursor_sp(walk, &beyond) == owner_cfa &&
            link_judge(position, &owner).verdict >= least) {
            register_set(&to->registers, arch->fp, record);
            return STEP_OK;
        }
    }
    return STEP_NO_RULE;
}

static enum step_status step_without_code(struct walk *walk, const struct cursor *from,
                                          const struct position *position, struct cursor *to)
{
    const unsigned fp = arch_frame_pointer(walk->arch, from->registers.pc);
    if (from->exact && !position->rules && step_in_generated_leaf(walk, from, to))
        return STEP_OK;
    if (!register_known(&from->registers, fp))
        return STEP_NEEDS_REGISTER;
    const uint64_t record = from->registers.value[fp];
    if (record - cursor_sp(walk, from) >= LARGEST_FRAME)
        return STEP_NO_RULE;
    const enum step_status status = step_by_frame_record(walk, from, record, to);
    if (status != STEP_OK)
        return status;
    if (link_judge_return(walk, position, to->registers.pc) < LINK_UNLIKELY)
        return STEP_NO_RULE;
    /* The record may belong to an older frame. We cannot check that in a file whose code we
     * lack, and not every JIT compiler keeps frame pointers. So the step is a guess unless
     * generated code is seen to return through the record. */
    to->guessed = to->guessed || position->rules ||
                  link_judge_return(walk, position, to->registers.pc) < LINK_OPEN ||
                  !generated_code_owns_record(walk, from);
    /* Small generated stubs build no frame record, so this record may be their caller's. A stale
     * return address can look like that caller, so the result is a guess. */
    struct cursor owner;
    if (!position->rules &&
        step_to_owner_of_record(walk, from, position, LINK_OPEN,
                                min_u64(record - cursor_sp(walk, from) + 1, RECORD_OWNER_SEARCH),
                                &owner) == STEP_OK) {
        *to = owner;
        to->guessed = true;
    }
    return STEP_OK;
}

/* A frame layout that was read from machine code may be wrong. The step counts as certain if a
 * frame record confirms it, or if the function has not touched the stack yet. */
static void settle_certainty(struct walk *walk, const struct cursor *from,
                             const struct position *position, uint64_t slot, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    const struct site *site = position->site;
    const struct frame_layout *layout = site->layout;
    const uint64_t fp = from->registers.value[arch->fp];
    const struct stack_address saved_fp = layout->saved[arch->fp],
                               return_address = layout->saved[arch->return_register];
    const bool record_shaped = saved_fp.base == return_address.base &&
                               saved_fp.offset + arch->word_size == return_address.offset;
    const bool untouched =
        from->exact && cursor_sp(walk, to) == cursor_sp(walk, from) + arch->pushed_by_call;
    if (!arch->has_thumb && register_known(&from->registers, arch->fp) && record_shaped &&
        slot == fp + arch->word_size)
        to->method = METHOD_FRAME_POINTER;
    else if (untouched && (site->has_function || position->object->file.image.size ||
                           dynamic_stub_slot(position->object, site->pc)))
        to->method = METHOD_CALL_SITE;
    else
        to->guessed = true;
}

enum step_status step_without_tables(struct walk *walk, const struct cursor *from,
                                     const struct position *position, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    /* If pc is not in code, the thread has just called through a bad pointer. Nothing has run
     * there, so the return address is where the call left it. */
    if (from->exact && !walk_is_code(walk, from->registers.pc)) {
        const enum step_status status = step_from_entry(walk, from, to);
        if (status != STEP_OK)
            return status;
        to->guessed |= from->method != METHOD_SIGNAL;
        return is_return_address(walk, to->registers.pc) ? STEP_OK : STEP_NO_RULE;
    }
    if (!position->rules || position->rules->arch != arch || position->object->objects->tables_only)
        return step_without_code(walk, from, position, to);
    if (position->site->role == ROLE_RUNTIME)
        return STEP_NO_RULE;
    const struct frame_layout *layout = site_layout(position->rules, position->site);
    if (!layout)
        return STEP_NO_RULE;
    if (layout->has_frame_record && walk->request->may_get_registers &&
        !register_known(&from->registers, arch->fp))
        return STEP_NEEDS_REGISTER;
    uint64_t slot;
    const enum step_status status = step_by_layout(walk, from, layout, to, &slot);
    if (status != STEP_OK)
        return status;
    if (link_judge_return(walk, position, to->registers.pc) < LINK_UNLIKELY ||
        cursor_sp(walk, to) < cursor_sp(walk, from))
        return STEP_NO_RULE;
    settle_certainty(walk, from, position, slot, to);
    return STEP_OK;
}
