/* Follows an interpreter's contexts, and makes a frame of each one that runs code of its own.
 *
 * A frame's `address` is its context, `code` is its last cop, and `instruction` is an op with the
 * flags below. Arguments and the texts of evals are never read. */
#include "runtime/perl/reader.h"

enum { STACK_INFO_CONTEXTS = 8, STACK_INFO_TOP = 32, STACK_INFO_LAST = 36 };
enum { CONTEXT_CALLERS_COP = 16, CONTEXT_RETURN_OP = 48, CONTEXT_SIZE = 96 };
enum { SUB_CODE = 64, SUB_EARLIER_DEPTH = 72, COP_LINE = 36 };
enum { TYPE_SORT = 0, TYPE_SUB = 9, TYPE_FORMAT = 10, TYPE_EVAL = 11, TYPE_DEFER = 13 };
enum { TYPE_MASK = 15, EVAL_IS_STRING = 0x20, EVAL_IS_BLOCK = 0x40 };
enum { SUB_IS_FROM_REGEX = 0x40, SUB_IS_ONLY_REGEX = 0x80 };
enum { OP_IS_RETURN = 1, FRAME_IS_MAIN = 2, FRAME_IS_COMPILED = 4, INSTRUCTION_FLAGS = 7 };

enum frame_kind {
    KIND_NONE,
    KIND_SUB,
    KIND_MAIN,
    KIND_FILE,
    KIND_EVAL,
    KIND_SORT,
    KIND_REGEX,
    KIND_DEFER
};

struct descent {
    const struct perl *perl;
    struct chain *chain;
    struct range compiling;
    struct chain_frame next; /* where the code of the next context is at */
    uint64_t outer_stack_info;
    bool may_be_half_built; /* the next context */
};

/* Perl 5.32 has put one more word before a sub's members, which makes every context larger. */
static uint64_t since_5_32(const struct perl *perl, uint64_t offset)
{
    return offset + (perl->version >= 32 ? sizeof(uint64_t) : 0);
}

static uint64_t context_size(const struct perl *perl)
{
    return since_5_32(perl, CONTEXT_SIZE);
}

/* Such a block has no op that ends it. So its last call has no op to return to, like one from C. */
static bool is_bare_block(const struct perl *perl, uint64_t context)
{
    const uint64_t flags = heap_integer(perl->heap, context, 1), type = flags & TYPE_MASK;
    return type == TYPE_SORT || type == TYPE_DEFER ||
           (type == TYPE_SUB && flags & SUB_IS_FROM_REGEX);
}

static enum frame_kind kind_of(const struct perl *perl, uint64_t context)
{
    const uint64_t type = heap_integer(perl->heap, context, 1);
    switch (type & TYPE_MASK) {
    case TYPE_SORT:
        return KIND_SORT;
    case TYPE_SUB:
        return type & SUB_IS_ONLY_REGEX ? KIND_REGEX : KIND_SUB;
    case TYPE_FORMAT:
        return KIND_SUB;
    case TYPE_EVAL:
        return type & EVAL_IS_BLOCK ? KIND_NONE : type & EVAL_IS_STRING ? KIND_EVAL : KIND_FILE;
    case TYPE_DEFER:
        return KIND_DEFER;
    default:
        heap_require(perl->heap, (type & TYPE_MASK) < TYPE_DEFER);
        return KIND_NONE;
    }
}

static uint64_t sub_of(const struct perl *perl, uint64_t context)
{
    return heap_word(perl->heap, context + since_5_32(perl, SUB_CODE));
}

/* Code that is still being compiled has no evaluator. All such code shares one cop, which is right
 * only for the innermost. The others lose their frames, whose lines their BEGIN blocks have too. */
static void add_frame(struct descent *descent, uint64_t address, bool was_called_from_c)
{
    struct chain_frame frame = descent->next;
    const bool is_compiled =
        descent->compiling.start <= frame.code && frame.code < descent->compiling.end;
    frame.address = address;
    frame.ends_evaluator = was_called_from_c && !is_compiled;
    if (is_compiled)
        frame.instruction = (frame.instruction & FRAME_IS_MAIN) | FRAME_IS_COMPILED;
    if (!is_compiled || !descent->chain->count)
        chain_add(descent->chain, descent->perl->heap, frame);
}

static uint64_t op_at(const struct perl *perl, uint64_t address)
{
    return heap_word(perl->heap, address) & ~(uint64_t)INSTRUCTION_FLAGS;
}

/* Before the first statement of some code, as after its last, the current cop is its caller's. But
 * a sub that recurses may be at the very statement that its caller is at. */
static bool is_entered(const struct descent *descent, uint64_t context, enum frame_kind kind,
                       uint64_t cop)
{
    const struct perl *perl = descent->perl;
    if (cop != descent->next.code)
        return true;
    if (kind != KIND_SUB)
        return kind != KIND_EVAL && kind != KIND_FILE;
    return !descent->may_be_half_built ||
           (sub_of(perl, context) &&
            heap_integer(perl->heap, context + since_5_32(perl, SUB_EARLIER_DEPTH), 4));
}

/* A context counts before it is filled in, and until then has what its last use has left. The cop
 * is written first, then a sub's code, which every return clears, and last the op to return to. */
