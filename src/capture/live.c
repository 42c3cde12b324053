#include "capture/live.h"

static struct live_thread *find_thread(const struct live_process *live, int32_t tid)
{
    const size_t index = table_find(&live->thread_by_tid, (uint32_t)tid);
    return index == NOT_FOUND ? NULL : &live->threads[index];
}

struct live_thread *live_thread_of(const struct process *process, int32_t tid)
{
    return find_thread(live_process(process), tid);
}

struct live_thread *live_thread(const struct process *process, const struct thread *thread)
{
    return live_thread_of(process, thread->tid);
}

struct thread *live_add_thread(struct process *process, int32_t tid)
{
    struct live_process *live = live_process(process);
    if (!find_thread(live, tid)) {
        table_add(&live->thread_by_tid, (uint32_t)tid, live->thread_count);
        PUSH(live->threads, live->thread_count)->tid = tid;
    }
    struct thread *thread = PUSH(process->threads, process->thread_count);
    thread->tid = tid;
    return thread;
}

void live_set_threads(struct process *process, const int32_t *tids, size_t count)
{
    struct live_process *live = live_process(process);
    struct live_process old = {.threads = live->threads,
                               .thread_count = live->thread_count,
                               .thread_by_tid = live->thread_by_tid};
    live->threads = NULL;
    live->thread_count = 0;
    live->thread_by_tid = (struct table){0};
    process_clear_threads(process);
    for (size_t i = 0; i < count; i++) {
        const struct thread *thread = live_add_thread(process, tids[i]);
        struct live_thread *earlier = find_thread(&old, tids[i]);
        if (earlier)
            SWAP(live_thread(process, thread)->past, earlier->past);
    }
    live_process_deinit(&old);
}

static void clear_views(struct code_views *views)
{
    for (struct code_view *view = views->newest, *older; view; view = older) {
        older = view->older;
        process_clear_mappings(&view->layout);
        free(view);
    }
    *views = (struct code_views){0};
}

void live_clear_mappings(struct process *process)
{
    struct live_process *live = live_process(process);
    process_clear_mappings(process);
    free(live->devices);
    free(live->shared);
    clear_views(&live->views);
    live->devices = live->shared = NULL;
    live->device_count = live->shared_count = 0;
}

void live_process_deinit(struct live_process *live)
{
    free(live->devices);
    free(live->shared);
    clear_views(&live->views);
    for (size_t i = 0; live->threads && i < live->thread_count; i++) {
        perf_event_close(&live->threads[i].past.event);
        free(live->threads[i].past.heap_plan);
    }
    free(live->threads);
    table_deinit(&live->thread_by_tid);
}
