#include "unwind/system_call.h"

#include "object/function.h"

static struct span code_at(struct objects *objects, const struct process *process,
                           const struct thread *thread, uint64_t address)
{
    const struct object *object = object_at(objects, process, &address);
    return object ? object_bytes(object, address) : memory_at(&thread->capture.stack_copy, address);
}

unsigned system_call_sides(struct objects *objects, const struct process *process,
                           const struct thread *thread)
{
    const uint64_t pc = arch_code_address(process->arch, thread->capture.registers.pc);
    const bool is_thumb = pc != thread->capture.registers.pc;
    const struct opcode call = process->arch->syscall_opcodes[is_thumb];
    const struct span at = code_at(objects, process, thread, pc);
    const struct span before = code_at(objects, process, thread, pc - call.size);
    return (span_integer(at, 0, call.size) == call.bits ? CALL_AT_PC : 0U) |
           (span_integer(before, 0, call.size) == call.bits ? CALL_BEFORE_PC : 0U);
}
