#include "cli/check.h"

#include "cli/table.h"
#include "cli/values.h"

#define BIT(name) OPTION_BIT(OPTION_##name)
#define SELECTORS (BIT(ALL) | BIT(NAME) | BIT(COMMAND) | BIT(CGROUP))
#define LIVE_ONLY                                                                                  \
    (BIT(ALL) | BIT(CGROUP) | BIT(FOLLOW) | BIT(STOP) | BIT(SAMPLES) | BIT(INTERVAL) |             \
     BIT(SAVE_CORE))
#define PRINTING                                                                                   \
    (BIT(FORMAT) | BIT(OUTPUT) | BIT(SUMMARY) | BIT(BRIEF) | BIT(GROUP) | BIT(NO_THREAD_NAMES))

static const char *first_name(uint64_t set)
{
    return option_table[__builtin_ctzll(set)].name;
}

static bool check_pairs(uint64_t given, struct error *error)
{
    static const struct {
        uint64_t one, others;
        const char *reason;
    } conflicts[] = {
        {BIT(SUMMARY), BIT(GROUP), "it prints no stacks"},
        {BIT(SAVE_CORE), BIT(FOLLOW), "name the processes whose cores you want"},
        {BIT(ALL), BIT(NAME) | BIT(COMMAND) | BIT(CGROUP), "it selects every process already"},
        {BIT(AFTER), SELECTORS, "it dumps the command's own processes"},
        {BIT(SAVE), BIT(SAVE_CORE), "write one kind of file at a time"},
        {BIT(SAVE), PRINTING, "it prints nothing; give that option when decoding the file"},
        {BIT(SAVE_CORE), PRINTING, "it prints nothing; give that option when decoding the file"},
        {BIT(SAVE_CORE), BIT(SAMPLES), "a core holds one moment"},
        {BIT(SAVE_CORE), BIT(THREAD) | BIT(STATE), "a core holds every thread"},
        {BIT(ARGS), BIT(NO_LINES), "arguments need debug data"},
    };
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        if ((given & conflicts[i].one) && (given & conflicts[i].others))
            return error_set(error, "--%s cannot be used with --%s: %s",
                             first_name(conflicts[i].one), first_name(given & conflicts[i].others),
                             conflicts[i].reason);
    if ((given & BIT(INTERVAL)) && !(given & BIT(SAMPLES)))
        return error_set(error, "--interval needs --samples");
    const uint64_t for_cores = given & (BIT(CORE_MODE) | BIT(PRECOPY) | BIT(NO_SPOOL));
    if (for_cores && !(given & BIT(SAVE_CORE)))
        return error_set(error, "--%s needs --save-core", first_name(for_cores));
    return true;
}

static bool check_files(const struct options *options, uint64_t given, struct error *error)
{
    const char *file = options->inputs[0];
    if (options->selection.pids.count)
        return error_set(error, "'%s' is not a pid, and pids and files cannot be mixed", file);
    if (given & LIVE_ONLY)
        return error_set(error, "--%s is for live processes, and '%s' is not a pid",
                         first_name(given & LIVE_ONLY), file);
    if (options->unwind.unwinder == UNWINDER_LIBUNWIND_PTRACE)
        return error_set(error,
                         "--unwinder libunwind-ptrace is for live processes, and '%s' is not a pid",
                         file);
    if ((given & BIT(TREE)) && !(given & (BIT(NAME) | BIT(COMMAND))))
        return error_set(error, "--tree needs pids, --name or --command, and '%s' is not a pid",
                         file);
    size_t dashes = 0;
    for (size_t i = 0; i < options->input_count; i++)
        dashes += text_equal(options->inputs[i], "-");
    return dashes < 2 || error_set(error, "standard input can be read only once");
}

static bool check_targets(const struct options *options, uint64_t given, struct error *error)
{
    const bool has_targets = options->selection.pids.count || options->input_count;
    if (given & BIT(AFTER))
        return (options->command && !has_targets) ||
               error_set(error, "--after needs a command after '--', and no pid or file");
    if (options->input_count)
        return check_files(options, given, error);
    return has_targets || (given & SELECTORS) ||
           error_set(error, "no target: give a pid, a file, --all, --name, --command or --cgroup");
}

static bool check_values(const struct options *options, uint64_t given, struct error *error)
{
    const enum stop_mode stop = options->capture.stop;
    if (stop == STOP_NEVER && options->unwind.unwinder == UNWINDER_LIBUNWIND_PTRACE)
        return error_set(error, "--stop never cannot be used with --unwinder libunwind-ptrace, "
                                "which stops each thread");
    if (options->save_core && (stop == STOP_NEVER || stop == STOP_EACH))
        return error_set(error, "--save-core cannot be used with --stop %s: it stops all threads",
                         option_table[OPTION_STOP].choices[stop]);
    if (options->save_core && options->selection.pids.count > 1 &&
        !strstr(options->save_core, "%p"))
        return error_set(error, "--save-core needs %%p in its file name for several processes");
    if (options->report.summary && options->report.format != FORMAT_GDB &&
        options->report.format != FORMAT_JSON)
        return error_set(error, "--summary cannot be used with --format %s, which has no findings",
                         option_table[OPTION_FORMAT].choices[options->report.format]);
    if (options->report.format == FORMAT_PPROF && options->command && !options->output)
        return error_set(error, "--after with --format pprof needs -o, since a profile is binary");
    const uint64_t beyond_raw = given & (BIT(ARGS) | BIT(BRIEF) | BIT(GROUP));
    if (options->report.format == FORMAT_RAW && beyond_raw)
        return error_set(error, "--format raw cannot be used with --%s: it holds only call chains",
                         first_name(beyond_raw));
    return !options->samples || options->interval <= LONGEST_DURATION / options->samples ||
           error_set(error, "that many samples at that interval would take too long");
}

bool options_check(const struct options *options, uint64_t given, struct error *error)
{
    return check_pairs(given, error) && check_targets(options, given, error) &&
           check_values(options, given, error);
}
