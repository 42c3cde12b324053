/* Decodes snapshots, raw reports and cores. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "commands/complete.h"
#include "commands/dump.h"
#include "core/reader.h"
#include "elf/header.h"
#include "formats/raw.h"
#include "formats/snapshot_file.h"

struct input {
    struct span mapped;
    struct buffer read;
    struct core *core;
};

static bool load(const char *path, struct input *input, struct deadline deadline,
                 struct error *error)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    AUTO_CLOSE const int fd =
        is_stdin ? dup(STDIN_FILENO)
                 : openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(error, "%s",
                         errno == ENOENT ? "no such file, and not a process id" : strerror(errno));
    if (S_ISDIR(status.st_mode))
        return error_set(error, "it is a folder, not a snapshot, raw report or core");
    if (!is_stdin &&
        (S_ISBLK(status.st_mode) || (S_ISCHR(status.st_mode) && strcmp(path, "/dev/null") != 0)))
        return error_set(error, "it is a device, not a snapshot, raw report or core");
    input->mapped = map_file(fd);
    if (!input->mapped.data && !read_to_end(fd, &input->read, LIMIT_STREAM, deadline))
        return error_set(error, "%s",
                         errno == EFBIG
                             ? "it is past the limit of 1 GiB for a stream; save it to a file first"
                             : strerror(errno));
    return input->mapped.size || input->read.size || error_set(error, "the file is empty");
}

static bool read_input(struct run *run, const char *path, struct input *input, struct error *error)
{
    if (!load(path, input, deadline_share(run->deadline, UNWIND_PERCENT), error))
        return false;
    const struct span bytes = input->mapped.data ? input->mapped : buffer_span(&input->read);
    if (elf_has_magic(bytes)) {
        error->text[0] = '\0';
        input->core = core_read(bytes, &run->snapshot, error);
        return input->core && !error->text[0];
    }
    const bool whole =
        snapshot_file_recognise(bytes) ? snapshot_file_read(bytes, &run->snapshot, error)
        : raw_recognise(bytes)
            ? raw_read(bytes, &run->snapshot, error)
            : error_set(error,
                        "unknown kind of file: it is not a snapshot, a raw report or a core");
    unmap_file(input->mapped);
    input->mapped = (struct span){0};
    buffer_deinit(&input->read);
    return whole;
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
            thread->stack_copy.count && !thread->stack.place_count)
            stack_deinit(&thread->stack);
    }
}

int dump_files(const struct options *options)
{
    struct run *run = &(struct run){0};
    if (!run_init(run, options, STDOUT_FILENO))
        return run_deinit(run);
    AUTO_FREE struct input *inputs = ALLOCATE(struct input, options->input_count);
    struct error error;
    for (size_t i = 0; i < options->input_count; i++) {
        const char *path = options->inputs[i];
        if (!read_input(run, path, &inputs[i], &error)) {
            run_fail(run, "%s: %s", strcmp(path, "-") == 0 ? "standard input" : path, error.text);
            run->snapshot.cut_short = true;
        }
    }
    run_end_stage(run, STAGE_CAPTURE, true);
    if (!select_stored(&options->selection, &run->snapshot, &error))
        run_fail(run, "%s", error.text);
    snapshot_filter_threads(&run->snapshot, &options->capture.filter);
    run_refuse_other_abis(run);
    review_stored_stacks(run);
    complete_stacks(run);
    run_finish(run);
    for (size_t i = 0; i < options->input_count; i++) {
        if (inputs[i].core)
            core_close(inputs[i].core);
        unmap_file(inputs[i].mapped);
        buffer_deinit(&inputs[i].read);
    }
    return run_deinit(run);
}
