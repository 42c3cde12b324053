#include "symbols/arguments.h"

#include <dwarf.h>

#include "object/expression.h"
#include "object/function.h"

enum { MOST_CALLERS = 8, DEEPEST_NESTING = 64 };

struct frame_context {
    struct expression_context expression;
    struct value_source *source;
    const struct registers *all_registers;
    size_t index;
    int callers_consulted;
    uint64_t address; /* in the file */
    struct scope_chain scopes;
    Dwarf_Attribute *attribute; /* being evaluated */
};

static bool read_memory(struct expression_context *expression, uint64_t address, size_t size,
                        uint64_t *value)
{
    const struct span bytes = value_source_at(
        CONTAINER_OF(expression, struct frame_context, expression)->source, address);
    *value = span_integer(bytes, 0, size);
    return bytes.size >= size;
}

static bool resolve_operation(struct expression_context *expression, const Dwarf_Op *operation,
                              uint64_t *value);

static bool evaluate(struct frame_context *context, Dwarf_Attribute *attribute,
                     const Dwarf_Op *operations, size_t count, struct expression_result *result)
{
    context->attribute = attribute;
    return expression_evaluate(&context->expression, operations, count, result) == EXPRESSION_OK;
}

static bool evaluate_attribute(struct frame_context *context, Dwarf_Attribute *attribute,
                               uint64_t *value)
{
    Dwarf_Op *operations;
    size_t count;
    struct expression_result result = {0};
    const bool known =
        attribute &&
        dwarf_getlocation_addr(attribute, context->address, &operations, &count, 1) == 1 &&
        evaluate(context, attribute, operations, count, &result);
    *value = result.value;
    return known;
}

/* Prepares to evaluate expressions in frame number `index`. Returns false if DWARF has no
 * function there. */
static bool enter_frame(struct frame_context *context, struct value_source *source,
                        const struct registers *registers, size_t index)
{
    const struct stack *stack = &source->thread->stack;
    const struct arch *arch = source->process->arch;
    const uint64_t address = context->address = frame_lookup_address(&stack->frames[index]);
    struct object *object = stack->frames[index].is_signal
                                ? NULL
                                : object_at(source->objects, source->process, &context->address);
    if (!object || !scopes_find(object, context->address, &context->scopes) ||
        !context->scopes.count)
        return false;
    const bool has_caller = index + 1 < stack->count && !stack->frames[index + 1].guessed;
    context->expression = (struct expression_context){
        .arch = arch,
        .registers = &registers[index],
        .bias = address - context->address,
        .has_cfa = has_caller,
        .cfa = has_caller ? registers[index + 1].value[arch->sp] : 0,
        .read = read_memory,
        .resolve = resolve_operation,
    };
    context->source = source;
    context->all_registers = registers;
    context->index = index;
    Dwarf_Attribute base;
    context->expression.has_frame_base = evaluate_attribute(
        context, dwarf_attr(&context->scopes.functions[0], DW_AT_frame_base, &base),
        &context->expression.frame_base);
    return true;
}

static bool find_call_site(Dwarf_Die *scope, uint64_t return_address, Dwarf_Die *site, int depth)
{
    Dwarf_Die child;
    FOR_EACH_CHILD (child, depth < DEEPEST_NESTING ? scope : NULL) {
        if (!die_is_call_site(&child)) {
            if (find_call_site(&child, return_address, site, depth + 1))
                return true;
        } else if (call_site_return_address(&child) == return_address) {
            *site = child;
            return true;
        }
    }
    return false;
}

/* Whether a call site calls `function` itself. If a tail call came between, the site's values were
 * meant for another function. */
static bool site_calls(Dwarf_Die *site, Dwarf_Die *function)
{
    Dwarf_Die origin;
    if (!die_reference(site, DW_AT_call_origin, &origin) &&
        !die_reference(site, DW_AT_abstract_origin, &origin))
        return false;
    const char *name = die_text(function, DW_AT_name);
    return name && text_equal(name, die_text(&origin, DW_AT_name)) &&
           text_equal(die_text(function, DW_AT_linkage_name),
                      die_text(&origin, DW_AT_linkage_name));
}

/* Finds what a register held when the function was entered. The caller's DWARF may say what it
 * passed. */
static bool entry_value(struct frame_context *context, int64_t number, uint64_t *value)
{
    if (!context->expression.has_cfa || context->callers_consulted == MOST_CALLERS || number < 0)
        return false;
    AUTO_FREE struct frame_context *caller = ALLOCATE(struct frame_context, 1);
    caller->callers_consulted = context->callers_consulted + 1;
    Dwarf_Die site, parameter;
    if (!enter_frame(caller, context->source, context->all_registers, context->index + 1) ||
        !find_call_site(&caller->scopes.functions[0], caller->address + 1, &site, 0) ||
        !site_calls(&site, &context->scopes.functions[0]))
        return false;
    FOR_EACH_CHILD (parameter, &site) {
        Dwarf_Attribute attribute;
        Dwarf_Op *location;
        size_t count;
        if (dwarf_getlocation(dwarf_attr(&parameter, DW_AT_location, &attribute), &location,
                              &count) == 0 &&
            count == 1 && expression_register(location) == number)
            return evaluate_attribute(caller,
                                      dwarf_attr(&parameter,
                                                 dwarf_hasattr(&parameter, DW_AT_call_value)
                                                     ? DW_AT_call_value
                                                     : DW_AT_GNU_call_site_value,
                                                 &attribute),
                                      value);
    }
    return false;
}

