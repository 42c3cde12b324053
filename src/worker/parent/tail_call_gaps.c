#include "worker/parent/tail_call_gaps.h"

#include "model/modules.h"
#include "symbols/tail_calls.h"
#include "worker/parent/request.h"

struct lost_caller {
    uint32_t file;
    bool exact;
    struct symbol symbol;
};

/* What lies between two frames. The keys are those of their symbols. */
struct gap {
    uint64_t callee_key, caller_key;
    uint32_t caller_file;
    const struct process *process; /* the first that has it */
    struct lost_caller *callers;   /* innermost first */
    size_t count;
};

struct gaps_of_file {
    struct gap *gaps;
    size_t count;
    struct table index;
};

/* Describes the gap above a frame. Returns the gaps of the frame's file, or NULL if no call that is
 * known for certain leads to it. */
static struct gaps_of_file *describe_gap(const struct tail_call_gaps *all,
                                         const struct process *process, const struct frame *callee,
                                         struct gap *gap)
{
    const struct frame *caller = callee + 1;
    if (callee->is_signal || callee->named_by_runtime || caller->exact || caller->guessed)
        return NULL;
    const uint64_t inner = frame_lookup_address(callee), outer = frame_lookup_address(caller);
    const struct module *below = process_module_at(process, inner),
                        *above = process_module_at(process, outer);
    if (!below || !above)
        return NULL;
    *gap = (struct gap){inner - below->base, outer - above->base, above->file, process, NULL, 0};
    return &all->by_file[below->file];
}

static uint64_t hash_gap(const struct gap *gap)
{
    return hash_integer(hash_integer(hash_integer(0, gap->callee_key), gap->caller_key),
                        gap->caller_file);
}

static void list_gaps(struct tail_call_gaps *all, const struct process *process,
                      const struct stack *stack)
{
    for (size_t i = 0; i + 1 < stack->count; i++) {
        struct gap gap;
        struct gaps_of_file *known = describe_gap(all, process, &stack->frames[i], &gap);
        if (!known || table_find(&known->index, hash_gap(&gap)) != NOT_FOUND)
            continue;
        table_add(&known->index, hash_gap(&gap), known->count);
        *PUSH(known->gaps, known->count) = gap;
    }
}

void tail_call_gaps_init(struct tail_call_gaps *all, struct snapshot *snapshot, bool wanted)
{
    *all = (struct tail_call_gaps){snapshot, ALLOCATE(struct gaps_of_file, snapshot->file_count)};
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; wanted && (thread = snapshot_next_thread(snapshot, &ref));)
        list_gaps(all, &snapshot->processes[ref.process], &thread->stack);
}

static void clear_gap(struct gap *gap)
{
    for (size_t i = 0; i < gap->count; i++)
        symbol_clear(&gap->callers[i].symbol);
    free(gap->callers);
    gap->callers = NULL;
    gap->count = 0;
}

void tail_call_gaps_deinit(struct tail_call_gaps *all)
{
    for (size_t file = 0; file < all->snapshot->file_count; file++) {
        struct gaps_of_file *known = &all->by_file[file];
        for (size_t i = 0; i < known->count; i++)
            clear_gap(&known->gaps[i]);
        free(known->gaps);
        table_deinit(&known->index);
    }
    free(all->by_file);
}

/* The modules of a process are sent only with the first of its gaps. */
static size_t modules_to_send(const struct gaps_of_file *known, size_t i)
{
    const struct process *process = known->gaps[i].process;
    return i == 0 || known->gaps[i - 1].process != process ? process->module_count : 0;
}

void tail_call_gaps_define_files(const struct tail_call_gaps *all, uint32_t file,
                                 struct workers *workers, struct worker *worker)
{
    const struct gaps_of_file *known = &all->by_file[file];
    for (size_t i = 0; i < known->count; i++)
        if (modules_to_send(known, i))
            request_define_modules(workers, worker, known->gaps[i].process);
}

void tail_call_gaps_ask(const struct tail_call_gaps *all, uint32_t file, struct buffer *out)
{
    const struct gaps_of_file *known = &all->by_file[file];
    buffer_add_varint(out, known->count);
    for (size_t i = 0; i < known->count; i++) {
        const struct gap *gap = &known->gaps[i];
        buffer_add_varint(out, modules_to_send(known, i));
        for (size_t m = 0; m < modules_to_send(known, i); m++)
            buffer_add_varint(out, gap->process->modules[m].file);
        buffer_add_varint(out, gap->callee_key);
        buffer_add_varint(out, gap->caller_file);
        buffer_add_varint(out, gap->caller_key);
    }
}

static void take_gap(struct gap *gap, struct reader *in)
{
    const uint64_t count = reader_varint(in);
    in->failed |= count > LONGEST_TAIL_CALL_CHAIN;
    while (gap->count < count && !in->failed) {
        struct lost_caller *caller = PUSH(gap->callers, gap->count);
        caller->file = (uint32_t)reader_varint(in);
        caller->exact = reader_varint(in);
        caller->symbol.key = reader_varint(in);
        decode_places(in, &caller->symbol);
        const struct module *module = process_module_of_file(gap->process, caller->file);
        in->failed |= !module || caller->symbol.key >= module->end - module->base;
    }
    if (in->failed)
        clear_gap(gap);
}

