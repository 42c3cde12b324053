#include "core/reader.h"

#include <elf.h>

#include "core/contents.h"
#include "core/format.h"
#include "elf/header.h"
#include "target/modules.h"

enum { PAGE = 4096, RED_ZONE = 128, FIRST_COPY = 64 << 10, CODE_COPY = 256, SPARE = 1 << 20 };

struct core {
    struct memory_source source;
    struct core_load *loads; /* sorted, without overlaps */
    size_t load_count;
    uint64_t first_frame; /* of the main thread; 0 if unknown */
    /* How many more bytes all threads together may copy. Without this limit, a small file could
     * give every thread the same huge stack. */
    _Atomic int64_t *allowance;
};

struct parse {
    struct span bytes;
    struct elf_header header;
    struct core *core;
    struct core_notes notes;
    uint64_t note_bytes;
    uint64_t full_size; /* the file size that the headers imply */
    const char *damage;
};

static int compare_to_load(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct range *range = &((const struct core_load *)item)->range;
    return address < range->start ? -1 : address >= range->end;
}

static const struct core_load *load_at(const struct core *core, uint64_t address)
{
    return core->load_count ? bsearch(&address, core->loads, core->load_count, sizeof *core->loads,
                                      compare_to_load)
                            : NULL;
}

static struct span bytes_at(const struct core *core, uint64_t address)
{
    const struct core_load *load = load_at(core, address);
    return load ? span_from(load->bytes, address - load->range.start) : (struct span){0};
}

static size_t read_memory(struct memory_source *source, uint64_t address, uint8_t *out, size_t size)
{
    const struct core *core = CONTAINER_OF(source, struct core, source);
    size_t done = 0;
    for (struct span part; done < size && (part = bytes_at(core, address + done)).size;) {
        const size_t length = min_size(part.size, size - done);
        memcpy(out + done, part.data, length);
        done += length;
    }
    return done;
}

/* Above the first frame lie the arguments and the environment, which are no part of a stack. */
static uint64_t stack_top(const struct core *core, const struct core_load *load, uint64_t address)
{
    return core->first_frame >= address && core->first_frame < load->range.end
               ? min_u64(load->range.end, core->first_frame + 8)
               : load->range.end;
}

static bool copy_around(const struct core *core, struct thread *thread, uint64_t address,
                        size_t below, size_t size)
{
    const struct core_load *load = load_at(core, address);
    const size_t held = memory_size(&thread->memory), saved = bytes_at(core, address).size;
    if (!load || !saved || held + PAGE >= LIMIT_STACK_BYTES ||
        thread->memory.count >= LIMIT_SEGMENTS || *core->allowance <= 0)
        return false;
    size = min_size(stack_top(core, load, address) - address, min_size(size, saved));
    size = min_size(size, LIMIT_STACK_BYTES - PAGE - held);
    below = min_size(address - load->range.start, below);
    memory_add(&thread->memory, address - below,
               span_part(bytes_at(core, address - below), 0, below + size));
    const size_t added = memory_size(&thread->memory) - held;
    *core->allowance -= (int64_t)added;
    return added > 0;
}

bool core_extend(const struct core *core, struct thread *thread, uint64_t address, size_t size)
{
    return copy_around(core, thread, address, PAGE, size);
}

void core_close(struct core *core)
{
    if (!core)
        return;
    free(core->loads);
    free(core->allowance);
    free(core);
}

static void keep_status(struct parse *parse, struct span status)
{
    const struct arch *arch = parse->header.arch;
    if (status.size < prstatus_registers_at(arch) + arch->regset_size)
        parse->damage = "a thread's registers are incomplete";
    else if (parse->notes.status_count == LIMIT_THREADS)
        parse->damage = "it has more threads than the limit";
    else
        *PUSH(parse->notes.statuses, parse->notes.status_count) = status;
}

static void keep_note(struct parse *parse, const struct elf_note *note)
{
    struct core_notes *notes = &parse->notes;
    const struct {
        const char *owner;
        uint32_t type;
        struct span *place;
    } kinds[] = {
        {"CORE", NT_PRPSINFO, &notes->info},
        {"CORE", NT_AUXV, &notes->auxv},
        {"CORE", NT_FILE, &notes->files},
        {"LINUX", NT_ARM_PAC_MASK, &notes->pac_mask},
        {USTACK_NOTE_OWNER, NT_USTACK_THREADS, &notes->thread_records},
        {USTACK_NOTE_OWNER, NT_USTACK_PROCESS, &notes->process_record},
    };
    if (note->type == NT_PRSTATUS && strcmp(note->owner, "CORE") == 0)
        keep_status(parse, note->data);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (note->type == kinds[i].type && strcmp(note->owner, kinds[i].owner) == 0)
            *kinds[i].place = note->data;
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
    else if (core->load_count == LIMIT_MAPPINGS)
        parse->damage = "it has more segments than the limit";
    else if (range.end > range.start)
        *PUSH(core->loads, core->load_count) = (struct core_load){range, segment->flags, bytes};
}

