/* What the native stacks tell: which interpreter a thread runs, and how it was entered. */
#include "runtime/perl/reader.h"
#include "unwind/walk.h"

enum { WORD = 8 };
enum { INTERPRETER_OP = 8 };
/* These follow an interpreter's current cop. */
enum { AFTER_COP_STACK_INFO = 16, AFTER_COP_MAIN_STACK = 24 };
enum { STACK_INFO_VALUES = 0, STACK_INFO_OUTER = 16, STACK_INFO_INNER = 24 };
/* Each version keeps the pointer to its innermost jump buffer somewhere in this part. */
enum { JUMP_POINTER_FIRST = 704, JUMP_POINTER_LAST = 960, JUMP_BUFFER_SIZE = 200 };
/* A running thread may have gone this much deeper since its capture. */
enum { STACK_GROWTH = 16 << 10 };
enum { MOST_WORDS_SEARCHED = 2048 };

struct perl_state perl_state_of(const struct perl *perl, uint64_t interpreter)
{
    const uint64_t cop = interpreter + perl->cop_offset;
    return perl->globals.cop
               ? perl->globals
               : (struct perl_state){interpreter + INTERPRETER_OP,
                                     cop,
                                     cop + AFTER_COP_STACK_INFO,
                                     {interpreter, interpreter + perl->interpreter_size}};
}

/* The list has links in both directions, so any circle leads back to where the walk began. */
uint64_t perl_outer_stack_info(const struct perl *perl, uint64_t stack_info, uint64_t innermost)
{
    enum { COST_OF_STACK_INFO = 64 };
    struct heap *heap = perl->heap;
    const uint64_t outer = heap_word(heap, stack_info + STACK_INFO_OUTER);
    if (!outer)
        return 0;
    heap_require(heap,
                 outer != innermost && heap_word(heap, outer + STACK_INFO_INNER) == stack_info);
    return heap_spend(heap, COST_OF_STACK_INFO) ? outer : 0;
}

/* The outermost stack info has the main stack of values, whatever the interpreter is doing. */
static bool has_cop_at(struct perl *perl, uint64_t interpreter, uint64_t offset)
{
    struct heap *heap = perl->heap;
    heap->failed = false;
    const uint64_t innermost = heap_word(heap, interpreter + offset + AFTER_COP_STACK_INFO);
    uint64_t stack_info = innermost;
    for (uint64_t outer; (outer = perl_outer_stack_info(perl, stack_info, innermost));)
        stack_info = outer;
    const uint64_t values = heap_word(heap, interpreter + offset + AFTER_COP_MAIN_STACK);
    if (heap_require(heap, values && heap_word(heap, stack_info + STACK_INFO_VALUES) == values))
        perl->cop_offset = offset;
    return !heap->failed;
}

static bool is_interpreter(struct perl *perl, uint64_t address)
{
    enum { OLDER_COP_OFFSET = 224, NEWER_COP_OFFSET = 208 };
    return perl->cop_offset ? has_cop_at(perl, address, perl->cop_offset)
                            : has_cop_at(perl, address, NEWER_COP_OFFSET) ||
                                  has_cop_at(perl, address, OLDER_COP_OFFSET);
}

static bool is_on_stack(const struct thread *thread, uint64_t address)
{
    const struct stack *stack = &thread->stack;
    return address + STACK_GROWTH >= stack->frames[0].sp &&
           address < max_u64(thread->capture.stack_top, stack->frames[stack->count - 1].sp);
}

/* An interpreter that runs has a buffer for `die` to jump to, on the C stack of its thread. In the
 * structure, the pointer to that is followed by the null link of a buffer that ends the list. */
static bool runs_on(struct perl *perl, uint64_t interpreter, const struct thread *thread)
{
    struct heap *heap = perl->heap;
    heap->failed = false;
    if (perl->globals.cop)
        return is_on_stack(thread,
                           heap_word(heap, inspection_export(perl->inspection, "PL_top_env")));
    for (uint64_t at = JUMP_POINTER_FIRST; at <= JUMP_POINTER_LAST && !heap->failed; at += WORD)
        if (is_on_stack(thread, heap_word(heap, interpreter + at)) &&
            !heap_word(heap, interpreter + at + WORD))
            return is_interpreter(perl, interpreter);
    return false;
}

static bool runs_without_jump_buffer(struct perl *perl, uint64_t interpreter)
{
    struct heap *heap = perl->heap;
    heap->failed = false;
    for (uint64_t at = JUMP_POINTER_FIRST; at <= JUMP_POINTER_LAST && !heap->failed; at += WORD)
        if (heap_word(heap, interpreter + at) == interpreter + at + WORD)
            return heap_word(heap, interpreter + INTERPRETER_OP) &&
                   is_interpreter(perl, interpreter);
    return false;
}

static bool is_in_perl(const struct perl *perl, const struct frame *frame)
{
    const struct inspection *inspection = perl->inspection;
    const struct module *module =
        process_module_at(inspection->process, frame_lookup_address(frame));
    return module && module->file == inspection->object->index;
}

