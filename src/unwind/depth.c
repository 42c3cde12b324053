#include "unwind/depth.h"

enum { MOST_INSTRUCTIONS = 20000, COLD_PART_REACH = 4096 };

struct point {
    uint64_t pc;
    struct depth depth;
    uint64_t cold_start; /* where the path left the function's extent; 0 inside */
    /* No jump was seen to lead here, and nothing has moved sp since. It may be mere padding. */
    bool may_be_padding;
};

struct proof {
    const struct flow_code *code;
    uint64_t goal;
    bool exact;
    struct point *visited, *pending;
    size_t visited_count, pending_count;
    struct table visited_by_pc;
    struct depth at_goal, at_indirect_jump, at_call;
    bool calls_differ;
    bool failed;
};

static bool same_depth(struct depth a, struct depth b)
{
    return a.sp == b.sp && a.knows_fp == b.knows_fp && (!a.knows_fp || a.fp == b.fp);
}

static int32_t moved(int32_t offset, int32_t by)
{
    return (int32_t)((uint32_t)offset + (uint32_t)by);
}

/* Returns false if sp can no longer be told. */
static bool apply(const struct arch *arch, const struct instruction *instruction,
                  struct depth *depth)
{
    const struct depth before = *depth;
    if (instruction->sp == POINTER_LOST ||
        (instruction->sp == POINTER_FROM_OTHER && !before.knows_fp))
        return false;
    if (instruction->sp != POINTER_KEPT)
        depth->sp =
            moved(instruction->sp == POINTER_ADDED ? before.sp : before.fp, instruction->sp_change);
    if (instruction->fp != POINTER_KEPT) {
        depth->knows_fp = instruction->fp == POINTER_FROM_OTHER ||
                          (instruction->fp == POINTER_ADDED && before.knows_fp);
        depth->fp =
            moved(instruction->fp == POINTER_ADDED ? before.fp : before.sp, instruction->fp_change);
    }
    for (size_t i = 0; instruction->loads && i < instruction->transfer_count; i++)
        depth->knows_fp &= instruction->transfer[i] != arch->fp;
    return true;
}

/* Returns false if some path has been here before. */
static bool visit(struct proof *proof, const struct point *point)
{
    const size_t index = table_find(&proof->visited_by_pc, point->pc);
    if (index < proof->visited_count && proof->visited) {
        proof->failed |= !point->cold_start && !point->may_be_padding &&
                         !same_depth(proof->visited[index].depth, point->depth);
        return false;
    }
    proof->failed |= proof->visited_count == MOST_INSTRUCTIONS;
    table_add(&proof->visited_by_pc, point->pc, proof->visited_count);
    *PUSH(proof->visited, proof->visited_count) = *point;
    return true;
}

static void note_call_or_jump(struct proof *proof, const struct point *point,
                              const struct instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_CALL && !proof->at_call.proven)
        proof->at_call = point->depth;
    else if (instruction->kind == INSTRUCTION_CALL)
        proof->calls_differ |= !same_depth(proof->at_call, point->depth);
    /* An indirect jump from an empty frame is a tail call, and any other goes through a table. */
    if (instruction->kind != INSTRUCTION_JUMP || !instruction->indirect || !point->depth.sp)
        return;
    proof->failed |=
        proof->at_indirect_jump.proven && !same_depth(proof->at_indirect_jump, point->depth);
    proof->at_indirect_jump = point->depth;
}

/* Moves the point to `pc`, unless that lies in another function. Compilers move rare paths to a
 * cold part elsewhere, which is entered by a jump with the frame still built. */
static bool go_to(const struct proof *proof, struct point *point, uint64_t pc, bool jumps)
{
    /* A cold part may lie just before its function, and end in a call that never returns. */
    if (point->cold_start && !jumps && flow_in_function(proof->code, pc))
        return false;
    point->pc = pc;
    if (flow_in_function(proof->code, pc))
        point->cold_start = 0;
    else if (!point->cold_start && jumps && point->depth.sp)
        point->cold_start = pc;
    return flow_in_function(proof->code, pc) ||
           (point->cold_start && pc - point->cold_start + COLD_PART_REACH < 2 * COLD_PART_REACH);
}

static void follow(struct proof *proof, struct point point)
{
    for (bool goes_on = true; goes_on && !proof->failed && visit(proof, &point);) {
        const struct instruction instruction = flow_decode(proof->code, point.pc);
        const uint64_t next = point.pc + instruction.size;
        if (proof->exact ? point.pc == proof->goal
                         : instruction.kind == INSTRUCTION_CALL && next == proof->goal)
            proof->at_goal = point.depth;
        if (instruction.kind == INSTRUCTION_TRAP)
            return;
        note_call_or_jump(proof, &point, &instruction);
        struct point skipped = point;
        if (instruction.conditional && go_to(proof, &skipped, next, false))
            *PUSH(proof->pending, proof->pending_count) = skipped;
        proof->failed |= !apply(proof->code->arch, &instruction, &point.depth);
        point.may_be_padding &= instruction.sp == POINTER_KEPT;

        const bool jumps = instruction.kind == INSTRUCTION_JUMP;
        goes_on = instruction.kind != INSTRUCTION_RETURN && !(jumps && instruction.indirect) &&
                  go_to(proof, &point, jumps ? instruction.target : next, jumps);
    }
}

static void follow_all(struct proof *proof, struct point start)
{
    follow(proof, start);
    while (proof->pending_count)
        follow(proof, proof->pending[--proof->pending_count]);
}

/* Code that no direct jump leads to is a case of a jump table or an exception's landing pad. Both
 * are entered at the depth of the function's body, and either could hold an alloca. */
static void follow_unreached(struct proof *proof)
{
    const struct range function = proof->code->function;
    const bool has_table = proof->at_indirect_jump.proven;
    const struct depth body = has_table ? proof->at_indirect_jump : proof->at_call;
    const bool reached_directly = proof->at_goal.proven,
               body_is_known = has_table || !proof->calls_differ;
    for (uint64_t pc = function.start; body.proven && !proof->failed && pc < function.end;) {
        const struct instruction instruction = flow_decode(proof->code, pc);
        /* An instruction that cannot be decoded could do anything. */
        proof->failed |= !instruction.size || instruction.sp == POINTER_LOST;
        if (body_is_known && table_find(&proof->visited_by_pc, pc) == NOT_FOUND)
            follow_all(proof, (struct point){.pc = pc, .depth = body, .may_be_padding = true});
        pc += instruction.size;
    }
    proof->failed |= !reached_directly && !has_table;
}

struct depth depth_prove(const struct flow_code *code, uint64_t pc, bool exact)
{
    /* Thumb code has data among its instructions, and no one frame pointer. */
    if (!code->arch || code->arch->has_thumb || !code->function.end)
        return (struct depth){0};
    struct proof proof = {.code = code, .goal = pc, .exact = exact};
    follow_all(&proof, (struct point){.pc = code->function.start, .depth.proven = true});
    follow_unreached(&proof);
    free(proof.visited);
    free(proof.pending);
    table_deinit(&proof.visited_by_pc);

    /* An i386 function that returns a structure pops an argument, which its caller's code does not
     * show. The ABI has calls made at multiples of 16, so such a miscount shows there. */
    const bool misaligned = code->arch == &arch_i386 && !exact && (proof.at_goal.sp - 4) % 16;
    return proof.failed || misaligned ? (struct depth){0} : proof.at_goal;
}
