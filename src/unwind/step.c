#include "unwind/step.h"

bool walk_read(struct walk *walk, uint64_t address, size_t size, uint64_t *value)
{
    address = arch_wrap(walk->arch, address);
    if (memory_read_word(&walk->request->thread->capture.stack_copy, address, size, value))
        return true;
    walk->missing_address = address;
    return false;
}

bool walk_is_code(const struct walk *walk, uint64_t pc)
{
    /* A return address may lie just past the last instruction. */
    const struct process *process = walk->request->process;
    return process_code_at(process, pc) || (pc && process_code_at(process, pc - 1));
}

struct cursor cursor_for_caller(const struct walk *walk, const struct cursor *from,
                                enum frame_method method)
{
    struct cursor caller = {from->registers, method, false, from->guessed};
    caller.registers.known &= walk->arch->callee_saved;
    return caller;
}

void cursor_set_return_address(const struct walk *walk, struct cursor *cursor, uint64_t address)
{
    cursor->registers.pc = arch_wrap(walk->arch, address) & walk->request->process->pointer_mask;
}
