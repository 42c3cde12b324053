#include "core/write/mini.h"

#include <elf.h>
#include <limits.h>

#include "core/format.h"
#include "core/write/reading.h"
#include "target/loaded_headers.h"

enum {
    BLOCK = 4096,
    CODE_REACH = 256,
    USUAL_STACK = 8 << 20,
    STACK_IN_HEAP = 256 << 10,
    SMALLEST_STACK = 16 << 10,
    LARGEST_GUARD = 1 << 20,
    THREAD_DESCRIPTOR = 4096, /* glibc's, with the spare static TLS beside it */
    LINK_MAP_SIZE = 2048,     /* with the private part, which libthread_db reads */
    LOADER_DATA = 64 << 10,
    DTV_SURPLUS = 14,
    MAX_NAMESPACES = 16,
    MAX_LINK_MAPS = 1 << 16,
    MOST_STACKS_IN_MAPPING = 1 << 16,
};

/* What a look at every mapping has found. */
struct mini_survey {
    unsigned maps_version;
    struct range_list wanted;
    uint64_t tls_total, tls_largest, tls_count;
    struct range dynamic; /* the program's */
    struct range_list loader_data;
};

struct mini {
    struct core_job *job;
    struct mini_survey *survey;
    size_t word;
    struct range_list list;
};

static void want(struct mini *mini, uint64_t start, uint64_t end)
{
    const uint64_t page = mini->job->page;
    range_list_add(&mini->list, (struct range){start / page * page, align_up(end, page)});
}

/* Adds the memory around `address` to the core, staying within that address's mapping. */
static void want_around(struct mini *mini, uint64_t address, uint64_t below, uint64_t above)
{
    const struct map_entry *entry = maps_find(&mini->job->maps, address);
    if (entry)
        want(mini, address - min_u64(below, address - entry->start),
             address + min_u64(above, entry->end - address));
}

/* The read never crosses into a neighbouring mapping, which might be a device's. */
static struct span read_block(const struct mini *mini, uint64_t address, uint64_t size,
                              uint8_t block[BLOCK])
{
    const struct map_entry *entry = maps_find(&mini->job->maps, address);
    if (!entry || map_entry_is_device(entry) || !job_beat(mini->job))
        return (struct span){0};
    return (struct span){block,
                         reading_get_bytes(mini->job, entry, address, block,
                                           min_size(min_u64(size, entry->end - address), BLOCK))};
}

static uint64_t read_word(const struct mini *mini, uint64_t address)
{
    uint8_t block[BLOCK];
    return span_integer(read_block(mini, address, mini->word, block), 0, mini->word);
}

/* For each word in a range that is a pointer, adds the first `reach` bytes that it points at. */
static void want_pointees(struct mini *mini, uint64_t start, uint64_t size, uint64_t reach)
{
    uint8_t block[BLOCK];
    for (uint64_t done = 0; done < size; done += BLOCK) {
        const struct span words = read_block(mini, start + done, size - done, block);
        for (size_t at = 0; at < words.size; at += mini->word) {
            const uint64_t pointer = span_integer(words, at, mini->word);
            const struct map_entry *entry = maps_find(&mini->job->maps, pointer);
            if (entry && entry->writable && !entry->shared)
                want_around(mini, pointer, 0, reach);
        }
    }
}

/* Finds the load bias. Returns false for a file that is merely mapped, not loaded. */
static bool find_bias(const struct mini *mini, uint64_t base, const struct loaded_headers *headers,
                      uint64_t *bias)
{
    bool first = true;
    struct elf_segment segment;
    for (size_t i = 0; loaded_headers_segment(headers, i, &segment); i++) {
        if (segment.type != PT_LOAD)
            continue;
        if (first)
            *bias = base - (segment.address - segment.offset);
        first = false;
        const struct map_entry *entry = maps_find(&mini->job->maps, *bias + segment.address);
        if ((segment.flags & PF_X) && entry && entry->executable)
            return true;
    }
    return false;
}

