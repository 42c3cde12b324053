#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/privilege.h"
#include "cli/parse.h"
#include "commands/after.h"
#include "commands/dump.h"
#include "commands/save_core.h"
#include "proc/refusal.h"

/* Puts a dummy descriptor in place of each closed standard stream. Otherwise a file that we open
 * later would get that stream's number. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && openat(AT_FDCWD, "/", O_PATH | O_CLOEXEC) != fd)
            _exit(STATUS_FAILED);
}

/* Whether the options could reveal a target's memory: by saving or printing it, or by letting the
 * caller choose the unwind tables that read it. */
static bool could_reveal_memory(const struct options *options)
{
    const struct lookup_settings *lookup = &options->lookup;
    return lookup->arguments || options->save || options->save_core || lookup->debuginfod ||
           lookup->sysroot || lookup->debug_dir_count || options->input_count;
}

static int dispatch(const struct options *options)
{
    if (could_reveal_memory(options))
        privilege_renounce_install();
    if (options->command && !privilege_has(CAP_SYS_PTRACE) && access(YAMA_SCOPE_PATH, F_OK) == 0)
        pool_stay_in_process();
    if (options->command)
        return run_after(options);
    if (options->save_core)
        return save_cores(options);
    const int status =
        options->input_count ? dump_files(options) : dump_live(options, STDOUT_FILENO);
    /* Scripts written for gstack recognise a failed attach by STATUS_USAGE. */
    return status == STATUS_FAILED && options->report.frames_only ? STATUS_USAGE : status;
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    privilege_init();
    struct options options;
    int status;
    if (options_parse(argc, argv, &options, &status))
        status = dispatch(&options);
    options_deinit(&options);
    if (CHECKS_FOR_LEAKS && !pool_lost_threads())
        return status; /* a normal exit runs the leak check */
    /* We skip the exit handlers: nothing may wait for a thread that is stuck in the kernel, and the
     * libraries' destructors would only take time. */
    fflush(NULL);
    _exit(status);
}
