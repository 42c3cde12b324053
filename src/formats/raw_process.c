#include "formats/raw_process.h"

#include <ctype.h>

#include "formats/encoding.h"
#include "formats/raw_lines.h"
#include "formats/raw_places.h"
#include "formats/raw_tasks.h"

static const struct arch *arch_of(struct raw_record *record, const struct arch *fallback)
{
    const char *name = raw_text(record, "arch");
    return name ? arch_by_name(name) : fallback;
}

static enum process_status status_named(const char *name)
{
    for (enum process_status status = 0; name && status < PROCESS_STATUS_COUNT; status++)
        if (text_equal(name, process_status_name(status)))
            return status;
    return name ? PROCESS_PARTIAL : PROCESS_OK;
}

static enum stack_end end_named(const char *name)
{
    for (enum stack_end end = 0; end < END_COUNT; end++)
        if (text_equal(name, stack_end_name(end)))
            return end;
    return END_UNRECORDED;
}

void raw_process_begin(struct raw_process *builder, struct raw_record *record, uint32_t host)
{
    struct process process = {.host = host, .pointer_mask = UINT64_MAX};
    process.pid = (int32_t)raw_subject(record, 10, UINT32_MAX);
    raw_expect_no_list(record);
    raw_name(record, process.name);
    process.arch = arch_of(record, NULL);
    process.parent = raw_id(record, "parent");
    process.inner_pid = raw_id(record, "inner");
    process.uid = (uint32_t)raw_id(record, "uid");
    process.start_time = raw_number(record, "start", UINT64_MAX);
    process.time = (int64_t)raw_number(record, "time", INT64_MAX);
    process.named = raw_number(record, "named", 1);
    process.status = status_named(raw_text(record, "status"));
    const char *problem = raw_text(record, "problem"), *note = raw_text(record, "note");
    builder->maps_left = raw_count(record, "maps", UINT32_MAX);
    builder->threads_left = raw_count(record, "threads", LIMIT_THREADS);
    builder->task_groups_left = raw_number(record, "groups", LIMIT_TASKS);
    builder->damaged = false;
    if (record->failed)
        return;
    process.problem = text_copy(problem);
    process.runtime_note = text_copy(note);
    builder->process = PUSH(builder->snapshot->processes, builder->snapshot->process_count);
    *builder->process = process;
}

/* A record past the promised count belongs to a process whose own line was lost. */
static bool admit(struct raw_process *builder, struct raw_record *record, uint64_t *left,
                  bool has_room)
{
    if (!builder->process || !*left) {
        raw_reject(record, "no process that expects this", record->keyword);
        return false;
    }
    *left -= *left != RAW_NO_COUNT;
    if (!has_room)
        raw_reject(record, "more than the limits allow of", record->keyword);
    builder->damaged |= record->failed;
    return !record->failed;
}

static bool admit_mapping(struct raw_process *builder, struct raw_record *record)
{
    const struct process *process = builder->process;
    raw_expect_no_list(record);
    return admit(builder, record, &builder->maps_left,
                 process && process->module_count + process->code_count < LIMIT_MAPPINGS &&
                     builder->snapshot->file_count < LIMIT_FILES);
}

static struct range range_of(struct raw_record *record)
{
    struct range range = {.start = raw_subject(record, 16, UINT64_MAX), .end = UINT64_MAX};
    const char *end = raw_text(record, "end");
    if (end && (range.end = raw_parse_number(record, end, 16, UINT64_MAX)) < range.start)
        raw_reject(record, "an end before the start,", end);
    return range;
}

