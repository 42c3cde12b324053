#include "object/expression.h"

#include <dwarf.h>

enum { STACK_DEPTH = 64, MOST_STEPS = 1024 };

struct machine {
    struct expression_context *context;
    uint64_t stack[STACK_DEPTH];
    size_t depth;
    enum expression_status status;
};

static uint64_t fail(struct machine *machine, enum expression_status status)
{
    if (machine->status == EXPRESSION_OK)
        machine->status = status;
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_DEPTH)
        fail(machine, EXPRESSION_BAD);
    else
        machine->stack[machine->depth++] = arch_wrap(machine->context->arch, value);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine, EXPRESSION_BAD);
}

static uint64_t pick(struct machine *machine, uint64_t index)
{
    return index < machine->depth ? machine->stack[machine->depth - 1 - index]
                                  : fail(machine, EXPRESSION_BAD);
}

static uint64_t register_value(struct machine *machine, uint64_t number)
{
    const struct expression_context *context = machine->context;
    /* The unwind rule for a PLT reads the program counter, under the return column's number. */
    if (!context->arch->has_link_register && number == context->arch->return_register)
        return context->registers->pc;
    return register_known(context->registers, number) ? context->registers->value[number]
                                                      : fail(machine, EXPRESSION_NEEDS_REGISTER);
}

static uint64_t dereference(struct machine *machine, uint64_t size)
{
    uint64_t value = 0;
    const uint64_t address = pop(machine);
    if (machine->status != EXPRESSION_OK || size > sizeof value)
        return fail(machine, EXPRESSION_BAD);
    return machine->context->read(machine->context, address, (size_t)size, &value)
               ? value
               : fail(machine, EXPRESSION_NEEDS_MEMORY);
}

static uint64_t combine(struct machine *machine, uint8_t atom)
{
    const unsigned bits = machine->context->arch->word_size * 8U;
    const uint64_t b = pop(machine), a = pop(machine);
    const int64_t signed_a = sign_extend(a, bits), signed_b = sign_extend(b, bits);
    switch (atom) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        return b == 0           ? fail(machine, EXPRESSION_BAD)
               : signed_b == -1 ? -a
                                : (uint64_t)(signed_a / signed_b);
    case DW_OP_mod:
        return b == 0 ? fail(machine, EXPRESSION_BAD) : a % b;
    case DW_OP_shl:
        return b < bits ? a << b : 0;
    case DW_OP_shr:
        return b < bits ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_a >> min_u64(b, 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return signed_a < signed_b;
    case DW_OP_le:
        return signed_a <= signed_b;
    case DW_OP_gt:
        return signed_a > signed_b;
    default:
        return signed_a >= signed_b;
    }
}

/* Moves the top entry down past `count - 1` others. */
static void rotate(struct machine *machine, size_t count)
{
    const uint64_t top = pick(machine, 0);
    pick(machine, count - 1);
    if (machine->status != EXPRESSION_OK)
        return;
    uint64_t *first = machine->stack + machine->depth - count;
    memmove(first + 1, first, (count - 1) * sizeof *first);
    *first = top;
}

static uint64_t compute(struct machine *machine, const Dwarf_Op *operation)
{
    struct expression_context *context = machine->context;
    const uint8_t atom = operation->atom;
    uint64_t value = 0;
    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return atom - (unsigned)DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return operation->number;
    case DW_OP_addr:
        return operation->number + context->bias;
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_value(machine, atom - (unsigned)DW_OP_breg0) + operation->number;
    case DW_OP_bregx:
        return register_value(machine, operation->number) + operation->number2;
    case DW_OP_fbreg:
        return context->has_frame_base ? context->frame_base + operation->number
                                       : fail(machine, EXPRESSION_BAD);
    case DW_OP_call_frame_cfa:
        return context->has_cfa ? context->cfa : fail(machine, EXPRESSION_BAD);
    case DW_OP_dup:
        return pick(machine, 0);
    case DW_OP_over:
        return pick(machine, 1);
    case DW_OP_pick:
        return pick(machine, operation->number);
    case DW_OP_deref:
        return dereference(machine, context->arch->word_size);
    case DW_OP_deref_size:
        return dereference(machine, operation->number);
    case DW_OP_plus_uconst:
        return pop(machine) + operation->number;
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_abs:
        value = pop(machine);
        return sign_extend(value, context->arch->word_size * 8U) < 0 ? -value : value;
    case DW_OP_and ... DW_OP_mul:
    case DW_OP_or:
    case DW_OP_plus:
    case DW_OP_shl ... DW_OP_xor:
    case DW_OP_eq ... DW_OP_ne:
        return combine(machine, atom);
    default:
        return context->resolve && context->resolve(context, operation, &value)
                   ? value
                   : fail(machine, EXPRESSION_BAD);
    }
}

static size_t branch_target(struct machine *machine, const Dwarf_Op *operations, size_t count,
                            size_t index)
{
    const uint64_t offset =
        operations[index].offset + 3 + (uint64_t)sign_extend(operations[index].number, 16);
    for (size_t i = 0; i < count; i++)
        if (operations[i].offset == offset)
            return i;
    return offset > operations[count - 1].offset ? count : (size_t)fail(machine, EXPRESSION_BAD);
}

int64_t expression_register(const Dwarf_Op *operation)
{
    if (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31)
        return operation->atom - DW_OP_reg0;
    return operation->atom == DW_OP_regx ? (int64_t)min_u64(operation->number, INT32_MAX) : -1;
}

enum expression_status expression_evaluate(struct expression_context *context,
                                           const Dwarf_Op *operations, size_t count,
                                           struct expression_result *result)
{
    struct machine machine = {.context = context};
    result->is_address = true;
    for (size_t i = 0, steps = 0; i < count && machine.status == EXPRESSION_OK; steps++) {
        const Dwarf_Op *operation = &operations[i];
        const uint8_t atom = operation->atom;
        i = atom == DW_OP_skip || (atom == DW_OP_bra && pop(&machine))
                ? branch_target(&machine, operations, count, i)
                : i + 1;
        if (steps == MOST_STEPS) {
            fail(&machine, EXPRESSION_BAD);
        } else if (expression_register(operation) >= 0) {
            push(&machine, register_value(&machine, (uint64_t)expression_register(operation)));
            result->is_address = false;
        } else if (atom == DW_OP_stack_value) {
            result->is_address = false;
        } else if (atom == DW_OP_drop) {
            pop(&machine);
        } else if (atom == DW_OP_swap || atom == DW_OP_rot) {
            rotate(&machine, atom == DW_OP_swap ? 2 : 3);
        } else if (atom != DW_OP_skip && atom != DW_OP_bra && atom != DW_OP_nop) {
            push(&machine, compute(&machine, operation));
        }
    }
    result->value = pop(&machine);
    return machine.status;
}
