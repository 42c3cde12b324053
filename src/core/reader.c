#include "core/reader.h"

#include <elf.h>

#include "base/clock.h"
#include "core/contents.h"
#include "core/foreign.h"
#include "core/format.h"
#include "elf/header.h"
#include "target/modules.h"
#include "target/stack_window.h"

enum { FIRST_COPY = 64 << 10, SPARE = 1 << 20 };

struct core {
    struct source source;
    struct memory_reader reader;
    struct core_memory memory;
    uint64_t entry_point;
    bool heap_is_older;
};

struct parse {
    struct span bytes;
    struct elf_header header;
    struct core *core;
    struct core_notes notes;
    uint64_t note_bytes;
    uint64_t full_size; /* the file size that the headers imply */
    const char *damage;
    bool is_foreign;
    struct error *error;
};

static size_t read_memory(struct memory_reader *reader, uint64_t address, uint8_t *out, size_t size)
{
    const struct core *core = CONTAINER_OF(reader, struct core, reader);
    size_t done = 0;
    for (struct span part;
         done < size && (part = core_bytes_at(&core->memory, address + done)).size;) {
        const size_t length = min_size(part.size, size - done);
        memcpy(out + done, part.data, length);
        done += length;
    }
    return done;
}

static bool is_still(struct memory_reader *reader, const struct thread *thread)
{
    (void)thread;
    return !CONTAINER_OF(reader, struct core, reader)->heap_is_older;
}

static uint64_t sleep_number(struct memory_reader *reader, const struct thread *thread)
{
    return is_still(reader, thread);
}

static struct whereabouts sample(struct memory_reader *reader, const struct thread *thread)
{
    (void)reader, (void)thread;
    return (struct whereabouts){0};
}

static struct memory_reader *open_reader(struct process *process)
{
    return &CONTAINER_OF(process->space.source, struct core, source)->reader;
}

static void close_reader(struct memory_reader *reader)
{
    (void)reader;
}

void core_close(struct core *core)
{
    if (!core)
        return;
    free(core->memory.loads);
    free(core);
}

uint64_t core_entry_point(const struct core *core)
{
    return core->entry_point;
}

static void keep_status(struct parse *parse, struct span status)
{
    const struct arch *arch = parse->header.arch;
    if (status.size < prstatus_registers_at(arch) + arch->regset_size)
        parse->damage = "a thread's registers are incomplete";
    else if (parse->notes.status_count == LIMIT_THREADS)
        parse->damage = "it has more threads than the limit";
    else
        PUSH(parse->notes.statuses, parse->notes.status_count)->status = status;
}

static void keep_note(struct parse *parse, const struct elf_note *note)
{
    struct core_notes *notes = &parse->notes;
    const struct {
        const char *owner;
        uint32_t type;
        struct span *field;
    } kinds[] = {
        {"CORE", NT_PRPSINFO, &notes->info},
        {"CORE", NT_AUXV, &notes->auxv},
        {"CORE", NT_FILE, &notes->files},
        {"LINUX", NT_ARM_PAC_MASK, &notes->pac_mask},
        {USTACK_NOTE_OWNER, NT_USTACK_THREADS, &notes->thread_records},
        {USTACK_NOTE_OWNER, NT_USTACK_PROCESS, &notes->process_record},
        {USTACK_NOTE_OWNER, NT_USTACK_ABSENT_THREADS, &notes->absent_threads},
        {USTACK_NOTE_OWNER, NT_USTACK_HEAP_AGE, &notes->heap_age},
    };
    parse->is_foreign |= core_note_is_foreign(note, parse->error);
    if (note->type == NT_PRSTATUS && strcmp(note->owner, "CORE") == 0)
        keep_status(parse, note->data);
    if (note->type == parse->header.arch->tls_regset && strcmp(note->owner, "LINUX") == 0 &&
        notes->status_count)
        notes->statuses[notes->status_count - 1].tls = note->data;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (note->type == kinds[i].type && strcmp(note->owner, kinds[i].owner) == 0)
            *kinds[i].field = note->data;
}

static void read_notes(struct parse *parse, struct span notes)
{
    parse->note_bytes += notes.size;
    if (parse->note_bytes > parse->bytes.size) {
        parse->damage = "its notes overlap";
        return;
    }
    for (struct elf_note note; notes.size;) {
        if (elf_note_next(&notes, 4, &note)) {
            keep_note(parse, &note);
        } else {
            parse->damage = "a note runs past the end of its segment";
            return;
        }
    }
}

static void keep_load(struct parse *parse, const struct elf_segment *segment, struct span bytes)
{
    struct core *core = parse->core;
    const struct range range = {segment->address, segment->address + segment->memory_size};
    if (range.end < range.start || segment->file_size > segment->memory_size)
        parse->damage = "a segment has an impossible size";
    else if (core->memory.load_count == LIMIT_MAPPINGS)
        parse->damage = "it has more segments than the limit";
    else if (range.end > range.start)
        *PUSH(core->memory.loads, core->memory.load_count) =
            (struct core_load){range, segment->flags, bytes};
}

