#include "capture/code_views.h"

#include "base/pool.h"
#include "capture/peek.h"
#include "proc/devices.h"

#define PEEK_PAUSE (40 * MICROSECOND)

/* Reading a mapping takes about a microsecond. These bound a hold, and all views of a sample. */
enum { MOST_MAPPINGS_IN_HOLD = 1024, MOST_MAPPINGS_VIEWED = 1 << 15 };
enum { LARGEST_LINKER_DATA = 16 << 10, MOST_PEEKS = 16, SEARCHED_WORDS = 256 };

/* musl never unloads a library, so its stamp is that of no bytes. */
static void find_linker(struct code_views *views, const struct maps *maps)
{
    static const char *const counting_linkers[] = {"ld-linux", "ld-2.", "ld.so", NULL};
    for (size_t i = 0; i < maps->count && !views->knows_linker; i++) {
        const struct map_entry *entry = &maps->entries[i];
        const char *name = path_base_name(entry->path);
        if (!entry->writable || entry->shared || map_entry_is_device(entry))
            continue;
        const bool counts_loads = text_starts_with_any(name, counting_linkers);
        views->knows_linker = counts_loads || text_starts_with(name, "ld-musl-");
        if (counts_loads)
            views->linker_data = (struct range){
                entry->start, min_u64(entry->end, entry->start + LARGEST_LINKER_DATA)};
    }
}

/* glibc counts loads and loaded libraries, at offsets that it does not publish. Addresses and the
 * sizes of stacks are left out, since they change with every new thread. */
uint64_t code_stamp(struct remote *remote)
{
    const struct code_views *views = &live_process(remote->process)->views;
    if (!views->knows_linker)
        return 0;
    uint8_t data[LARGEST_LINKER_DATA];
    const size_t size = remote_read_by(remote, REMOTE_FORCED, views->linker_data.start, data,
                                       range_size(views->linker_data));
    const size_t word = views->linker_data.start > UINT32_MAX ? 8 : 4;
    const uint64_t largest_count = word == 8 ? UINT32_MAX : 1 << 26;
    uint64_t stamp = size;
    for (size_t at = 0; at + word <= size; at += word) {
        const uint64_t value = load_integer(data + at, word);
        if (value <= largest_count && value % SMALLEST_PAGE)
            stamp = hash_integer(hash_integer(stamp, at), value);
    }
    return stamp | 1;
}

bool code_has_changed(struct remote *remote)
{
    const struct code_view *first = live_process(remote->process)->views.first;
    return first && code_stamp(remote) != first->stamp;
}

bool code_could_have_changed(const struct remote *remote)
{
    struct proc_stat stat;
    const uint64_t before = live_process(remote->process)->faults;
    return proc_read_process_stat(remote->folder, &stat) && (stat.faults != before || !before);
}

void code_views_begin(struct remote *remote, struct module_finder *finder, struct maps *maps)
{
    struct code_views *views = &live_process(remote->process)->views;
    views->finder = finder;
    views->mapping_count = maps->count;
    find_linker(views, maps);
    views->newest = views->first = views->shown = ALLOCATE(struct code_view, 1);
    views->first->stamp = code_stamp(remote);
    struct maps later = {0};
    if (range_size(views->linker_data) && code_could_have_changed(remote) &&
        proc_read_maps(remote->folder, remote->tid, "maps", &later) && later.count)
        SWAP(*maps, later);
    maps_deinit(&later);
}

static bool read_layout(struct remote *remote, struct process *layout, bool afresh)
{
    const struct live_process *live = live_process(remote->process);
    struct maps maps = {0};
    const bool read = !live->memory_stuck &&
                      proc_read_maps(remote->folder, remote->tid, "maps", &maps) && maps.count;
    layout->space.source = remote->process->space.source;
    if (read) {
        proc_find_ordinary_files(remote->folder, remote->tid, &maps);
        (afresh ? modules_find_afresh : modules_find)(live->views.finder, layout, &maps,
                                                      &remote->reader, live->start_code);
    }
    maps_deinit(&maps);
    return read;
}

bool code_read_layout(struct remote *remote, struct process *layout)
{
    return read_layout(remote, layout,
                       !live_process(remote->process)->views.knows_linker ||
                           code_has_changed(remote));
}

bool code_differs(const struct process *a, const struct process *b, uint64_t address)
{
    const struct module *in_a = process_module_at(a, address),
                        *in_b = process_module_at(b, address);
    if (in_a && in_b)
        return in_a->base != in_b->base || in_a->file != in_b->file;
    const struct code_mapping *code_a = process_code_at(a, address),
                              *code_b = process_code_at(b, address);
    if (in_a || in_b || !code_a || !code_b)
        return in_a || in_b || code_a || code_b;
    return code_a->path && code_a->path[0] == '/' && !text_equal(code_a->path, code_b->path);
}

/* Returns a view that has this stamp, or else reads a new one, which has none if the stamp changed
 * meanwhile. Several pool threads may be here at once. */
