#include "symbols/tail_calls.h"

#include <dwarf.h>

#include "object/dynamic.h"
#include "symbols/branches.h"

enum { MOST_STEPS = 1024, DEEPEST_NESTING = 128 };

/* Each function here that takes a search returns false if the search must end without a result. */
struct search {
    const struct frame_pair *pair;
    struct symbol_match callee;
    unsigned steps;
    struct tail_call_chain path, first_found;
    bool found;
    size_t common_start, common_end; /* how many calls at each end all paths share */
};

static bool follow(struct search *search, struct object *object, struct branch_target target);

static bool same_call(const struct tail_call *a, const struct tail_call *b)
{
    return a->jump.object == b->jump.object && a->jump.address == b->jump.address;
}

/* Notes a path that leads to the callee. Returns false once the paths have no call left in
 * common. */
static bool arrive(struct search *search)
{
    const struct tail_call_chain *path = &search->path, *first = &search->first_found;
    if (!search->found) {
        search->found = true;
        search->first_found = *path;
        search->common_start = search->common_end = path->count;
    }
    size_t start = 0, end = 0;
    while (start < min_size(search->common_start, path->count) &&
           same_call(&path->calls[start], &first->calls[start]))
        start++;
    while (end < min_size(search->common_end, path->count) &&
           same_call(&path->calls[path->count - 1 - end], &first->calls[first->count - 1 - end]))
        end++;
    search->common_start = start;
    search->common_end = end;
    return start || end;
}

static bool lists_all_tail_calls(Dwarf_Die *function)
{
    return die_flag(function, DW_AT_call_all_calls) ||
           die_flag(function, DW_AT_call_all_tail_calls) ||
           die_flag(function, DW_AT_GNU_all_call_sites) ||
           die_flag(function, DW_AT_GNU_all_tail_call_sites);
}

/* gcc records where the jump ends, and clang where it starts. */
static struct tail_call tail_call_at(struct object *object, Dwarf_Die *site)
{
    const uint64_t end = call_site_return_address(site);
    return (struct tail_call){{object, end ? end - 1 : die_address(site, DW_AT_call_pc)}, !end};
}

static bool follow_tail_call(struct search *search, Dwarf_Die *function, struct tail_call call)
{
    struct tail_call_chain *path = &search->path;
    for (size_t i = 0; i < path->count; i++)
        if (same_call(&path->calls[i], &call))
            return true;
    /* A tool that has rewritten the code may have left the old addresses in the call sites. */
    if (path->count == LONGEST_TAIL_CALL_CHAIN || dwarf_haspc(function, call.jump.address) <= 0)
        return false;
    struct object *object = call.jump.object;
    path->calls[path->count++] = call;
    const bool whole =
        follow(search, object,
               branch_target_at(object, call.jump.address, call.exact, INSTRUCTION_JUMP, 0));
    path->count--;
    return whole;
}

static bool follow_scope(struct search *search, struct object *object, Dwarf_Die *function,
                         Dwarf_Die *scope, int depth)
{
    Dwarf_Die child;
    int status = depth < DEEPEST_NESTING ? dwarf_child(scope, &child) : -1;
    for (; status == 0; status = dwarf_siblingof(&child, &child)) {
        if (die_is_call_site(&child)) {
            if ((die_flag(&child, DW_AT_call_tail_call) || die_flag(&child, DW_AT_GNU_tail_call)) &&
                !follow_tail_call(search, function, tail_call_at(object, &child)))
                return false;
        } else if (dwarf_tag(&child) != DW_TAG_subprogram &&
                   !follow_scope(search, object, function, &child, depth + 1)) {
            return false;
        }
    }
    return status > 0;
}

static bool find_function(struct code_address code, Dwarf_Die *function)
{
    struct scope_chain chain;
    if (!scopes_find(code.object, code.address, &chain) || !chain.count)
        return false;
    *function = chain.functions[0];
    return true;
}

static bool follow_function(struct search *search, struct code_address entry)
{
    const struct code_address callee = search->pair->callee;
    if (entry.object == callee.object && entry.address == search->callee.start)
        return arrive(search);
    Dwarf_Die function;
    if (++search->steps > MOST_STEPS || !find_function(entry, &function))
        return false;
    /* The callee may be in the cold part of this function, which has a symbol of its own. */
    if (entry.object == callee.object && dwarf_haspc(&function, callee.address) > 0)
        return arrive(search);
    return lists_all_tail_calls(&function) &&
           follow_scope(search, entry.object, &function, &function, 0);
}

static bool defines(const struct object *object, const char *name)
{
    struct elf_symbol symbol;
    return object && dynamic_find_export(object, name, &symbol);
}

/* Returns NULL unless it is clear to which file the loader has bound the name. */
static struct object *find_definer(const struct frame_pair *pair, const char *name)
{
    if (defines(pair->callee.object, name))
        return pair->callee.object;
    struct object *definer = NULL;
    for (size_t i = 0; i < pair->file_count; i++) {
        struct object *object = objects_get(pair->callee.object->objects, pair->files[i]);
        if (object == definer || !defines(object, name))
            continue;
        if (definer)
            return NULL;
        definer = object;
    }
    return definer;
}

/* Each version of the name is one more way that the call may have gone. */
static bool follow_import(struct search *search, const char *name)
{
    if (text_equal(name, search->callee.name))
        return arrive(search);
    struct object *definer = find_definer(search->pair, name);
    struct elf_symbol symbol;
    for (size_t cursor = 0; definer && dynamic_next_definition(definer, name, &cursor, &symbol);)
        if (symbol.type != STT_FUNC || !definer->binary.header.arch ||
            !follow_function(
                search, (struct code_address){
                            definer, arch_code_address(definer->binary.header.arch, symbol.value)}))
            return false;
    return definer;
}

static bool follow(struct search *search, struct object *object, struct branch_target target)
{
    if (target.import)
        return follow_import(search, target.import);
    return target.address && follow_function(search, (struct code_address){object, target.address});
}

void tail_calls_find(const struct frame_pair *pair, struct tail_call_chain *chain)
{
    struct search search = {.pair = pair};
    struct object *caller = pair->caller.object;
    chain->count = 0;
    if ((!object_debug_file(pair->callee.object) && !object_debug_file(caller)) ||
        !symbol_table_function(pair->callee.object, pair->callee.address, &search.callee))
        return;
    const uint64_t likely = caller == pair->callee.object ? search.callee.start : 0;
    if (!follow(&search, caller,
                branch_target_at(caller, pair->caller.address, false, INSTRUCTION_CALL, likely)))
        return;
    const struct tail_call_chain *first = &search.first_found;
    for (size_t i = 0; i < first->count; i++)
        if (i < search.common_start || first->count - i <= search.common_end)
            chain->calls[chain->count++] = first->calls[i];
}
