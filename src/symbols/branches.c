#include "symbols/branches.h"

#include "object/dynamic.h"

bool plt_section_at(const struct object *object, uint64_t address, struct elf_section *section)
{
    for (*section = (struct elf_section){0}; elf_file_next_section(&object->binary, section);)
        if (text_starts_with(section->name, ".plt") &&
            address - section->header.sh_addr < section->header.sh_size)
            return true;
    return false;
}

static struct branch_target target_of(struct object *object, const struct instruction *branch,
                                      uint64_t likely)
{
    if (branch->indirect)
        return (struct branch_target){
            .import = branch->slot ? dynamic_slot_name(object, branch->slot) : NULL};
    const uint64_t address = arch_code_address(object->binary.header.arch, branch->target);
    struct elf_section plt;
    struct symbol_match function;
    if (address != likely && plt_section_at(object, address, &plt))
        return (struct branch_target){
            .import = dynamic_slot_name(object, dynamic_stub_slot(object, branch->target))};
    /* The tail of one instruction can look like another, so the target must start a function. */
    const bool is_function =
        address == likely ||
        (symbol_table_function(object, address, &function) && function.start == address);
    return (struct branch_target){.address = is_function ? address : 0};
}

struct branch_target branch_target_at(struct object *object, uint64_t address, bool exact,
                                      enum instruction_kind kind, uint64_t likely)
{
    const struct arch *arch = object->binary.header.arch;
    struct branch_target target = {0};
    struct symbol_match function;
    if (!arch)
        return target;
    const bool is_thumb =
        arch->has_thumb && symbol_table_function(object, address, &function) && function.is_thumb;
    for (unsigned size = arch->instruction_alignment; size <= arch->longest_call;
         size += arch->instruction_alignment) {
        const uint64_t start = exact ? address : address + 1 - size;
        struct instruction branch = {0};
        arch->decode(object_bytes(object, start), start | is_thumb, &branch);
        if (branch.kind == kind && branch.size == size)
            target = target_of(object, &branch, likely);
        if (target.address || target.import)
            break;
    }
    return target;
}
