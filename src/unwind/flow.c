#include "unwind/flow.h"

enum { MOST_INSTRUCTIONS = 20000, MOST_PATHS = 2048, FARTHEST_CASE = 1 << 14 };

/* One path through the code. Its stack addresses are relative to sp and fp as they were at the
 * instruction where following began. */
struct path {
    uint64_t pc;
    struct stack_address sp, fp;
    struct stack_address stored[REGISTER_COUNT], loaded[REGISTER_COUNT];
    bool after_call;
    bool left_function;
    bool meets_condition; /* of the next instruction, as the last one has shown */
};

enum goal { GOAL_ADDRESS, GOAL_RETURN, GOAL_CALLS };

struct flow {
    const struct flow_code *code;
    enum goal goal;
    uint64_t pc;
    bool exact;
    uint64_t *calls;
    size_t call_count, most_calls;

    struct path *paths;
    size_t path_count;
    struct table seen;
    bool escapes; /* some path leaves by a tail call that cannot be followed */
    bool has_jump_table;
    bool has_body;
    struct path body;
};

static struct stack_address moved(struct stack_address address, int64_t by)
{
    return (struct stack_address){address.base, (int32_t)((uint32_t)address.offset + (uint32_t)by)};
}

static bool same_address(struct stack_address a, struct stack_address b)
{
    return a.base == b.base && a.offset == b.offset;
}

struct instruction flow_decode(const struct flow_code *code, uint64_t pc)
{
    struct instruction instruction;
    code->arch->decode(span_from(code->bytes, arch_code_address(code->arch, pc) - code->start), pc,
                       &instruction);
    return instruction;
}

bool flow_call_before(const struct flow_code *code, uint64_t pc, struct instruction *call)
{
    const struct arch *arch = code->arch;
    bool found = false;
    if (arch_code_address(arch, pc) % arch->instruction_alignment)
        return false;
    for (unsigned size = arch->instruction_alignment; size <= arch->longest_call;
         size += arch->instruction_alignment) {
        const struct instruction candidate = flow_decode(code, pc - size);
        if (candidate.kind != INSTRUCTION_CALL || candidate.size != size)
            continue;
        /* The tail of one instruction can look like another, so a direct call must aim at code. */
        if (!candidate.indirect && candidate.target - code->start >= code->bytes.size &&
            candidate.target - code->all_code.start >= range_size(code->all_code))
            continue;
        if (!found || !candidate.indirect || (call->indirect && candidate.slot))
            *call = candidate;
        found = true;
    }
    return found;
}

static void transfer(const struct arch *arch, const struct instruction *instruction,
                     struct path *path)
{
    for (size_t i = 0; i < instruction->transfer_count; i++) {
        const unsigned number = instruction->transfer[i];
        const struct stack_address address =
            moved(path->sp, instruction->transfer_offset + (int64_t)(i * arch->word_size));
        if (number >= REGISTER_COUNT ||
            (!(arch->callee_saved >> number & 1) && number != arch->return_register))
            continue;
        if (!instruction->loads) {
            if (path->stored[number].base == BASE_NONE && path->loaded[number].base == BASE_NONE)
                path->stored[number] = address;
            continue;
        }
        path->loaded[number] =
            same_address(address, path->stored[number]) ? (struct stack_address){0} : address;
        if (number == arch_frame_pointer(arch, path->pc))
            path->fp.base = BASE_LOST;
    }
}

static void apply(const struct arch *arch, const struct instruction *instruction, struct path *path)
{
    const struct stack_address sp = path->sp, fp = path->fp;
    if (instruction->sp != POINTER_KEPT)
        path->sp = instruction->sp == POINTER_LOST
                       ? (struct stack_address){BASE_LOST, 0}
                       : moved(instruction->sp == POINTER_ADDED ? sp : fp, instruction->sp_change);
    if (instruction->fp != POINTER_KEPT)
        path->fp = instruction->fp == POINTER_LOST
                       ? (struct stack_address){BASE_LOST, 0}
                       : moved(instruction->fp == POINTER_ADDED ? fp : sp, instruction->fp_change);
    transfer(arch, instruction, path);
    if (instruction->kind == INSTRUCTION_CALL) {
        path->after_call = true;
        if (arch->has_link_register)
            path->loaded[arch->return_register].base = BASE_LOST;
    }
}

