#include "unwind/site.h"

#include "object/function.h"

struct module_rules *module_rules_get(struct unwinder_state *state, uint32_t file)
{
    if (file < state->file_count && state->by_file[file])
        return state->by_file[file];
    struct object *object = objects_get(state->objects, file);
    if (!object)
        return NULL;
    while (state->file_count <= file)
        (void)PUSH(state->by_file, state->file_count);
    struct module_rules *rules = state->by_file[file] = ALLOCATE(struct module_rules, 1);
    rules->object = object;
    rules->arch = object->binary.header.arch;
    rules->hooks = state->hooks;
    object_inflate_ahead(object);
    cfi_tables_init(&rules->tables, object);
    return rules;
}

struct flow_code module_code(const struct module_rules *rules, uint64_t address)
{
    struct flow_code code = {.arch = rules->arch, .all_code = object_all_code(rules->object)};
    if (rules->arch)
        code.bytes = object_code(rules->object, address, &code.start);
    return code;
}

bool module_call_before(const struct module_rules *rules, uint64_t pc, struct instruction *call)
{
    const struct flow_code code = module_code(rules, pc - 2);
    return code.bytes.size && flow_call_before(&code, pc, call);
}

static void find_trampoline(const struct module_rules *rules, struct site *site)
{
    const struct arch *arch = rules->arch;
    for (size_t i = 0; i < arch->trampoline_count; i++) {
        const struct trampoline *trampoline = &arch->trampolines[i];
        const uint8_t offsets[] = {0, trampoline->second_instruction, trampoline->last_instruction,
                                   trampoline->size};
        for (size_t at = 0; at < (site->exact ? COUNT_OF(offsets) - 1 : 1); at++) {
            const struct span code =
                object_bytes(rules->object, arch_code_address(arch, site->pc) - offsets[at]);
            if (code.size >= trampoline->size &&
                memcmp(code.data, trampoline->code, trampoline->size) == 0) {
                site->trampoline = trampoline;
                site->into_trampoline = at > 0;
            }
        }
    }
}

bool site_starts_a_thread(const struct module_rules *rules, const struct site *site)
{
    enum { STARTUP_CODE = 64, CLONE_CODE = 160, BYTES_BEFORE = 32 };
    static const char *const starters[] = {"_start", "_dl_start_user", "__start_context",
                                           "__startcontext", NULL};
    static const char *const cloners[] = {"clone", "__clone", "clone3", "__clone3", NULL};
    const struct arch *arch = rules->arch;
    const uint64_t entry = arch_code_address(arch, rules->object->binary.header.entry);
    struct symbol_match function;
    const bool named = symbol_table_function(rules->object, site->address, &function);
    if (named ? function.start == entry || text_among(function.name, starters)
              : entry && site->address - entry < STARTUP_CODE)
        return true;
    /* glibc calls the new thread's half of clone "thread_start". A program may use that name
     * too, so it counts only where no table says otherwise, or on ARM. */
    if (named && text_equal(function.name, "thread_start") && (!site->row || arch == &arch_arm))
        return true;
    /* On i386 a fiber returns into the middle of makecontext. */
    if (named && !site->exact && !site->has_call && text_equal(function.name, "makecontext"))
        return true;
    if (!site->has_call || !site->call.indirect)
        return false;
    if (arch->starts_thread &&
        arch->starts_thread(
            span_part(object_bytes(rules->object, site->pc - BYTES_BEFORE), 0, BYTES_BEFORE),
            object_bytes(rules->object, arch_code_address(arch, site->pc))))
        return true;
    /* The new thread's part of clone may lie past the end that its symbol gives. */
    return (named || symbol_table_function_before(rules->object, site->address, &function)) &&
           text_among(function.name, cloners) && site->address - function.start < CLONE_CODE;
}

static bool is_function_entry(struct module_rules *rules, uint64_t address)
{
    uint64_t start;
    struct symbol_match function;
    if (cfi_function_start(&rules->tables, address, &start) && start == address)
        return true;
    return symbol_table_function(rules->object, address, &function) && function.start == address;
}

/* Nothing calls a program's entry point, whatever its unwind table says. A library's entry point
 * may be any function. */
static bool is_entry_of_program(const struct module_rules *rules, const struct site *site)
{
    const struct elf_file *binary = &rules->object->binary;
    struct elf_segment loader;
    uint64_t start;
    return site->row && site->row->is_simple &&
           cfi_function_start(&rules->tables, site->address, &start) &&
           start == binary->header.entry &&
           (binary->header.type == ET_EXEC || elf_file_find_segment(binary, PT_INTERP, &loader));
}

static void find_rule(struct module_rules *rules, struct site *site)
{
    struct object *object = rules->object;
    site->row = cfi_find_row(&rules->tables, rules->arch, site->address, false);
    if (site->row && site->exact)
        cfi_forget_popped(&rules->tables, rules->arch, site->address, site->row);
    if (site->row)
        return;
    struct elf_segment index;
    if (rules->arch == &arch_arm && elf_file_find_segment(&object->binary, PT_ARM_EXIDX, &index)) {
        struct exidx_image image = {
            .index_address = index.address,
            .index = span_part(object_bytes(object, index.address), 0, index.file_size)};
        for (size_t i = 0; i < object->load_count; i++)
            if (index.address - object->loads[i].address < object->loads[i].file_size)
                image.segment_address = object->loads[i].address;
        image.segment = object_bytes(object, image.segment_address);
        exidx_find(&image, site->address, &site->exidx);
    }
    /* .debug_frame is exact at every instruction, but it is debug data: slow, and often absent. */
    if (!site->exidx.size || site->exact)
        site->row = cfi_find_row(&rules->tables, rules->arch, site->address, true);
    object_work_on(object, STAGE_BINARY, 0);
}