static int compare_loads(const void *a, const void *b)
{
    return compare_u64(((const struct core_load *)a)->range.start,
                       ((const struct core_load *)b)->range.start);
}

static void order_loads(struct parse *parse)
{
    struct core *core = parse->core;
    SORT(core->memory.loads, core->memory.load_count, compare_loads);
    size_t kept = 0;
    for (size_t i = 0; i < core->memory.load_count; i++) {
        if (kept && core->memory.loads[i].range.start < core->memory.loads[kept - 1].range.end)
            parse->damage = "its segments overlap";
        else
            core->memory.loads[kept++] = core->memory.loads[i];
    }
    core->memory.load_count = kept;
}

static void read_segments(struct parse *parse)
{
    for (size_t i = 0; i < parse->header.segment_count; i++) {
        struct elf_segment segment;
        if (!elf_segment_parse(parse->bytes, &parse->header, i, &segment)) {
            parse->damage = "it is truncated within its program headers";
            break;
        }
        if (segment.type != PT_LOAD && segment.type != PT_NOTE)
            continue;
        if (segment.file_size)
            parse->full_size = max_u64(parse->full_size,
                                       max_u64(segment.offset + segment.file_size, segment.offset));
        struct span bytes = span_from(parse->bytes, segment.offset);
        bytes.size = min_size(segment.file_size, bytes.size);
        if (segment.type == PT_NOTE)
            read_notes(parse, bytes);
        else
            keep_load(parse, &segment, bytes);
    }
    order_loads(parse);
}

/* The kernel put argc, argv, the environment and the auxiliary vector on the stack in a row, just
 * below the random bytes. */
static uint64_t find_first_frame(const struct core *core, const struct arch *arch, struct span auxv)
{
    enum { REACH = 4096 };
    const size_t word = arch->word_size;
    const uint64_t random = auxv_value(auxv, arch, AT_RANDOM);
    const struct core_load *load = core_load_at(&core->memory, random);
    if (!load || auxv.size < 4 * word || random - load->range.start > load->bytes.size)
        return 0;
    const size_t end = (size_t)(random - load->range.start), start = end - min_size(end, REACH);
    const uint8_t *vector =
        end > start ? memmem(load->bytes.data + start, end - start, auxv.data, 4 * word) : NULL;
    for (size_t at = vector ? (size_t)(vector - load->bytes.data) : 0; at >= word;) {
        at -= word;
        const uint64_t count = span_integer(load->bytes, at, word);
        if (count && count < end && count * word < end - at)
            return span_integer(load->bytes, at + (count + 1) * word, word)
                       ? 0
                       : load->range.start + at;
    }
    return 0;
}

static void find_modules(struct parse *parse, struct snapshot *snapshot, struct process *process)
{
    enum { INSTRUCTION_MASK_AT = 8 };
    struct core *core = parse->core;
    const struct arch *arch = process->arch;
    struct maps maps = {0};
    if (!core_list_mappings(arch, &core->memory, &parse->notes, &maps))
        parse->damage = "its list of files is malformed";
    struct module_finder finder;
    module_finder_init(&finder, snapshot);
    modules_find(&finder, process, &maps, &core->reader, 0);
    module_finder_deinit(&finder);
    maps_deinit(&maps);
    /* The registers were read for this CPU, so it overrides what any ELF header in memory says. */
    process->arch = arch;
    const uint64_t signature = span_integer(parse->notes.pac_mask, INSTRUCTION_MASK_AT, 8);
    if (signature && arch == &arch_aarch64)
        process->pointer_mask = ~signature;
}

static void copy_stack(struct core *core, const struct process *process, struct thread *thread,
                       size_t size)
{
    const uint64_t sp = thread->capture.registers.value[process->arch->sp];
    thread->capture.stack_top = stack_top_of(process, thread->capture.thread_pointer, sp);
    /* After an overflow the stack pointer is below its stack, and the frames are above. */
    const uint64_t start = thread->capture.stack_top ? sp : align_up(sp + 1, SMALLEST_PAGE);
    const struct range window = stack_first_window(
        process, start, stack_top_of(process, thread->capture.thread_pointer, start), size);
    memory_copy(&core->reader, window.start, range_size(window), &thread->capture.stack_copy);
    stack_copy_generated_code(&core->reader, process, thread);
}

