#include "formats/raw.h"

#include <errno.h>
#include <inttypes.h>

#include "base/io.h"
#include "formats/raw_lines.h"
#include "formats/raw_records.h"

enum { FLUSH_SIZE = 64 << 10 };

struct writer {
    int fd, failure;
    const struct snapshot *snapshot;
    struct buffer record, out;
};

/* The modules, code ranges and names that one process's frames refer to. Its other mappings are
 * left out to keep the report short. */
struct usage {
    bool *modules, *code;
    struct jit_symbol *names; /* borrowed */
    size_t name_count;
    struct table named;
    size_t thread_count, record_count;
};

static void flush(struct writer *writer)
{
    if (!writer->failure && !write_all(writer->fd, buffer_span(&writer->out)))
        writer->failure = errno;
    writer->out.size = 0;
}

static void end_record(struct writer *writer)
{
    raw_fold(&writer->out, buffer_text(&writer->record));
    writer->record.size = 0;
    if (writer->out.size >= FLUSH_SIZE)
        flush(writer);
}

static void write_host(struct writer *writer, const struct host *host)
{
    buffer_add_text(&writer->record, "host");
    RAW_WRITE(&writer->record, raw_host_keys, host);
    for (size_t i = 0; i < host->sample_count; i++)
        buffer_format(&writer->record, " %" PRId64, host->sample_times[i]);
    end_record(writer);
}

static void use_name(struct usage *usage, uint64_t address, const struct place *place)
{
    if (!place->function || !table_add_new(&usage->named, address))
        return;
    *PUSH(usage->names, usage->name_count) = (struct jit_symbol){address, *place};
    usage->record_count++;
}

static void use(struct usage *usage, bool *used)
{
    usage->record_count += !*used;
    *used = true;
}

static void use_address(struct usage *usage, const struct snapshot *snapshot,
                        const struct process *process, uint64_t address)
{
    const struct module *module = process_module_at(process, address);
    if (!module) {
        const struct code_mapping *code = process_code_at(process, address);
        if (code)
            use(usage, &usage->code[code - process->code]);
        return;
    }
    use(usage, &usage->modules[module - process->modules]);
    /* The reader cannot find the vDSO or generated code in any file system, so the report carries
     * their names. */
    const struct file *file = snapshot->files[module->file];
    const struct symbol *symbol = file_symbol(file, module_offset(module, address));
    if (file_is_only_in_memory(file) && symbol && symbol->place_count)
        use_name(usage, address, &symbol->places[symbol->place_count - 1]);
}

static void use_stack(struct usage *usage, const struct snapshot *snapshot,
                      const struct process *process, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        use_address(usage, snapshot, process, frame_lookup_address(&stack->frames[i]));
}

static void find_usage(struct usage *usage, const struct snapshot *snapshot,
                       const struct process *process)
{
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        use_name(usage, process->jit_symbols[i].address, &process->jit_symbols[i].place);
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        usage->thread_count += !thread->hidden;
        if (!thread->hidden)
            use_stack(usage, snapshot, process, &thread->stack);
    }
    for (size_t i = 0; i < process->tasks.count; i++) {
        use_stack(usage, snapshot, process, &process->tasks.groups[i].stack);
        use_stack(usage, snapshot, process, &process->tasks.groups[i].creator);
    }
}

static void write_module(struct writer *writer, const struct process *process,
                         const struct module *module)
{
    static const struct arch unknown = {.name = "unknown"};
    struct raw_module keys = {*writer->snapshot->files[module->file], module->end,
                              module->copied_from};
    /* A module without an `arch` has that of its process. */
    if (keys.file.arch == process->arch)
        keys.file.arch = NULL;
    else if (!keys.file.arch)
        keys.file.arch = &unknown;
    buffer_format(&writer->record, "module %" PRIx64, module->base);
    RAW_WRITE(&writer->record, raw_module_keys, &keys);
    end_record(writer);
}

static void write_mappings(struct writer *writer, const struct process *process,
                           const struct usage *usage)
{
    for (size_t i = 0; i < process->module_count; i++)
        if (usage->modules[i])
            write_module(writer, process, &process->modules[i]);
    for (size_t i = 0; i < process->code_count; i++) {
        if (!usage->code[i])
            continue;
        buffer_format(&writer->record, "code %" PRIx64, process->code[i].range.start);
        RAW_WRITE(&writer->record, raw_code_keys, &process->code[i]);
        end_record(writer);
    }
    for (size_t i = 0; i < usage->name_count; i++) {
        buffer_format(&writer->record, "symbol %" PRIx64, usage->names[i].address);
        RAW_WRITE(&writer->record, raw_symbol_keys, &usage->names[i]);
        end_record(writer);
    }
}

static void write_process(struct writer *writer, const struct process *process)
{
    struct usage usage = {.modules = ALLOCATE(bool, process->module_count),
                          .code = ALLOCATE(bool, process->code_count)};
    find_usage(&usage, writer->snapshot, process);
    buffer_format(&writer->record, "process %" PRIu32 " maps=%zu threads=%zu",
                  (uint32_t)process->pid, usage.record_count, usage.thread_count);
    if (process->tasks.count)
        buffer_format(&writer->record, " groups=%zu", process->tasks.count);
    RAW_WRITE(&writer->record, raw_process_keys, process);
    end_record(writer);
    write_mappings(writer, process, &usage);
    for (size_t i = 0; i < process->thread_count; i++) {
        if (process->threads[i].hidden)
            continue;
        raw_write_thread(&writer->record, &process->threads[i]);
        end_record(writer);
    }
    for (size_t i = 0; i < process->tasks.count; i++) {
        raw_write_tasks(&writer->record, &process->tasks.groups[i]);
        end_record(writer);
    }
    free(usage.modules);
    free(usage.code);
    free(usage.names);
    table_deinit(&usage.named);
}

bool raw_write(int fd, const struct snapshot *snapshot)
{
    struct writer writer = {.fd = fd, .snapshot = snapshot};
    buffer_format(&writer.record, "begin %d", RAW_VERSION);
    end_record(&writer);
    size_t next_host = 0, written = 0;
    for (size_t i = 0; i < snapshot->process_count && !writer.failure; i++) {
        const struct process *process = &snapshot->processes[i];
        if (process->hidden)
            continue;
        if (process->host + 1 != next_host && process->host < snapshot->host_count)
            write_host(&writer, &snapshot->hosts[process->host]);
        next_host = process->host + 1;
        write_process(&writer, process);
        written++;
    }
    if (!written && snapshot->host_count)
        write_host(&writer, &snapshot->hosts[0]);
    buffer_format(&writer.record, "end processes=%zu%s", written,
                  snapshot->cut_short ? " partial=1" : "");
    end_record(&writer);
    flush(&writer);
    buffer_deinit(&writer.record);
    buffer_deinit(&writer.out);
    errno = writer.failure;
    return !writer.failure;
}
