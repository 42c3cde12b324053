#include "unwind/search.h"

#include "object/dynamic.h"
#include "object/function.h"
#include "unwind/callers.h"
#include "unwind/fallback.h"
#include "unwind/tables.h"

enum {
    WINDOW = 256 << 10,
    PAST_FIRST_FIND = 4096,
    LOOKAHEAD = 64,
    MOST_CANDIDATES = 512,
    MOST_CALLS = 128
};

enum rest_quality { REST_BROKEN, REST_UNKNOWN, REST_CONSISTENT, REST_WHOLE };

/* Tests a candidate caller by unwinding a few more frames from it. A stale return address soon
 * leads to a call that cannot have reached its supposed callee. */
static enum rest_quality judge_rest(struct walk *walk, struct cursor cursor)
{
    enum rest_quality quality = REST_UNKNOWN;
    struct position position = walk_locate(walk, cursor.registers.pc, false);
    for (int i = 0; i < LOOKAHEAD; i++) {
        struct cursor next;
        enum step_status status = step_by_tables(walk, &cursor, &position, &next);
        const bool by_table = status == STEP_OK;
        if (status == STEP_OUTERMOST)
            return REST_WHOLE;
        if (status == STEP_NO_RULE || status == STEP_NEEDS_REGISTER)
            status = step_without_tables(walk, &cursor, &position, &next);
        if (status == STEP_NO_RULE && position.site && position.site->layout &&
            position.site->has_function)
            return REST_BROKEN;
        if (status != STEP_OK || next.registers.pc == 0)
            return quality;
        if (!next.exact && (!walk_is_code(walk, next.registers.pc) ||
                            cursor_sp(walk, &next) == cursor_sp(walk, &cursor)))
            return REST_BROKEN;
        const struct position caller = walk_locate(walk, next.registers.pc, next.exact);
        if (by_table && !next.exact && caller.rules && caller.rules->arch) {
            const enum link_verdict verdict = link_judge(&position, &caller).verdict;
            /* Cold parts and exception handlers are entered in ways that following the code does
             * not show, so an impossible call counts only where the function's entry is known. */
            if (!is_return_address(walk, next.registers.pc) ||
                (verdict == LINK_IMPOSSIBLE && site_find_function(position.rules, position.site)))
                return REST_BROKEN;
        }
        quality = REST_CONSISTENT;
        cursor = next;
        position = caller;
    }
    return quality;
}

/* Works out the caller's registers, assuming that this frame's return address is at `slot`. */
static bool assume_slot(struct walk *walk, const struct cursor *from,
                        const struct position *position, const struct link *link, uint64_t slot,
                        uint64_t value, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    const struct cfi_row *row = position->site ? position->site->row : NULL;
    struct cursor assumed = *from;
    if (row && row->cfa_register != NO_REGISTER &&
        !register_known(&from->registers, row->cfa_register) &&
        row->rules[row->return_column].kind == RULE_AT_OFFSET) {
        const uint64_t base =
            slot - (uint64_t)(row->rules[row->return_column].offset + row->cfa_offset);
        register_set(&assumed.registers, row->cfa_register, arch_wrap(arch, base));
        return base >= cursor_sp(walk, from) &&
               cfi_step(walk, &assumed, row, position->bias, to) == STEP_OK;
    }
    const struct stack_address saved = link->layout.saved[arch->return_register];
    if (link->has_layout && saved.base == BASE_FP && !link->layout.knows_fp_distance) {
        register_set(&assumed.registers, arch_frame_pointer(arch, from->registers.pc),
                     slot - (uint64_t)(int64_t)saved.offset);
        return step_by_layout(walk, &assumed, &link->layout, to, NULL) == STEP_OK;
    }
    uint64_t below = 0;
    const bool is_record = !arch->has_thumb && slot > cursor_sp(walk, from) &&
                           walk_read(walk, slot - arch->word_size, arch->word_size, &below) &&
                           below - slot < WINDOW;
    if (is_record)
        return step_by_frame_record(walk, from, slot - arch->word_size, to) == STEP_OK;
    *to = (struct cursor){0};
    cursor_set_return_address(walk, to, value);
    register_set(&to->registers, arch->sp, slot + arch->word_size);
    return true;
}

