#include "runtime/go/goroutines.h"

#include <inttypes.h>

#include "runtime/go/goroutine.h"
#include "runtime/go/names.h"

enum { BATCH = 512, BATCH_STACK_BYTES = 4 << 20, MOST_ATTEMPTS = 3, BEING_SCANNED = 0x1000 };
enum { BSS_SEARCHED = 4 << 20, MOST_SLICES_TRIED = 4096 };

struct batch {
    uint64_t addresses[BATCH];
    struct goroutine goroutines[BATCH];
    struct range stacks[BATCH];
    bool changed[BATCH];
    size_t count;
};

static bool is_goroutine(struct go_census *census, uint64_t address)
{
    return address && go_field(census, address, G_SELF) == address;
}

/* The runtime's `allgs` is the first slice among its variables that holds goroutines. Returns the
 * range of its elements. */
static struct range find_all_goroutines(struct go_census *census)
{
    struct go_image *image = &census->image;
    struct heap *heap = image->heap;
    const struct range bss = image->binary->bss;
    const uint64_t word = heap->word_size, size = min_u64(bss.end - bss.start, BSS_SEARCHED);
    for (uint64_t at = 0, tries = 0; at + 3 * word <= size && tries < MOST_SLICES_TRIED;
         at += word) {
        const uint64_t slice = bss.start + image->bias + at, first = heap_word(heap, slice);
        const uint64_t length = heap_word(heap, slice + word),
                       capacity = heap_word(heap, slice + 2 * word);
        if (!first || first % word || !length || length > capacity || capacity > UINT32_MAX ||
            capacity > 4 * length + 8)
            continue;
        tries++;
        if (is_goroutine(census, heap_word(heap, first)))
            return (struct range){first, first + length * word};
    }
    return (struct range){0};
}

static void take_fields(const struct go_layout *layout, struct span bytes,
                        uint64_t fields[G_FIELD_COUNT])
{
    for (size_t i = 0; i < G_FIELD_COUNT; i++)
        fields[i] = span_integer(bytes, layout->fields[i].offset, layout->fields[i].size);
    fields[G_STATUS] &= ~(uint64_t)BEING_SCANNED;
    if (bytes.size < layout->goroutine_size)
        fields[G_STATUS] = GO_STATUS_COUNT;
    /* The reason for the last wait stays behind when that wait is over. */
    if (fields[G_STATUS] != GO_WAITING && fields[G_STATUS] != GO_LEAKED)
        fields[G_WAIT_REASON] = 0;
}

static struct gathered gather_goroutines(const struct go_census *census, const struct batch *batch)
{
    struct range ranges[BATCH];
    for (size_t i = 0; i < batch->count; i++)
        ranges[i] = (struct range){batch->addresses[i],
                                   batch->addresses[i] + census->layout.goroutine_size};
    return gather(census->inspection->supply, ranges, batch->count);
}

static bool is_dead(const struct goroutine *goroutine)
{
    const uint64_t status = goroutine->fields[G_STATUS];
    return status == GO_UNUSED || status == GO_DEAD || status == GO_DEAD_EXTRA;
}

static bool is_sound(const struct goroutine *goroutine, uint64_t address)
{
    const uint64_t status = goroutine->fields[G_STATUS];
    return goroutine->fields[G_SELF] == address && status < GO_STATUS_COUNT &&
           !is_dead(goroutine) && (status <= GO_WAITING || status >= GO_COPYING_STACK);
}

/* Reads each goroutine's fields, and leaves out of the batch those whose stacks do not fit. */
static void read_fields(const struct go_census *census, struct batch *batch)
{
    struct gathered read = gather_goroutines(census, batch);
    size_t kept = 0;
    for (size_t bytes = 0; kept < batch->count && bytes < BATCH_STACK_BYTES; kept++) {
        struct goroutine *goroutine = &batch->goroutines[kept];
        *goroutine = (struct goroutine){0};
        take_fields(&census->layout, read.pieces[kept], goroutine->fields);
        batch->stacks[kept] = is_sound(goroutine, batch->addresses[kept])
                                  ? goroutine_stack_range(goroutine)
                                  : (struct range){0};
        batch->changed[kept] = false;
        bytes += range_size(batch->stacks[kept]);
    }
    batch->count = kept;
    gathered_deinit(&read);
}

static void check_fields(const struct go_census *census, struct batch *batch)
{
    struct gathered read = gather_goroutines(census, batch);
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t fields[G_FIELD_COUNT];
        take_fields(&census->layout, read.pieces[i], fields);
        batch->changed[i] |= memcmp(fields, batch->goroutines[i].fields, sizeof fields) != 0 ||
                             fields[G_STATUS] == GO_COPYING_STACK;
    }
    gathered_deinit(&read);
}

/* A goroutine counts how often it has run, but in one byte only, and not its system calls. So its
 * stack is read twice too, between three readings of its fields, and all must agree. */
static void check_unchanged(const struct go_census *census, struct batch *batch,
                            const struct gathered *stacks)
{
    check_fields(census, batch);
    sure_compare(census->inspection, batch->stacks, batch->count, stacks->pieces, batch->changed);
    check_fields(census, batch);
}

