/* Decodes snapshots, raw reports and cores. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "commands/dump.h"
#include "commands/run.h"
#include "core/reader.h"
#include "elf/header.h"
#include "formats/raw.h"
#include "formats/snapshot_file.h"
#include "worker/stack_tasks.h"

struct input {
    struct span mapped;
    struct buffer read;
    struct core *core;
    size_t process; /* the core's */
};

struct decode {
    struct run run;
    struct input *inputs;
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
        input->process = run->snapshot.process_count;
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

static const struct core *core_of(const struct decode *decode, uint32_t process)
{
    for (size_t i = 0; i < decode->run.options->input_count; i++)
        if (decode->inputs[i].core && decode->inputs[i].process == process)
            return decode->inputs[i].core;
    return NULL;
}

static void fetch_from_cores(struct run *run, const struct memory_wants *wants)
{
    for (size_t i = 0; i < wants->count; i++) {
        const struct memory_want *want = &wants->items[i];
        const struct core *core =
            core_of(CONTAINER_OF(run, struct decode, run), want->thread.process);
        if (core)
            core_extend(core, snapshot_thread(&run->snapshot, want->thread), want->address,
                        MEMORY_WANT_SIZE);
    }
}

static size_t certain_frames(const struct stack *stack)
{
    size_t count = 0;
    while (count < stack->count && !stack->frames[count].guessed)
        count++;
    return count;
}

static bool is_perfect(const struct stack *stack)
{
    return stack->end == END_OUTERMOST && !stack_has_guess(stack);
}

/* Files that the first machine lacked improve a stack; files that this one lacks must not spoil it.
 */
static bool is_better(const struct stack *fresh, const struct stack *stored)
{
    if (is_perfect(fresh) || certain_frames(fresh) != certain_frames(stored))
        return is_perfect(fresh) || certain_frames(fresh) > certain_frames(stored);
    return fresh->end == END_OUTERMOST && stored->end != END_OUTERMOST;
}

struct stored_stack {
    struct thread_ref thread;
    struct stack stack;
};

static bool extend_from_cores(struct decode *decode, size_t size)
{
    bool any = false;
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&decode->run.snapshot, &ref));) {
        const struct core *core =
            thread->stack.end == END_MEMORY_MISSING ? core_of(decode, ref.process) : NULL;
        thread->live.needs_unwinding =
            core && core_extend(core, thread, thread->stack.end_address, size);
        any |= thread->live.needs_unwinding;
    }
    return any;
}

static void unwind_again(struct decode *decode)
{
    struct run *run = &decode->run;
    const struct unwind_settings *settings = &run->options->unwind;
    const bool forced = settings->unwinder != UNWINDER_AUTO;
    AUTO_FREE struct stored_stack *stored = NULL;
    size_t stored_count = 0;
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&run->snapshot, &ref));) {
        if (settings->no_guess)
            stack_drop_guesses(&thread->stack);
        thread->live.needs_unwinding |= thread->source != SOURCE_NONE && thread->memory.count &&
                                        (forced || !is_perfect(&thread->stack));
        if (thread->live.needs_unwinding && thread->stack.count && !forced) {
            *PUSH(stored, stored_count) = (struct stored_stack){ref, thread->stack};
            thread->stack = (struct stack){0};
        }
    }
    const struct deadline deadline = deadline_share(run->deadline, UNWIND_PERCENT);
    bool whole = unwind_threads(&run->workers, NULL, deadline);
    uint64_t extension = FIRST_EXTENSION;
    for (int round = 1; whole && round < MOST_ROUNDS &&
                        extend_from_cores(decode, min_size(extension, LIMIT_STACK_BYTES));
         round++, extension *= 4)
        whole = unwind_threads(&run->workers, NULL, deadline);
    for (size_t i = 0; i < stored_count; i++) {
        struct stack *fresh = &snapshot_thread(&run->snapshot, stored[i].thread)->stack;
        const bool keep_fresh = is_better(fresh, &stored[i].stack);
        stack_deinit(keep_fresh ? &stored[i].stack : fresh);
        if (!keep_fresh)
            *fresh = stored[i].stack;
    }
    run_end_stage(run, STAGE_UNWIND, whole);
}

int dump_files(const struct options *options)
{
    struct decode decode = {0};
    struct run *run = &decode.run;
    if (!run_init(run, options, STDOUT_FILENO))
        return run_deinit(run);
    run->fetch = fetch_from_cores;
    decode.inputs = ALLOCATE(struct input, options->input_count);
    struct error error;
    for (size_t i = 0; i < options->input_count; i++) {
        const char *path = options->inputs[i];
        if (!read_input(run, path, &decode.inputs[i], &error)) {
            run_fail(run, "%s: %s", strcmp(path, "-") == 0 ? "standard input" : path, error.text);
            run->snapshot.cut_short = true;
        }
    }
    run_end_stage(run, STAGE_CAPTURE, true);
    if (!select_stored(&options->selection, &run->snapshot, &error))
        run_fail(run, "%s", error.text);
    snapshot_filter_threads(&run->snapshot, &options->capture.filter);
    run_refuse_other_abis(run);
    unwind_again(&decode);
    run_finish(run);
    for (size_t i = 0; i < options->input_count; i++) {
        if (decode.inputs[i].core)
            core_close(decode.inputs[i].core);
        unmap_file(decode.inputs[i].mapped);
        buffer_deinit(&decode.inputs[i].read);
    }
    free(decode.inputs);
    return run_deinit(run);
}
