/* Cuts the native stack into one stretch for each call, and judges the line of each. */
#include "runtime/bash/shell.h"

#include "runtime/kit/origins.h"
#include "unwind/flow.h"

/* The function that runs a body is not exported, but its next call is for the RETURN trap. */
static bool runs_function(const struct inspection *inspection, uint64_t pc)
{
    enum { MOST_INSTRUCTIONS = 12 };
    const struct arch *arch = inspection->process->arch;
    for (int count = 0; count < MOST_INSTRUCTIONS; count++) {
        const uint64_t start = arch_code_address(arch, pc);
        const struct flow_code code = {
            .arch = arch,
            .bytes = object_bytes(inspection->object, start - inspection->bias),
            .start = start};
        const struct instruction next = flow_decode(&code, pc);
        if (next.kind == INSTRUCTION_CALL)
            return arch_code_address(arch, next.target) ==
                   arch_code_address(arch, inspection_export(inspection, "run_return_trap"));
        pc = next.kind == INSTRUCTION_JUMP && !next.conditional ? next.target : pc + next.size;
    }
    return false;
}

static enum native_role role_by_name(const char *name)
{
    /* The compiler gives the parts and copies of a function a suffix. */
    const size_t length = strcspn(name, ".");
    if (origins_listed(name, length, "execute_command_internal"))
        return NATIVE_COMMAND;
    if (origins_listed(name, length, "parse_and_execute parse_string"))
        return NATIVE_INPUT;
    if (origins_listed(name, length, "wait_for"))
        return NATIVE_WAIT;
    if (origins_listed(name, length, "do_redirections"))
        return NATIVE_REDIRECT;
    return origins_listed(name, length, "command_substitute expand_words") ||
                   text_ends_with(name, "_builtin")
               ? NATIVE_ON_LINE
               : NATIVE_OTHER;
}

bool bash_find_roles(struct shell *shell)
{
    const struct inspection *inspection = shell->inspection;
    const struct stack *stack = &shell->thread->stack;
    enum native_role *roles = shell->roles = ALLOCATE(enum native_role, stack->count + 1);
    bool runs_command = false;
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        const char *name =
            frame_function_name(inspection->unwinder->objects, inspection->process, frame);
        roles[i] = name ? role_by_name(name) : NATIVE_OTHER;
        /* A frame does not say whether its code is Thumb. */
        if (!roles[i] && i && roles[i - 1] == NATIVE_COMMAND &&
            (runs_function(inspection, frame->pc) ||
             (inspection->process->arch->has_thumb && runs_function(inspection, frame->pc | 1))))
            roles[i] = NATIVE_FUNCTION;
        runs_command |= roles[i] == NATIVE_COMMAND;
        inspection_beat(inspection);
    }
    return runs_command;
}

/* Bash prints every command into a buffer, a compound one at least before it forks for it. Only its
 * first word is looked at. */
static bool command_starts_with(const struct shell *shell, const char *words)
{
    AUTO_FREE char *start = bash_text(shell, bash_pointer(shell, "the_printed_command"), 8);
    return origins_listed(start, strcspn(start, " \n"), words);
}

static bool is_simple_command(const struct shell *shell)
{
    return !command_starts_with(shell, "( (( [[ { ! case for if select time until while");
}

/* A simple command sets both counters to its line, and sets `line_number` back before it waits. A
 * compound command sets neither until it has opened its files, or not at all. */
static void judge_innermost(const struct shell *shell, struct call_site *site, bool redirects,
                            const char *function)
{
    const uint32_t latest = bash_int(shell, "line_number_for_err_trap");
    site->has_line = true;
    site->line = bash_int(shell, "line_number");
    if (site->awaits_child) {
        /* A pipeline makes them equal, so if they differ then one of its parts has set a line. */
        site->is_sure = is_simple_command(shell) ||
                        (latest != site->line && !command_starts_with(shell, "( ! time"));
        site->line = latest;
    } else if (redirects) {
        /* Before a function's first simple command, the name is still that of the function. */
        AUTO_FREE char *command =
            bash_text(shell, bash_pointer(shell, "this_command_name"), HEAP_LONGEST_NAME);
        site->is_sure = latest == site->line && is_simple_command(shell) && *command &&
                        !text_equal(command, function);
    }
}

/* Returns false for a file. The lines within a text are not those of any file, so the line from
 * which bash entered the outermost text stands for them. */
static bool enter_text(struct call_sites *sites, const char *name, uint32_t line)
{
    static const char *const commands[] = {
        "eval", "command substitution", "process substitution", "nofork comsub", "fc", "", NULL};
    static const char *const interruptions[] = {
        "trap",        "exit trap",      "debug trap",     "error trap",
        "return trap", "interrupt trap", "PROMPT_COMMAND", "bash_execute_unix_command",
        NULL};
    if (!text_among(name, commands) && !text_among(name, interruptions))
        return false;
    struct call_site *site = &sites->items[sites->count - 1];
    for (size_t i = 0; i + 1 < sites->count && text_equal(name, "error trap"); i++)
        sites->items[i].is_in_error_trap = true;
    *site = (struct call_site){.host = NOT_FOUND,
                               .line = line,
                               .has_line = true,
                               .is_sure = text_among(name, commands),
                               .in_text = true};
    return true;
}

/* Moves on to the enclosing input, and tells whether the one that was left is a file. */
static bool passes_file(const struct shell *shell, struct inputs *inputs, struct call_sites *sites)
{
    sites->are_torn |= !inputs->saved;
    if (sites->are_torn)
        return false;
    AUTO_FREE char *name = bash_text(shell, bash_word(shell, inputs->current, INPUT_NAME), 32);
    const uint32_t line = bash_leave_input(shell, inputs);
    return !text_equal(name, "-c") && !enter_text(sites, name, line);
}

struct call_sites bash_read_sites(const struct shell *shell, const char *function)
{
    struct inputs inputs = bash_inputs(shell);
    struct call_sites sites = {0};
    *PUSH(sites.items, sites.count) = (struct call_site){.host = NOT_FOUND};
    bool redirects = false;
    for (size_t i = 0; i < shell->thread->stack.count && !shell->heap->failed; i++) {
        const enum native_role role = shell->roles[i];
        struct call_site *site = &sites.items[sites.count - 1];
        if (role == NATIVE_FUNCTION ||
            (role == NATIVE_INPUT && passes_file(shell, &inputs, &sites))) {
            *PUSH(sites.items, sites.count) = (struct call_site){.host = NOT_FOUND};
        } else if (site->host != NOT_FOUND) {
            continue;
        } else if (role == NATIVE_COMMAND) {
            site->host = i;
            site->awaits_child = !site->in_text && i && shell->roles[i - 1] == NATIVE_WAIT;
        } else if (role == NATIVE_ON_LINE || role == NATIVE_REDIRECT) {
            site->is_sure = role == NATIVE_ON_LINE;
            redirects |= role == NATIVE_REDIRECT && sites.count == 1;
        }
    }
    /* A text may be running in frames that the walk has missed. */
    sites.are_torn |= inputs.saved && !stack_is_perfect(&shell->thread->stack);
    if (!sites.items->in_text)
        judge_innermost(shell, sites.items, redirects, function);
    return sites;
}