static void add_goroutine(struct go_census *census, uint64_t address, struct goroutine *goroutine,
                          struct span stack)
{
    if (!is_sound(goroutine, address) || census->image.heap->exceeds_limits) {
        census->unread_count += !is_dead(goroutine) && !goroutine->unconfirmed;
        return;
    }
    if (goroutine->fields[G_STATUS] == GO_RUNNING)
        goroutine->stack.end = END_RUNNING;
    else
        goroutine_walk(census, goroutine, stack);
    goroutine_find_descriptor(census, goroutine, stack);
    go_join_thread(census, address, goroutine);
    goroutine_find_locks(census, goroutine, stack);
    /* A torn stack ends for no true reason. */
    if (goroutine->unconfirmed && goroutine->stack.end != END_RUNNING &&
        goroutine->stack.end != END_OUTERMOST) {
        stack_deinit(&goroutine->stack);
        goroutine->stack.end = END_UNCONFIRMED;
    }
    goroutine_add_task(census, goroutine);
    stack_deinit(&goroutine->stack);
}

/* Reads the first goroutines of `addresses`, and returns how many. Those that ran meanwhile go to
 * `retries`, unless that is NULL. */
static size_t read_batch(struct go_census *census, struct span addresses, struct buffer *retries)
{
    const size_t word = census->image.binary->word_size;
    AUTO_FREE struct batch *batch = reallocate(NULL, 1, sizeof *batch);
    batch->count = min_size(addresses.size / word, BATCH);
    for (size_t i = 0; i < batch->count; i++)
        batch->addresses[i] = span_integer(addresses, i * word, word);
    read_fields(census, batch);
    struct gathered stacks = gather(census->inspection->supply, batch->stacks, batch->count);
    if (census->is_live) {
        check_unchanged(census, batch, &stacks);
        /* Older pages would tell what these goroutines waited for earlier. */
        heap_forget(census->image.heap);
    }
    for (size_t i = 0; i < batch->count; i++) {
        batch->goroutines[i].unconfirmed = batch->changed[i];
        if (batch->changed[i] && retries)
            buffer_add_integer(retries, batch->addresses[i], word);
        else
            add_goroutine(census, batch->addresses[i], &batch->goroutines[i], stacks.pieces[i]);
        inspection_beat(census->inspection);
    }
    gathered_deinit(&stacks);
    return batch->count;
}

static void read_all(struct go_census *census, struct range elements)
{
    const size_t word = census->image.binary->word_size;
    const uint64_t total = (elements.end - elements.start) / word;
    elements.end = elements.start + min_u64(total, LIMIT_TASKS) * word;
    AUTO_BUFFER struct buffer left = {0};
    gather_range(census->inspection->supply, elements, &left);
    census->unread_count = (size_t)(total - left.size / word);
    for (int attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
        struct buffer retries = {0};
        for (size_t at = 0; at + word <= left.size;)
            at += word * read_batch(census, span_from(buffer_span(&left), at),
                                    attempt < MOST_ATTEMPTS ? &retries : NULL);
        buffer_deinit(&left);
        left = retries;
    }
}

/* Returns a note on what is missing, or NULL. */
static char *list_goroutines(struct go_census *census)
{
    if (!census->image.binary->table.function_count)
        return text_copy("its Go runtime is damaged or of an unknown version" ONLY_NATIVE);
    if (!go_layout_find(&census->image, &census->layout))
        return text_copy(
            "its Go runtime is damaged or of an unknown version, so goroutines are not shown");
    const struct range elements = find_all_goroutines(census);
    if (elements.end <= elements.start)
        return text_copy("its list of goroutines could not be found in its memory");
    read_all(census, elements);
    return census->unread_count ? text_format("%zu of its goroutines are not shown: they are "
                                              "damaged, unreadable or past the limits",
                                              census->unread_count)
                                : NULL;
}

static void census_deinit(struct go_census *census)
{
    free(census->module);
    free(census->crossings);
    intern_deinit(&census->keys);
    free(census->group_by_key);
    free(census->locations);
    table_deinit(&census->location_index);
    tasks_deinit(&census->tasks);
}

/* A plugin has a copy of the runtime that never starts, since the loader binds it to the program's.
 * A library exports none of the runtime's symbols. */
static bool borrows_runtime(const struct go_census *census)
{
    const struct tasks *shown = &census->inspection->process->tasks;
    if (census->tasks.count || !inspection_export(census->inspection, "runtime.main"))
        return false;
    for (size_t i = 0; i < shown->count; i++)
        if (text_equal(shown->groups[i].runtime, GO_KEYWORD))
            return true;
    return false;
}

/* The same path is loaded twice after dlmopen(), or if its file was replaced in between. */
static char *name_module(const struct inspection *inspection)
{
    const struct file *file = &inspection->object->file;
    const struct tasks *shown = &inspection->process->tasks;
    for (size_t i = 0; file->path && i < shown->count; i++)
        if (text_equal(shown->groups[i].module, file->path))
            return text_format("%s at 0x%" PRIx64, file->path,
                               inspection->bias + file->link_address);
    return text_copy(file->path);
}

void go_inspect(struct inspection *inspection)
{
    struct process *process = inspection->process;
    struct go_binary *binary = go_binary_of(inspection->object);
    if (binary->word_size != process->arch->word_size || !process->thread_count)
        return;
    struct go_census census = {.inspection = inspection,
                               .image = {binary, &inspection->heap, inspection->bias},
                               .module = name_module(inspection),
                               .is_live = !thread_has(process->threads, GIVES_WHOLE_PROCESS)};
    struct tasks *tasks = &census.tasks;
    inspection->heap.budget = GO_MOST_TEXT;
    go_cross_stacks(&census);
    AUTO_FREE char *note = list_goroutines(&census);
    if (note && !borrows_runtime(&census))
        inspection_note(inspection, "%s", note);
    go_plan_crossings(&census);
    go_match_locks(&census);
    go_count_wait_times(&census);
    for (size_t i = 0; i < tasks->count; i++)
        tasks_add(&process->tasks, &tasks->groups[i]);
    census_deinit(&census);
}