/* How good the evidence for a candidate return address is. TAIL_CALL, INDIRECT and DIRECT all
 * unwind soundly from there on, and differ in how the candidate's call reaches this function. */
enum strength {
    STRENGTH_NONE,
    STRENGTH_WEAK,
    STRENGTH_TAIL_CALL,
    STRENGTH_INDIRECT,
    STRENGTH_DIRECT,
    STRENGTH_PROVEN
};

/* Whether a candidate further up the stack replaces an earlier one. Outer frames' return addresses
 * unwind soundly too, so the nearest sound candidate is kept. It loses only to a proven one or, if
 * it assumes an unseen tail call, to a direct call of this function. */
static bool beats(enum strength later, enum strength earlier)
{
    if (earlier <= STRENGTH_WEAK || later == STRENGTH_PROVEN)
        return later > earlier;
    return earlier == STRENGTH_TAIL_CALL && later == STRENGTH_DIRECT;
}

/* Generated code cannot be checked for a call, but it is linked by frame records. */
static bool is_generated_return(struct walk *walk, uint64_t slot, uint64_t value)
{
    uint64_t saved_fp;
    const struct process *process = walk->request->process;
    return !process_module_at(process, value) &&
           walk_read(walk, slot - walk->arch->word_size, walk->arch->word_size, &saved_fp) &&
           saved_fp > slot && saved_fp - slot < WINDOW && saved_fp % walk->arch->word_size == 0;
}

static enum strength weigh(struct walk *walk, const struct cursor *from,
                           const struct position *position, uint64_t slot, uint64_t value,
                           struct cursor *to)
{
    const bool generated = is_generated_return(walk, slot, value);
    if (!generated && !is_return_address(walk, value))
        return STRENGTH_NONE;
    const struct position caller = walk_locate(walk, value, false);
    /* A function pointer looks like a return address if the function before it ends in a call. */
    if (caller.site && caller.site->is_synthetic_return)
        return STRENGTH_NONE;
    struct link link = link_judge(position, &caller);
    if (link.verdict == LINK_IMPOSSIBLE)
        return STRENGTH_NONE;
    uint64_t expected;
    if (link.has_layout && step_by_layout(walk, from, &link.layout, to, &expected) == STEP_OK) {
        if (expected == slot && judge_rest(walk, *to) != REST_BROKEN)
            return STRENGTH_PROVEN;
        /* If the frame's size leads to another return address, this one is stale or belongs to an
         * outer call of the same function. If it leads to none, alloca() has changed that size. */
        if (could_be_return_address(walk, to->registers.pc))
            link.verdict = LINK_UNLIKELY;
    }
    if (!assume_slot(walk, from, position, &link, slot, value, to))
        return STRENGTH_NONE;
    const enum rest_quality rest = judge_rest(walk, *to);
    if (rest == REST_BROKEN || (link.verdict == LINK_UNLIKELY && rest != REST_WHOLE))
        return STRENGTH_NONE;
    const bool doubtful = (link.verdict == LINK_OPEN && rest == REST_UNKNOWN) ||
                          (link.verdict == LINK_UNLIKELY && link.has_layout);
    if (doubtful)
        return STRENGTH_WEAK;
    return link.verdict == LINK_UNLIKELY ? STRENGTH_TAIL_CALL
           : link.verdict == LINK_OPEN   ? STRENGTH_INDIRECT
                                         : STRENGTH_DIRECT;
}

/* When a leaf function's link register is lost, the stack starts with the frame of its unknown
 * caller. If the call before `value` entered that caller, then one of the caller's own calls
 * reaches the leaf, with a frame that has its return address at `slot`. */
