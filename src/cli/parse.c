#include "cli/parse.h"

#include <getopt.h>
#include <stdio.h>

#include "cli/check.h"
#include "cli/dropin.h"
#include "cli/table.h"
#include "cli/values.h"

enum { DEFAULT_MAX_FRAMES = 10000, DEFAULT_INTERVAL_MS = 100 };
/* What getopt_long returns for a word that is no option, and for the first long option. */
enum { CODE_OPERAND = 1, CODE_FIRST_LONG = 256 };

/* The options that were given, and the last value of each. */
struct given {
    uint64_t set;
    const char *text[OPTION_COUNT];
    unsigned choice[OPTION_COUNT];
};

/* Checks one value. One that is parsed or may be repeated goes into the options at once. */
static bool take_value(struct options *options, struct given *given, enum option_id id,
                       const char *value, struct error *error)
{
    struct selection *selection = &options->selection;
    struct thread_filter *filter = &options->capture.filter;
    const char *name = option_table[id].name;
    uint32_t count;
    if (!*value)
        return error_set(error, "--%s needs a value that is not empty", name);
    if (id == OPTION_CGROUP && given->text[id])
        return error_set(error, "--cgroup can be given only once");
    given->text[id] = value;
    switch (id) {
    case OPTION_NAME:
        *PUSH(selection->names, selection->name_count) = value;
        return true;
    case OPTION_COMMAND:
        *PUSH(selection->commands, selection->command_count) = value;
        return true;
    case OPTION_THREAD:
        *PUSH(filter->patterns, filter->pattern_count) = value;
        return !value_is_digits(value) || value_count(name, value, INT32_MAX, &count, error);
    case OPTION_STATE:
        return value_states(name, value, error);
    case OPTION_TIMEOUT:
        return value_duration(name, value, false, &options->timeout, error);
    case OPTION_SAMPLES:
        return value_count(name, value, LIMIT_SAMPLES, &options->samples, error);
    case OPTION_INTERVAL:
        return value_duration(name, value, false, &options->interval, error);
    case OPTION_AFTER:
        return value_duration(name, value, true, &options->after, error);
    case OPTION_MAX_FRAMES:
        return value_count(name, value, INT32_MAX, &options->report.max_frames, error);
    case OPTION_SYSROOT:
        return value_folder(name, value, error);
    case OPTION_DEBUG_DIR:
        *PUSH(options->lookup.debug_dirs, options->lookup.debug_dir_count) = value;
        return value_folder(name, value, error);
    default:
        return !option_table[id].choices ||
               value_choice(name, value, option_table[id].choices, &given->choice[id], error);
    }
}

/* The first choice of each option is its default. */
static void apply_values(struct options *options, const struct given *given)
{
    options->selection.cgroup = given->text[OPTION_CGROUP];
    options->capture.filter.states = given->text[OPTION_STATE];
    options->save = given->text[OPTION_SAVE];
    options->save_core = given->text[OPTION_SAVE_CORE];
    options->lookup.sysroot = given->text[OPTION_SYSROOT];
    options->output = given->text[OPTION_OUTPUT];
    options->capture.stop = (enum stop_mode)given->choice[OPTION_STOP];
    options->core_mode = (enum core_mode)given->choice[OPTION_CORE_MODE];
    options->unwind.unwinder = (enum unwinder)given->choice[OPTION_UNWINDER];
    options->report.format = (enum format)given->choice[OPTION_FORMAT];
    options->color_mode = (enum color_mode)given->choice[OPTION_COLOR];
}

static void apply_flags(struct options *options, uint64_t given)
{
    options->selection.all = given & OPTION_BIT(OPTION_ALL);
    options->selection.tree = given & OPTION_BIT(OPTION_TREE);
    options->selection.follow = options->capture.following = given & OPTION_BIT(OPTION_FOLLOW);
    options->report.summary = given & OPTION_BIT(OPTION_SUMMARY);
    options->report.brief = given & OPTION_BIT(OPTION_BRIEF);
    options->lookup.no_lines = given & OPTION_BIT(OPTION_NO_LINES);
    options->lookup.arguments = options->capture.all_registers = given & OPTION_BIT(OPTION_ARGS);
    options->no_runtimes = given & (OPTION_BIT(OPTION_NO_RUNTIMES) | OPTION_BIT(OPTION_NO_LINES));
    options->lookup.untranslated = options->no_runtimes;
    options->unwind.no_guess = given & OPTION_BIT(OPTION_NO_GUESS);
    options->lookup.debuginfod = given & OPTION_BIT(OPTION_DEBUGINFOD);
    options->report.group = given & OPTION_BIT(OPTION_GROUP);
    options->report.kernel_stacks = options->capture.kernel_stacks =
        given & OPTION_BIT(OPTION_KERNEL);
    options->report.no_thread_names = given & OPTION_BIT(OPTION_NO_THREAD_NAMES);
    options->precopy = given & OPTION_BIT(OPTION_PRECOPY);
    options->no_spool = given & OPTION_BIT(OPTION_NO_SPOOL);
    options->stats = given & OPTION_BIT(OPTION_STATS);
}