static bool resolve_operation(struct expression_context *expression, const Dwarf_Op *operation,
                              uint64_t *value)
{
    struct frame_context *context = CONTAINER_OF(expression, struct frame_context, expression);
    Dwarf_Attribute inner;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_getlocation_attr(context->attribute, operation, &inner) != 0)
        return false;
    switch (operation->atom) {
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return dwarf_getlocation(&inner, &operations, &count) == 0 && count == 1 &&
               entry_value(context, expression_register(operations), value);
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        if (dwarf_formaddr(&inner, value) != 0)
            return false;
        *value += expression->bias;
        return true;
    default:
        return false;
    }
}

static bool add_piece(struct frame_context *context, Dwarf_Attribute *attribute,
                      const Dwarf_Op *operations, size_t count, size_t size, struct buffer *out)
{
    struct expression_result result;
    Dwarf_Block block;
    struct span bytes;
    if (count == 1 && operations->atom == DW_OP_implicit_value &&
        dwarf_getlocation_implicit_value(attribute, operations, &block) == 0)
        bytes = (struct span){block.data, (size_t)block.length};
    else if (!evaluate(context, attribute, operations, count, &result))
        return false;
    else if (result.is_address)
        bytes = value_source_at(context->source, result.value);
    else
        bytes = (struct span){(const uint8_t *)&result.value, context->expression.arch->word_size};
    if (bytes.size < size)
        return false;
    buffer_add(out, bytes.data, size);
    return true;
}

static bool read_constant(Dwarf_Attribute *attribute, size_t size, struct buffer *out)
{
    Dwarf_Block block;
    Dwarf_Word number;
    if (dwarf_formblock(attribute, &block) == 0 && block.length >= size)
        buffer_add(out, block.data, size);
    else if (size <= sizeof number && dwarf_formudata(attribute, &number) == 0)
        buffer_add_integer(out, number, size);
    return out->size == size;
}

static bool read_variable(struct frame_context *context, Dwarf_Die *variable, size_t size,
                          struct buffer *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
        return read_constant(&attribute, size, out);
    if (dwarf_getlocation_addr(dwarf_attr(variable, DW_AT_location, &attribute), context->address,
                               &operations, &count, 1) != 1)
        return false;
    for (size_t first = 0, end = 0; first < count && out->size < size; first = ++end) {
        while (end < count && operations[end].atom != DW_OP_piece)
            end++;
        const size_t piece =
            min_size(end < count ? operations[end].number : size, size - out->size);
        if (!add_piece(context, &attribute, operations + first, end - first, piece, out))
            return false;
    }
    return out->size == size;
}

static bool is_parameter(Dwarf_Die *die)
{
    /* Go lists results among the parameters. */
    Dwarf_Attribute attribute;
    bool is_result = false;
    dwarf_formflag(dwarf_attr_integrate(die, DW_AT_variable_parameter, &attribute), &is_result);
    return dwarf_tag(die) == DW_TAG_formal_parameter && !is_result && die_text(die, DW_AT_name);
}

/* An inlined or cloned copy may list its parameters in another order, or omit some. */
static Dwarf_Die instance_of(Dwarf_Die *parameter, Dwarf_Die *function)
{
    Dwarf_Die child;
    FOR_EACH_CHILD (child, function)
        if (is_parameter(&child) &&
            text_equal(die_text(&child, DW_AT_name), die_text(parameter, DW_AT_name)))
            return child;
    return *parameter;
}

static void add_argument(struct frame_context *context, Dwarf_Die *parameter, struct buffer *out)
{
    Dwarf_Die type;
    buffer_format(out, "%s%s=", out->size ? ", " : "", die_text(parameter, DW_AT_name));
    const size_t size = die_reference(parameter, DW_AT_type, &type)
                            ? value_scalar_size(context->expression.arch, &type)
                            : 0;
    AUTO_BUFFER struct buffer bytes = {0};
    if (size == 0)
        buffer_add_text(out, "...");
    else if (read_variable(context, parameter, size, &bytes))
        value_format(context->source, &type, buffer_span(&bytes), out);
    else
        buffer_add_text(out, "<optimized out>");
}

static char *format_arguments(struct frame_context *context, Dwarf_Die *function)
{
    Dwarf_Die declared = *function, parameter;
    die_reference(function, DW_AT_abstract_origin, &declared);
    struct buffer text = {0};
    FOR_EACH_CHILD (parameter, &declared) {
        if (is_parameter(&parameter)) {
            Dwarf_Die instance = instance_of(&parameter, function);
            add_argument(context, &instance, &text);
        }
    }
    return buffer_take_text(&text);
}

void arguments_resolve(struct value_source *source, struct thread *thread,
                       const struct registers *registers)
{
    AUTO_FREE struct frame_context *context = ALLOCATE(struct frame_context, 1);
    for (size_t i = 0; i < thread->stack.count; i++) {
        if (!enter_frame(context, source, registers, i)) {
            (void)PUSH(thread->arguments, thread->argument_count);
            continue;
        }
        for (size_t depth = context->scopes.count; depth-- > 0;) {
            char *text = thread->stack.frames[i].guessed
                             ? NULL
                             : format_arguments(context, &context->scopes.functions[depth]);
            *PUSH(thread->arguments, thread->argument_count) = text;
        }
    }
}