void raw_process_add_module(struct raw_process *builder, struct raw_record *record)
{
    struct process *process = builder->process;
    const struct range range = range_of(record);
    struct file file = {.arch = arch_of(record, process ? process->arch : NULL)};
    raw_build_id(record, &file.build_id);
    file.size = raw_number(record, "size", UINT64_MAX);
    file.checksum = (uint32_t)raw_hex(record, "crc", UINT32_MAX);
    file.head_size = (uint32_t)raw_number(record, "head", UINT32_MAX);
    file.head_checksum = (uint32_t)raw_hex(record, "headcrc", UINT32_MAX);
    file.offset = raw_hex(record, "offset", UINT64_MAX);
    file.link_address = raw_hex(record, "link", UINT64_MAX);
    file.deleted = raw_number(record, "deleted", 1);
    const char *path = raw_text(record, "path");
    if (!path)
        raw_reject(record, "no path for a", record->keyword);
    if (!admit_mapping(builder, record) || !process)
        return;
    file.path = text_copy(path);
    const uint32_t index = snapshot_add_file(builder->snapshot, &file);
    *PUSH(process->modules, process->module_count) = (struct module){range.start, range.end, index};
}

void raw_process_add_code(struct raw_process *builder, struct raw_record *record)
{
    const struct range range = range_of(record);
    const char *path = raw_text(record, "path");
    if (admit_mapping(builder, record))
        *PUSH(builder->process->code, builder->process->code_count) =
            (struct code_mapping){range, text_copy(path)};
}

void raw_process_add_symbol(struct raw_process *builder, struct raw_record *record)
{
    const uint64_t address = raw_subject(record, 16, UINT64_MAX);
    const char *name = raw_text(record, "name");
    if (!name)
        raw_reject(record, "no name for a", record->keyword);
    if (admit_mapping(builder, record))
        *PUSH(builder->process->jit_symbols, builder->process->jit_symbol_count) =
            (struct jit_symbol){address, {.function = text_copy(name)}};
}

static void read_stack(struct raw_record *record, struct stack *stack)
{
    stack->end = end_named(raw_text(record, "end"));
    stack->end_address = raw_hex(record, "at", UINT64_MAX);
    for (size_t i = 1; i < record->count && !record->failed; i++) {
        if (!record->fields[i].key) {
            const struct frame frame =
                raw_parse_frame(record, record->fields[i].value, !stack->count);
            *PUSH(stack->frames, stack->count) = frame;
        }
    }
    /* The frame count is checked because, if a line were lost, the frames on either side of it
     * would look like caller and callee. */
    const uint64_t promised = raw_count(record, "frames", LIMIT_FRAMES);
    if (!record->failed && promised != RAW_NO_COUNT && promised != stack->count)
        raw_reject(record, "another number of frames than was promised for thread",
                   record->fields[0].value);
    raw_read_places(record, stack);
}

static void read_thread_lists(struct raw_record *record, struct thread *thread)
{
    read_stack(record, &thread->stack);
    for (size_t i = 1; i < record->count && !record->failed; i++) {
        const struct raw_field *field = &record->fields[i];
        if (text_equal(field->key, "seen"))
            *PUSH(thread->sightings, thread->sighting_count) =
                raw_parse_sighting(record, field->value);
        else if (text_equal(field->key, "task"))
            raw_reject(record, "the rest of another record in a", record->keyword);
    }
}

void raw_process_add_tasks(struct raw_process *builder, struct raw_record *record)
{
    struct task_group group = {.runtime = raw_runtime_named(raw_text(record, "runtime")),
                               .state = text_copy(raw_text(record, "state"))};
    group.urgency = (enum task_urgency)min_u64(raw_number(record, "urgency", UINT8_MAX),
                                               TASK_URGENCY_COUNT - 1);
    raw_read_tasks(record, &group);
    read_stack(record, &group.stack);
    if (raw_number(record, "creator", 1))
        raw_split_creator(&group);
    if (admit(builder, record, &builder->task_groups_left, group.stack.count <= LIMIT_FRAMES))
        tasks_add(&builder->process->tasks, &group);
    task_group_deinit(&group);
}

