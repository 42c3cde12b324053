/* Go's reader, on a real program and its core. An input is a list of changes to their bytes, since
 * no mutation of a small file would ever get as far as the goroutines. */
#include "fuzz.h"

#include "core/reader.h"
#include "runtime/go/binary.h"
#include "runtime/runtime.h"
#include "symbols/resolve.h"
#include "unwind/walk.h"

enum { MOST_CHANGES = 64 };

/* A worker keeps its tables until it exits, so they have no destructors. */
const char *__asan_default_options(void); // NOLINT: the sanitizer's name
const char *__asan_default_options(void)  // NOLINT
{
    return "detect_leaks=0";
}

struct change {
    uint8_t *byte;
    uint8_t old;
};

static struct span core;
static struct snapshot snapshot;
static struct progress progress;
static struct lookup_settings lookup;
static struct objects objects = {
    .settings = &lookup, .progress = &progress, .naming = &runtime_naming};
static struct object *program;
/* The bytes that the reader depends on, as the first run finds them. */
static struct span *parts;
static size_t part_count;
static bool knows_parts;

static void add_part(struct span bytes, size_t most)
{
    if (!knows_parts && bytes.size)
        *PUSH(parts, part_count) = (struct span){bytes.data, min_size(most, bytes.size)};
}

static size_t read_core(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size)
{
    (void)supply;
    struct elf_header header;
    struct elf_segment segment;
    require(elf_header_parse(core, &header));
    for (size_t i = 0; elf_segment_parse(core, &header, i, &segment); i++) {
        const struct span bytes = span_from(span_part(core, segment.offset, segment.file_size),
                                            address - segment.address);
        if (segment.type == PT_LOAD && bytes.size) {
            add_part(bytes, size);
            memcpy(out, bytes.data, min_size(size, bytes.size));
            return min_size(size, bytes.size);
        }
    }
    return 0;
}

static void read_ranges(struct page_supply *supply, struct range *ranges, size_t count,
                        uint8_t *out)
{
    for (size_t i = 0; i < count; i++) {
        const size_t size = range_size(ranges[i]);
        ranges[i].end = ranges[i].start + read_core(supply, ranges[i].start, out, size);
        out += size;
    }
}

static bool is_still(struct page_supply *supply, const struct thread *thread)
{
    (void)supply, (void)thread;
    return true;
}

static uint64_t sleep_number(struct page_supply *supply, const struct thread *thread)
{
    return is_still(supply, thread);
}

static bool extend_stack(struct page_supply *supply, struct thread *thread, uint64_t address)
{
    uint8_t page[SMALLEST_PAGE];
    const struct span bytes = {page, read_core(supply, address, page, sizeof page)};
    memory_add(&thread->capture.stack_copy, address, bytes);
    return bytes.size;
}

static struct opened_file find_nothing(struct opener *opener, const struct open_request *request)
{
    (void)opener, (void)request;
    return (struct opened_file){.fd = -1};
}

static void name_frames(const struct process *process, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        struct symbol symbol = {0};
        const struct module *module = process_module_at(process, stack->frames[i].pc);
        if (module && module->file == program->index)
            runtime_naming.find_places(program, frame_lookup_address(&stack->frames[i]), &symbol);
        symbol_clear(&symbol);
    }
}

/* Returns how many groups of goroutines it found. */
static size_t read_process(void)
{
    static struct unwinder_state unwinder = {.objects = &objects, .hooks = &runtime_unwinding};
    struct page_supply supply = {.extend_stack = extend_stack,
                                 .read = read_core,
                                 .is_still = is_still,
                                 .sleep_number = sleep_number,
                                 .read_ranges = read_ranges};
    struct process *process = snapshot.processes;
    free(program->runtime_cache);
    program->runtime_cache = NULL;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        thread_set_captured(thread, CAPTURE_STOP, &thread->capture.registers);
        thread->stack = unwind_thread(
            &unwinder,
            &(struct walk_request){.process = process, .thread = thread, .supply = &supply});
        name_frames(process, &thread->stack);
    }
    runtime_inspect(&unwinder, process, &supply);
    const size_t count = process->tasks.count;
    process_drop_runtimes(process);
    return count;
}

static struct span map_beside(const char *fuzzer, const char *suffix)
{
    AUTO_FREE char *path = text_format("%s.%s", fuzzer, suffix);
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_RDONLY);
    require(fd >= 0);
    return map_file(fd);
}

static void add_program_parts(void)
{
    const struct go_binary *binary = go_binary_of(program);
    const struct go_table *table = &binary->table;
    const struct span tables[] = {table->names,  table->units,     table->files,
                                  table->values, table->functions, table->function_data};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        add_part(tables[i], SIZE_MAX);
    add_part(elf_file_section(&program->binary, ".gopclntab"), 72);
    add_part(object_bytes(program, binary->types.start), range_size(binary->types));
    for (size_t i = 0; i < program->load_count; i++)
        add_part(object_bytes(program, program->loads[i].address), SIZE_MAX);
}

/* tests/fuzz/run leaves the program and the core beside this fuzzer. */
int LLVMFuzzerInitialize(const int *count, char *const *const *arguments);
int LLVMFuzzerInitialize(const int *count, char *const *const *arguments)
{
    static struct opener opener = {find_nothing};
    struct error error;
    core = map_beside(**arguments, "core");
    require(*count && core_read(core, &snapshot, &error));
    objects.opener = &opener;
    for (uint32_t i = 0; i < snapshot.file_count; i++) {
        struct file file = {.path = text_copy(snapshot.files[i]->path)};
        const struct span bytes = text_ends_with(file.path, ".program")
                                      ? map_beside(**arguments, "program")
                                      : (struct span){0};
        buffer_add(&file.image, bytes.data, bytes.size);
        objects_define(&objects, i, &file);
        program = bytes.size ? objects_get(&objects, i) : program;
    }
    require(program && read_process() > 10);
    add_program_parts();
    knows_parts = true;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = {.rest = {data, size}};
    struct change changes[MOST_CHANGES];
    size_t count = 0;
    for (; count < MOST_CHANGES && in.rest.size; count++) {
        const struct span part = parts[reader_integer(&in, 1) % part_count];
        uint8_t *byte = (uint8_t *)part.data + reader_integer(&in, 3) % part.size;
        changes[count] = (struct change){byte, *byte};
        *byte ^= (uint8_t)reader_integer(&in, 1);
    }
    read_process();
    while (count--)
        *changes[count].byte = changes[count].old;
    return 0;
}
