#include "runtime/go/unwind.h"

#include "object/function.h"
#include "unwind/fallback.h"

enum site_role go_site_role(const struct module_rules *rules, const struct site *site)
{
    static const char *const outermost[] = {"runtime.goexit",
                                            "runtime.mstart",
                                            "runtime.rt0_go",
                                            "runtime.mcall",
                                            "runtime.morestack",
                                            "runtime.clone",
                                            NULL};
    static const char *const switching[] = {"runtime.asmcgocall",
                                            "runtime.systemstack",
                                            "runtime.cgocallback",
                                            "runtime.nanotime1",
                                            "runtime.walltime",
                                            "time.now",
                                            NULL};
    struct symbol_match function;
    if (!object_function(rules->object, site->address, &function))
        return ROLE_PLAIN;
    AUTO_FREE char *name = text_copy(function.name);
    if (text_ends_with(name, ".abi0"))
        *strrchr(name, '.') = '\0';
    if (text_among(name, outermost))
        return site->exact ? ROLE_PLAIN : ROLE_OUTERMOST;
    return text_among(name, switching) ? ROLE_SWITCHES_STACK : ROLE_PLAIN;
}

static bool calls_c(const struct position *position)
{
    const struct site *site = position->site;
    struct symbol_match function;
    return site->has_call && site->call.indirect &&
           object_function(position->object, site->address, &function) &&
           text_starts_with(function.name, "runtime.asmcgocall");
}

/* Around a call into C, Go keeps two words on the system stack: how deep the goroutine's stack was,
 * and the goroutine, whose second word is the top of that stack. */
static enum step_status step_by_saved_goroutine(struct walk *walk, const struct cursor *from,
                                                const struct position *position, uint64_t saved_at,
                                                struct cursor *to)
{
    uint64_t depth, goroutine, top;
    if (!walk_read(walk, saved_at, 8, &depth) || !walk_read(walk, saved_at + 8, 8, &goroutine) ||
        depth - 1 >= LARGEST_FRAME || goroutine <= depth || (depth | goroutine) % 8)
        return STEP_NO_RULE;
    if (!walk_read(walk, goroutine + 8, 8, &top))
        return STEP_NEEDS_MEMORY;
    struct cursor before_switch = *from;
    before_switch.guessed = true;
    register_set(&before_switch.registers, walk->arch->sp, top - depth);
    const enum step_status status =
        cfi_step(walk, &before_switch, position->site->row, position->bias, to);
    return status != STEP_OK || is_caller_of(walk, position, to, LINK_REACHES) ? status
                                                                               : STEP_NO_RULE;
}

static enum step_status step_to_goroutine(struct walk *walk, const struct cursor *from,
                                          const struct position *position, struct cursor *to)
{
    static const uint8_t offsets[] = {0, 40}; /* in newer and older releases */
    enum step_status status = STEP_NO_RULE;
    if (walk->arch == &arch_x86_64 && calls_c(position) && position->site->row &&
        !walk->request->may_get_registers)
        for (size_t i = 0; i < COUNT_OF(offsets) && status == STEP_NO_RULE; i++)
            status = step_by_saved_goroutine(walk, from, position,
                                             cursor_sp(walk, from) + offsets[i], to);
    return status == STEP_NO_RULE ? STEP_NEEDS_REGISTER : status;
}

/* When Go switches stacks, it moves sp to the new stack and leaves the frame pointer on the old. */
enum step_status go_step_across_stacks(struct walk *walk, const struct cursor *from,
                                       const struct position *position, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    if (!register_known(&from->registers, arch->fp))
        return step_to_goroutine(walk, from, position, to);
    const struct frame_layout *layout = site_layout(position->rules, position->site);
    const bool own_record = layout && layout->has_frame_record;
    const enum step_status owner =
        own_record
            ? STEP_NO_RULE
            : step_to_owner_of_record(walk, from, position, LINK_UNLIKELY, RECORD_OWNER_SEARCH, to);
    if (owner != STEP_NO_RULE)
        return owner;
    const enum step_status status =
        step_by_frame_record(walk, from, from->registers.value[arch->fp], to);
    if (status != STEP_OK)
        return status;
    to->guessed |= !own_record;
    return walk_is_code(walk, to->registers.pc) ? STEP_OK : STEP_NO_RULE;
}

/* Go's tables do not mention the frame pointer, which its switches between stacks depend on. */
void go_restore_frame_pointer(struct walk *walk, const struct cursor *from,
                              const struct position *position, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    const uint64_t record = cursor_sp(walk, to) - 16;
    uint64_t saved;
    if (arch != &arch_x86_64)
        return;
    const bool known = register_known(&from->registers, arch->fp);
    const struct frame_layout *layout = known ? NULL : site_layout(position->rules, position->site);
    const bool has_record =
        known ? from->registers.value[arch->fp] == record : layout && layout->has_frame_record;
    if (has_record && walk_read(walk, record, 8, &saved))
        register_set(&to->registers, arch->fp, saved);
}
