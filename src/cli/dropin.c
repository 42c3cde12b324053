#include "cli/dropin.h"

#include <getopt.h>
#include <stdio.h>

#include "cli/table.h"
#include "cli/values.h"

static const struct dropin {
    const char *name, *letters, *usage, *help;
    int wrong_count_status;
} dropins[] = {
    [AS_PSTACK] = {"pstack", "+hv",
                   "Usage: pstack [-h] [-v] PID...\n"
                   "       pstack [-h] [-v] [EXE] CORE...\n",
                   "Print the stack of every thread of running processes, or of cores.\n"
                   "Digits alone are a pid: write ./123 for a core of that name.\n",
                   STATUS_FAILED},
    [AS_GSTACK] = {"gstack", "+hv", "Usage: gstack [-h] [-v] PID\n",
                   "Print the stack of every thread of a running process.\n", STATUS_FAILED},
    [AS_GCORE] = {"gcore", "+hvao:g:d:",
                  "Usage: gcore [-a] [-o PREFIX] [-g GDB] [-d DIR] [-h] [-v] PID...\n",
                  "Write a core of each process to PREFIX.PID, and leave it running.\n\n"
                  "  -a         include what coredump_filter and MADV_DONTDUMP leave out\n"
                  "  -o PREFIX  the start of the file names (default: core)\n"
                  "  -g, -d     accepted and ignored, since they concern gdb\n",
                  STATUS_USAGE},
};

enum personality personality_of(const char *program)
{
    for (enum personality as = AS_PSTACK; as < COUNT_OF(dropins); as++)
        if (text_equal(path_base_name(program), dropins[as].name))
            return as;
    return AS_USTACK;
}

static int print_help(const struct dropin *dropin)
{
    AUTO_FREE char *text =
        text_format("%s%s\nThis is ustack; under that name it has more options.\n", dropin->usage,
                    dropin->help);
    return options_print(text);
}

static bool parse_flags(int argc, char **argv, struct options *options, int *status)
{
    static const struct option long_options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'v'}, {0}};
    const struct dropin *dropin = &dropins[options->personality];
    for (int letter; (letter = getopt_long(argc, argv, dropin->letters, long_options, NULL)) > 0;) {
        switch (letter) {
        case 'h':
            *status = print_help(dropin);
            return false;
        case 'v':
            *status = options_print_version();
            return false;
        case 'a':
            options->core_mode = CORE_ALL;
            break;
        case 'o':
            options->save_core = optarg;
            break;
        case 'g':
        case 'd':
            break;
        default:
            fputs(dropin->usage, stderr);
            *status = STATUS_USAGE;
            return false;
        }
    }
    return true;
}

/* Only pstack takes cores, as it does on Solaris. */
static bool add_target(struct options *options, const char *target, struct error *error)
{
    if (options->personality != AS_PSTACK)
        return value_add_pid(target, &options->selection.pids, error);
    if (!value_add_target(options, target, error))
        return false;
    return !options->input_count || !options->selection.pids.count ||
           error_set(error, "'%s' is not a pid, and pids and cores cannot be mixed",
                     options->inputs[0]);
}

bool options_parse_dropin(int argc, char **argv, struct options *options, int *status)
{
    const struct dropin *dropin = &dropins[options->personality];
    const bool is_gcore = options->personality == AS_GCORE;
    options->save_core = is_gcore ? "core" : NULL;
    options->report.frames_only = options->no_runtimes = !is_gcore;
    options->lookup.untranslated = options->no_runtimes;
    options->color_mode = COLOR_NEVER;
    opterr = 1;
    if (!parse_flags(argc, argv, options, status))
        return false;
    if (optind == argc || (options->personality == AS_GSTACK && argc - optind > 1)) {
        fputs(dropin->usage, stderr);
        *status = dropin->wrong_count_status;
        return false;
    }
    for (int i = optind; i < argc; i++) {
        struct error error;
        if (add_target(options, argv[i], &error))
            continue;
        complain("%s", error.text);
        /* The original tools treat a bad pid as one more process that cannot be attached to. */
        if (is_gcore)
            printf("gcore: failed to create %s.%s\n", options->save_core, argv[i]);
        *status = is_gcore ? STATUS_FAILED : STATUS_USAGE;
        return false;
    }
    return true;
}
