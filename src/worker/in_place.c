#include "worker/in_place.h"

#include "base/pool.h"
#include "capture/stop.h"
#include "unwind/libunwind.h"

enum { FIRST_FETCH = 32 << 10, LARGEST_FETCH = 8 << 20, BEYOND_TABLES = 256 << 10 };

struct in_place {
    struct pool_job job;
    struct walk_request request;
    struct capture *capture;
    struct process *process;
    struct unwinder_state *unwinder;
    struct remote remote;
    struct traced_thread *traced;
    size_t fetch_size;
    uint64_t wanted; /* where the walk of the copy ran out of memory */
};

static bool fetch(struct walk_request *request, uint64_t address)
{
    struct in_place *walk = CONTAINER_OF(request, struct in_place, request);
    struct memory *memory = &request->thread->memory;
    /* A stack that goes on where the copy ends is a deep one: take more each time. */
    const bool continues = memory_at(memory, address - FIRST_FETCH).size > 0;
    walk->fetch_size = continues ? min_size(walk->fetch_size * 2, LARGEST_FETCH) : FIRST_FETCH;
    if (remote_copy_around(&walk->remote, address, walk->fetch_size, memory))
        return true;
    /* ptrace also reads what the process has made unreadable to itself. */
    const struct process *process = walk->process;
    uint64_t word;
    if (memory_size(memory) + FIRST_FETCH > LIMIT_STACK_BYTES || memory->count >= LIMIT_SEGMENTS ||
        range_find(process->live.devices, process->live.device_count, address) ||
        !traced_thread_read(walk->traced, address, &word))
        return false;
    memory_add(memory, address, (struct span){(const uint8_t *)&word, process->arch->word_size});
    return true;
}

static void walk_held(struct in_place *walk)
{
    struct thread *thread = walk->request.thread;
    const struct arch *arch = walk->process->arch;
    if (arch == arch_host() && walk->unwinder->settings.unwinder != UNWINDER_LIBDW)
        walk->traced = traced_thread_open(thread->tid);
    traced_thread_registers(walk->traced, &thread->registers);
    memory_deinit(&thread->memory);
    walk->remote.tid = thread->tid;
    remote_stack_window(walk->process, thread->registers.value[arch->sp], 0, &thread->stack_top);
    walk->request.fetch = fetch;
    unwind_thread(walk->unwinder, &walk->request);
    /* Symbols and searches are for a worker without capabilities; give it the stack to go on with.
     */
    const struct registers *last = &walk->request.last_registers;
    const unsigned pointers[] = {arch->sp, arch_frame_pointer(arch, last->pc)};
    for (size_t i = 0; thread->stack.end != END_OUTERMOST && i < COUNT_OF(pointers); i++) {
        const uint64_t address = last->value[pointers[i]];
        const bool same_stack = i == 0 && thread->stack_top - address <= LARGEST_FETCH;
        if (register_known(last, pointers[i]))
            remote_copy_around(&walk->remote, address, same_stack ? LARGEST_FETCH : BEYOND_TABLES,
                               &thread->memory);
    }
    /* Tables alone do not lead across Go's switches between stacks. */
    if (walk->wanted && !memory_at(&thread->memory, walk->wanted).size)
        remote_copy_around(&walk->remote, walk->wanted, BEYOND_TABLES, &thread->memory);
    thread->source = SOURCE_IN_PLACE;
}

static void run(struct pool_job *job, size_t unused)
{
    (void)unused;
    struct in_place *walk = CONTAINER_OF(job, struct in_place, job);
    struct thread *thread = walk->request.thread;
    struct hold hold = {0};
    if (remote_reopen(&walk->remote, walk->process) &&
        stop_one(&walk->remote, thread, &hold, walk->capture->options.stop == STOP_AUTO) &&
        stop_take_registers(walk->process, thread, &hold))
        walk_held(walk);
    thread->stopped_us += hold_release(&hold);
    traced_thread_close(walk->traced);
    remote_deinit(&walk->remote);
}

void walk_in_place(struct capture *capture, struct unwinder_state *unwinder, struct thread_ref ref)
{
    struct process *process = &capture->snapshot->processes[ref.process];
    struct in_place walk = {
        .job.run = run,
        .request = {.process = process, .thread = &process->threads[ref.thread]},
        .capture = capture,
        .process = process,
        .unwinder = unwinder,
        .wanted = process->threads[ref.thread].stack.end_address};
    /* A rehearsal on the old copy, so that no table is loaded during the hold. */
    unwind_prepare(unwinder, process);
    if (walk.request.thread->source != SOURCE_NONE)
        unwind_thread(unwinder, &walk.request);
    pool_run_apart(&walk.job, false);
}