static void examine(struct module_rules *rules, struct site *site)
{
    object_work_on(rules->object, STAGE_BINARY, rules->object->binary.bytes.size);
    find_trampoline(rules, site);
    if (site->trampoline)
        return;
    site->has_call = !site->exact && module_call_before(rules, site->pc, &site->call);
    site->role = rules->hooks->site_role(rules, site);
    if (site->role != ROLE_PLAIN)
        return;
    find_rule(rules, site);
    if (site->row && site->row->is_signal)
        return;
    const bool is_arm_start =
        rules->arch == &arch_arm && site->has_call &&
        (!site->row || site->row->rules[rules->arch->return_register].kind == RULE_SAME);
    site->is_synthetic_return =
        !site->exact && !site->has_call && is_function_entry(rules, site->address + 1);
    if (site->is_synthetic_return || is_entry_of_program(rules, site) ||
        ((is_arm_start || (!site->row && !site->exidx.size)) && site_starts_a_thread(rules, site)))
        site->role = ROLE_OUTERMOST;
}

struct site *site_get(struct module_rules *rules, const struct arch *arch, uint64_t pc, bool exact)
{
    const uint64_t key = pc << 1 | exact;
    const size_t index = table_find(&rules->site_index, key);
    if (index != NOT_FOUND)
        return rules->sites[index];
    struct site *site = ALLOCATE(struct site, 1);
    *site =
        (struct site){.pc = pc, .address = arch_code_address(arch, pc) - !exact, .exact = exact};
    table_add(&rules->site_index, key, rules->site_count);
    *PUSH(rules->sites, rules->site_count) = site;
    if (rules->arch == arch)
        examine(rules, site);
    return site;
}

struct position walk_locate(struct walk *walk, uint64_t pc, bool exact)
{
    const uint64_t address = arch_code_address(walk->arch, pc) - !exact;
    const struct module *module = walk->last_module;
    if (!module || address < module->base || address >= module->end)
        module = process_module_at(walk->request->process, address);
    struct module_rules *rules = module ? module_rules_get(walk->state, module->file) : NULL;
    if (!rules)
        return (struct position){0};
    walk->last_module = module;
    const uint64_t bias = module->base - module->copied_from - rules->object->file.link_address;
    return (struct position){rules, rules->object, site_get(rules, walk->arch, pc - bias, exact),
                             bias};
}

bool site_find_function(struct module_rules *rules, struct site *site)
{
    if (site->sought_function || !rules->arch)
        return site->has_function;
    site->sought_function = true;
    struct symbol_match function;
    if (object_function(rules->object, site->address, &function)) {
        /* The cold part of a function is entered with its frame already built. */
        site->has_function = !strstr(function.name, ".cold");
        site->function_entry = function.start | (rules->arch->has_thumb ? site->pc & 1 : 0);
        site->function_end = function.end;
    } else if (site->row) {
        site->has_function =
            cfi_function_start(&rules->tables, site->address, &site->function_entry) &&
            cfi_is_entry(&rules->tables, rules->arch, site->function_entry);
    }
    return site->has_function;
}

struct flow_result site_flow_from(struct module_rules *rules, struct site *site, uint64_t entry)
{
    const uint64_t key = hash_integer(hash_integer(0, site->pc << 1 | site->exact), entry);
    const size_t index = table_find(&rules->flow_index, key);
    if (index != NOT_FOUND)
        return rules->flows[index];
    object_work_on(rules->object, STAGE_BINARY, 0);
    struct flow_code code = module_code(rules, site->address);
    struct symbol_match first;
    if (object_function(rules->object, arch_code_address(rules->arch, entry), &first))
        code.function = (struct range){first.start, first.end};
    const struct flow_result result = flow_from_entry(&code, entry, site->pc, site->exact);
    table_add(&rules->flow_index, key, rules->flow_count);
    return *PUSH(rules->flows, rules->flow_count) = result;
}

struct depth site_depth(struct module_rules *rules, struct site *site)
{
    if (site->sought_depth || !site_find_function(rules, site))
        return site->depth;
    site->sought_depth = true;
    object_work_on(rules->object, STAGE_BINARY, 0);
    struct flow_code code = module_code(rules, site->address);
    code.function = (struct range){
        site->function_entry,
        site->function_end ? site->function_end : cfi_next_function(&rules->tables, site->address)};
    /* A symbol may mark an address inside a function, where the frame is already built. */
    if (!site->row || !rules->tables.eh_frame ||
        cfi_is_entry(&rules->tables, rules->arch, site->function_entry))
        site->depth = depth_prove(&code, site->pc, site->exact);
    return site->depth;
}

const struct frame_layout *site_layout(struct module_rules *rules, struct site *site)
{
    if (site->sought_layout || !rules->arch)
        return site->layout;
    site->sought_layout = true;
    struct flow_result flow = {0};
    if (site_find_function(rules, site))
        flow = site_flow_from(rules, site, site->function_entry);
    if (flow.reach != FLOW_REACHES) {
        struct flow_code code = module_code(rules, site->address);
        if (site->has_function && site->function_end)
            code.function = (struct range){arch_code_address(rules->arch, site->function_entry),
                                           site->function_end};
        const struct flow_result onward = flow_to_return(&code, site->pc, site->exact);
        if (onward.reach == FLOW_REACHES)
            flow = onward;
    }
    if (flow.reach >= FLOW_LIKELY) {
        site->layout = ALLOCATE(struct frame_layout, 1);
        *site->layout = flow.layout;
    }
    return site->layout;
}