struct getopt_tables {
    struct option options[OPTION_COUNT + 1];
    char letters[2 * OPTION_COUNT + 3];
};

static void fill_tables(struct getopt_tables *tables)
{
    /* The leading "-" makes getopt return operands in order, so any words left at the end are those
     * after "--". */
    char *letter = stpcpy(tables->letters, "-:");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &option_table[id];
        tables->options[id] = (struct option){
            spec->name, spec->value ? required_argument : no_argument, NULL, CODE_FIRST_LONG + id};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->value)
            *letter++ = ':';
    }
}

/* Returns OPTION_COUNT if `code` is not one of our options. */
static enum option_id id_of(int code)
{
    enum option_id id = 0;
    while (id < OPTION_COUNT && code != CODE_FIRST_LONG + (int)id &&
           !(code && code == option_table[id].letter))
        id++;
    return id;
}

static bool describe_bad_option(int code, const char *word, struct error *error)
{
    const enum option_id id = id_of(optopt);
    if (id < OPTION_COUNT)
        return error_set(error, "--%s %s", option_table[id].name,
                         code == ':' ? "needs a value" : "takes no value");
    if (optopt)
        return error_set(error, "unknown option '-%c'%s", optopt,
                         optopt == 'p' ? "; a pid needs no option" : "");
    const char *name = word + strspn(word, "-");
    const size_t length = strcspn(name, "=");
    AUTO_BUFFER struct buffer matches = {0};
    for (size_t i = 0; length && i < OPTION_COUNT; i++)
        if (strncmp(option_table[i].name, name, length) == 0)
            buffer_format(&matches, " --%s", option_table[i].name);
    return matches.size
               ? error_set(error, "option '%s' is ambiguous:%s", word, buffer_text(&matches))
               : error_set(error, "unknown option '%s'", word);
}

/* Stops early at --help or --version. */
static bool read_arguments(int argc, char **argv, struct options *options, struct given *given,
                           struct error *error)
{
    struct getopt_tables tables = {0};
    fill_tables(&tables);
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.options, NULL)) > 0;) {
        if (code == CODE_OPERAND) {
            if (!value_add_target(options, optarg, error))
                return false;
            continue;
        }
        const enum option_id id = id_of(code);
        if (id == OPTION_COUNT)
            return describe_bad_option(code, argv[optind - 1], error);
        given->set |= OPTION_BIT(id);
        if (id == OPTION_HELP || id == OPTION_VERSION)
            return true;
        if (option_table[id].value && !take_value(options, given, id, optarg, error))
            return false;
    }
    if ((given->set & OPTION_BIT(OPTION_AFTER)) && optind < argc)
        options->command = argv + optind;
    for (int i = optind; i < argc && !options->command; i++)
        if (!value_add_target(options, argv[i], error))
            return false;
    apply_values(options, given);
    apply_flags(options, given->set);
    return options_check(options, given->set, error);
}

bool options_parse(int argc, char **argv, struct options *options, int *status)
{
    *options = (struct options){.personality = personality_of(argc > 0 ? argv[0] : ""),
                                .interval = DEFAULT_INTERVAL_MS * MILLISECOND,
                                .report.max_frames = DEFAULT_MAX_FRAMES};
    *status = STATUS_OK;
    optind = 0;
    if (options->personality != AS_USTACK)
        return options_parse_dropin(argc, argv, options, status);
    struct given given = {0};
    struct error error;
    if (!read_arguments(argc, argv, options, &given, &error)) {
        complain("%s", error.text);
        fputs("Try 'ustack --help'.\n", stderr);
        *status = STATUS_USAGE;
    } else if (given.set & OPTION_BIT(OPTION_HELP)) {
        *status = options_print_help();
    } else if (given.set & OPTION_BIT(OPTION_VERSION)) {
        *status = options_print_version();
    } else {
        return true;
    }
    return false;
}

void options_deinit(struct options *options)
{
    free(options->selection.pids.ids);
    free(options->selection.names);
    free(options->selection.commands);
    free(options->capture.filter.patterns);
    free(options->lookup.debug_dirs);
    free(options->inputs);
    *options = (struct options){0};
}