static void fork_path(struct flow *flow, const struct path *path, uint64_t pc)
{
    if (table_find(&flow->seen, pc) != NOT_FOUND)
        return;
    if (flow->path_count == MOST_PATHS) {
        flow->escapes = true;
        return;
    }
    struct path *fork = PUSH(flow->paths, flow->path_count);
    *fork = *path;
    fork->pc = pc;
}

bool flow_in_function(const struct flow_code *code, uint64_t pc)
{
    const uint64_t address = arch_code_address(code->arch, pc);
    return address >= code->function.start && address < code->function.end;
}

/* A path that runs past a call that never returns arrives at another function's return. This checks
 * that the stack at a return fits the function where the path began. */
static bool is_own_return(const struct flow *flow, const struct path *path)
{
    const struct arch *arch = flow->code->arch;
    if (path->sp.base != BASE_SP && path->sp.base != BASE_FP)
        return false;
    /* A return address below the first sp is one that the other function has pushed. */
    const struct stack_address link = path->loaded[arch->return_register];
    if (arch->has_link_register)
        return link.base != BASE_LOST && (link.base != BASE_SP || link.offset >= 0) &&
               (path->sp.base == BASE_FP || path->sp.offset >= 0);
    return path->sp.base == BASE_FP || path->sp.offset > 0 ||
           (path->sp.offset == 0 && !path->after_call);
}

static bool is_tail_call(const struct flow *flow, const struct path *path,
                         const struct instruction *instruction)
{
    const struct flow_code *code = flow->code;
    const struct span here =
        span_from(code->bytes, arch_code_address(code->arch, path->pc) - code->start);
    return instruction->slot || code->arch->plt_slot(here, path->pc, 1);
}

static void note_body(struct flow *flow, const struct path *path)
{
    const bool deeper =
        !flow->has_body || (path->sp.base == BASE_SP && path->sp.offset < flow->body.sp.offset &&
                            !flow->has_jump_table);
    if (deeper && !path->left_function) {
        flow->body = *path;
        flow->has_body = true;
    }
}

/* Follows one path to its end. Returns true if it met the goal, and leaves `*path` as it is
 * there. */
static bool follow(struct flow *flow, struct path *path)
{
    const struct flow_code *code = flow->code;
    while (table_find(&flow->seen, path->pc) == NOT_FOUND) {
        if (flow->seen.count == MOST_INSTRUCTIONS) {
            flow->escapes = true;
            return false;
        }
        table_add(&flow->seen, path->pc, 0);
        const struct instruction instruction = flow_decode(code, path->pc);
        const uint64_t next = path->pc + instruction.size;
        const bool calls = instruction.kind == INSTRUCTION_CALL;
        if (flow->goal == GOAL_ADDRESS &&
            (flow->exact ? path->pc == flow->pc : calls && next == flow->pc))
            return true;
        if (flow->goal == GOAL_CALLS && calls && !instruction.indirect &&
            flow->call_count < flow->most_calls)
            flow->calls[flow->call_count++] = next;
        if (instruction.kind == INSTRUCTION_TRAP)
            return false;
        if (is_tail_call(flow, path, &instruction) && !calls) {
            flow->escapes = true;
            return flow->goal == GOAL_RETURN && is_own_return(flow, path);
        }
        if (instruction.conditional && !path->meets_condition)
            fork_path(flow, path,
                      next + (instruction.next_shares_condition ? instruction.size : 0));
        path->meets_condition = instruction.next_shares_condition;
        if (calls)
            note_body(flow, path);
        apply(code->arch, &instruction, path);
        if (instruction.kind == INSTRUCTION_RETURN)
            return flow->goal == GOAL_RETURN && is_own_return(flow, path);
        if (instruction.kind == INSTRUCTION_JUMP && instruction.indirect) {
            note_body(flow, path);
            flow->has_jump_table = true;
            flow->escapes |= same_address(path->sp, (struct stack_address){BASE_SP, 0});
            return false;
        }
        const bool jumps = instruction.kind == INSTRUCTION_JUMP;
        if (!jumps && flow_in_function(code, path->pc) && !flow_in_function(code, next))
            return false;
        path->pc = jumps ? instruction.target : next;
        path->left_function |= code->function.end && !flow_in_function(code, path->pc);
        /* The bytes after a call may not be code, so this path is put off until the other paths
         * have had their chance to reach the goal. */
        if (calls && !code->function.end) {
            fork_path(flow, path, path->pc);
            return false;
        }
    }
    return false;
}