void tail_call_gaps_take(struct tail_call_gaps *all, uint32_t file, struct reader *in)
{
    for (size_t i = 0; i < all->by_file[file].count; i++)
        take_gap(&all->by_file[file].gaps[i], in);
}

/* Gives the names of the lost callers to their files. Returns whether there are any. */
static bool hand_over_names(struct snapshot *snapshot, const struct gaps_of_file *known)
{
    bool any = false;
    for (size_t i = 0; i < known->count; i++) {
        for (size_t c = 0; c < known->gaps[i].count; c++, any = true) {
            struct lost_caller *caller = &known->gaps[i].callers[c];
            struct file *file = snapshot->files[caller->file];
            if (file_symbol(file, caller->symbol.key))
                continue;
            file_want_symbol(file, caller->symbol.key);
            SWAP(file->symbols[file->symbol_count - 1], caller->symbol);
        }
    }
    return any;
}

/* Returns the module of that file, which is one of `likely` if the file is loaded twice. */
static const struct module *module_of(const struct process *process, uint32_t file,
                                      const struct frame likely[2])
{
    for (size_t i = 0; i < 2; i++) {
        const struct module *module = process_module_at(process, frame_lookup_address(&likely[i]));
        if (module->file == file)
            return module;
    }
    return process_module_of_file(process, file);
}

static void add_lost_callers(const struct tail_call_gaps *all, const struct process *process,
                             const struct frame *callee, struct stack *out)
{
    struct gap wanted;
    const struct gaps_of_file *known = describe_gap(all, process, callee, &wanted);
    const size_t index = known ? table_find(&known->index, hash_gap(&wanted)) : NOT_FOUND;
    for (size_t i = 0; index != NOT_FOUND && i < known->gaps[index].count; i++) {
        const struct lost_caller *caller = &known->gaps[index].callers[i];
        const struct module *module = module_of(process, caller->file, callee);
        if (module && caller->symbol.key < module->end - module->base)
            *PUSH(out->frames, out->count) =
                (struct frame){.pc = module->base + caller->symbol.key + !caller->exact,
                               .sp = callee[1].sp,
                               .method = METHOD_TAIL_CALL,
                               .exact = caller->exact};
    }
}

/* Returns how many frames are printed for this one, with the inlined ones. */
static size_t count_places(const struct snapshot *snapshot, const struct process *process,
                           const struct frame *frame)
{
    const uint64_t address = frame_lookup_address(frame);
    const struct module *module = frame->is_signal ? NULL : process_module_at(process, address);
    const struct symbol *symbol =
        module ? file_symbol(snapshot->files[module->file], module_offset(module, address)) : NULL;
    return symbol && symbol->place_count ? symbol->place_count : 1;
}

/* Arguments are matched to frames by position, and those of a lost caller are gone. */
static void spread_arguments(const struct snapshot *snapshot, const struct process *process,
                             struct thread *thread)
{
    char **spread = NULL;
    size_t count = 0, taken = 0;
    for (size_t i = 0; i < thread->stack.count; i++) {
        const struct frame *frame = &thread->stack.frames[i];
        for (size_t left = count_places(snapshot, process, frame); left; left--) {
            const bool has_own =
                frame->method != METHOD_TAIL_CALL && taken++ < thread->argument_count;
            *PUSH(spread, count) = has_own ? text_copy(thread->arguments[taken - 1]) : NULL;
        }
    }
    const bool matches = taken == thread->argument_count;
    thread_clear_arguments(thread);
    thread->arguments = spread;
    thread->argument_count = count;
    if (!matches)
        thread_clear_arguments(thread);
}

static void fill_gaps(const struct tail_call_gaps *all, const struct process *process,
                      struct thread *thread)
{
    struct stack *stack = &thread->stack, filled = {0};
    for (size_t i = 0, place = 0; i < stack->count; i++) {
        for (; place < stack->place_count && stack->places[place].frame == i; place++)
            stack->places[place].frame = (uint32_t)filled.count;
        *PUSH(filled.frames, filled.count) = stack->frames[i];
        if (i + 1 < stack->count)
            add_lost_callers(all, process, &stack->frames[i], &filled);
    }
    SWAP(stack->frames, filled.frames);
    SWAP(stack->count, filled.count);
    if (thread->argument_count && stack->count > filled.count)
        spread_arguments(all->snapshot, process, thread);
    stack_deinit(&filled);
}

void tail_call_gaps_apply(struct tail_call_gaps *all)
{
    bool any = false;
    for (size_t file = 0; file < all->snapshot->file_count; file++)
        any |= hand_over_names(all->snapshot, &all->by_file[file]);
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; any && (thread = snapshot_next_thread(all->snapshot, &ref));)
        fill_gaps(all, &all->snapshot->processes[ref.process], thread);
}
