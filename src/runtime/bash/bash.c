/* Bash's entry in the table of runtimes. */
#include "object/dynamic.h"
#include "runtime/bash/shell.h"
#include "runtime/kit/origins.h"

#define KEYWORD "bash"

static bool claims(const struct object *object)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, "execute_command_internal", &symbol);
}

/* A dump often has many shells. Two requests bring nearly all that a small script needs: the
 * executable's variables, which mostly lie just below this one, and the start of the heap. */
static void prefetch(const struct shell *shell)
{
    enum { VARIABLES = 8 << 10, START_OF_HEAP = 72 << 10 };
    const uint64_t last = inspection_export(shell->inspection, "global_variables");
    heap_prefetch(shell->heap, last - min_u64(last, VARIABLES), VARIABLES + sizeof last);
    heap_prefetch(shell->heap, bash_pointer(shell, "global_variables"), START_OF_HEAP);
}

static bool is_at_prompt(const struct shell *shell)
{
    const struct wait *wait = &shell->thread->wait;
    return (wait_kind(wait) == CALL_READ || wait->polled_count == 1) &&
           stack_is_perfect(&shell->thread->stack) && bash_int(shell, "interactive");
}

static void read_shell(struct shell *shell, bool runs_command)
{
    static const char *const versions[] = {"4.4", "5.0", "5.1", "5.2", "5.3", NULL};
    struct inspection *inspection = shell->inspection;
    prefetch(shell);
    const char *version = inspection_constant(inspection, bash_pointer(shell, "dist_version"));
    const bool is_known = heap_require(shell->heap, version) && text_among(version, versions);
    if (is_known && bash_find_arrays(shell)) {
        shell->is_before_5_1 = strcmp(version, "5.1") < 0;
        shell->miscounts_lines = text_equal(version, "5.0");
        roster_enrol(&inspection->roster, (uint32_t)inspection->roster.items->tid, *shell->rings);
        shell->thread->runtime.is_idle = !runs_command && is_at_prompt(shell);
        interpreter_read_stacks(&shell->interpreter);
    } else if (!runs_command) {
        /* It has no frames to miss, and may not even have made its variables yet. */
    } else if (shell->heap->failed) {
        inspection_note_damage(inspection);
    } else if (!is_known) {
        inspection_note(inspection, "Bash %.16s is not a known version" ONLY_NATIVE, version);
    } else {
        inspection_note(inspection,
                        "FUNCNAME, BASH_SOURCE or BASH_LINENO is unset or replaced" ONLY_NATIVE);
    }
}

/* Bash runs all commands on its main thread. */
static void inspect(struct inspection *inspection)
{
    struct thread *thread = inspection->process->threads;
    if (!inspection->process->thread_count || !thread->stack.count)
        return;
    struct shell shell = {.interpreter = {.inspection = inspection,
                                          .read_chain = bash_read_chain,
                                          .name_frame = bash_name_frame},
                          .inspection = inspection,
                          .heap = &inspection->heap,
                          .thread = thread};
    read_shell(&shell, bash_find_roles(&shell));
    free(shell.roles);
}

/* A script that the distribution ships is a program like any other. These files are only sourced.
 */
static void label_place(struct place *place, const char *module)
{
    static const char *const libraries[] = {
        "/lib/lsb/", "/usr/lib/lsb/",         "/usr/share/bash-completion/", "/etc/profile",
        "/etc/bash", "/etc/init.d/functions", "/etc/rc.d/init.d/functions",  NULL};
    static const char *const packages[] = {"/node_modules/", "/third_party/", "/vendor/", NULL};
    if (module && !place->function && text_equal(path_base_name(module), "bash"))
        place->origin = ORIGIN_RUNTIME;
    if (!text_equal(place->runtime, KEYWORD))
        return;
    const char *package = origins_after(place->source, packages);
    if (text_starts_with_any(place->source, libraries))
        place->origin = ORIGIN_LIBRARY;
    else if (package)
        origins_set(place, ORIGIN_DEPENDENCY, package, strcspn(package, "/."));
}

const struct runtime runtime_bash = {.keyword = KEYWORD,
                                     .title = "Bash",
                                     .claims = claims,
                                     .inspect = inspect,
                                     .label_place = label_place};
