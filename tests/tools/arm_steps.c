/* usage: arm_steps SNAPSHOT PROGRAM stop|perf <INSTRUCTIONS
 *
 * PROGRAM is a static armhf program, which is not run. Each line of INSTRUCTIONS has an address in
 * it, odd for Thumb code, and 1 if the instruction follows a call or else 0. Each one whose mode is
 * guessed wrongly, and some of the others, becomes a thread of SNAPSHOT that is yet to be unwound.
 * Its stack and its link register hold return addresses, all different, so that whichever word a
 * walk picks looks like a caller. Under "perf" the mode is guessed, as a capture would. This prints
 * how many of the modes are wrong. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "formats/snapshot_file.h"
#include "target/thumb.h"

enum { BASE = 0x10000, STACK = 0x7e000000, STACK_WORDS = 32, ONE_IN = 64 };

static struct buffer program;

static size_t read_program(struct memory_reader *reader, uint64_t address, uint8_t *out,
                           size_t size)
{
    (void)reader;
    const struct span bytes = span_from(buffer_span(&program), address - BASE);
    size = min_size(size, bytes.size);
    memcpy(out, bytes.data, size);
    return size;
}

static void add_thread(struct process *process, enum capture_method method, uint64_t pc,
                       const uint32_t *returns)
{
    struct registers registers = {.pc = pc};
    for (unsigned number = 0; number < arch_arm.register_count; number++)
        register_set(&registers, number, STACK);
    register_set(&registers, arch_arm.return_register, returns[STACK_WORDS]);
    struct thread *thread = PUSH(process->threads, process->thread_count);
    *thread = (struct thread){.tid = (int32_t)process->thread_count, .state = 'R'};
    thread_set_captured(thread, method, &registers);
    memory_add(&thread->capture.stack_copy, STACK,
               (struct span){(const uint8_t *)returns, STACK_WORDS * sizeof *returns});
}

static struct process *add_process(struct snapshot *snapshot, const char *path)
{
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_RDONLY);
    if (!read_to_end(fd, &program, LIMIT_STREAM, NO_DEADLINE))
        err(1, "cannot read %s", path);
    struct file file = {.path = text_copy(path), .arch = &arch_arm, .link_address = BASE};
    (void)PUSH(snapshot->hosts, snapshot->host_count);
    struct process *process = PUSH(snapshot->processes, snapshot->process_count);
    *process = (struct process){.pid = 1, .arch = &arch_arm, .pointer_mask = UINT64_MAX};
    *PUSH(process->modules, process->module_count) = (struct module){
        .base = BASE, .end = BASE + program.size, .file = snapshot_add_file(snapshot, &file)};
    PUSH(process->code, process->code_count)->range = (struct range){BASE, BASE + program.size};
    return process;
}

int main(int count, char **words)
{
    if (count != 4)
        errx(2, "usage: arm_steps SNAPSHOT PROGRAM stop|perf <INSTRUCTIONS");
    AUTO_FREE uint32_t *steps = NULL;
    AUTO_FREE uint32_t *returns = NULL;
    size_t step_count = 0, return_count = 0, wrong = 0;
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        const uint32_t pc = *PUSH(steps, step_count) = (uint32_t)strtoul(line, &rest, 10);
        if (strtoul(rest, NULL, 10))
            *PUSH(returns, return_count) = pc;
    }
    if (return_count <= STACK_WORDS)
        errx(1, "too few calls");

    struct snapshot snapshot = {0};
    struct process *process = add_process(&snapshot, words[2]);
    struct memory_reader reader = {.read = read_program};
    const bool guesses = text_equal(words[3], "perf");
    for (size_t i = 0; i < step_count; i++) {
        const uint64_t address = arch_code_address(&arch_arm, steps[i]);
        const uint64_t guess = address | code_looks_like_thumb(&reader, address);
        wrong += guess != steps[i];
        if (guess != steps[i] || i % ONE_IN == 0)
            add_thread(process, guesses ? CAPTURE_PERF : CAPTURE_STOP, guesses ? guess : steps[i],
                       returns + i % (return_count - STACK_WORDS));
    }
    AUTO_CLOSE const int fd = openat(AT_FDCWD, words[1], O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || !snapshot_file_write(fd, &snapshot))
        err(1, "cannot write %s", words[1]);
    printf("%zu\n", wrong);
    snapshot_deinit(&snapshot);
    buffer_deinit(&program);
    return 0;
}
