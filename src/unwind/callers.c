#include "unwind/callers.h"

#include "object/dynamic.h"

enum { LARGEST_CODE = 64 << 20, MOST_CALLERS = 256 };

static bool is_exported(struct object *object, uint64_t entry)
{
    const struct elf_symbols *symbols = dynamic_symbols(object);
    uint64_t size;
    for (size_t i = 0; i < elf_symbols_count(symbols); i++)
        if (elf_symbol_extent(symbols, i, &size) == entry)
            return true;
    return false;
}

/* Returns false at a branch to the function's entry that leaves no return address of its own. */
static bool list_calls(const struct flow_code *code, struct call_list *calls)
{
    const struct range function = code->function;
    for (uint64_t at = align_up(code->start, 4);
         aarch64_find_branch(code->bytes, code->start, function.start, &at); at += 4) {
        struct instruction branch;
        aarch64_decode(span_from(code->bytes, at - code->start), at, &branch);
        if (branch.kind == INSTRUCTION_CALL && calls->count < MOST_CALLERS)
            *PUSH(calls->return_addresses, calls->count) = at + 4;
        else if (at < function.start || at >= function.end)
            return false;
    }
    return true;
}

const struct call_list *site_callers(struct module_rules *rules, struct site *site)
{
    if (site->sought_callers || rules->arch != &arch_aarch64 || !site_find_function(rules, site))
        return &site->callers;
    site->sought_callers = true;
    struct flow_code code = module_code(rules, site->address);
    code.function = (struct range){site->function_entry, max_u64(site->function_end, site->pc)};
    object_work_on(rules->object, STAGE_BINARY, code.bytes.size);
    if (code.bytes.size > LARGEST_CODE || is_exported(rules->object, site->function_entry) ||
        !list_calls(&code, &site->callers))
        site->callers.count = 0;
    return &site->callers;
}