static struct process *add_process(struct parse *parse, struct snapshot *snapshot)
{
    struct core *core = parse->core;
    struct process *process =
        core_add_process(parse->header.arch, &parse->notes, &core->reader, snapshot);
    core->entry_point = auxv_value(parse->notes.auxv, process->arch, AT_ENTRY);
    core->heap_is_older = parse->notes.heap_age.size;
    struct address_space *space = &process->space;
    space->source = &core->source;
    space->first_frame = find_first_frame(core, process->arch, parse->notes.auxv);
    for (size_t i = 0; i < core->memory.load_count; i++)
        if (core->memory.loads[i].flags & PF_R)
            *PUSH(space->readable, space->readable_count) = core->memory.loads[i].range;
    find_modules(parse, snapshot, process);

    const uint64_t share = ((uint64_t)parse->bytes.size + SPARE) / process->thread_count;
    for (size_t i = 0; i < process->thread_count; i++)
        if (thread_has(&process->threads[i], GIVES_STACK))
            copy_stack(core, process, &process->threads[i], min_size(share, FIRST_COPY));
    return process;
}

/* Describes the core's damage in `error`. Returns false if the core is undamaged. */
static bool describe_damage(const struct parse *parse, struct error *error)
{
    if (parse->full_size > parse->bytes.size)
        error_set(error, "the core is truncated: it has %zu of %ju bytes", parse->bytes.size,
                  (uintmax_t)parse->full_size);
    else if (parse->damage)
        error_set(error, "the core is damaged: %s", parse->damage);
    return parse->full_size > parse->bytes.size || parse->damage;
}

static bool read_header(struct span bytes, struct elf_header *header, struct error *error)
{
    if (elf_has_magic(bytes) && bytes.size < sizeof(Elf64_Ehdr))
        return error_set(error, "the core is truncated within its ELF header");
    const uint64_t type = span_integer(bytes, offsetof(Elf32_Ehdr, e_type), 2);
    if (!elf_has_magic(bytes) || (type != ET_CORE && type != ET_CORE << 8))
        return error_set(error, "it is an ELF file, but not a core");
    return !core_header_is_foreign(bytes, error) &&
           ((elf_header_parse(bytes, header) && header->type == ET_CORE) ||
            error_set(error, "the core is damaged: its ELF header names the wrong byte order"));
}

/* Takes over the text. */
static void add_caveat(struct process *process, char *caveat)
{
    AUTO_FREE char *own = caveat;
    const char *before = process->problem;
    text_replace(&process->problem,
                 text_format("%s%s%s", before ? before : "", before ? "; " : "", own));
}

static size_t count_threads_that_ran(struct span records)
{
    size_t count = 0;
    for (size_t at = THREAD_RECORD_STANDING; at < records.size; at += THREAD_RECORD_SIZE)
        count += records.data[at] == STANDING_RAN;
    return count;
}

static void note_moment(const struct core_notes *notes, struct process *process)
{
    if (notes->heap_age.size)
        add_caveat(process,
                   text_format("its heap was copied while it ran, and may be up to %.0f ms older "
                               "than its stacks",
                               (double)span_integer(notes->heap_age, 0, 8) / MILLISECOND + 0.5));
    const size_t ran = count_threads_that_ran(notes->thread_records) +
                       count_threads_that_ran(notes->absent_threads);
    if (ran)
        add_caveat(process, text_format("the core is not of one moment: %zu thread%s ran while its "
                                        "memory was copied",
                                        ran, ran == 1 ? "" : "s"));
}

static bool has_any_file(const struct snapshot *snapshot, const struct process *process)
{
    return process->module_count > 1 ||
           (process->module_count && !snapshot->files[process->modules[0].file]->image.size);
}

struct core *core_read(struct span bytes, struct snapshot *snapshot, struct error *error)
{
    struct parse parse = {.bytes = bytes, .error = error};
    if (!read_header(bytes, &parse.header, error))
        return NULL;
    struct core *core = parse.core = ALLOCATE(struct core, 1);
    /* Without a budget, a small file could give each of many threads the same huge stack. */
    core->source = (struct source){
        .budget = 3 * ((int64_t)bytes.size + SPARE), .open = open_reader, .close = close_reader};
    core->reader = (struct memory_reader){read_memory, is_still, sleep_number, sample};
    read_segments(&parse);
    if (parse.is_foreign || parse.notes.status_count == 0) {
        if (!parse.is_foreign && !describe_damage(&parse, error))
            error_set(error, "the core has no threads");
        free(parse.notes.statuses);
        core_close(core);
        return NULL;
    }
    struct process *process = add_process(&parse, snapshot);
    free(parse.notes.statuses);
    if (describe_damage(&parse, error)) {
        process_mark_partial(process, error->text);
        snapshot->cut_short = true;
    } else if (!has_any_file(snapshot, process)) {
        process_mark_partial(
            process,
            "the core has neither a list of files nor a link map, so its frames have no names");
    }
    note_moment(&parse.notes, process);
    return core;
}
