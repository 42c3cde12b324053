#include "commands/held_walk.h"

#include "capture/stop.h"
#include "target/stack_window.h"
#include "unwind/libunwind.h"
#include "worker/parent/stack_jobs.h"

struct held_walk {
    struct holding holding;
    struct page_supply supply;
    struct unwinder_state *unwinder;
    struct remote remote;
};

static bool extend_stack(struct page_supply *supply, struct thread *thread, uint64_t address)
{
    struct remote *remote = &CONTAINER_OF(supply, struct held_walk, supply)->remote;
    const struct range window = stack_next_window(remote->process, thread, address);
    memory_copy(&remote->reader, window.start, range_size(window), &thread->capture.stack_copy);
    return memory_at(&thread->capture.stack_copy, address).size;
}

static void walk_thread(struct held_walk *walk, struct thread *thread)
{
    struct walk_request request = {.process = walk->remote.process,
                                   .thread = thread,
                                   .supply = &walk->supply,
                                   .traced = traced_thread_open(thread->tid)};
    thread->stack = unwind_thread(walk->unwinder, &request);
    thread->capture.method = CAPTURE_IN_PLACE;
    traced_thread_close(request.traced);

    /* libunwind has read past the copy, but --args and --save need the whole stack in it. */
    for (size_t i = 0; i < thread->stack.count; i++) {
        const uint64_t sp = thread->stack.frames[i].sp;
        if (sp && !memory_at(&thread->capture.stack_copy, sp).size &&
            !extend_stack(&walk->supply, thread, sp))
            break;
    }
}

static bool while_held(struct holding *holding)
{
    stop_copy_group(holding);
    for (size_t i = 0; i < holding->count; i++) {
        struct thread *thread = &holding->remote->process->threads[i];
        if (holding->threads[i].hold.state == HOLD_STOPPED &&
            thread_has(thread, GIVES_ALL_REGISTERS))
            walk_thread(CONTAINER_OF(holding, struct held_walk, holding), thread);
    }
    return true;
}

/* This runs in the worker, on its own copy of the process. */
static void hold_and_walk(struct unwinder_state *unwinder, struct process *process,
                          struct thread *thread)
{
    const bool together = live_process(process)->options->stop == STOP_ALL;
    struct held_walk walk = {
        .holding = {.remote = &walk.remote, .only = together ? NULL : thread, .action = while_held},
        .supply.extend_stack = extend_stack,
        .unwinder = unwinder};
    /* The files are opened first, so that no thread is held meanwhile. */
    unwind_prepare(unwinder, process);
    if (remote_reopen(&walk.remote, process))
        stop_together(&walk.holding);
    remote_deinit(&walk.remote);
}

bool walk_while_held(struct run *run, struct deadline deadline)
{
    AUTO_FREE struct thread_job *jobs = NULL;
    size_t count = 0;
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(&run->snapshot, &ref));) {
        const struct process *process = &run->snapshot.processes[ref.process];
        if (process->space.source->offers(process, thread) & GIVES_ALL_REGISTERS)
            PUSH(jobs, count)->thread = ref;
    }
    return walk_held_threads(&run->workers, jobs, count, run->options->capture.stop == STOP_ALL,
                             hold_and_walk, deadline);
}
