#include "cli/table.h"

#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "cli/options.h"

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

const struct option_spec option_table[OPTION_COUNT] = {
    [OPTION_ALL] = {"all", 'a', .help = "every process but ustack itself", .heading = "Select"},
    [OPTION_NAME] = {"name", 'n', "GLOB", .help = "processes by name or executable; repeatable"},
    [OPTION_COMMAND] = {"command", 0, "GLOB", .help = "processes by command line; repeatable"},
    [OPTION_TREE] = {"tree", .help = "also the descendants of each selected process"},
    [OPTION_FOLLOW] = {"follow", .help = "also the processes that those wait for"},
    [OPTION_CGROUP] = {"cgroup", 0, "PATH", .help = "every process in a cgroup and below it"},
    [OPTION_THREAD] = {"thread", 't', "TID|GLOB", .help = "only these threads; repeatable"},
    [OPTION_STATE] = {"state", 0, "LETTERS", .help = "only threads in these states, such as RD"},

    [OPTION_STOP] = {"stop", 0, "MODE", "which threads to stop (default: auto)",
                     CHOICES("auto", "each", "all", "never"), .heading = "Capture"},
    [OPTION_TIMEOUT] = {"timeout", 0, "DURATION", .help = "deadline for the whole dump"},
    [OPTION_SAMPLES] = {"samples", 0, "N", .help = "capture N times"},
    [OPTION_INTERVAL] = {"interval", 0, "DURATION", .help = "between samples (default: 100ms)"},
    [OPTION_AFTER] = {"after", 0, "DURATION",
                      .help = "run COMMAND; dump its tree if it takes this long"},
    [OPTION_SAVE] = {"save", 0, "FILE", .help = "write a snapshot to decode later; print nothing"},
    [OPTION_SAVE_CORE] = {"save-core", 0, "FILE", .help = "write an ELF core; %p is the pid"},
    [OPTION_CORE_MODE] = {"core-mode", 0, "MODE", "what the core holds (default: full)",
                          CHOICES("full", "mini", "all")},
    [OPTION_PRECOPY] = {"precopy", .help = "copy the core's memory while the process runs"},
    [OPTION_NO_SPOOL] = {"no-spool", .help = "let a piped core's reader set the pause"},

    [OPTION_NO_LINES] = {"no-lines", .help = "names only: no lines and no inlined frames",
                         .heading = "Decode"},
    [OPTION_NO_RUNTIMES] = {"no-runtimes",
                            .help = "native frames only, none of a language runtime"},
    [OPTION_ARGS] = {"args", .help = "show the values of arguments"},
    [OPTION_MAX_FRAMES] = {"max-frames", 0, "N",
                           .help = "print N frames a stack at most (default: 10000)"},
    [OPTION_NO_GUESS] = {"no-guess", .help = "end a stack where a search would be needed"},
    [OPTION_UNWINDER] = {"unwinder", 0, "ENGINE", "what walks the stacks (default: auto)",
                         CHOICES("auto", "libunwind", "libunwind-ptrace", "libdw")},
    [OPTION_SYSROOT] = {"sysroot", 0, "DIR", .help = "look for binaries under DIR"},
    [OPTION_DEBUG_DIR] = {"debug-dir", 0, "DIR", .help = "look for debug files in DIR; repeatable"},
    [OPTION_DEBUGINFOD] = {"debuginfod", .help = "fetch missing files from $DEBUGINFOD_URLS"},

    [OPTION_FORMAT] = {"format", 'f', "FORMAT", "the kind of report (default: gdb)",
                       CHOICES("gdb", "json", "raw", "folded", "flamegraph", "pprof"),
                       .heading = "Print"},
    [OPTION_OUTPUT] = {"output", 'o', "FILE", .help = "write the report to FILE"},
    [OPTION_SUMMARY] = {"summary", .help = "print only the findings and the overview"},
    [OPTION_BRIEF] = {"brief", .help = "leave out the C library and language runtimes"},
    [OPTION_GROUP] = {"group", 'g', .help = "print equal stacks once, with their threads"},
    [OPTION_KERNEL] = {"kernel", 'k', .help = "kernel stacks for all threads, not only state D"},
    [OPTION_NO_THREAD_NAMES] = {"no-thread-names", .help = "leave names out of thread headers"},
    [OPTION_COLOR] = {"color", 0, "WHEN", "colour the text report (default: auto)",
                      CHOICES("auto", "always", "never")},
    [OPTION_STATS] = {"stats", .help = "report pauses and time per stage on stderr"},
    [OPTION_HELP] = {"help", 'h', .help = "print this help"},
    [OPTION_VERSION] = {"version", 'V', .help = "print the version"},
};

int options_print(const char *text)
{
    if (write_all(STDOUT_FILENO, (struct span){(const uint8_t *)text, strlen(text)}))
        return STATUS_OK;
    complain("cannot write standard output: %s", strerror(errno));
    return STATUS_FAILED;
}

static void describe(struct buffer *out, const struct option_spec *option)
{
    enum { HELP_COLUMN = 27 };
    if (option->heading)
        buffer_format(out, "\n%s:\n", option->heading);
    const size_t start = out->size;
    if (option->letter)
        buffer_format(out, "  -%c, ", option->letter);
    else
        buffer_add_text(out, "      ");
    buffer_format(out, "--%s %s", option->name, option->value ? option->value : "");
    buffer_format(out, "%*s %s\n", HELP_COLUMN - (int)(out->size - start), "", option->help);
    if (!option->choices)
        return;
    buffer_format(out, "%*s   one of:", HELP_COLUMN, "");
    for (const char *const *choice = option->choices; *choice; choice++)
        buffer_format(out, " %s%s", *choice, choice[1] ? "," : "\n");
}

int options_print_help(void)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "Usage: ustack [OPTION]... PID...\n"
                           "       ustack [OPTION]... --all\n"
                           "       ustack [OPTION]... FILE...\n"
                           "       ustack [OPTION]... EXE CORE\n"
                           "       ustack [OPTION]... --after DURATION -- COMMAND...\n"
                           "Print the stack of every thread of running processes, or of a\n"
                           "snapshot, raw report or core FILE (\"-\" is standard input).\n");
    for (size_t id = 0; id < OPTION_COUNT; id++)
        describe(&text, &option_table[id]);
    buffer_add_text(&text, "\nA DURATION is like 500ms, 2s, 1.5 or 1m.\n"
                           "Exit status: 0 if every target was dumped, 1 if not, 2 for bad usage.\n"
                           "The full reference is 'man ustack'.\n");
    return options_print(buffer_text(&text));
}

int options_print_version(void)
{
    return options_print("ustack " USTACK_VERSION "\n");
}