static bool run(struct flow *flow, struct path *path)
{
    bool met = false;
    fork_path(flow, path, path->pc);
    for (size_t i = 0; !met && flow->code->bytes.size && i < flow->path_count; i++) {
        *path = flow->paths[i];
        met = follow(flow, path);
    }
    free(flow->paths);
    table_deinit(&flow->seen);
    return met;
}

static void find_frame_record(const struct arch *arch, unsigned fp, struct frame_layout *layout)
{
    layout->has_frame_record =
        !arch->has_thumb && same_address(layout->saved[fp], (struct stack_address){BASE_FP, 0}) &&
        same_address(layout->saved[arch->return_register],
                     (struct stack_address){BASE_FP, arch->word_size});
}

/* Converts stack addresses that are relative to the function's entry into ones relative to sp or fp
 * at the end of the path. */
static bool layout_from_entry(const struct arch *arch, const struct path *path,
                              struct frame_layout *layout)
{
    const unsigned fp = arch_frame_pointer(arch, path->pc);
    const bool has_sp = path->sp.base == BASE_SP, has_fp = path->fp.base == BASE_SP;
    const bool by_fp = has_fp && (!has_sp || same_address(path->fp, path->stored[fp]));
    const struct stack_address entry = by_fp ? (struct stack_address){BASE_FP, -path->fp.offset}
                                             : (struct stack_address){BASE_SP, -path->sp.offset};
    *layout =
        (struct frame_layout){.caller_sp = moved(entry, arch->pushed_by_call),
                              .knows_fp_distance = has_sp && has_fp,
                              .fp_distance = moved(path->fp, -(int64_t)path->sp.offset).offset};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct stack_address stored = path->stored[number];
        /* A register that was saved below the present sp has been popped again. */
        if (stored.base == BASE_SP && !(has_sp && stored.offset < path->sp.offset))
            layout->saved[number] = moved(entry, stored.offset);
        else if (stored.base == BASE_LOST)
            layout->saved[number] = stored;
    }
    if (!arch->has_link_register)
        layout->saved[arch->return_register] = entry;
    find_frame_record(arch, fp, layout);
    return has_sp || has_fp;
}

struct flow_result flow_from_entry(const struct flow_code *code, uint64_t entry, uint64_t pc,
                                   bool exact)
{
    struct flow flow = {.code = code, .goal = GOAL_ADDRESS, .pc = pc, .exact = exact};
    struct path path = {.pc = entry, .sp = {BASE_SP, 0}, .fp = {BASE_LOST, 0}};
    struct flow_result result = {0};
    if (!code->arch)
        return result;
    if (run(&flow, &path)) {
        result.reach =
            layout_from_entry(code->arch, &path, &result.layout) ? FLOW_REACHES : FLOW_MAYBE;
        return result;
    }
    const bool inside = code->function.end ? flow_in_function(code, pc - !exact * 2U)
                                           : flow.has_jump_table && pc - entry < FARTHEST_CASE;
    if (inside && flow.has_body && layout_from_entry(code->arch, &flow.body, &result.layout))
        result.reach = FLOW_LIKELY;
    else if (inside || flow.escapes)
        result.reach = FLOW_MAYBE;
    return result;
}

struct flow_result flow_to_return(const struct flow_code *code, uint64_t pc, bool exact)
{
    const struct arch *arch = code->arch;
    struct flow flow = {.code = code, .goal = GOAL_RETURN};
    struct path path = {.pc = pc, .sp = {BASE_SP, 0}, .fp = {BASE_FP, 0}, .after_call = !exact};
    struct flow_result result = {0};
    if (!arch || (code->function.end && !flow_in_function(code, pc)))
        return result;
    if (arch->has_link_register && !exact)
        path.loaded[arch->return_register].base = BASE_LOST;
    if (!run(&flow, &path))
        return result;
    result.reach = FLOW_REACHES;
    struct frame_layout *layout = &result.layout;
    memcpy(layout->saved, path.loaded, sizeof layout->saved);
    layout->caller_sp = moved(path.sp, arch->pushed_by_call);
    if (!arch->has_link_register)
        layout->saved[arch->return_register] = path.sp;
    find_frame_record(arch, arch_frame_pointer(arch, pc), layout);
    return result;
}

size_t flow_list_calls(const struct flow_code *code, uint64_t entry, uint64_t *calls, size_t most)
{
    struct flow flow = {.code = code, .goal = GOAL_CALLS, .most_calls = most};
    flow.calls = calls;
    run(&flow, &(struct path){.pc = entry, .sp = {BASE_SP, 0}, .fp = {BASE_LOST, 0}});
    return flow.call_count;
}
