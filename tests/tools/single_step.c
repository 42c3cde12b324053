/* usage: single_step SNAPSHOT PROGRAM stop|perf|peek
 *
 * Single-steps an x86 PROGRAM from the dynamic linker's first instruction until it raises SIGUSR2,
 * keeping a shadow stack. Each step with a new stack becomes a thread of SNAPSHOT that is yet to be
 * unwound, and a line "TID PC RETURN_ADDRESS..." on standard output. Each thread has only
 * what the capture method that is named would give. */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/capture.h"
#include "formats/snapshot_file.h"

enum { MAX_DEPTH = 256, LONGEST_INSTRUCTION = 15, MAX_STACK = 1 << 17 };

struct tracer {
    pid_t pid;
    const char *method;
    const struct arch *arch;
    struct registers registers;
    uint64_t stack_top;
    /* An entry lasts until the stack pointer has risen past its slot. */
    struct {
        uint64_t slot, pc;
    } shadow[MAX_DEPTH];
    size_t depth;
    struct table seen;
    struct thread *steps;
    size_t step_count;
};

static uint64_t stack_pointer(const struct tracer *tracer)
{
    return tracer->registers.value[tracer->arch->sp];
}

static struct span read_memory(const struct tracer *tracer, uint64_t address, size_t size)
{
    static uint8_t bytes[MAX_STACK];
    const struct iovec here = {bytes, size}, there = {(uint8_t *)(uintptr_t)address, size};
    if (size > sizeof bytes ||
        process_vm_readv(tracer->pid, &here, 1, &there, 1, 0) != (ssize_t)size)
        err(1, "cannot read the stack");
    return (struct span){bytes, size};
}

static uint64_t top_word(const struct tracer *tracer)
{
    const size_t word = tracer->arch->word_size;
    return span_integer(read_memory(tracer, stack_pointer(tracer), word), 0, word);
}

/* Returns the signal that stopped it. */
static int await_stop(struct tracer *tracer)
{
    int status;
    uint8_t bytes[MAX_REGSET_SIZE];
    struct iovec regset = {bytes, sizeof bytes};
    if (waitpid(tracer->pid, &status, 0) < 0 || !WIFSTOPPED(status) ||
        ptrace(PTRACE_GETREGSET, tracer->pid, (uintptr_t)NT_PRSTATUS, &regset) != 0)
        errx(1, "the program ended early");
    tracer->arch = regset.iov_len == arch_i386.regset_size ? &arch_i386 : &arch_x86_64;
    registers_from_block(&tracer->registers, tracer->arch, &tracer->arch->regset,
                         (struct span){bytes, regset.iov_len});
    return WSTOPSIG(status);
}

static void push(struct tracer *tracer, uint64_t slot, uint64_t pc)
{
    if (tracer->depth == MAX_DEPTH)
        errx(1, "the shadow stack is full");
    tracer->shadow[tracer->depth].slot = slot;
    tracer->shadow[tracer->depth++].pc = pc;
}

/* Calls are told by their effect alone, so as to share no decoder with what is being tested. */
static void follow(struct tracer *tracer, uint64_t old_pc, uint64_t old_sp, bool entered_handler)
{
    const uint64_t sp = stack_pointer(tracer);
    while (tracer->depth && tracer->shadow[tracer->depth - 1].slot < sp)
        tracer->depth--;
    if (entered_handler) {
        push(tracer, old_sp - 1, old_pc);
        push(tracer, sp, top_word(tracer));
    } else if (sp == old_sp - tracer->arch->word_size) {
        const uint64_t pushed = top_word(tracer);
        if (pushed > old_pc && pushed - old_pc <= LONGEST_INSTRUCTION &&
            pushed != tracer->registers.pc)
            push(tracer, sp, pushed);
    }
}

static void record(struct tracer *tracer)
{
    uint64_t key = hash_integer(0, tracer->registers.pc);
    for (size_t i = 0; i < tracer->depth; i++)
        key = hash_integer(key, tracer->shadow[i].pc);
    if (table_find(&tracer->seen, key) != NOT_FOUND)
        return;
    table_add(&tracer->seen, key, 0);

    struct thread *step = PUSH(tracer->steps, tracer->step_count);
    *step = (struct thread){.tid = (int32_t)tracer->step_count,
                            .name = "step",
                            .state = 'R',
                            .capture.method = CAPTURE_STOP,
                            .capture.registers = tracer->registers,
                            .capture.stack_top = tracer->stack_top};
    if (text_equal(tracer->method, "peek"))
        step->capture.registers.known = UINT32_C(1) << tracer->arch->sp;
    const uint64_t start =
        stack_pointer(tracer) - (text_equal(tracer->method, "perf") ? 0 : RED_ZONE);
    memory_add(&step->capture.stack_copy, start,
               read_memory(tracer, start, (size_t)(tracer->stack_top - start)));
    printf("%d %" PRIx64, step->tid, tracer->registers.pc);
    for (size_t i = tracer->depth; i-- > 0;)
        printf(" %" PRIx64, tracer->shadow[i].pc);
    putchar('\n');
}

static void save(struct tracer *tracer, const char *path)
{
    struct snapshot snapshot = {0};
    struct capture capture;
    capture_host(&snapshot, false);
    struct process *process = PUSH(snapshot.processes, snapshot.process_count);
    process->pid = tracer->pid;
    capture_init(&capture, &snapshot, &(struct capture_options){.stop = STOP_NEVER});
    capture_processes(&capture, deadline_after(30 * SECOND));
    capture_finish(&capture);
    capture_deinit(&capture);
    if (process->module_count == 0)
        errx(1, "found no modules: %s", process->problem ? process->problem : "");
    process_clear_threads(process);
    process->threads = tracer->steps;
    process->thread_count = tracer->step_count;
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || !snapshot_file_write(fd, &snapshot))
        err(1, "cannot write %s", path);
    snapshot_deinit(&snapshot);
}

int main(int count, char **words)
{
    if (count != 4)
        errx(2, "usage: single_step SNAPSHOT PROGRAM stop|perf|peek");
    /* The two take turns, which is much quicker on one CPU. */
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);

    static struct tracer tracer;
    tracer.method = words[3];
    words[3] = NULL;
    tracer.pid = fork();
    if (tracer.pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        /* The dynamic linker would spend many steps on an environment. */
        execve(words[2], words + 2, (char *[]){NULL});
        err(127, "%s", words[2]);
    }
    int stop = await_stop(&tracer);
    ptrace(PTRACE_SETOPTIONS, tracer.pid, NULL, (uintptr_t)PTRACE_O_EXITKILL);
    tracer.stack_top = stack_pointer(&tracer) + 8;
    while (stop != SIGUSR2) {
        record(&tracer);
        const uint64_t pc = tracer.registers.pc, sp = stack_pointer(&tracer);
        const int delivered = stop == SIGTRAP ? 0 : stop;
        ptrace(PTRACE_SINGLESTEP, tracer.pid, NULL, (uintptr_t)delivered);
        stop = await_stop(&tracer);
        follow(&tracer, pc, sp, delivered != 0);
    }
    save(&tracer, words[1]);
    kill(tracer.pid, SIGKILL);
    table_deinit(&tracer.seen);
    return 0;
}