static bool is_filled_in(const struct descent *descent, uint64_t context, enum frame_kind kind,
                         uint64_t cop, uint64_t op)
{
    if (!descent->may_be_half_built)
        return true;
    if (cop != descent->next.code)
        return kind == KIND_SUB && sub_of(descent->perl, context);
    return kind != KIND_SUB || !perl_calls_elsewhere(descent->perl, descent->next.instruction, op);
}

static void take_context(struct descent *descent, uint64_t context, bool has_outer)
{
    const struct perl *perl = descent->perl;
    const enum frame_kind kind = kind_of(perl, context);
    /* A sort begins a stack info. Elsewhere its type is that of a loop that is being set up. */
    if (kind == KIND_NONE || (kind == KIND_SORT && (has_outer || !descent->outer_stack_info)))
        return;
    const uint64_t cop = heap_word(perl->heap, context + CONTEXT_CALLERS_COP);
    const uint64_t op =
        kind == KIND_SORT || kind == KIND_DEFER ? 0 : op_at(perl, context + CONTEXT_RETURN_OP);
    struct chain_frame caller = {.code = cop, .instruction = op | OP_IS_RETURN};
    if (is_entered(descent, context, kind, cop)) {
        caller.place.guessed = !is_filled_in(descent, context, kind, cop, op);
        add_frame(descent, context,
                  !op && !(has_outer && is_bare_block(perl, context - context_size(perl))));
    } else {
        caller.place.guessed = descent->may_be_half_built;
    }
    descent->next = caller;
}

static void take_stack_info(struct descent *descent, uint64_t stack_info)
{
    enum { COST_OF_CONTEXT = 16 };
    struct heap *heap = descent->perl->heap;
    const uint64_t contexts = heap_word(heap, stack_info + STACK_INFO_CONTEXTS);
    const int32_t top = (int32_t)heap_integer(heap, stack_info + STACK_INFO_TOP, 4);
    heap_require(heap,
                 top >= -1 && top <= (int32_t)heap_integer(heap, stack_info + STACK_INFO_LAST, 4));
    for (int32_t i = top; i >= 0 && heap_spend(heap, COST_OF_CONTEXT); i--) {
        take_context(descent, contexts + (uint64_t)i * context_size(descent->perl), i > 0);
        descent->may_be_half_built = false;
    }
    descent->may_be_half_built = false;
}

void perl_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                     struct chain *chain)
{
    const struct perl *perl = CONTAINER_OF(interpreter, struct perl, interpreter);
    const struct perl_state state = perl_state_of(perl, known->address);
    struct descent descent = {
        .perl = perl,
        .chain = chain,
        .compiling = state.compiling,
        .next = {.code = heap_word(perl->heap, state.cop), .instruction = op_at(perl, state.op)},
        .may_be_half_built = !known->thread->wait.in_call};
    const uint64_t innermost = heap_word(perl->heap, state.stack_info);
    heap_require(perl->heap, innermost);
    for (uint64_t at = innermost; at; at = descent.outer_stack_info) {
        descent.outer_stack_info = perl_outer_stack_info(perl, at, innermost);
        take_stack_info(&descent, at);
    }
    descent.next.instruction |= FRAME_IS_MAIN;
    const enum perl_program program = perl_program_of(perl, known);
    if (program == PROGRAM_RUNS || (program == PROGRAM_COMPILES && !chain->count))
        add_frame(&descent, known->address, program == PROGRAM_RUNS);
    perl_count_evaluators(perl, &known->thread->stack, chain);
}

/* A sub that is returning has no code any more. Line 0 is that of no statement. */
void perl_name_frame(struct interpreter *interpreter, struct chain_frame *frame)
{
    static const char *const names[] = {
        [KIND_MAIN] = "<main>", [KIND_FILE] = "<file>",   [KIND_EVAL] = "<eval>",
        [KIND_SORT] = "<sort>", [KIND_REGEX] = "<regex>", [KIND_DEFER] = "<defer>"};
    const struct perl *perl = CONTAINER_OF(interpreter, struct perl, interpreter);
    struct heap *heap = perl->heap;
    struct place *place = &frame->place;
    const enum frame_kind kind =
        frame->instruction & FRAME_IS_MAIN ? KIND_MAIN : kind_of(perl, frame->address);
    const uint64_t sub = kind == KIND_SUB ? sub_of(perl, frame->address) : 0;
    if (!frame->code || (!sub && !names[kind]))
        return;
    heap->left_moment = false;
    bool is_ambiguous = false;
    const uint64_t cop =
        perl_find_statement(perl, frame->code, frame->instruction & ~(uint64_t)INSTRUCTION_FLAGS,
                            frame->instruction & OP_IS_RETURN, &is_ambiguous);
    place->line = (uint32_t)heap_integer(heap, cop + COP_LINE, 4);
    if (!place->line && frame->instruction & FRAME_IS_COMPILED)
        return;
    bool runs_once = kind == KIND_FILE || kind == KIND_EVAL;
    place->function = sub ? perl_name_of(perl, sub, &runs_once) : text_copy(names[kind]);
    place->source = perl_file_of(perl, cop);
    /* Such code is freed when it has run, so later memory may hold other code in its place. */
    place->guessed |= is_ambiguous || (runs_once && heap->left_moment);
}