static void want_module(struct mini *mini, const struct map_entry *entry, uint64_t base)
{
    const struct span auxv = buffer_span(&mini->job->auxv);
    const struct arch *arch = mini->job->process->arch;
    uint8_t block[BLOCK];
    const struct span head = read_block(mini, base, BLOCK, block);
    const struct maps *maps = &mini->job->maps;
    struct loaded_headers headers;
    uint64_t bias = 0;
    if (!loaded_headers_read(&headers, head, maps, (size_t)(entry - maps->entries),
                             &mini->job->remote.reader))
        return;
    AUTO_BUFFER struct buffer table = headers.table;
    if (table.size && !find_bias(mini, base, &headers, &bias))
        return;
    want(mini, base, base + 1);
    if (table.size)
        want(mini, headers.table_address, headers.table_address + table.size);
    const bool is_program = bias + headers.header.entry == auxv_value(auxv, arch, AT_ENTRY);
    const bool is_loader = base == auxv_value(auxv, arch, AT_BASE);
    struct elf_segment segment;
    for (size_t i = 0; loaded_headers_segment(&headers, i, &segment); i++) {
        const uint64_t start = bias + segment.address, size = segment.memory_size;
        const bool is_data = segment.type == PT_LOAD && (segment.flags & PF_W);
        /* No debugger will find a file that was deleted, so its code and tables are needed. */
        if (is_data || (segment.type == PT_LOAD && entry->deleted) || segment.type == PT_NOTE ||
            segment.type == PT_DYNAMIC)
            want(mini, start, start + size);
        if (is_data && is_loader)
            range_list_add(
                &mini->survey->loader_data,
                (struct range){align_up(start, mini->word), start + min_u64(size, LOADER_DATA)});
        if (segment.type == PT_DYNAMIC && is_program)
            mini->survey->dynamic = (struct range){start, start + size};
        if (segment.type == PT_TLS) {
            const uint64_t tls = min_u64(size + segment.alignment, LIMIT_STACK_BYTES);
            mini->survey->tls_total += tls;
            mini->survey->tls_largest = max_u64(mini->survey->tls_largest, tls);
            mini->survey->tls_count++;
        }
    }
}

static void want_link_maps(struct mini *mini)
{
    enum { DEBUG_MAP = 1, DEBUG_NEXT = 5, MAP_NAME = 1, MAP_NEXT = 3 };
    const size_t word = mini->word;
    uint8_t block[BLOCK];
    const struct span dynamic =
        read_block(mini, mini->survey->dynamic.start,
                   mini->survey->dynamic.end - mini->survey->dynamic.start, block);
    /* A dynamic section has the form of an auxiliary vector. */
    uint64_t debug = auxv_value(dynamic, mini->job->process->arch, DT_DEBUG);
    size_t left = min_size(mini->job->maps.count, MAX_LINK_MAPS);
    for (int space = 0; debug && space < MAX_NAMESPACES; space++) {
        want_around(mini, debug, 0, (DEBUG_NEXT + 1) * word);
        for (uint64_t map = read_word(mini, debug + DEBUG_MAP * word); map && left; left--) {
            const struct span fields = read_block(mini, map, (MAP_NEXT + 1) * word, block);
            want_around(mini, map, 0, LINK_MAP_SIZE);
            want_around(mini, span_integer(fields, MAP_NAME * word, word), 0, PATH_MAX);
            map = span_integer(fields, MAP_NEXT * word, word);
        }
        const uint32_t version = (uint32_t)read_word(mini, debug);
        debug = version >= 2 ? read_word(mini, debug + DEBUG_NEXT * word) : 0;
    }
}

static bool is_guarded_stack(const struct core_job *job, const struct map_entry *entry)
{
    if (entry == job->maps.entries || !entry->writable || entry->shared || map_entry_is_file(entry))
        return false;
    const struct map_entry *guard = entry - 1;
    return guard->end == entry->start && !guard->readable && !guard->path[0] &&
           guard->end - guard->start <= LARGEST_GUARD;
}

/* Since glibc 2.42 a stack's guard is no mapping of its own, so neighbouring stacks merge into one
 * mapping. A search of every mapping for guards would walk the page tables of the whole heap. */
static bool may_hold_guarded_stacks(const struct mini *mini, const struct map_entry *entry)
{
    const struct range first_page = {entry->start, entry->start + mini->job->page};
    return entry->writable && !entry->shared && !map_entry_is_file(entry) &&
           (entry->has_guard_pages || pagemap_find_guard(&mini->job->pagemap, first_page).end);
}

static void want_descriptor_below(struct mini *mini, uint64_t stack_end)
{
    want_around(mini, stack_end - 1, THREAD_DESCRIPTOR - 1, 1);
}

/* A thread that has ended stays in libc's list until it is joined, so its descriptor at the top of
 * its stack is needed. */
static void want_descriptors(struct mini *mini, const struct map_entry *entry)
{
    if (entry->end - entry->start < SMALLEST_STACK)
        return;
    const bool merged = may_hold_guarded_stacks(mini, entry);
    if (merged || is_guarded_stack(mini->job, entry))
        want_descriptor_below(mini, entry->end);
    struct range guard = {entry->start, entry->start};
    for (size_t i = 0; merged && i < MOST_STACKS_IN_MAPPING && job_beat(mini->job); i++) {
        guard = pagemap_find_guard(&mini->job->pagemap, (struct range){guard.end, entry->end});
        if (!guard.end)
            break;
        if (guard.start > entry->start)
            want_descriptor_below(mini, guard.start);
    }
}