static enum strength weigh_beyond_leaf(struct walk *walk, const struct cursor *leaf_caller,
                                       const struct position *leaf, uint64_t slot, uint64_t value,
                                       struct search_result *result)
{
    if (!is_return_address(walk, value))
        return STRENGTH_NONE;
    const struct position outer = walk_locate(walk, value, false);
    const struct instruction *call = &outer.site->call;
    if (!outer.site->has_call)
        return STRENGTH_NONE;
    uint64_t calls[MOST_CALLS], found;
    const struct flow_code code = module_code(outer.rules, call->target);
    const size_t count =
        call->indirect ? 0 : flow_list_calls(&code, call->target, calls, COUNT_OF(calls));
    for (size_t i = 0; i < count; i++) {
        struct cursor middle = *leaf_caller, beyond;
        middle.registers.pc = calls[i] + outer.bias;
        const struct position position = walk_locate(walk, middle.registers.pc, false);
        if (!position.site || link_judge(leaf, &position).verdict != LINK_REACHES)
            continue;
        const struct link link = link_judge(&position, &outer);
        if (link.has_layout &&
            step_by_layout(walk, &middle, &link.layout, &beyond, &found) == STEP_OK &&
            found == slot) {
            *result = (struct search_result){middle, false};
            return STRENGTH_PROVEN;
        }
    }
    result->skips_one = true;
    if (!assume_slot(walk, leaf_caller, &(struct position){0}, &(struct link){0}, slot, value,
                     &result->caller))
        return STRENGTH_NONE;
    /* A call that reaches the leaf itself would be from its direct caller. The leaf saved no return
     * address, so such a candidate is stale. */
    return link_judge(leaf, &outer).verdict != LINK_REACHES &&
                   judge_rest(walk, result->caller) >= REST_CONSISTENT
               ? STRENGTH_INDIRECT
               : STRENGTH_NONE;
}

/* Whether the return address is only in the link register, whose value is unknown. If so, `caller`
 * gets the caller's other registers. */
static bool lost_link_register(struct walk *walk, const struct cursor *from,
                               const struct position *position, struct cursor *caller)
{
    const struct arch *arch = walk->arch;
    if (!arch->has_link_register || !from->exact || !position->site ||
        register_known(&from->registers, arch->return_register))
        return false;
    enum { PLACEHOLDER = 2 };
    struct cursor assumed = *from;
    register_set(&assumed.registers, arch->return_register, PLACEHOLDER);
    const struct frame_layout *layout = site_layout(position->rules, position->site);
    return (step_by_tables(walk, &assumed, position, caller) == STEP_OK ||
            (layout && step_by_layout(walk, &assumed, layout, caller, NULL) == STEP_OK)) &&
           caller->registers.pc == PLACEHOLDER;
}

/* Judges whether the stack holds a frame of the function that `cursor` is in, by the call before
 * that frame's return address. */
static enum link_verdict judge_frame(struct walk *walk, const struct cursor *cursor)
{
    const struct position position = walk_locate(walk, cursor->registers.pc, false);
    struct cursor outer;
    if (step_by_tables(walk, cursor, &position, &outer) != STEP_OK)
        return LINK_OPEN;
    return link_judge_return(walk, &position, outer.registers.pc);
}

bool step_to_only_caller(struct walk *walk, const struct cursor *from,
                         const struct position *position, struct cursor *to)
{
    struct cursor candidate;
    if (!lost_link_register(walk, from, position, &candidate))
        return false;
    const struct call_list *callers = site_callers(position->rules, position->site);
    candidate.method = METHOD_CALL_SITE;
    bool found = false;
    for (size_t i = 0; i < callers->count; i++) {
        candidate.registers.pc = callers->return_addresses[i] + position->bias;
        const enum link_verdict verdict = judge_frame(walk, &candidate);
        if (verdict == LINK_IMPOSSIBLE)
            continue;
        if (found || verdict != LINK_REACHES)
            return false;
        found = true;
        *to = candidate;
    }
    /* A call through a pointer is not in the list, so the rest of the stack has to agree too. */
    return found && judge_rest(walk, *to) >= REST_CONSISTENT;
}

/* When the function has no known layout, the link register is believed only if following the call
 * before that address shows that the return address is still in the register. */
static bool link_register_is_proven(struct walk *walk, const struct cursor *from,
                                    const struct position *position, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    const uint64_t value =
        from->registers.value[arch->return_register] & walk->request->process->pointer_mask;
    if (!arch->has_link_register || !register_known(&from->registers, arch->return_register) ||
        !is_return_address(walk, value))
        return false;
    const struct position caller = walk_locate(walk, value, false);
    const struct link link = link_judge(position, &caller);
    uint64_t slot;
    return link.has_layout && step_by_layout(walk, from, &link.layout, to, &slot) == STEP_OK &&
           slot == 0;
}

