/* The one list of options, from which both the parser and --help are made. The manual and the
 * completions are written separately, so a new option must be added there too. */
#ifndef USTACK_CLI_TABLE_H
#define USTACK_CLI_TABLE_H

#include <stdint.h>

enum option_id {
    OPTION_ALL,
    OPTION_NAME,
    OPTION_COMMAND,
    OPTION_TREE,
    OPTION_FOLLOW,
    OPTION_CGROUP,
    OPTION_THREAD,
    OPTION_STATE,
    OPTION_STOP,
    OPTION_TIMEOUT,
    OPTION_SAMPLES,
    OPTION_INTERVAL,
    OPTION_AFTER,
    OPTION_SAVE,
    OPTION_SAVE_CORE,
    OPTION_CORE_MODE,
    OPTION_PRECOPY,
    OPTION_NO_SPOOL,
    OPTION_NO_LINES,
    OPTION_NO_RUNTIMES,
    OPTION_ARGS,
    OPTION_MAX_FRAMES,
    OPTION_NO_GUESS,
    OPTION_UNWINDER,
    OPTION_SYSROOT,
    OPTION_DEBUG_DIR,
    OPTION_DEBUGINFOD,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_SUMMARY,
    OPTION_BRIEF,
    OPTION_GROUP,
    OPTION_KERNEL,
    OPTION_NO_THREAD_NAMES,
    OPTION_COLOR,
    OPTION_STATS,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

/* Sets of options are masks of these bits, so there can be 64 options at most. */
#define OPTION_BIT(id) (UINT64_C(1) << (id))

struct option_spec {
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL if it takes none */
    const char *help;
    const char *const *choices; /* in the order of their enum, ending with NULL */
    const char *heading;        /* the heading of the help group that this option starts */
};

extern const struct option_spec option_table[OPTION_COUNT];

/* Each returns the exit status, which tells whether standard output took the text. */
int options_print(const char *text);
int options_print_help(void);
int options_print_version(void);

#endif