static void want_thread_data(struct mini *mini, uint64_t thread_pointer)
{
    const size_t word = mini->word;
    /* ARM has the variables above the thread pointer and the descriptor below; x86 the reverse. */
    const bool upwards = mini->job->process->arch->has_link_register;
    const uint64_t variables = mini->survey->tls_total + THREAD_DESCRIPTOR;
    want_around(mini, thread_pointer, upwards ? THREAD_DESCRIPTOR : variables,
                upwards ? variables : THREAD_DESCRIPTOR);
    /* The vector of TLS blocks is on the heap, like the blocks of libraries opened later. */
    const uint64_t vector = read_word(mini, thread_pointer + (upwards ? 0 : word));
    const uint64_t size = (mini->survey->tls_count + DTV_SURPLUS) * 2 * word;
    want_around(mini, vector, 2 * word, size);
    want_pointees(mini, vector, size, mini->survey->tls_largest);
}

static void want_stack(struct mini *mini, const struct core_thread *thread)
{
    const struct core_job *job = mini->job;
    const uint64_t sp = thread->sp;
    const uint64_t top = thread->is_main ? job->process->space.first_frame : thread->thread_pointer;
    const struct map_entry *home = maps_find(&job->maps, top), *here = maps_find(&job->maps, sp);
    const bool is_stack = home && (thread->is_main || is_guarded_stack(job, home));
    if (home && home == here && sp <= top && (is_stack || top - sp <= LIMIT_STACK_BYTES)) {
        want_around(mini, sp, RED_ZONE, top - sp);
        return;
    }
    /* The thread is on a signal stack or a fiber's stack. Its own stack is saved too, since it may
     * hold the frames that led there. */
    if (home)
        want_around(mini, top, is_stack ? LIMIT_STACK_BYTES : USUAL_STACK, 0);
    const bool has_own_mapping =
        here && (is_guarded_stack(job, here) ||
                 (here->end - sp <= USUAL_STACK && strcmp(here->path, "[heap]") != 0));
    want_around(mini, sp, RED_ZONE, has_own_mapping ? LIMIT_STACK_BYTES : STACK_IN_HEAP);
}

static void want_thread(struct mini *mini, const struct core_thread *thread)
{
    want_stack(mini, thread);
    if (thread->thread_pointer)
        want_thread_data(mini, thread->thread_pointer);
    const struct map_entry *code = maps_find(&mini->job->maps, thread->pc);
    if (code && (!map_entry_is_file(code) || code->deleted))
        want_around(mini, thread->pc, CODE_REACH, CODE_REACH);
}

void mini_survey_free(struct mini_survey *survey)
{
    if (!survey)
        return;
    free(survey->wanted.ranges);
    free(survey->loader_data.ranges);
    free(survey);
}

static void survey_mappings(struct core_job *job)
{
    mini_survey_free(job->mini_survey);
    job->mini_survey = ALLOCATE(struct mini_survey, 1);
    struct mini mini = {job, job->mini_survey, job->process->arch->word_size, {0}};
    for (size_t i = 0; i < job->maps.count && job_beat(job); i++) {
        const struct map_entry *entry = &job->maps.entries[i];
        const struct module *module = process_module_at(
            job->process, map_entry_is_file(entry) ? entry->start : entry->end - 1);
        /* An anonymous copy of a module's first page may be only the end of its mapping. */
        if (module && module->base >= entry->start)
            want_module(&mini, entry, module->base);
        else if (map_entry_is_file(entry) && entry->offset == 0 && !entry->shared)
            want_module(&mini, entry, entry->start);
        want_descriptors(&mini, entry);
    }
    range_list_merge(&mini.list);
    mini.survey->wanted = mini.list;
    mini.survey->maps_version = job->maps_version;
}

struct range_list mini_ranges(struct core_job *job)
{
    if (!job->mini_survey || job->mini_survey->maps_version != job->maps_version)
        survey_mappings(job);
    struct mini mini = {job, job->mini_survey, job->process->arch->word_size, {0}};
    const struct mini_survey *survey = mini.survey;
    for (size_t i = 0; i < survey->wanted.count; i++)
        range_list_add(&mini.list, survey->wanted.ranges[i]);
    /* The loader's lists of threads and of TLS blocks are in memory that it allocated. */
    for (size_t i = 0; i < survey->loader_data.count; i++)
        want_pointees(&mini, survey->loader_data.ranges[i].start,
                      range_size(survey->loader_data.ranges[i]), BLOCK);
    want_link_maps(&mini);
    /* The arguments, the environment and the auxiliary vector lie above the start of the stack. */
    want_around(&mini, job->process->space.first_frame, 0, USUAL_STACK);
    for (size_t i = 0; i < job->thread_count; i++)
        want_thread(&mini, &job->threads[i]);
    range_list_merge(&mini.list);
    return mini.list;
}