static bool step_from_first(struct walk *walk, const struct cursor *first, struct cursor *caller)
{
    const struct position position = walk_locate(walk, first->registers.pc, true);
    return step_by_tables(walk, first, &position, caller) == STEP_OK ||
           step_without_tables(walk, first, &position, caller) == STEP_OK ||
           link_register_is_proven(walk, first, &position, caller);
}

static enum rest_quality judge_first_frame(struct walk *walk, const struct cursor *first)
{
    struct cursor caller;
    return step_from_first(walk, first, &caller) ? judge_rest(walk, caller) : REST_BROKEN;
}

static bool lead_to_same_caller(struct walk *walk, const struct cursor *a, const struct cursor *b)
{
    struct cursor callers[2];
    return step_from_first(walk, a, &callers[0]) && step_from_first(walk, b, &callers[1]) &&
           callers[0].registers.pc == callers[1].registers.pc &&
           cursor_sp(walk, &callers[0]) == cursor_sp(walk, &callers[1]) &&
           callers[0].guessed == callers[1].guessed;
}

bool settle_thumb_bit(struct walk *walk, struct cursor *first)
{
    const struct position position = walk_locate(walk, first->registers.pc, true);
    /* Only Thumb code has instructions between whole words. */
    if (arch_code_address(walk->arch, first->registers.pc) % 4)
        return true;
    if (!position.site)
        return false;
    struct cursor other = *first;
    other.registers.pc ^= 1;
    struct symbol_match function;
    const bool has_symbol = object_function(position.object, position.site->address, &function);
    /* A symbol alone is no proof, since assembly may change modes within a function. */
    if (has_symbol ? function.is_thumb == (first->registers.pc & 1)
                   : dynamic_stub_slot(position.object, position.site->pc) != 0)
        return true;
    if (has_symbol || judge_first_frame(walk, &other) > judge_first_frame(walk, first))
        SWAP(*first, other);
    return lead_to_same_caller(walk, first, &other);
}

static bool may_be_instruction(const struct walk *walk, uint64_t value)
{
    const struct arch *arch = walk->arch;
    /* An odd address on ARM is that of Thumb code, and all other code there has whole words. */
    const bool aligned =
        arch->has_thumb ? value % 4 != 2 : value % arch->instruction_alignment == 0;
    const struct code_mapping *code = process_code_at(walk->request->process, value);
    if (!code)
        code = process_code_at(walk->request->process, value - 1);
    return aligned && code && !text_equal(code->path, STACK_MAPPING_NAME);
}

enum step_status step_by_search(struct walk *walk, const struct cursor *from,
                                const struct position *position, struct search_result *result)
{
    const size_t word = walk->arch->word_size;
    const struct thread *thread = walk->request->thread;
    struct cursor leaf_caller;
    const bool beyond_leaf = lost_link_register(walk, from, position, &leaf_caller);
    *result = (struct search_result){0};
    enum strength best = link_register_is_proven(walk, from, position, &result->caller)
                             ? STRENGTH_PROVEN
                             : STRENGTH_NONE;
    const uint64_t start = align_up(cursor_sp(walk, beyond_leaf ? &leaf_caller : from), word);
    uint64_t end = start + WINDOW;
    if (thread->capture.stack_top >= start)
        end = min_u64(end, thread->capture.stack_top);
    bool ran_out = false;
    uint64_t slot = start, value;
    for (size_t candidates = 0;
         slot < end && best != STRENGTH_PROVEN && candidates < MOST_CANDIDATES; slot += word) {
        if ((ran_out = !walk_read(walk, slot, word, &value)))
            break;
        value &= walk->request->process->pointer_mask;
        if (!may_be_instruction(walk, value))
            continue;
        candidates++;
        struct search_result found = {0};
        const enum strength strength =
            beyond_leaf ? weigh_beyond_leaf(walk, &leaf_caller, position, slot, value, &found)
                        : weigh(walk, from, position, slot, value, &found.caller);
        if (!beats(strength, best))
            continue;
        best = strength;
        *result = found;
        if (best > STRENGTH_WEAK)
            end = min_u64(end, slot + PAST_FIRST_FIND);
    }
    walk->missing_address = slot;
    result->caller.method = METHOD_SEARCH;
    result->caller.guessed = true;
    result->caller.exact = false;
    return best != STRENGTH_NONE ? STEP_OK : ran_out ? STEP_NEEDS_MEMORY : STEP_NO_RULE;
}
