#include "runtime/go/site.h"

enum go_site_kind go_kind_by_name(const char *name)
{
    static const struct {
        const char *name;
        enum go_site_kind kind;
    } kinds[] = {
        {"runtime.goexit", GO_OUTERMOST},
        {"runtime.mstart", GO_OUTERMOST},
        {"runtime.rt0_go", GO_OUTERMOST},
        {"runtime.clone", GO_OUTERMOST},
        {"runtime.mcall", GO_PARKS},
        {"runtime.morestack", GO_GROWS_STACK},
        {"runtime.asyncPreempt", GO_INTERRUPTS},
        {"runtime.sigpanic", GO_INTERRUPTS},
        {"runtime.sigpanic0", GO_INTERRUPTS},
        {"runtime.debugCallV2", GO_INTERRUPTS},
        {"crosscall2", GO_CALLED_BY_C},
        {"runtime.sigtramp", GO_CALLED_BY_C},
        {"runtime.asmcgocall", GO_SWITCHES_TO_C},
        {"runtime.cgocallback", GO_SWITCHES_FROM_C},
        {"runtime.systemstack", GO_SWITCHES_TO_SYSTEM},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_starts_with(name, kinds[i].name) &&
            text_among(name + strlen(kinds[i].name), (const char *const[]){"", ".abi0", NULL}))
            return kinds[i].kind;
    return GO_PLAIN;
}

/* The table gives one name to a function in assembly and to the wrapper that Go code calls it by.
 * Only the flags tell them apart. */
static enum go_site_kind kind_of(const struct go_function *function, bool exact)
{
    const enum go_site_kind kind = go_kind_by_name(function->name);
    if (kind == GO_CALLED_BY_C || kind == GO_INTERRUPTS)
        return kind;
    if (function->flags & GO_TOP_FRAME)
        return GO_OUTERMOST;
    if (!(function->flags & GO_WRITES_SP))
        return GO_PLAIN;
    return exact || kind == GO_PLAIN ? GO_SWITCHES : kind;
}

bool go_site_find(const struct go_binary *binary, uint64_t pc, bool exact, struct go_site *site)
{
    struct go_function resumed;
    if (!go_table_find(&binary->table, pc - !exact, &site->function))
        return false;
    /* The runtime makes up some return addresses, which follow a change of sp and not a call. */
    if (!exact && pc < site->function.end && go_table_find(&binary->table, pc, &resumed))
        site->function.frame_size = resumed.frame_size;
    site->kind = kind_of(&site->function, exact);
    /* On ARM the table also counts the room that a function makes on the stack it has switched to.
     * The frame on its own stack is the one that its first instruction builds. */
    if (site->kind >= GO_SWITCHES && binary->object->binary.header.arch == &arch_arm &&
        pc > site->function.start &&
        go_table_find(&binary->table, site->function.start + binary->table.instruction_unit,
                      &resumed))
        site->function.frame_size = resumed.frame_size;
    return true;
}

struct go_step go_site_step(const struct arch *arch, const struct go_site *site)
{
    const uint64_t size = (uint64_t)site->function.frame_size;
    if (!arch->has_link_register)
        return (struct go_step){.return_address = size, .caller_sp = size + arch->word_size};
    struct go_step step = {.returns_by_register = size == 0, .caller_sp = size};
    if (site->kind == GO_INTERRUPTS) {
        step.has_caller_link = true;
        step.caller_link = size;
        step.caller_sp += arch->word_size == 8 ? 16 : 4;
    }
    return step;
}
