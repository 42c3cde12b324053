#include "unwind/callers.h"

#include "object/dynamic.h"

enum { LARGEST_CODE = 64 << 20, CODE_PER_BEAT = 64 << 10, MOST_CALLERS = 256 };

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
static bool list_calls_in(struct span bytes, uint64_t start, struct range function,
                          struct call_list *calls)
{
    for (uint64_t at = start; aarch64_find_branch(bytes, start, function.start, &at); at += 4) {
        struct instruction branch;
        aarch64_decode(span_from(bytes, at - start), at, &branch);
        if (branch.kind == INSTRUCTION_CALL && calls->count < MOST_CALLERS)
            *PUSH(calls->return_addresses, calls->count) = at + 4;
        else if (at < function.start || at >= function.end)
            return false;
    }
    return true;
}

static bool list_calls(struct object *object, const struct flow_code *code, struct call_list *calls)
{
    for (size_t done = 0; done < code->bytes.size; done += CODE_PER_BEAT) {
        object_work_on(object, STAGE_BINARY, 0);
        const struct span part =
            span_part(code->bytes, done, min_size(CODE_PER_BEAT, code->bytes.size - done));
        if (!list_calls_in(part, code->start + done, code->function, calls))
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
    if (code.start % 4 || code.bytes.size > LARGEST_CODE ||
        is_exported(rules->object, site->function_entry) ||
        !list_calls(rules->object, &code, &site->callers))
        site->callers.count = 0;
    return &site->callers;
}
