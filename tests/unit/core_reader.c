/* Writes a real core of a child, then reads it whole, cut short and with seeded damage. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "core/reader.h"
#include "core/write/writer.h"
#include "elf/header.h"
#include "expect.h"
#include "target/stack_window.h"

enum { ROUNDS = 4000, CUTS = 300 };

static pid_t start_child(void)
{
    int ends[2];
    uint8_t byte = 0;
    EXPECT(pipe(ends) == 0);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        prctl(PR_SET_NAME, "specimen", 0, 0, 0);
        write_all(ends[1], (struct span){&byte, 1});
        for (;;)
            pause();
    }
    EXPECT(read_exactly(ends[0], &byte, 1));
    return child;
}

static bool make_core(pid_t child, struct buffer *bytes)
{
    const char *folder = getenv("TMPDIR");
    AUTO_FREE char *path = text_format("%s/ustack-test-core.%d", folder ? folder : "/tmp", child);
    struct core_result result;
    struct error error;
    const bool saved = core_write(
        &(struct core_request){
            .pid = child, .path = path, .mode = CORE_MINI, .deadline = NO_DEADLINE},
        &result, &error);
    core_result_deinit(&result);
    if (!saved)
        complain("%s", error.text);
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_RDONLY);
    unlink(path);
    return saved && read_to_end(fd, bytes, LIMIT_STREAM, NO_DEADLINE);
}

/* Does what the parent does when a worker asks for more of a stack. */
static bool extend(struct process *process, struct thread *thread, uint64_t address)
{
    struct memory more = {0};
    const bool read =
        stack_read_more(process->space.source->open(process), process, thread, address, &more);
    memory_merge(&thread->capture.stack_copy, &more);
    memory_deinit(&more);
    return read;
}

static void check_whole(struct span bytes, pid_t child)
{
    struct snapshot snapshot = {0};
    struct error error;
    struct core *core = core_read(bytes, &snapshot, &error);
    if (EXPECT(core && !snapshot.cut_short && snapshot.processes[0].thread_count == 1)) {
        struct process *process = &snapshot.processes[0];
        struct thread *thread = &process->threads[0];
        const uint64_t sp = thread->capture.registers.value[process->arch->sp];
        EXPECT(process->pid == child && thread->tid == child && process->arch == arch_host());
        EXPECT(text_equal(thread->name, "specimen") && thread->fatal_signal == 0);
        EXPECT(process_module_at(process, thread->capture.registers.pc) != NULL);
        EXPECT(memory_at(&thread->capture.stack_copy, sp).size == thread->capture.stack_top - sp);
        /* A fork keeps our addresses, and the environment is no part of the stack. */
        EXPECT(thread->capture.stack_top < (uintptr_t)environ &&
               (uintptr_t)environ - thread->capture.stack_top < 64);
        EXPECT(thread->capture.thread_pointer == (uintptr_t)__builtin_thread_pointer());
        EXPECT(!memory_at(&thread->capture.stack_copy, (uintptr_t)&expect_failures).size);
        EXPECT(extend(process, thread, (uintptr_t)&expect_failures));
        EXPECT(memory_at(&thread->capture.stack_copy, (uintptr_t)&expect_failures).size);
        EXPECT(!extend(process, thread, 8));
    }
    core_close(core);
    snapshot_deinit(&snapshot);
}

/* Returns whether the reader complained. */
static bool read_damaged(struct span bytes)
{
    struct snapshot snapshot = {0};
    struct error error = {""};
    struct core *core = core_read(bytes, &snapshot, &error);
    EXPECT((!core || snapshot.cut_short) == (error.text[0] != '\0'));
    EXPECT(snapshot.process_count == (core != NULL));
    for (size_t i = 0; core && i < snapshot.processes[0].thread_count; i++) {
        struct process *process = &snapshot.processes[0];
        struct thread *thread = &process->threads[i];
        extend(process, thread, thread->capture.registers.value[process->arch->fp]);
        EXPECT(memory_size(&thread->capture.stack_copy) <= LIMIT_STACK_BYTES);
    }
    core_close(core);
    snapshot_deinit(&snapshot);
    return error.text[0] != '\0';
}

/* In an allocation of the exact size, so that a sanitizer sees any read past the end. */
static void check_cuts(struct span bytes, size_t head_size)
{
    for (size_t i = 0; i < CUTS; i++) {
        const size_t size = 1 + next_random() % (i % 50 ? head_size : bytes.size - 1);
        AUTO_FREE uint8_t *copy = ALLOCATE(uint8_t, size);
        memcpy(copy, bytes.data, size);
        EXPECT(read_damaged((struct span){copy, size}));
    }
}

static void check_mutations(struct buffer *bytes, size_t head_size)
{
    AUTO_FREE uint8_t *head = ALLOCATE(uint8_t, head_size);
    memcpy(head, bytes->data, head_size);
    size_t complaints = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        for (uint64_t left = 1 + next_random() % 8; left; left--) {
            const size_t size = (size_t)1 << next_random() % 4;
            const size_t at = next_random() % (head_size / size) * size;
            const uint64_t old = load_integer(bytes->data + at, size);
            const uint64_t values[] = {0,       UINT64_MAX, next_random(),
                                       old + 1, old - 4096, UINT64_MAX >> next_random() % 64};
            store_integer(bytes->data + at, values[next_random() % COUNT_OF(values)], size);
        }
        complaints += read_damaged(buffer_span(bytes));
        memcpy(bytes->data, head, head_size);
    }
    EXPECT(complaints > ROUNDS / 10 && complaints < ROUNDS);
}

int main(void)
{
    const pid_t child = start_child();
    AUTO_BUFFER struct buffer bytes = {0};
    const bool made = make_core(child, &bytes);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    struct elf_header header;
    struct elf_segment notes;
    if (!EXPECT(made) || !EXPECT(elf_header_parse(buffer_span(&bytes), &header)) ||
        !EXPECT(elf_segment_parse(buffer_span(&bytes), &header, 0, &notes)))
        return 1;
    /* The headers, the notes and the program's first page. */
    const size_t head_size = (size_t)align_up(notes.offset + notes.file_size, 4096) + 4096;
    check_whole(buffer_span(&bytes), child);
    check_cuts(buffer_span(&bytes), head_size);
    check_mutations(&bytes, head_size);
    return expect_failures != 0;
}
