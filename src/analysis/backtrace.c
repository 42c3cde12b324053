#include "analysis/backtrace.h"

static int compare_to_jit_symbol(const void *address, const void *symbol)
{
    return compare_u64(*(const uint64_t *)address, ((const struct jit_symbol *)symbol)->address);
}

/* Fills in everything but the number, and returns how many places start at `named->place`. */
static size_t resolve(const struct snapshot *snapshot, const struct process *process,
                      struct named_frame *named)
{
    static const struct place unknown;
    const uint64_t address = frame_lookup_address(named->frame);
    named->place = &unknown;
    named->module = process_module_at(process, address);
    if (named->module) {
        named->file = snapshot->files[named->module->file];
        named->path = named->file->path;
        const struct symbol *symbol = file_symbol(named->file, address - named->module->base);
        if (!symbol || !symbol->place_count || named->frame->is_signal)
            return 1;
        named->place = symbol->places;
        return symbol->place_count;
    }
    const struct code_mapping *code = process_code_at(process, address);
    named->path = code ? code->path : NULL;
    const struct jit_symbol *jit =
        process->jit_symbol_count
            ? bsearch(&address, process->jit_symbols, process->jit_symbol_count, sizeof *jit,
                      compare_to_jit_symbol)
            : NULL;
    if (jit)
        named->place = &jit->place;
    return 1;
}

static size_t count_frames(const struct snapshot *snapshot, const struct process *process,
                           const struct stack *stack)
{
    size_t count = 0;
    for (size_t i = 0; i < stack->count; i++)
        count += resolve(snapshot, process, &(struct named_frame){.frame = &stack->frames[i]});
    return count;
}

void backtrace_fill(struct backtrace *backtrace, const struct snapshot *snapshot,
                    const struct process *process, const struct thread *thread, size_t max_frames)
{
    const size_t total = count_frames(snapshot, process, &thread->stack);
    backtrace->frames =
        reallocate(backtrace->frames, min_size(total, max_frames), sizeof *backtrace->frames);
    backtrace->count = 0;
    backtrace->omitted = total > max_frames ? total - max_frames : 0;
    backtrace->omitted_from = max_frames - max_frames / 2;
    size_t number = 0;
    for (size_t i = 0; i < thread->stack.count; i++) {
        struct named_frame named = {.frame = &thread->stack.frames[i]};
        for (size_t left = resolve(snapshot, process, &named); left > 0;
             left--, named.place++, number++) {
            if (number >= backtrace->omitted_from &&
                number - backtrace->omitted_from < backtrace->omitted)
                continue;
            named.number = number;
            named.inlined = left > 1;
            named.arguments = thread->argument_count == total ? thread->arguments[number] : NULL;
            backtrace->frames[backtrace->count++] = named;
        }
    }
}

void backtrace_deinit(struct backtrace *backtrace)
{
    free(backtrace->frames);
    *backtrace = (struct backtrace){0};
}

uint64_t named_frame_offset(const struct named_frame *frame)
{
    return frame->frame->pc - frame->module->base + frame->file->link_address;
}