static const char *name_of(const struct perl *perl, const struct frame *frame)
{
    const struct inspection *inspection = perl->inspection;
    return frame_function_name(inspection->unwinder->objects, inspection->process, frame);
}

static bool is_in(const struct perl *perl, const struct frame *frame, const char *function)
{
    return is_in_perl(perl, frame) && text_starts_with(name_of(perl, frame), function);
}

static size_t find_call(const struct perl *perl, const struct stack *stack, const char *function)
{
    for (size_t i = 0; i < stack->count; i++)
        if (is_in(perl, &stack->frames[i], function))
            return i;
    return NOT_FOUND;
}

/* Nearly every function of Perl's is given the interpreter, so the frames around the evaluator's
 * have saved its address. A host may call a sub without a jump buffer. Its interpreter is then
 * known only if those frames point to no other that runs so. */
static uint64_t search_stack(struct perl *perl, const struct thread *thread, size_t evaluator)
{
    const uint64_t start = thread->stack.frames[evaluator - (evaluator > 0)].sp;
    const struct span words = memory_at(&thread->capture.stack_copy, start);
    uint64_t running = 0;
    bool is_ambiguous = false;
    for (size_t i = 0; i < min_size(words.size / WORD, MOST_WORDS_SEARCHED); i++) {
        const uint64_t word = span_integer(words, i * WORD, WORD);
        if (word % WORD || word == running || is_on_stack(thread, word))
            continue;
        if (runs_on(perl, word, thread))
            return word;
        if (runs_without_jump_buffer(perl, word)) {
            is_ambiguous |= running != 0;
            running = word;
        }
    }
    return is_ambiguous ? 0 : running;
}

void perl_list_threads(struct perl *perl)
{
    struct roster *roster = &perl->inspection->roster;
    for (size_t i = 0; i < roster->count; i++) {
        struct known_thread *known = &roster->items[i];
        const struct thread *thread = known->thread;
        if (thread->hidden || !thread->stack.count)
            continue;
        inspection_beat(perl->inspection);
        const size_t evaluator = find_call(perl, &thread->stack, PERL_EVALUATOR);
        if (runs_on(perl, perl->first_interpreter, thread) ||
            (evaluator != NOT_FOUND && perl->globals.cop))
            known->address = perl->first_interpreter;
        else if (evaluator != NOT_FOUND &&
                 !(known->address = search_stack(perl, thread, evaluator)))
            inspection_note_damage(perl->inspection);
    }
}

enum perl_program perl_program_of(const struct perl *perl, const struct known_thread *known)
{
    const struct stack *stack = &known->thread->stack;
    if (find_call(perl, stack, "perl_run") != NOT_FOUND)
        return PROGRAM_RUNS;
    if (find_call(perl, stack, "perl_parse") != NOT_FOUND)
        return PROGRAM_COMPILES;
    const bool may_run = stack->end != END_OUTERMOST && known->address == perl->first_interpreter;
    return may_run ? PROGRAM_RUNS : PROGRAM_NONE;
}

/* In a sub that C has called, an eval sets a jump buffer and calls the evaluator anew. That call
 * outlasts the eval. It is made by docatch(), which has no name in a stripped file, and which an
 * op's function calls or jumps to. */
static bool only_resumes(const struct perl *perl, const struct stack *stack, size_t evaluator)
{
    if (evaluator + 3 >= stack->count)
        return false;
    const struct frame *caller = &stack->frames[evaluator + 1];
    const char *name = name_of(perl, caller);
    if (name)
        return strstr(name, "docatch");
    return is_in_perl(perl, caller) && caller[1].sp - caller->sp > JUMP_BUFFER_SIZE &&
           (is_in(perl, &caller[1], PERL_EVALUATOR) || is_in(perl, &caller[2], PERL_EVALUATOR));
}

/* A running thread may have changed its inner calls, so a whole stack is paired from its far end.
 */
void perl_count_evaluators(const struct perl *perl, const struct stack *stack, struct chain *chain)
{
    AUTO_FREE uint32_t *extras = ALLOCATE(uint32_t, stack->count + 1);
    size_t entries = 0, groups = 0;
    for (size_t i = 0; i < stack->count; i++) {
        if (!is_in(perl, &stack->frames[i], PERL_EVALUATOR))
            continue;
        if (only_resumes(perl, stack, i))
            extras[entries]++;
        else
            entries++;
    }
    for (size_t i = 0; i < chain->count; i++)
        groups += chain->items[i].ends_evaluator;
    const size_t paired = stack->end == END_OUTERMOST ? entries : groups;
    for (size_t i = 0; i < chain->count; i++) {
        if (!chain->items[i].ends_evaluator)
            continue;
        if (groups <= paired && paired - groups < entries)
            chain->items[i].ends_evaluator += extras[paired - groups];
        groups--;
    }
}
