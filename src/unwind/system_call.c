#include "unwind/system_call.h"

struct call_instruction {
    uint32_t code;
    uint8_t size;
};

static struct call_instruction instruction_for(const struct arch *arch, uint64_t pc)
{
    static const struct call_instruction thumb = {0xdf00, 2};
    static const struct call_instruction instructions[ARCH_COUNT] = {
        [ARCH_X86_64] = {0x050f, 2},
        [ARCH_I386] = {0x80cd, 2},
        [ARCH_AARCH64] = {0xd4000001, 4},
        [ARCH_ARM] = {0xef000000, 4},
    };
    return arch->has_thumb && (pc & 1) ? thumb : instructions[arch->id];
}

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
    const struct call_instruction call = instruction_for(process->arch, thread->registers.pc);
    const uint64_t pc = arch_code_address(process->arch, thread->registers.pc);
    const struct span at = code_at(objects, process, thread, pc);
    const struct span before = code_at(objects, process, thread, pc - call.size);
    return (span_integer(at, 0, call.size) == call.code ? CALL_AT_PC : 0U) |
           (span_integer(before, 0, call.size) == call.code ? CALL_BEFORE_PC : 0U);
}
