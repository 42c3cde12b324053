#include "analysis/unknown_code.h"

#include "analysis/backtrace.h"

static bool is_file(const struct code_mapping *code)
{
    static const char *const anonymous[] = {"[", "/dev/zero", "/anon_hugepage", NULL};
    return code->path && !text_starts_with_any(code->path, anonymous);
}

static void mark_unnamed_frames(const struct process *process, const struct stack *stack,
                                bool *unnamed)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        const uint64_t address = frame_lookup_address(frame);
        if (frame->named_by_runtime || frame->is_signal || process_module_at(process, address))
            continue;
        const struct code_mapping *code = process_code_at(process, address);
        if (code && !jit_symbol_at(process, address))
            unnamed[code - process->code] = true;
    }
}

struct unknown_code unknown_code_list(const struct process *process)
{
    struct unknown_code list = {0};
    AUTO_FREE bool *unnamed = ALLOCATE(bool, process->code_count);
    for (size_t i = 0; i < process->thread_count; i++)
        if (!process->threads[i].hidden)
            mark_unnamed_frames(process, &process->threads[i].stack, unnamed);
    for (size_t i = 0; i < process->code_count; i++) {
        const struct code_mapping *code = &process->code[i];
        if (unnamed[i] || (is_file(code) && !process_module_at(process, code->range.start)))
            *PUSH(list.mappings, list.count) = code;
    }
    return list;
}
