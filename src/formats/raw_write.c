#include "formats/raw.h"

#include <errno.h>
#include <inttypes.h>

#include "base/io.h"
#include "formats/raw_lines.h"
#include "formats/raw_places.h"
#include "formats/raw_tasks.h"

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

static void add_text(struct writer *writer, const char *key, const char *text)
{
    if (!text)
        return;
    buffer_format(&writer->record, " %s=", key);
    raw_escape(&writer->record, text, strnlen(text, LIMIT_TEXT));
}

static void add_number(struct writer *writer, const char *key, uint64_t value)
{
    if (value)
        buffer_format(&writer->record, " %s=%" PRIu64, key, value);
}

static void add_hex(struct writer *writer, const char *key, uint64_t value)
{
    if (value)
        buffer_format(&writer->record, " %s=%" PRIx64, key, value);
}

static void write_host(struct writer *writer, const struct host *host)
{
    buffer_add_text(&writer->record, "host");
    add_text(writer, "name", host->name);
    add_number(writer, "time", (uint64_t)host->time);
    add_number(writer, "survey", host->is_survey);
    add_text(writer, "kernel", host->kernel);
    add_text(writer, "load", host->load);
    for (size_t i = 0; i < host->sample_count; i++)
        buffer_format(&writer->record, " %" PRId64, host->sample_times[i]);
    end_record(writer);
}

static void use_name(struct usage *usage, uint64_t address, const struct place *place)
{
    if (!place->function || table_find(&usage->named, address) != NOT_FOUND)
        return;
    table_add(&usage->named, address, usage->name_count);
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
    const struct symbol *symbol = file_symbol(file, address - module->base);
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

/* The identity comes first and the path last, so that a lost line cannot leave a path that would
 * be trusted unchecked. */
static void write_module(struct writer *writer, const struct process *process,
                         const struct module *module)
{
    const struct file *file = writer->snapshot->files[module->file];
    buffer_format(&writer->record, "module %" PRIx64, module->base);
    if (file->build_id.size) {
        buffer_add_text(&writer->record, " id=");
        build_id_format(&file->build_id, &writer->record);
    }
    add_number(writer, "size", file->size);
    add_hex(writer, "crc", file->checksum);
    add_number(writer, "head", file->head_size);
    add_hex(writer, "headcrc", file->head_checksum);
    add_hex(writer, "offset", file->offset);
    add_hex(writer, "end", module->end);
    add_hex(writer, "link", file->link_address);
    add_number(writer, "deleted", file->deleted);
    if (file->arch != process->arch)
        add_text(writer, "arch", file->arch ? file->arch->name : "unknown");
    add_text(writer, "path", file->path);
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
        add_hex(writer, "end", process->code[i].range.end);
        add_text(writer, "path", process->code[i].path);
        end_record(writer);
    }
    for (size_t i = 0; i < usage->name_count; i++) {
        buffer_format(&writer->record, "symbol %" PRIx64, usage->names[i].address);
        add_text(writer, "name", usage->names[i].place.function);
        end_record(writer);
    }
}

static void add_frame(struct buffer *record, const struct frame *frame)
{
    char marks[5] = {':', RAW_METHOD_LETTERS[frame->method]};
    size_t length = 2;
    if (frame->exact)
        marks[length++] = RAW_EXACT;
    if (frame->is_signal)
        marks[length++] = RAW_SIGNAL;
    if (frame->guessed)
        marks[length++] = RAW_GUESSED;
    buffer_add_text(record, " ");
    buffer_add_hex(record, frame->pc, 1);
    buffer_add_chars(record, marks, length);
}