static int compare_loads(const void *a, const void *b)
{
    return compare_u64(((const struct core_load *)a)->range.start,
                       ((const struct core_load *)b)->range.start);
}

static void order_loads(struct parse *parse)
{
    struct core *core = parse->core;
    SORT(core->loads, core->load_count, compare_loads);
    size_t kept = 0;
    for (size_t i = 0; i < core->load_count; i++) {
        if (kept && core->loads[i].range.start < core->loads[kept - 1].range.end)
            parse->damage = "its segments overlap";
        else
            core->loads[kept++] = core->loads[i];
    }
    core->load_count = kept;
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
    const struct core_load *load = load_at(core, random);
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
    if (!core_list_mappings(arch, core->loads, core->load_count, &parse->notes, &maps))
        parse->damage = "its list of files is malformed";
    struct module_finder finder;
    module_finder_init(&finder, snapshot);
    modules_find(&finder, process, &maps, &core->source);
    module_finder_deinit(&finder);
    maps_deinit(&maps);
    /* The registers were read for this CPU, so it overrides what any ELF header in memory says. */
    process->arch = arch;
    const uint64_t signature = span_integer(parse->notes.pac_mask, INSTRUCTION_MASK_AT, 8);
    if (signature && arch == &arch_aarch64)
        process->pointer_mask = ~signature;
}

static void copy_stack(const struct core *core, const struct process *process,
                       struct thread *thread, size_t size)
{
    const uint64_t sp = thread->registers.value[process->arch->sp];
    const uint64_t pc = arch_code_address(process->arch, thread->registers.pc);
    const struct core_load *load = load_at(core, sp);
    if (load && (load->flags & PF_R))
        thread->stack_top = stack_top(core, load, sp);
    /* After an overflow the stack pointer is below its stack, and the frames are above. */
    if (!copy_around(core, thread, sp, RED_ZONE, size) || !thread->stack_top)
        copy_around(core, thread, align_up(sp + 1, PAGE), 0, size);
    /* No file holds generated code, and the unwinder needs to see whether its frame is set up. */
    if (!process_module_at(process, pc))
        copy_around(core, thread, pc, 0, CODE_COPY);
}

static struct process *add_process(struct parse *parse, struct snapshot *snapshot)
{
    struct core *core = parse->core;
    struct process *process = core_add_process(parse->header.arch, &parse->notes, snapshot);
    find_modules(parse, snapshot, process);
    core->first_frame = find_first_frame(core, process->arch, parse->notes.auxv);
    const uint64_t share = ((uint64_t)parse->bytes.size + SPARE) / process->thread_count;
    for (size_t i = 0; i < process->thread_count; i++)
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
    if (!elf_header_parse(bytes, header))
        return error_set(error, "it is not a little-endian ELF file");
    if (header->type != ET_CORE)
        return error_set(error, "it is an ELF file, but not a core");
    return header->arch ||
           error_set(error, "it is a core for a CPU or ABI that ustack does not support");
}

struct core *core_read(struct span bytes, struct snapshot *snapshot, struct error *error)
{
    struct parse parse = {.bytes = bytes};
    if (!read_header(bytes, &parse.header, error))
        return NULL;
    struct core *core = parse.core = ALLOCATE(struct core, 1);
    core->source.read = read_memory;
    core->allowance = ALLOCATE(_Atomic int64_t, 1);
    *core->allowance = 4 * ((int64_t)bytes.size + SPARE);
    read_segments(&parse);
    if (parse.notes.status_count == 0) {
        if (!describe_damage(&parse, error))
            error_set(error, "the core has no threads");
        core_close(core);
        return NULL;
    }
    struct process *process = add_process(&parse, snapshot);
    free(parse.notes.statuses);
    if (describe_damage(&parse, error)) {
        process_mark_partial(process, error->text);
        snapshot->cut_short = true;
    }
    return core;
}
