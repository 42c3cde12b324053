#include "model/modules.h"

static size_t count_below(const struct process *process, uint64_t address)
{
    return COUNT_LEADING(i, process->module_count, process->modules[i].end <= address);
}

bool process_has_room_for(const struct process *process, const struct module *module)
{
    const size_t next = count_below(process, module->base);
    return module->base < module->end && process->module_count < LIMIT_MAPPINGS &&
           (next == process->module_count || process->modules[next].base >= module->end);
}

const struct module *process_module_of_file(const struct process *process, uint32_t file)
{
    for (size_t i = 0; i < process->module_count; i++)
        if (process->modules[i].file == file && !process->modules[i].copied_from)
            return &process->modules[i];
    return NULL;
}

void process_add_module(struct process *process, struct module module)
{
    const size_t at = count_below(process, module.base);
    (void)PUSH(process->modules, process->module_count);
    memmove(&process->modules[at + 1], &process->modules[at],
            (process->module_count - 1 - at) * sizeof module);
    process->modules[at] = module;
}

void process_keep_jit_modules(struct process *process, const struct process *earlier,
                              const struct snapshot *snapshot)
{
    for (size_t i = 0; i < earlier->module_count; i++) {
        const struct module *module = &earlier->modules[i];
        if (text_equal(snapshot->files[module->file]->path, PATH_OF_JIT_CODE) &&
            process_has_room_for(process, module))
            process_add_module(process, *module);
    }
}
