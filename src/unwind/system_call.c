#include "unwind/system_call.h"

static struct span code_at(struct objects *objects, const struct process *process,
                           const struct thread *thread, uint64_t address)
{
    const struct module *module = process_module_at(process, address);
    if (!module)
        return memory_at(&thread->stack_copy, address);
    const struct object *object = objects_get(objects, module->file);
    return object ? object_bytes(object, address - module->base + object->file.link_address)
                  : (struct span){0};
}

unsigned system_call_places(struct objects *objects, const struct process *process,
                            const struct thread *thread)
{
    const uint64_t pc = arch_code_address(process->arch, thread->registers.pc);
    const bool is_thumb = pc != thread->registers.pc;
    const struct opcode call = process->arch->syscall_opcodes[is_thumb];
    const struct span at = code_at(objects, process, thread, pc);
    const struct span before = code_at(objects, process, thread, pc - call.size);
    return (span_integer(at, 0, call.size) == call.bits ? CALL_AT_PC : 0U) |
           (span_integer(before, 0, call.size) == call.bits ? CALL_BEFORE_PC : 0U);
}