void raw_process_add_thread(struct raw_process *builder, struct raw_record *record)
{
    struct process *process = builder->process;
    struct thread thread = {.tid = (int32_t)raw_subject(record, 10, UINT32_MAX)};
    raw_name(record, thread.name);
    const char *state = raw_text(record, "state");
    if (state && isalpha((uint8_t)*state))
        thread.state = *state;
    thread.inner_tid = raw_id(record, "inner");
    thread.tracer = raw_id(record, "tracer");
    thread.fatal_signal = raw_id(record, "signal");
    thread.frozen = raw_number(record, "frozen", 1);
    thread.stopped_us = (uint32_t)raw_number(record, "stopped", UINT32_MAX);
    thread.call_disturbed = raw_number(record, "disturbed", 1);
    thread.missed_running = raw_number(record, "missed", 1);
    thread.stack.code_moved = raw_number(record, "moved", 1);
    for (enum spared spared = SPARED_SANDBOXED; spared < SPARED_COUNT; spared++)
        if (text_equal(raw_text(record, "spared"), spared_name(spared)))
            thread.spared = spared;
    thread.kernel_stack = text_copy(raw_text(record, "kernel"));
    thread.runtime.runtime = raw_runtime_named(raw_text(record, "runtime"));
    thread.runtime.name = text_copy(raw_text(record, "alias"));
    thread.runtime.holds_gil = raw_number(record, "gil", 1);
    if (!record->failed)
        read_thread_lists(record, &thread);
    if (process && !sightings_fit(&thread, builder->snapshot->hosts[process->host].sample_count))
        raw_reject(record, "samples that its host does not list, in a", record->keyword);
    const bool has_room =
        process && process->thread_count < LIMIT_THREADS && thread.stack.count <= LIMIT_FRAMES;
    if (admit(builder, record, &builder->threads_left, has_room) && process)
        *PUSH(process->threads, process->thread_count) = thread;
    else
        thread_deinit(&thread);
    /* A writer that gives counts puts all mappings before the threads. Any that are still due were
     * lost, and later ones belong to another process. */
    if (builder->maps_left != RAW_NO_COUNT && builder->maps_left) {
        builder->maps_left = 0;
        builder->damaged = true;
    }
}

static int compare_code(const void *a, const void *b)
{
    return compare_u64(((const struct code_mapping *)a)->range.start,
                       ((const struct code_mapping *)b)->range.start);
}

/* Each mapping ends where the next begins, at the latest. */
static void order_mappings(struct process *process)
{
    process_sort_modules(process);
    SORT(process->code, process->code_count, compare_code);
    SORT(process->jit_symbols, process->jit_symbol_count, compare_jit_symbols);
    struct code_mapping *code = process->code;
    for (size_t i = 1; i < process->code_count; i++)
        code[i - 1].range.end = min_u64(code[i - 1].range.end, code[i].range.start);
    for (size_t i = 0, next_code = 0; i < process->module_count; i++) {
        struct module *module = &process->modules[i];
        while (next_code < process->code_count && code[next_code].range.start <= module->base)
            next_code++;
        if (module->end == UINT64_MAX && next_code < process->code_count)
            module->end = code[next_code].range.start;
        if (i + 1 < process->module_count)
            module->end = min_u64(module->end, module[1].base);
    }
}

static void name_vdso_functions(struct snapshot *snapshot, const struct process *process)
{
    for (size_t i = 0; i < process->jit_symbol_count; i++) {
        const struct jit_symbol *given = &process->jit_symbols[i];
        const struct module *module = process_module_at(process, given->address);
        struct file *file = module ? snapshot->files[module->file] : NULL;
        if (!file || !file_is_only_in_memory(file) ||
            file_symbol(file, given->address - module->base))
            continue;
        file_want_symbol(file, given->address - module->base);
        struct symbol *symbol = &file->symbols[file->symbol_count - 1];
        PUSH(symbol->places, symbol->place_count)->function = text_copy(given->place.function);
    }
}

static bool is_settled(uint64_t left)
{
    return left == 0 || left == RAW_NO_COUNT;
}

bool raw_process_finish(struct raw_process *builder)
{
    struct process *process = builder->process;
    if (!process)
        return true;
    builder->process = NULL;
    order_mappings(process);
    name_vdso_functions(builder->snapshot, process);
    tasks_sort(&process->tasks);
    const bool whole = !builder->damaged && !builder->task_groups_left &&
                       is_settled(builder->maps_left) && is_settled(builder->threads_left);
    if (!whole)
        process_mark_partial(process, "some of its lines in the raw report are damaged or missing");
    return whole;
}