static void write_thread(struct writer *writer, const struct thread *thread)
{
    buffer_format(&writer->record, "thread %" PRIu32 " frames=%zu", (uint32_t)thread->tid,
                  thread->stack.count);
    add_number(writer, "places", thread->stack.place_count);
    add_text(writer, "name", thread->name);
    add_text(writer, "runtime", runtime_keyword(thread->runtime.runtime));
    add_text(writer, "alias", thread->runtime.name);
    add_number(writer, "gil", thread->runtime.holds_gil);
    add_text(writer, "state", thread->state ? (char[]){thread->state, '\0'} : NULL);
    add_text(writer, "end", stack_end_name(thread->stack.end));
    add_hex(writer, "at", thread->stack.end_address);
    add_number(writer, "inner", (uint32_t)thread->inner_tid);
    add_number(writer, "tracer", (uint32_t)thread->tracer);
    add_number(writer, "signal", (uint32_t)thread->fatal_signal);
    add_number(writer, "frozen", thread->frozen);
    add_number(writer, "stopped", thread->stopped_us);
    add_number(writer, "disturbed", thread->call_disturbed);
    add_number(writer, "missed", thread->missed_running);
    add_number(writer, "moved", thread->stack.code_moved);
    add_text(writer, "spared", spared_name(thread->spared));
    for (size_t i = 0; i < thread->stack.count; i++)
        add_frame(&writer->record, &thread->stack.frames[i]);
    add_text(writer, "kernel", thread->kernel_stack);
    for (size_t i = 0; i < thread->sighting_count; i++) {
        const struct sighting *seen = &thread->sightings[i];
        buffer_format(&writer->record, " seen=%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu64,
                      seen->first_sample, seen->count, seen->stopped_us, seen->cpu_ns);
    }
    /* These come last, so that a lost line can join a name only to another place, which the count
     * shows. */
    for (size_t i = 0; i < thread->stack.place_count; i++)
        raw_add_place(&writer->record, &thread->stack, i);
    end_record(writer);
}

static void write_tasks(struct writer *writer, const struct task_group *group)
{
    const struct stack stack = raw_join_creator(group);
    buffer_format(&writer->record, "tasks %zu frames=%zu places=%zu", group->member_count,
                  stack.count, stack.place_count);
    add_number(writer, "creator", group->creator.count > 0);
    add_text(writer, "runtime", runtime_keyword(group->runtime));
    add_number(writer, "urgency", group->urgency);
    add_text(writer, "state", group->state);
    add_text(writer, "end", stack_end_name(stack.end));
    add_hex(writer, "at", stack.end_address);
    for (size_t i = 0; i < stack.count; i++)
        add_frame(&writer->record, &stack.frames[i]);
    for (size_t i = 0; i < stack.place_count; i++)
        raw_add_place(&writer->record, &stack, i);
    /* These come last, so that they give the record away if it runs into the one before it. */
    for (size_t i = 0; i < group->member_count; i++)
        raw_add_task(&writer->record, &group->members[i]);
    end_record(writer);
    free(stack.frames);
    free(stack.places);
}

static void write_process(struct writer *writer, const struct process *process)
{
    struct usage usage = {.modules = ALLOCATE(bool, process->module_count),
                          .code = ALLOCATE(bool, process->code_count)};
    find_usage(&usage, writer->snapshot, process);
    buffer_format(&writer->record, "process %" PRIu32 " maps=%zu threads=%zu",
                  (uint32_t)process->pid, usage.record_count, usage.thread_count);
    add_number(writer, "groups", process->tasks.count);
    add_text(writer, "name", process->name);
    add_text(writer, "arch", process->arch ? process->arch->name : NULL);
    add_number(writer, "parent", (uint32_t)process->parent);
    add_number(writer, "inner", (uint32_t)process->inner_pid);
    add_number(writer, "uid", process->uid);
    add_number(writer, "start", process->start_time);
    add_number(writer, "time", (uint64_t)process->time);
    add_number(writer, "named", process->named);
    add_text(writer, "status", process_status_name(process->status));
    add_text(writer, "problem", process->problem);
    add_text(writer, "note", process->runtime_note);
    end_record(writer);
    write_mappings(writer, process, &usage);
    for (size_t i = 0; i < process->thread_count; i++)
        if (!process->threads[i].hidden)
            write_thread(writer, &process->threads[i]);
    for (size_t i = 0; i < process->tasks.count; i++)
        write_tasks(writer, &process->tasks.groups[i]);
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
    buffer_format(&writer.record, "end processes=%zu", written);
    add_number(&writer, "partial", snapshot->cut_short);
    end_record(&writer);
    flush(&writer);
    buffer_deinit(&writer.record);
    buffer_deinit(&writer.out);
    errno = writer.failure;
    return !writer.failure;
}