static const struct code_view *find_or_read(struct remote *remote, uint64_t stamp, bool may_read)
{
    struct code_views *views = &live_process(remote->process)->views;
    if (!stamp)
        return NULL;
    for (const struct code_view *view = views->newest; view; view = view->older)
        if (view->stamp == stamp)
            return view;
    if (!may_read ||
        atomic_fetch_add(&views->mappings_viewed, views->mapping_count) > MOST_MAPPINGS_VIEWED)
        return NULL;
    struct code_view *view = ALLOCATE(struct code_view, 1);
    atomic_bool *blamed = pool_blame(&live_process(remote->process)->memory_stuck);
    const bool read = read_layout(remote, &view->layout, true);
    pool_blame(blamed);
    if (!read) {
        free(view);
        return NULL;
    }
    view->stamp = code_stamp(remote) == stamp ? stamp : 0;
    view->older = views->newest;
    while (!atomic_compare_exchange_weak(&views->newest, &view->older, view))
        continue;
    return view;
}

const struct code_view *code_view_while_held(struct remote *remote)
{
    return find_or_read(remote, code_stamp(remote),
                        live_process(remote->process)->views.mapping_count <=
                            MOST_MAPPINGS_IN_HOLD);
}

const struct code_view *code_view_since(struct remote *remote, uint64_t stamp)
{
    const struct code_view *view =
        code_stamp(remote) == stamp ? find_or_read(remote, stamp, true) : NULL;
    return view && view->stamp ? view : NULL;
}

static bool is_untied_sleeper(const struct process *process, const struct thread *thread)
{
    return thread_has(thread, GIVES_UNBROKEN_SLEEP) && !live_thread(process, thread)->view;
}

/* Returns whether any of them has woken too soon. */
static bool tie_sleepers(struct remote *remote, struct thread **threads, size_t count, bool peeks)
{
    const struct code_view *view = NULL;
    bool any_woke = false;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = threads[i];
        if (!is_untied_sleeper(remote->process, thread))
            continue;
        if (peeks && peek_thread(remote, thread) != PEEK_CONFIRMED) {
            any_woke = true;
            continue;
        }
        /* A view serves only those that were peeked before it was read. */
        if (peeks || !view)
            view = find_or_read(remote, code_stamp(remote), true);
        if (!view)
            return false;
        if (remote_still_sleeps(remote, thread))
            live_thread(remote->process, thread)->view = view;
        else
            any_woke = true;
    }
    return any_woke;
}

void code_views_tie(struct remote *remote, struct thread **threads, size_t count, bool may_peek)
{
    const struct code_views *views = &live_process(remote->process)->views;
    if (!views->knows_linker)
        return;
    if (code_has_changed(remote)) {
        module_finder_doubt(views->finder, remote->process->pid);
        for (int peeks = 0;
             tie_sleepers(remote, threads, count, peeks > 0) && may_peek && peeks < MOST_PEEKS;
             peeks++)
            clock_sleep(PEEK_PAUSE);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (!live_thread(remote->process, threads[i])->view)
            live_thread(remote->process, threads[i])->view = views->first;
}

static bool is_disputed(const struct process *process, const struct process *layout,
                        uint64_t address)
{
    if (!process_code_at(layout, address) || !process_module_at(layout, address))
        return false;
    for (const struct code_view *view = live_process(process)->views.newest; view;
         view = view->older)
        if (code_differs(layout, code_view_layout(process, view), address))
            return true;
    return false;
}

/* Returns how far into the thread's stack a word first points at code on which the views differ.
 * The stacks are not walked yet, and the nearer such a word is, the more likely it is a frame. */
static size_t depth_of_dispute(const struct process *process, const struct thread *thread,
                               const struct code_view *view)
{
    const struct process *layout = code_view_layout(process, view);
    const size_t word = process->arch->word_size;
    const struct span stack =
        memory_at(&thread->capture.stack_copy, thread->capture.registers.value[process->arch->sp]);
    size_t depth = 0;
    for (uint64_t address = thread->capture.registers.pc;
         depth < SEARCHED_WORDS && !is_disputed(process, layout, address); depth++)
        address = span_integer(stack, depth * word, word) & process->pointer_mask;
    return depth;
}

static void swap_layouts(struct process *a, struct process *b)
{
    SWAP(a->modules, b->modules);
    SWAP(a->module_count, b->module_count);
    SWAP(a->code, b->code);
    SWAP(a->code_count, b->code_count);
}

void code_views_show_best(struct process *process)
{
    struct code_views *views = &live_process(process)->views;
    if (views->newest == views->first || !process->arch || live_process(process)->replaced)
        return;
    const struct code_view *best = views->shown;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        const struct code_view *view = live_thread(process, thread)->view;
        const size_t depth = view && thread_has(thread, GIVES_STACK)
                                 ? depth_of_dispute(process, thread, view)
                                 : SIZE_MAX;
        best = depth < least ? view : best;
        least = min_size(least, depth);
    }
    swap_layouts(process, &views->shown->layout);
    views->shown = (struct code_view *)best;
    swap_layouts(process, &views->shown->layout);
}
