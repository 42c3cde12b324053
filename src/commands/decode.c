/* Decodes snapshots, raw reports and cores. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budget.h"
#include "commands/complete.h"
#include "commands/dump.h"
#include "core/foreign.h"
#include "core/program.h"
#include "core/reader.h"
#include "formats/input.h"
#include "formats/raw.h"
#include "formats/snapshot_file.h"

struct argument {
    const char *path;
    struct input input;
    struct core *core;
    uint32_t index; /* among the inputs */
};

static bool reads_only_cores(const struct run *run)
{
    return run->options->personality == AS_PSTACK;
}

static bool load(const struct run *run, struct argument *argument, struct error *error)
{
    const char *path = argument->path;
    const char *wanted = reads_only_cores(run) ? "a core" : "a snapshot, raw report or core";
    const bool is_stdin = strcmp(path, "-") == 0;
    AUTO_CLOSE const int fd =
        is_stdin ? dup(STDIN_FILENO)
                 : openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(
            error, "%s",
            errno != ENOENT ? strerror(errno)
            : strchr(path, '/') || reads_only_cores(run)
                ? "no such file, and not a process id"
                : "no such file, and not a process id; --name selects processes by name");
    if (S_ISDIR(status.st_mode))
        return error_set(error, "it is a folder, not %s", wanted);
    if (!is_stdin &&
        (S_ISBLK(status.st_mode) || (S_ISCHR(status.st_mode) && strcmp(path, "/dev/null") != 0)))
        return error_set(error, "it is a device, not %s", wanted);
    const struct deadline deadline = deadline_share(run->deadline, UNWIND_PERCENT);
    return input_read(&argument->input, fd, deadline, error) &&
           (argument->input.bytes.size || error_set(error, "the file is empty"));
}

static void fail(struct run *run, const struct argument *argument, const char *reason)
{
    run_fail(run, "%s: %s", strcmp(argument->path, "-") == 0 ? "standard input" : argument->path,
             reason);
    run->snapshot.cut_short = true;
}

static bool read_report(struct run *run, struct span bytes, struct error *error)
{
    struct snapshot *snapshot = &run->snapshot;
    const size_t banner = snapshot_file_banner_size(bytes);
    if (banner && !raw_recognise(span_part(bytes, 0, banner)))
        bytes = span_from(bytes, banner);
    if (core_format_is_foreign(bytes, error))
        return false;
    if (reads_only_cores(run))
        return error_set(error, "%s",
                         snapshot_file_recognise(bytes) || raw_recognise(bytes)
                             ? "it is a snapshot or a raw report, not a core; read it with ustack"
                             : "it is not a core");
    if (snapshot_file_recognise(bytes))
        return snapshot_file_read(bytes, snapshot, error);
    if (raw_recognise(bytes))
        return raw_read(bytes, snapshot, error);
    return error_set(error, "unknown kind of file: it is not a snapshot, a raw report or a core");
}

/* A core is a place to find binaries: they may lie beside it, or in its memory. */
static void offer_binaries(struct run *run, const struct argument *argument,
                           const struct process *process)
{
    for (size_t i = 0; i < process->module_count; i++)
        run->snapshot.files[process->modules[i].file]->origins[0].core = argument->index + 1;
}

/* `program` is NULL unless the user named one. With the wrong program the core is not shown. */
static bool read_core(struct run *run, struct argument *argument, const struct argument *program,
                      struct error *error)
{
    struct snapshot *snapshot = &run->snapshot;
    error->text[0] = '\0';
    argument->core = core_read(argument->input.bytes, snapshot, error);
    if (!argument->core)
        return false;
    struct process *process = &snapshot->processes[snapshot->process_count - 1];
    offer_binaries(run, argument, process);
    if (program && !core_program_use(snapshot, process, core_entry_point(argument->core),
                                     program->path, program->input.bytes, error)) {
        process_deinit(process);
        snapshot->process_count--;
    }
    return !error->text[0];
}

static void read_argument(struct run *run, struct argument *argument,
                          const struct argument *program)
{
    const struct span bytes = argument->input.bytes;
    struct error error;
    if (!(elf_has_magic(bytes) ? read_core(run, argument, program, &error)
                               : read_report(run, bytes, &error)))
        fail(run, argument, error.text);
    if (!argument->core)
        input_deinit(&argument->input);
}

static void read_arguments(struct run *run, struct argument *arguments, size_t count)
{
    const struct argument *program = NULL;
    for (size_t i = 0; i < count; i++) {
        struct argument *argument = &arguments[i];
        argument->index = (uint32_t)i;
        argument->path = run->options->inputs[i];
        struct error error;
        if (!load(run, argument, &error))
            fail(run, argument, error.text);
        const struct span bytes = argument->input.bytes;
        const bool is_program = core_program_recognise(bytes);
        if (program && program == argument - 1 && bytes.size &&
            (is_program || !elf_has_magic(bytes)))
            fail(run, program, "it is a program, not a core, and no core follows it");
        /* Workers open the program themselves, so it must be a plain file. */
        if (is_program && i + 1 < count && argument->input.is_plain_file &&
            strcmp(argument->path, "-") != 0)
            program = argument;
        else if (bytes.size)
            read_argument(run, argument, program);
    }
}

/* Applies the options to the stacks that were walked when the file was written. */
static void review_stored_stacks(struct run *run)
{
    const struct unwind_settings *settings = &run->options->unwind;
    for (size_t i = 0; run->options->no_runtimes && i < run->snapshot.process_count; i++)
        process_drop_runtimes(&run->snapshot.processes[i]);
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&run->snapshot, &ref));) {
        if (settings->no_guess)
            stack_drop_guesses(&thread->stack);
        if (settings->unwinder != UNWINDER_AUTO && thread_has(thread, GIVES_STACK) &&
            thread->capture.stack_copy.count && !thread->stack.place_count)
            stack_deinit(&thread->stack);
    }
}

int dump_files(const struct options *options)
{
    budget_init();
    struct run *run = &(struct run){0};
    if (!run_init(run, options, STDOUT_FILENO))
        return run_deinit(run);
    AUTO_FREE struct argument *arguments = ALLOCATE(struct argument, options->input_count);
    read_arguments(run, arguments, options->input_count);
    run_end_stage(run, STAGE_CAPTURE, true);
    struct error error;
    if (!select_stored(&options->selection, &run->snapshot, &error))
        run_fail(run, "%s", error.text);
    snapshot_filter_threads(&run->snapshot, &options->capture.filter);
    run_refuse_other_abis(run);
    review_stored_stacks(run);
    complete_stacks(run);
    run_add_names(run);
    run_write(run);
    for (size_t i = 0; i < options->input_count; i++) {
        core_close(arguments[i].core);
        input_deinit(&arguments[i].input);
    }
    return run_deinit(run);
}
